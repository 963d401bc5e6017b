//! An HTTP client that keeps its connections, and reports a failure rather than panic.

use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::Request;

pub struct Http {
    agent: Agent,
    token: String,
}

impl Http {
    pub fn new(token: &str, patience: Duration) -> Self {
        let config = Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(patience)).build().new_agent();
        Self { agent, token: token.into() }
    }

    /// The status and the body, which is a string unless it is JSON.
    pub fn call(&self, method: &str, url: &str, body: &str) -> Result<(u16, Value), ureq::Error> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json");
        let mut reply = self.agent.run(request.body(body)?)?;
        let text = reply.body_mut().read_to_string()?;
        Ok((reply.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }
}
