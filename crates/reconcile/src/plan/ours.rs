//! Our side: what one channel booked, and what else a plan asks of the ledger.

use foldhash::HashSet;
use model::{Decimal, Time};
use serde::{Deserialize, Serialize};

use super::PlanError;
use super::store::{Packed, Store};

/// What an operation was booked under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Name<Text = String> {
    /// The bank's reference; the operation's id is `channel:reference`.
    Reference(Text),
    /// Any other id. A line may name it, as payouts often do.
    Id(Text),
}

impl<Text: AsRef<str>> Name<Text> {
    pub fn text(&self) -> &str {
        let (Self::Reference(text) | Self::Id(text)) = self;
        text.as_ref()
    }

    pub fn id(&self, channel: &str) -> String {
        match self {
            Self::Reference(reference) => format!("{channel}:{}", reference.as_ref()),
            Self::Id(id) => id.as_ref().to_owned(),
        }
    }
}

/// A movement between the channel and an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posting<Text = String> {
    pub sequence: u64,
    pub name: Name<Text>,
    /// The account on the other side from the channel.
    pub account: Text,
    pub asset: Text,
    /// Signed as the bank has it: above zero for a deposit.
    #[serde(with = "crate::sum::as_text")]
    pub amount: Decimal,
    pub at: Time,
    pub reversed: bool,
    /// It restates a payment of another system. A line may match it, but it is never reversed.
    pub loaded: bool,
}

impl Posting<&str> {
    pub fn into_owned(self) -> Posting {
        let Self { sequence, amount, at, reversed, loaded, .. } = self;
        let name = match self.name {
            Name::Reference(reference) => Name::Reference(reference.into()),
            Name::Id(id) => Name::Id(id.into()),
        };
        Posting {
            sequence,
            name,
            account: self.account.into(),
            asset: self.asset.into(),
            amount,
            at,
            reversed,
            loaded,
        }
    }
}

/// What the ledger knows under `channel:reference`, on any day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Past {
    Unknown,
    Booked(Posting),
    /// With the refusal's message.
    Refused(String),
}

/// What has become of reversing an operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reversal {
    NotTried,
    /// By anyone, under any id.
    Done,
    /// With the refusal's message.
    Refused(String),
}

/// A failed read. It ends the plan, and is never taken for "unknown".
pub type LedgerError = Box<dyn std::error::Error + Send + Sync>;

/// What a plan may be about to ask.
#[derive(Debug, Default)]
pub struct Questions {
    /// Of operations, so a payment's is `channel:reference`.
    pub ids: Vec<String>,
    pub accounts: Vec<String>,
}

impl Questions {
    /// They are announced for so many rows at a time.
    pub(super) const ROWS: usize = 1024;
}

/// The questions that a plan asks. The answers may be newer than [`Ours`], but not older. Lines
/// that match a posting of [`Ours`] by reference cause none.
pub trait Ledger {
    /// Announces questions, for a ledger that answers many more quickly together than one by one.
    fn look_ahead(&self, _questions: Questions) -> Result<(), LedgerError> {
        Ok(())
    }

    fn reference(&self, reference: &str) -> Result<Past, LedgerError>;
    /// Whether the operation `of` was reversed or, if not, whether `reversal_id` was refused.
    fn reversal(&self, of: &str, reversal_id: &str) -> Result<Reversal, LedgerError>;
    /// Whether `account` exists or, for money in, would be opened by a deposit on this channel.
    fn accepts(&self, account: &str, money_in: bool) -> Result<bool, LedgerError>;
    fn scale(&self, asset: &str) -> Result<Option<u8>, LedgerError>;
    /// The asset that the channel has moved, if there is exactly one.
    fn only_asset(&self) -> Result<Option<String>, LedgerError>;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PostingRow {
    pub amount: Packed,
    pub sequence: u64,
    pub at: Time,
    pub start: u32,
    pub asset: u16,
    name_bytes: u8,
    account_bytes: u8,
}

/// One channel's postings, in any order. The postings of `reverse` operations are left out; the
/// ones that they undid are marked `reversed`.
#[derive(Debug, Default)]
pub struct Ours {
    pub(super) rows: Vec<PostingRow>,
    pub(super) reversed: Vec<bool>,
    pub(super) loaded: Vec<bool>,
    has_reference: Vec<bool>,
    pub(super) store: Store,
}

impl Ours {
    /// Sets room aside for so many postings, since growing would copy them and need twice as much.
    pub fn with_capacity(postings: usize) -> Self {
        const TEXT_BYTES_USUAL: usize = 64;
        let (postings, mut ours) = (postings.min(super::ROWS_MAX), Self::default());
        // Lines fetch a few postings of other days.
        ours.rows.reserve(postings + postings / 8);
        ours.store.index.reserve(postings);
        ours.store.text.reserve(postings * TEXT_BYTES_USUAL);
        ours
    }

    #[inline]
    pub fn push(&mut self, posting: &Posting<impl AsRef<str>>) -> Result<(), PlanError> {
        let (name, account) = (posting.name.text(), posting.account.as_ref());
        let length = |text: &str| {
            u8::try_from(text.len()).map_err(|_| PlanError::TooLarge("255 bytes in a name"))
        };
        self.rows.push(PostingRow {
            amount: self.store.pack(posting.amount),
            sequence: posting.sequence,
            at: posting.at,
            start: self.store.next_start(self.rows.len())?,
            asset: self.store.asset_number(posting.asset.as_ref())?,
            name_bytes: length(name)?,
            account_bytes: length(account)?,
        });
        self.store.index.push(name, self.rows.len() - 1);
        self.store.text.push_str(name);
        self.store.text.push_str(account);
        self.reversed.push(posting.reversed);
        self.loaded.push(posting.loaded);
        self.has_reference.push(matches!(posting.name, Name::Reference(_)));
        Ok(())
    }

    /// Marks the postings of the operations in `reversed`, and indexes all. It is optional: calling
    /// it does that work on the caller's thread, while the statement is still being read.
    pub fn finish(&mut self, channel: &str, reversed: &HashSet<String>) {
        self.store.index.sort();
        for id in reversed {
            let reference = id.strip_prefix(channel).and_then(|rest| rest.strip_prefix(':'));
            let names = reference.map(Name::Reference).into_iter().chain([Name::Id(&id[..])]);
            for name in names {
                for row in self.store.index.candidates(name.text()) {
                    self.reversed[row as usize] |= self.get(row).name == name;
                }
            }
        }
    }

    pub(super) fn len(&self) -> u32 {
        self.rows.len() as u32
    }

    #[inline]
    pub(super) fn names(&self, row: &PostingRow) -> (&str, &str) {
        let text = &self.store.text[row.start as usize..];
        let (name, rest) = text.split_at(row.name_bytes.into());
        (name, &rest[..row.account_bytes.into()])
    }

    pub(super) fn name(&self, index: u32) -> &str {
        self.names(&self.rows[index as usize]).0
    }

    pub(super) fn get(&self, index: u32) -> Posting<&str> {
        let index = index as usize;
        let row = &self.rows[index];
        let (name, account) = self.names(row);
        Posting {
            sequence: row.sequence,
            name: if self.has_reference[index] { Name::Reference(name) } else { Name::Id(name) },
            account,
            asset: &self.store.assets[usize::from(row.asset)],
            amount: self.store.unpack(row.amount),
            at: row.at,
            reversed: self.reversed[index],
            loaded: self.loaded[index],
        }
    }
}
