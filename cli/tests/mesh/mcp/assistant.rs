//! A host of `trustmesh mcp` that writes the JSON-RPC itself, and so shares no library with it.

use std::{fs, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};
use trustmesh_sdk::Client;

use crate::harness::*;

pub struct Assistant {
    server: Child,
    answers: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Assistant {
    pub async fn start(mesh: &Mesh, agent: &Client) -> Self {
        let key = mesh.deployment.path("assistant.pem");
        fs::write(&key, agent.key().to_pem()).unwrap();
        let mut command = Command::new(PROGRAM);
        command.arg("mcp").arg("--key").arg(key).arg("--data").arg(mesh.deployment.path(""));
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut assistant = Self { server, answers, last_id: 0 };

        let host = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": host });
        let welcome = assistant.ask("initialize", hello).await;
        assert!(welcome["instructions"].as_str().unwrap().contains(&agent.did().to_string()), "{welcome}");
        assistant.write(json!({ "method": "notifications/initialized" })).await;
        assistant
    }

    pub async fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// Sends a request, and gives its id.
    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({ "id": self.last_id, "method": method, "params": params })).await;
        self.last_id
    }

    pub async fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let mut answer: Value =
            serde_json::from_str(&self.answers.next_line().await.unwrap().unwrap()).unwrap();
        assert!(answer["id"] == id && answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    pub async fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.call(tool, arguments).await;
        assert!(result["isError"] == false && result["structuredContent"].is_object(), "{tool}: {result}");
        result["structuredContent"].take()
    }

    /// The refusal, which a host that shows the model only text must get whole too.
    pub async fn refused(&mut self, tool: &str, arguments: Value, reason: &str) -> Value {
        let result = self.call(tool, arguments).await;
        let refusal: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert!(result["isError"] == true && refusal["reason"] == reason, "{tool}: {result}");
        assert_eq!(refusal, result["structuredContent"]);
        refusal
    }

    /// Closes the server's input, as a host does at its end.
    pub async fn hang_up(mut self) {
        drop(self.server.stdin.take());
        assert_eq!(self.answers.next_line().await.unwrap(), None);
        assert!(self.server.wait().await.unwrap().success());
    }
}
