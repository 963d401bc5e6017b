//! Operations on their way to the server, written straight into the request's bytes.

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use model::wire::OperationJson;
use model::{Code, Operation, Problem};
use serde::Deserialize;
use ureq::http::Method;

use crate::client::{Client, Resend};

/// Half of what a request may hold, so that a caller can finish a group that belongs together.
const OPERATIONS_ENOUGH: usize = server::BATCH_MAX / 2;
const BYTES_ENOUGH: usize = 1 << 20;

/// What came of one operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    New,
    /// The ledger had it already.
    Before,
    Refused {
        code: String,
        message: String,
    },
}

impl Outcome {
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { code, .. } if code == Code::IdConflict.name())
    }
}

/// One request. Each operation has a tag, by which its outcome is known.
pub struct Batch<Tag> {
    json: Vec<u8>,
    tags: Vec<Tag>,
}

impl<Tag> Default for Batch<Tag> {
    fn default() -> Self {
        Self { json: Vec::new(), tags: Vec::new() }
    }
}

impl<Tag> Batch<Tag> {
    /// Leaves it to the server to say whether the operation is valid.
    #[inline]
    pub fn push(&mut self, tag: Tag, operation: &Operation<'_>) -> Result<(), Problem> {
        let start = self.json.len();
        self.json.push(if self.tags.is_empty() { b'[' } else { b',' });
        if let Err(error) = serde_json::to_writer(&mut self.json, &OperationJson::new(operation)) {
            self.json.truncate(start);
            return Err(Problem::new(Code::InvalidJson, error.to_string()));
        }
        self.tags.push(tag);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= OPERATIONS_ENOUGH || self.json.len() >= BYTES_ENOUGH
    }

    /// Sends the operations, again if need be, and leaves the batch empty.
    pub fn send(
        &mut self,
        client: &Client,
    ) -> Result<impl Iterator<Item = (Tag, Outcome)> + use<Tag>> {
        let Self { mut json, tags } = std::mem::take(self);
        let mut outcomes = Vec::new();
        if !tags.is_empty() {
            json.push(b']');
            let reply = client.send(Method::POST, "/v1/operations", &json, Resend::Safe)?;
            outcomes = read_results(reply.body(), tags.len())?;
        }
        Ok(tags.into_iter().zip(outcomes))
    }
}

fn read_results(reply: &[u8], expected: usize) -> Result<Vec<Outcome>> {
    #[derive(Deserialize)]
    struct Shown<'a> {
        status: &'a str,
        #[serde(default)]
        duplicate: bool,
        #[serde(default)]
        code: String,
        #[serde(default)]
        message: String,
    }

    // Nearly every reply says the same of all its operations, and counting shows that. Neither
    // text can lie within a string, where a quote has a backslash before it.
    let count = |text: &str| memmem::find_iter(reply, text).count();
    if count(r#""status":"applied""#) == expected {
        match count(r#""duplicate":true"#) {
            0 => return Ok(vec![Outcome::New; expected]),
            all if all == expected => return Ok(vec![Outcome::Before; expected]),
            _ => {}
        }
    }
    let results: Vec<Shown<'_>> =
        serde_json::from_slice(reply).context("the server's reply is not a list of results")?;
    ensure!(results.len() == expected, "the server's results do not match the operations");
    let outcome = |Shown { status, duplicate, code, message }| match (status, duplicate) {
        ("applied", false) => Outcome::New,
        ("applied", true) => Outcome::Before,
        _ => Outcome::Refused { code, message },
    };
    Ok(results.into_iter().map(outcome).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_that_looks_like_a_result_does_not_pass_for_one() {
        let id = r#""status":"applied""#;
        let reply = json!([{"id": id, "status": "refused", "code": "id_conflict", "message": id}]);
        assert!(read_results(reply.to_string().as_bytes(), 1).unwrap()[0].is_conflict());
        assert!(read_results(br#"[{"status":"applied"}]"#, 2).is_err());
    }
}
