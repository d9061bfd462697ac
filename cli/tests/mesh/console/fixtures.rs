//! A running console, and a shop with something on every page.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use trustmesh::local::HostedWorld;
use trustmesh_protocol::{
    Reason,
    documents::{ReceiptChange, ReceiptState},
};
use trustmesh_sdk::Client;

use crate::harness::*;

/// A command that goes on running, and the JSON of its first line.
pub struct Running(Child, pub Value);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.arg("--json").stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let mut running = Self(child, Value::Null);
        running.1 = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{command:?} said {line:?}"));
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        run(Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]));
        self.0.wait().unwrap();
    }
}

pub struct Console {
    pub url: String,
    pub http: reqwest::Client,
    _process: Running,
}

impl Console {
    pub fn start(command: &mut Command) -> Self {
        trustmesh_runtime::tls::install_provider();
        let (process, http) =
            (Running::start(command), reqwest::Client::builder().no_proxy().build().unwrap());
        Self { url: process.1["url"].as_str().unwrap().to_owned(), http, _process: process }
    }

    pub fn of(mesh: &Mesh, client: &Client, args: &[&str]) -> Self {
        let (folder, key) = (mesh.deployment.path(""), mesh.deployment.path(format!("{}.pem", client.did())));
        fs::write(&key, client.key().to_pem()).unwrap();
        let mut command = Command::new(PROGRAM);
        Self::start(
            command
                .arg("console")
                .args(args)
                .env("TRUSTMESH_DATA", &folder)
                .env("TRUSTMESH_KEY", key)
                .current_dir(folder),
        )
    }

    pub fn origin(&self) -> &str {
        self.url.rsplitn(3, '/').last().unwrap()
    }

    pub fn get(&self, page: &str) -> RequestBuilder {
        self.http.get(format!("{}{page}", self.url))
    }

    /// A form, with no `Origin` yet.
    pub fn post(&self, page: &str, form: &str) -> RequestBuilder {
        let request = self.http.post(format!("{}{page}", self.url)).body(form.to_owned());
        request.header("content-type", "application/x-www-form-urlencoded")
    }

    pub async fn submit(&self, page: &str, form: &str) -> (StatusCode, String) {
        send(self.post(page, form).header("origin", self.origin())).await
    }

    pub async fn page(&self, page: &str) -> String {
        let (status, html) = send(self.get(page)).await;
        assert_eq!(status, StatusCode::OK, "{page}: {html}");
        html
    }
}

pub async fn send(request: RequestBuilder) -> (StatusCode, String) {
    let response = request.send().await.unwrap();
    (response.status(), response.text().await.unwrap())
}

/// The addresses on a page that start so, in order.
pub fn links(html: &str, start: &str) -> Vec<String> {
    let addresses = html.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
    addresses.map(|it| it.replace("&amp;", "&")).filter(|it| it.starts_with(start)).collect()
}

/// The hidden fields of the first form that posts.
pub fn hidden_fields(html: &str) -> String {
    let form = html.split(" method=\"post\"").nth(1).unwrap().split("</form>").next().unwrap();
    let fields = form.split("type=\"hidden\" name=\"").skip(1);
    let fields = fields.map(|it| it.split("\">").next().unwrap().replace("\" value=\"", "="));
    fields.collect::<Vec<_>>().join("&")
}

/// What a page says, with a space for each run of tags.
pub fn words(html: &str) -> String {
    let text =
        html.rsplit("</style>").next().unwrap().split('<').filter_map(|it| Some(it.split_once('>')?.1));
    text.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn says(html: &str, expected: &[&str]) {
    let words = words(html);
    for expected in expected {
        assert!(words.contains(expected), "{expected:?} is not in: {words}");
    }
}

pub struct Shop {
    /// Enforces its policy; `trial` is in shadow mode.
    pub shop: HostedWorld,
    pub _trial: HostedWorld,
    pub issuer: Client,
    pub approver: Client,
    /// Has three receipts of 0.9.
    pub steady: Client,
    /// Has three receipts of 0.4, and disputes the last.
    pub shaky: Client,
    pub disputed: u64,
}

impl Shop {
    /// Logs, after four joins: an allow and a pending request of `steady`; a denial of `shaky`, and one in shadow.
    pub async fn open(mesh: &Mesh) -> Self {
        let [approver, steady, shaky] = [(); 3].map(|()| mesh.stranger());
        let rules = format!(
            "[actions]\nbuy.severity = 'medium'\nrefund = {{ severity = 'low', approvers = ['{}'] }}",
            approver.did()
        );
        let shop = mesh.world(&format!("world = 'shop'\n{rules}")).await;
        let trial = mesh.world(&format!("world = 'trial'\nmode = 'shadow'\n{rules}")).await;
        let (issuer, mut disputed) = (mesh.issuer("craft").await, 0);
        for (agent, score) in [(&steady, 0.9), (&shaky, 0.4)] {
            for _ in 0..3 {
                disputed = issuer.issue(attestation(agent.did(), "craft", score)).await.unwrap();
            }
            agent.join("shop").await.unwrap();
            agent.join("trial").await.unwrap();
        }
        let (subject, note) = (shaky.did(), "It was delivered.".to_owned());
        shaky
            .submit(ReceiptChange { receipt: disputed, subject, state: ReceiptState::Disputed, note })
            .await
            .unwrap();

        steady.grant("buy", "shop", "buy", &json!({})).await.unwrap();
        assert_eq!(
            reason(steady.act_as("refund", "shop", "refund", &json!({ "amount": 5 })).await),
            Reason::ApprovalPending
        );
        assert_eq!(reason(shaky.act("shop", "buy", &json!({})).await), Reason::TrustBelowThreshold);
        shaky.act("trial", "buy", &json!({})).await.unwrap();
        Self { shop, _trial: trial, issuer, approver, steady, shaky, disputed }
    }
}
