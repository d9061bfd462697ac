//! `trustmesh guard init`

use std::{fs, process::Command};

use axum::{Json, Router, response::IntoResponse, routing::post};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use trustmesh_guard::Settings;
use trustmesh_protocol::documents::{Mode, Policy};

use crate::harness::*;

const UNTIDY: &str = include_str!("untidy.yaml");
const ITEM: &str =
    r#"{ "delete": { "parameters": [{ "$ref": "../api.yaml#/components/parameters/Tags" }] } }"#;

/// Drafts the world `slug` in a folder of that name.
fn init(mesh: &Mesh, slug: &str, options: &str) -> Ran {
    let mut command = Command::new(PROGRAM);
    command.args(["guard", "init", slug, "--slug", slug, "--key", "admin.pem", "--data", ".", "--json"]);
    run(command.args(options.split(' ')).env("API_KEY", "sesame").current_dir(mesh.deployment.path("")))
}

/// The guard's settings, and each action's severity.
fn drafted(mesh: &Mesh, slug: &str) -> (Value, Value) {
    let folder = mesh.deployment.path(slug);
    let policy = Policy::from_toml(&fs::read(folder.join("policy.toml")).unwrap()).unwrap();
    assert_eq!(policy.mode, Mode::Shadow);
    let severities = policy.actions.into_iter().map(|(name, rule)| (name, json!(rule.severity)));
    (json!(Settings::load(&folder).unwrap()), Value::Object(severities.collect()))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_untidy_description_gives_routes_and_a_policy_that_the_mesh_accepts() {
    let mesh = Mesh::start().await;
    let write = |name: &str, text: &str| fs::write(mesh.deployment.path(name), text).unwrap();
    fs::create_dir(mesh.deployment.path("parts")).unwrap();
    write("parts/invoice item.json", ITEM);
    write("api.yaml", UNTIDY);
    let report = init(&mesh, "billing", "--openapi api.yaml --upstream http://127.0.0.1:8000");
    assert_eq!(report.status, 0, "{report:?}");

    let (settings, severities) = drafted(&mesh, "billing");
    let routes = json!({
        "GET /api/v2/invoices": { "action": "listInvoices.2", "body": "none", "lists": ["tag"] },
        "POST /api/v2/invoices": { "action": "Create-invoice", "body": "json", "query": ["on", "tag"], "lists": ["on", "tag"] },
        "DELETE /api/v2/invoices/{id}": { "action": "delete.invoices.id", "body": "none", "lists": ["tag"] },
        "POST /api/v2/charges": { "action": "listInvoices", "body": "form", "query": ["on"], "lists": ["codes"] },
        "PUT /files/uploads": { "action": "up-mode-enforce", "body": "opaque" },
        "COPY /files/uploads": { "action": "copy.uploads", "body": "none" },
    });
    assert_eq!(settings["routes"], routes);
    let expected = json!({
        "listInvoices.2": "low", "Create-invoice": "medium", "delete.invoices.id": "high", "listInvoices": "medium",
        "up-mode-enforce": "medium", "copy.uploads": "medium",
    });
    assert_eq!(severities, expected);
    let warnings = report.json()["warnings"].clone();
    assert_eq!(warnings.as_array().unwrap().len(), 5, "{warnings:#}");
    for cause in ["{id}.pdf", "in a circle", "URLs are not fetched", "Gone", "1 high action"] {
        assert!(warnings.to_string().contains(cause), "{cause} is not in {warnings:#}");
    }
    for line in ["world register billing", "world approve billing", "policy apply billing/policy.toml"] {
        mesh.cli(&mesh.admin, &line.split(' ').collect::<Vec<_>>()).ok();
    }

    write("windows.yaml", &format!("\u{feff}\r\n{}", UNTIDY.replace('\n', "\r\n")));
    init(&mesh, "windows", "--openapi windows.yaml --upstream http://127.0.0.1:8000").ok();
    assert_eq!(drafted(&mesh, "windows"), (settings, severities));

    init(&mesh, "based", "--openapi api.yaml --upstream http://127.0.0.1:8000/v3 --agent admin.pem").ok();
    assert!(drafted(&mesh, "based").0["routes"]["GET /invoices"].is_object());
    let policy = Policy::from_toml(&fs::read(mesh.deployment.path("based/policy.toml")).unwrap()).unwrap();
    assert_eq!(policy.actions["delete.invoices.id"].agents, Some([mesh.admin.did()].into()));

    let wrong = [
        ("swagger: '2.0'", "Swagger 2"),
        ("<html></html>", "no `openapi`"),
        ("openapi: 3.0.3\npaths: [", "line 2"),
        ("{\"openapi\": \"3.1.0\",\n}", "line 2"),
        ("openapi: 3.1.0\nwebhooks: {}", "no operation"),
    ];
    for (text, cause) in wrong {
        write("wrong", text);
        let refused = init(&mesh, "refused", "--openapi wrong --front envoy");
        assert!(refused.status == 1 && refused.stdout.contains(cause), "{refused:?}");
        assert!(!mesh.deployment.path("refused").exists());
    }
}

/// Work that grew with the square of the operations would take many minutes, and so meet the deadline for a hang.
#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_operations_of_one_name_are_drafted() {
    const OPERATIONS: usize = 6000;
    let mesh = Mesh::start().await;
    let paths = (0..OPERATIONS).map(|number| format!("/things{number}/{{id}}"));
    let left_out = ["/things0/{other}", "/things1/{id}/", "/x/{*rest}/y"];
    let paths = paths
        .chain(left_out.map(String::from))
        .map(|path| (path, json!({ "get": { "operationId": "get" } })));
    let description = json!({ "openapi": "3.1.0", "paths": Value::from_iter(paths) });
    fs::write(mesh.deployment.path("api.json"), description.to_string()).unwrap();

    let mut command = tokio::process::Command::new(PROGRAM);
    command.args(
        "guard init big --slug big --key admin.pem --data . --openapi api.json --front envoy".split(' '),
    );
    command.current_dir(mesh.deployment.path("")).stdout(std::process::Stdio::null());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    assert!(eventually("it has drafted them", async || child.try_wait().unwrap()).await.success());
    let (settings, severities) = drafted(&mesh, "big");
    assert_eq!([&settings["routes"], &severities].map(|it| it.as_object().unwrap().len()), [OPERATIONS; 2]);
    assert_eq!(severities[format!("get.{OPERATIONS}")], "low");
}

