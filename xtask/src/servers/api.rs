//! Calls to a Tallyhold server.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use bench::Target;
use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

const BUSY_PAUSE: Duration = Duration::from_millis(20);

/// It keeps its connections open between calls.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    url: String,
    token: String,
}

impl Api {
    pub fn new(Target { url, token, .. }: &Target) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.max_idle_connections_per_host(64).max_idle_connections(64).build();
        Self { agent: agent.new_agent(), url: url.clone(), token: token.clone() }
    }

    /// The body of a successful reply. A busy server is asked again.
    pub fn call(&self, method: &str, path: &str, body: &[u8]) -> Result<Vec<u8>> {
        loop {
            let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
            let request = request.header("authorization", format!("Bearer {}", self.token));
            let mut reply = match body {
                [] => self.agent.run(request.body(())?),
                _ => self.agent.run(request.body(body)?),
            }?;
            let bytes = reply.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
            if reply.status() != 503 {
                let text = String::from_utf8_lossy(&bytes[..bytes.len().min(300)]);
                ensure!(reply.status().is_success(), "{method} {path}: {} {text}", reply.status());
                return Ok(bytes);
            }
            std::thread::sleep(BUSY_PAUSE);
        }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.call("GET", path, b"")?)?)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(serde_json::from_slice(&self.call("POST", path, body.to_string().as_bytes())?)?)
    }

    /// Sends `count` operations as one JSON text, and fails unless all are applied, now or before.
    pub fn apply(&self, operations: &[u8], count: usize) -> Result<()> {
        let results = self.call("POST", "/v1/operations", operations)?;
        let applied = memchr::memmem::find_iter(&results, b"\"applied\"").count();
        ensure!(
            applied == count,
            "not all were applied: {:.300}",
            String::from_utf8_lossy(&results)
        );
        Ok(())
    }

    /// Applies operations, each a JSON object, in order and in batches.
    pub fn apply_all(&self, operations: impl IntoIterator<Item = impl ToString>) -> Result<()> {
        let mut operations = operations.into_iter().map(|it| it.to_string()).peekable();
        while operations.peek().is_some() {
            let batch: Vec<_> = operations.by_ref().take(8_000).collect();
            self.apply(format!("[{}]", batch.join(",")).as_bytes(), batch.len())?;
        }
        Ok(())
    }

    /// Has a `tallyhold` command talk to this server.
    pub fn direct<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("TALLYHOLD_URL", &self.url).env("TALLYHOLD_TOKEN", &self.token)
    }
}
