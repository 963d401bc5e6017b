//! A case, as its document has it.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use ledger::Document;
use model::{Code, Problem, Sequence, check_name};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::CaseError;
use crate::documents::{DIGEST_DIGITS, digest, now};

/// The most that a note, an action's input, a result or a summary may hold.
pub const TEXT_BYTES_MAX: usize = 2048;
/// The most JSON that an owner may keep in a case. Anything larger belongs in a blob.
pub const DETAIL_BYTES_MAX: usize = 1 << 20;
/// A case shows this many of its latest steps. The ledger's events keep them all.
pub const HISTORY_MAX: usize = 64;
/// A case names this many accounts at most.
pub const ACCOUNTS_MAX: usize = 2000;

pub(super) const PREFIX: &str = "case/";

/// Derived from a case's kind and cause, so the same trouble is always the same case.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CaseId(u128);

impl CaseId {
    /// `cause` is whatever sets this case apart from others of its kind, such as a sink's name and
    /// an operation's id.
    pub fn of(kind: &str, cause: &[&str]) -> Self {
        digest(&[&[kind], cause].concat()).parse().expect("a digest is an id")
    }

    pub(super) fn key(self) -> String {
        format!("{PREFIX}{self}")
    }
}

impl fmt::Display for CaseId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:01$x}", self.0, DIGEST_DIGITS)
    }
}

impl fmt::Debug for CaseId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for CaseId {
    type Err = CaseError;

    fn from_str(text: &str) -> Result<Self, CaseError> {
        let number = u128::from_str_radix(text, 16).ok().filter(|_| text.len() == DIGEST_DIGITS);
        number.map(Self).ok_or_else(|| CaseError::Unknown(text.into()))
    }
}

impl From<CaseId> for String {
    fn from(id: CaseId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CaseId {
    type Error = CaseError;

    fn try_from(text: String) -> Result<Self, CaseError> {
        text.parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Resolved,
}

/// Something that a person may do about a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
    pub description: String,
}

/// One action that was taken on a case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub at: Timestamp,
    /// The name of a token, or of one of the server's own jobs.
    pub by: String,
    pub action: String,
    pub note: Option<String>,
    /// What the action needs to be told, such as the account to book to.
    pub input: Option<Box<RawValue>>,
    pub progress: Progress,
    /// What came of it, in the handler's words.
    pub result: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It may or may not have taken effect, and will be carried through.
    Started,
    Done,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub id: CaseId,
    pub kind: String,
    pub state: State,
    pub summary: String,
    pub accounts: Vec<String>,
    pub detail: Box<RawValue>,
    pub actions: Vec<Offer>,
    pub opened_at: Timestamp,
    /// The event that opened it, which gives cases their order. The first document cannot know it,
    /// and has 0.
    pub sequence: Sequence,
    pub history: Vec<Step>,
    /// The version of its document.
    #[serde(skip)]
    pub version: u64,
}

impl Case {
    /// A case that is yet to be opened. A long summary is cut short.
    pub fn new(kind: &str, cause: &[&str], summary: &str, detail: &impl Serialize) -> Self {
        Self {
            id: CaseId::of(kind, cause),
            kind: kind.into(),
            state: State::Open,
            summary: clip(summary),
            accounts: Vec::new(),
            detail: serde_json::value::to_raw_value(detail).expect("a case's detail is JSON"),
            actions: Vec::new(),
            opened_at: now(),
            sequence: Sequence(0),
            history: Vec::new(),
            version: 0,
        }
    }

    pub fn accounts(mut self, accounts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.accounts.extend(accounts.into_iter().map(Into::into));
        self.accounts.sort_unstable();
        self.accounts.dedup();
        self.accounts.truncate(ACCOUNTS_MAX);
        self
    }

    pub fn offer(mut self, action: &str, description: &str) -> Self {
        self.actions.push(Offer { name: action.into(), description: description.into() });
        self
    }

    /// The detail, as the type that its owner gave it.
    pub fn detail<T: DeserializeOwned>(&self) -> Result<T, CaseError> {
        serde_json::from_str(self.detail.get()).map_err(|_| CaseError::Damaged(self.id.key()))
    }

    /// The action that has been started and has no result yet.
    pub fn under_way(&self) -> Option<&Step> {
        self.history.last().filter(|step| step.progress == Progress::Started)
    }

    pub(super) fn begin(&mut self, step: Step) {
        if self.history.len() == HISTORY_MAX {
            self.history.remove(0);
        }
        self.history.push(step);
    }

    pub(super) fn encode(&self) -> Result<String, Problem> {
        check_name("kind", &self.kind)?;
        check_size("a case's detail", self.detail.get(), DETAIL_BYTES_MAX)?;
        Ok(serde_json::to_string(self).expect("a case always encodes"))
    }

    pub(super) fn decode(key: &str, document: &Document) -> Result<Self, CaseError> {
        let case = serde_json::from_str::<Self>(&document.body);
        Ok(case.map_err(|_| CaseError::Damaged(key.into()))?.written_at(document.version))
    }

    pub(super) fn written_at(mut self, version: u64) -> Self {
        self.version = version;
        if self.sequence.0 == 0 {
            self.sequence = Sequence(version);
        }
        self
    }
}

pub(super) fn check_size(what: &str, text: &str, bytes_max: usize) -> Result<(), Problem> {
    if text.len() <= bytes_max {
        return Ok(());
    }
    Err(Problem::new(Code::TooLarge, format!("{what} has at most {bytes_max} bytes")))
}

pub(super) fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(TEXT_BYTES_MAX)].into()
}