/// A server from before `server/discover`, which wants a key and lists its tools on two pages.
async fn old_server(headers: HeaderMap, Json(call): Json<Value>) -> impl IntoResponse {
    let tool = |name: &str, hints: Value| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": hints });
    let (key, answer) = match (call["method"].as_str().unwrap(), call["params"]["cursor"].is_string()) {
        _ if headers.get("x-api-key").is_none_or(|key| key != "sesame") => {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        _ if call["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        ("initialize", _) => {
            let about = json!({ "name": "old", "version": "1" });
            (
                "result",
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": about }),
            )
        }
        ("tools/list", false) => {
            let tools = [
                tool("read", json!({ "readOnlyHint": true })),
                tool("append", json!({ "destructiveHint": false })),
            ];
            ("result", json!({ "tools": tools, "nextCursor": "2" }))
        }
        ("tools/list", true) => (
            "result",
            json!({ "tools": [tool("wipe", json!({ "destructiveHint": true })), tool("run it", Value::Null)] }),
        ),
        _ => ("error", json!({ "code": -32601, "message": "no such method" })),
    };
    Json(json!({ "jsonrpc": "2.0", "id": call["id"], key: answer })).into_response()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_servers_tools_get_severities_from_their_annotations() {
    let mesh = Mesh::start().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let options = format!("--mcp --upstream http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/mcp", post(old_server))).into_future());

    let refused = init(&mesh, "files", &options);
    assert!(refused.status == 1 && refused.stdout.contains("401 Unauthorized"), "{refused:?}");
    let report = init(&mesh, "files", &format!("{options} --header-from-env X-Api-Key=API_KEY")).ok();
    assert!(report.contains("1 tool(s) do not say"), "{report}");
    let (settings, severities) = drafted(&mesh, "files");
    assert_eq!(severities, json!({ "read": "low", "append": "medium", "wipe": "high", "run-it": "high" }));
    assert_eq!((&settings["front"], &settings["tools"]["run it"]), (&json!("mcp"), &json!("run-it")));
    assert_eq!(settings["headers_from_env"], json!({ "x-api-key": "API_KEY" }));
}
