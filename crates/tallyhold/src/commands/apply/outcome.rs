//! What came of one operation, with its line.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use model::Code;
use serde::{Deserialize, Serialize};

use super::input::Item;
use crate::Output;
use crate::output::printable;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Applied,
    Refused,
    #[default]
    Invalid,
}

/// Borrowed from the reply unless it has escapes. An `Option` of a bare `Cow` would always copy.
#[derive(Serialize, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome<'a> {
    #[serde(default)]
    line: u64,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    id: Option<Text<'a>>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duplicate: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    hold_unknown: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reversed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence: Option<u64>,
}

impl<'a> Outcome<'a> {
    /// One for each item. `reply` has the results of those that are JSON.
    pub fn all(items: &[Item], reply: &'a [u8]) -> Result<Vec<Self>> {
        let results: Vec<Self> =
            serde_json::from_slice(reply).context("the server's results cannot be read")?;
        let sent = items.iter().filter(|item| item.json.is_ok()).count();
        ensure!(results.len() == sent, "the server's results do not match the operations");
        let mut results = results.into_iter();
        let outcome = |Item { line, json }: &Item| match json {
            Ok(_) => Self { line: *line, ..results.next().expect("they were counted") },
            Err(reason) => Self {
                line: *line,
                code: Some(Code::InvalidJson.name().into()),
                message: Some(reason.clone()),
                ..Self::default()
            },
        };
        Ok(items.iter().map(outcome).collect())
    }

    pub fn write(&self, out: &mut impl Write, output: Output) -> io::Result<()> {
        if output.json {
            serde_json::to_writer(&mut *out, self)?;
            return writeln!(out);
        }
        write!(out, "line {}: ", self.line)?;
        if let Some(Text(id)) = &self.id {
            write!(out, "{} ", printable(id))?;
        }
        out.write_all(match self.status {
            Status::Applied => b"applied",
            Status::Refused => b"refused",
            Status::Invalid => b"invalid",
        })?;
        if self.duplicate {
            write!(out, " before")?;
        }
        if let (Some(code), Some(message)) = (&self.code, &self.message) {
            write!(out, ": {} ({code})", printable(message))?;
        }
        if self.hold_unknown {
            write!(out, ", hold_unknown true")?;
        }
        if let Some(reversal) = &self.reversed_by {
            write!(out, ", reversed_by {reversal:?}")?;
        }
        if let Some(sequence) = self.sequence {
            write!(out, ", sequence {sequence}")?;
        }
        writeln!(out)
    }
}
