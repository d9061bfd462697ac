//! A guarded world, its upstream, and agents that send exactly the bytes that a test gives them.

use std::{
    fs,
    net::SocketAddr,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::{client::legacy, rt::TokioExecutor};
use serde_json::Value;
use trustmesh::local::{Child, free_address};
use trustmesh_protocol::{documents::Policy, token};
use trustmesh_sdk::Client;

use super::upstream::Upstream;
use crate::{actions::bank, harness::*};

pub const ROUTES: &str = r#"[routes]
"GET /invoices/{id}" = { action = "read", lists = ["tag"] }
"GET /invoices/export" = { action = "export" }
"PUT /invoices/{id}" = { action = "read" }
"POST /payments" = { action = "pay", query = ["note"] }
"POST /forms" = { action = "pay", body = "form" }
"POST /wires" = { action = "wire" }
"PUT /files/{name}" = { action = "read", body = "opaque" }
"#;
pub const JSON: (&str, &str) = ("content-type", "application/json");

pub struct Shop {
    pub mesh: Mesh,
    pub upstream: Arc<Upstream>,
    pub approver: Client,
    pub folder: PathBuf,
}

/// A guard's process.
pub struct Guard {
    pub address: SocketAddr,
    pub process: Child,
}

impl Shop {
    /// An approved world that has no policy yet.
    pub async fn open() -> Self {
        let mesh = Mesh::start().await;
        let commands =
            ["world init shop --slug shop --category trade --database unused", "world register shop"];
        for line in commands.into_iter().chain(["world approve shop"]) {
            bank::cli(&mesh, &mesh.admin, line).ok();
        }
        let (folder, approver) = (mesh.deployment.path("shop"), mesh.stranger());
        Self { upstream: Upstream::start().await, approver, folder, mesh }
    }

    /// A shop behind a reverse proxy, where `pay` is limited and `wire` needs approval.
    pub async fn guarded() -> (Self, Guard) {
        let shop = Self::open().await;
        shop.apply(&shop.full_policy()).await;
        shop.configure(&format!("upstream = 'http://{}'\n{ROUTES}", shop.upstream.address));
        let guard = shop.guard().await;
        (shop, guard)
    }

    pub fn full_policy(&self) -> String {
        format!(
            "[actions]\nread.severity = 'low'\nexport.severity = 'medium'\n\
             pay = {{ severity = 'low', limits.amount.max = 100 }}\n\
             wire = {{ severity = 'low', approvers = ['{}'] }}",
            self.approver.did()
        )
    }

    pub async fn apply(&self, policy: &str) {
        let policy = Policy::from_toml(format!("world = 'shop'\n{policy}").as_bytes()).unwrap();
        self.mesh.admin.submit(policy).await.unwrap();
        // Once admission has read it, so that a guard's next call is decided under it.
        self.mesh.admin.check("shop", "", &Value::Null).await.unwrap();
    }

    pub fn configure(&self, settings: &str) {
        fs::write(self.folder.join("guard.toml"), settings).unwrap();
    }

    /// Where the gateway dials the world.
    pub fn endpoint(&self) -> SocketAddr {
        trustmesh_runtime::Config::<toml::Table>::load(&self.folder).unwrap().listen
    }

    pub async fn guard(&self) -> Guard {
        self.guard_at(free_address()).await
    }

    pub async fn guard_at(&self, address: SocketAddr) -> Guard {
        let mut command = Command::new(PROGRAM);
        command
            .args(["guard", "run", "--stop-with-stdin", "--listen", &address.to_string()])
            .arg(&self.folder);
        command.env("SSL_CERT_FILE", self.mesh.deployment.path("ca.pem"));
        command.env("SHOP_SECRET", "Basic c2hvcA==").stdout(Stdio::null());
        let mut process = Child::spawn(&mut command, &self.mesh.deployment.path("logs/guard.log")).unwrap();
        process.listening(address).await.unwrap();
        Guard { address, process }
    }

    /// What a guard says as it refuses to start. One that went on would find its address taken, and exit with 2.
    pub fn refusal_to_start(&self) -> String {
        let mut command = Command::new(PROGRAM);
        command.args(["guard", "run"]).arg(&self.folder);
        let taken = self.upstream.address.to_string();
        let ran = run(command.args(["--listen", &taken]));
        assert_eq!(ran.status, 1, "{ran:?}");
        ran.stderr
    }

    pub async fn agent(&self, at: SocketAddr) -> Agent {
        let client = self.mesh.stranger();
        let token =
            client.token(&token::world_audience(client.mesh(), &"shop".parse().unwrap())).await.unwrap();
        Agent { client, token, at }
    }

    /// The scores of the agent's execution receipts, once there are this many.
    pub async fn conduct(&self, agent: &Agent, count: usize) -> Vec<f64> {
        let enough =
            async || Some(bank::conduct(&self.mesh, &agent.client).await).filter(|it| it.len() >= count);
        eventually("the outcomes are reported", enough).await
    }

    pub fn approve(&self, refusal: &Value) {
        bank::cli(&self.mesh, &self.approver, &format!("approve yes {}", refusal["decisionIndex"])).ok();
    }
}

#[derive(Clone)]
pub struct Agent {
    pub client: Client,
    pub token: String,
    pub at: SocketAddr,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Agent {
    /// `line` is a method and a target.
    pub fn request<Body>(&self, line: &str, headers: &[(&str, &str)], body: Body) -> Request<Body> {
        let (method, target) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("http://{}{target}", self.at));
        let request = request.header("authorization", format!("Bearer {}", self.token));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.body(body).unwrap()
    }

    pub async fn open(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Response<Incoming> {
        let client = legacy::Client::builder(TokioExecutor::new()).build_http();
        client.request(self.request(line, headers, Full::new(Bytes::from(body.to_owned())))).await.unwrap()
    }

    pub async fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let (head, body) = self.open(line, headers, body).await.into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.collect().await.unwrap().to_bytes(),
        }
    }

    pub async fn get(&self, target: &str) -> Answer {
        self.send(&format!("GET {target}"), &[], "").await
    }

    /// A payment of 50 under this key, which the upstream treats as `test` says.
    pub async fn pay(&self, key: &str, test: &str) -> Answer {
        self.send("POST /payments", &[JSON, ("idempotency-key", key), ("x-test", test)], r#"{"amount":50}"#)
            .await
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{self:?}");
        self
    }

    /// The problem, which must have this status and reason.
    #[track_caller]
    pub fn refused(&self, status: u16, reason: &str) -> Value {
        let problem = self.json();
        assert_eq!((self.status, problem["reason"].as_str()), (status, Some(reason)), "{problem}");
        problem
    }
}
