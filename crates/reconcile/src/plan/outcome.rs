//! What a plan concludes: each row's outcome, operations to apply, cases, and reasons to stop.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use model::{Money, Time};
use serde::{Deserialize, Serialize};

use super::Days;
use crate::sum::money_from_text;

/// What becomes of a line or a posting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    ByReference,
    /// A batch that we booked whole.
    ByBatch,
    ByText,
    ByAmount,
    ByPerson,
    /// A posting that restates a payment of another system, and that no line matched.
    Loaded,
    Backfill,
    Fee,
    /// A line that moves no money.
    Zero,
    Manual,
    Dismissed,
    /// A posting that another statement had.
    OtherStatement,
    /// A posting that a partial file need not have.
    Awaited,
    Carried,
    Reverse,
    AlreadyReversed,
}

impl Outcome {
    pub fn is_match(self) -> bool {
        self <= Self::ByPerson
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::ByReference => "matched by reference",
            Self::ByBatch => "matched as a batch",
            Self::ByText => "matched by text",
            Self::ByAmount => "matched by amount",
            Self::ByPerson => "matched by a person",
            Self::Loaded => "in a loaded balance",
            Self::Backfill => "backfilled",
            Self::Fee => "fee booked",
            Self::Zero => "zero amount",
            Self::Manual => "manual",
            Self::Dismissed => "dismissed",
            Self::OtherStatement => "on another statement",
            Self::Awaited => "awaits the whole day",
            Self::Carried => "carried",
            Self::Reverse => "reversed",
            Self::AlreadyReversed => "reversed earlier",
        }
    }
}

/// Why a person is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The asset, direction, amount or account differs.
    Differs,
    /// The reference is on several lines.
    SharedReference,
    /// Another statement or another line has had the line's posting.
    Repeated,
    /// The line is something that we reversed.
    Reversed,
    /// The line is something that we refused.
    Refused,
    /// Several postings or lines fit equally well.
    Ambiguous,
    NoReference,
    UnknownAccount,
    /// The asset is not defined, or the amount does not fit it.
    Unbookable,
    /// The line may be a payment that an earlier file had under another reference.
    Renamed,
    /// A posting that the statements lack, although an earlier or partial file named it.
    Dropped,
    /// A posting that the statements lack, although an unmatched line has its amount.
    Lookalike,
    /// A posting that the statements lack, in an operation with other postings on the channel.
    Compound,
    /// A posting whose reversal was refused.
    Spent,
}

/// The bank's side of a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BankLine {
    /// For [`Memory::match_line`](super::Memory::match_line) and `dismiss_line`.
    pub key: String,
    pub line: u32,
    pub reference: String,
    pub account: String,
    pub asset: String,
    #[serde(deserialize_with = "money_from_text")]
    pub amount: Money,
    pub at: Timestamp,
    pub text: String,
}

/// A posting on the ledger's side of a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Booked {
    /// The operation's.
    pub id: String,
    pub sequence: u64,
    pub account: String,
    pub asset: String,
    /// Signed as the bank would have it.
    #[serde(deserialize_with = "money_from_text")]
    pub amount: Money,
    pub at: Timestamp,
    pub reversed: bool,
    pub loaded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// The same in every run that finds the same cause.
    pub key: String,
    pub cause: Cause,
    pub message: String,
    pub theirs: Option<BankLine>,
    pub ours: Vec<Booked>,
    /// The reference under which a person books the line, so that it is paid once and later runs
    /// match it. `None` where the ledger already has it, or may have it among postings not shown.
    pub book_as: Option<String>,
}

impl Case {
    /// Where it is open which line stands for which posting: the postings that may have paid this
    /// line already, whole or with others.
    pub fn contested(&self) -> impl Iterator<Item = &Booked> {
        let is_contest = matches!(self.cause, Cause::SharedReference | Cause::Ambiguous);
        let line = self.theirs.as_ref().filter(|_| is_contest);
        self.ours.iter().filter(move |posting| {
            line.is_some_and(|line| {
                let is_same_way = (line.amount.amount.0 < 0) == (posting.amount.amount.0 < 0);
                !posting.reversed && is_same_way && line.asset == posting.asset
            })
        })
    }

    /// Those of the contested postings that this line alone could stand for.
    pub fn fitting(&self) -> impl Iterator<Item = &Booked> {
        let amount = self.theirs.as_ref().map(|line| line.amount);
        self.contested().filter(move |posting| Some(posting.amount) == amount)
    }
}

/// An operation to apply. It serialises as the JSON that the ledger takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Action<'a> {
    Deposit(Booking<'a>),
    Withdraw(Booking<'a>),
    Reverse {
        id: String,
        of: String,
        kind: &'static str,
        #[serde(skip)]
        posting: u32,
    },
}

/// The line or posting that an [`Action`] is for.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub(super) is_line: bool,
    pub(super) row: u32,
}

impl Action<'_> {
    pub fn subject(&self) -> Subject {
        match self {
            Self::Deposit(booking) | Self::Withdraw(booking) => {
                Subject { is_line: true, row: booking.line }
            }
            Self::Reverse { posting, .. } => Subject { is_line: false, row: *posting },
        }
    }
}

/// A backfill or a fee.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Booking<'a> {
    pub channel: &'a str,
    pub reference: String,
    pub account: &'a str,
    pub asset: &'a str,
    /// Above zero.
    pub amount: Money,
    #[serde(serialize_with = "as_rfc3339")]
    pub at: Time,
    /// `backfill` or `fee`.
    pub kind: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub memo: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<&'a str, &'a str>,
    #[serde(skip)]
    pub(super) line: u32,
}

fn as_rfc3339<S: serde::Serializer>(at: &Time, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(at)
}

/// Why nothing of a plan may be applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Stop {
    #[error("the file fails its own totals: {}", problems.join("; "))]
    Unbalanced { problems: Vec<String> },
    #[error("the file is for bank account {}, not {expected}; if that is right, give --bank-account", found.join(", "))]
    OtherBankAccount { expected: String, found: Vec<String> },
    #[error("the file covers the bank accounts {}; choose one with --bank-account", found.join(", "))]
    SeveralBankAccounts { found: Vec<String> },
    #[error("the file is for {stated}, not {days}")]
    OtherDay { days: Days, stated: Date },
    #[error("the file lacks {missing} of the {postings} postings of {days}; it may be cut off")]
    LacksTooMuch { days: Days, missing: u64, postings: u64 },
    #[error("the run would reverse {missing} of the {postings} postings of {days}")]
    ReversesTooMuch { days: Days, missing: u64, postings: u64 },
    #[error("the run would open {cases} cases; check the channel, the columns and the accounts")]
    TooManyCases { cases: u64 },
}

impl Stop {
    /// Whether approving this covers `other`: the same reason for the same days, and no worse.
    pub(super) fn covers(&self, other: &Self) -> bool {
        use Stop::{LacksTooMuch, ReversesTooMuch};
        match (self, other) {
            (LacksTooMuch { days, missing, .. }, LacksTooMuch { days: then, missing: now, .. })
            | (
                ReversesTooMuch { days, missing, .. },
                ReversesTooMuch { days: then, missing: now, .. },
            ) => days == then && now <= missing,
            _ => self.can_be_approved() && self == other,
        }
    }

    /// Whether [`Plan::approve`](super::Plan::approve) lifts it.
    pub fn can_be_approved(&self) -> bool {
        matches!(
            self,
            Self::OtherDay { .. } | Self::LacksTooMuch { .. } | Self::ReversesTooMuch { .. }
        )
    }
}
