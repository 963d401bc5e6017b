//! What a caller can ask of the ledger.

use serde::{Deserialize, Serialize};

use crate::{Decimal, Time};

/// The channel that every ledger has, for money that comes from or goes to nowhere in particular.
pub const WORLD: &str = "world";

/// Begins the name of a channel that stands for another ledger. No operation can open one, since a
/// channel's name has no colon: see [`Commands::push_ledger_channel`](crate::Commands).
pub const LEDGER_PREFIX: &str = "ledger:";

/// The kind of every operation that `tallyhold load` sends. Such an operation restates what the
/// user's database already has, so it is no new payment.
pub const LOAD_KIND: &str = "tallyhold.load";

/// One request to the ledger, or one step of an atomic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation<'a> {
    /// `channel:reference` for a payment. Empty where the action needs no id.
    pub id: &'a str,
    #[serde(borrow)]
    pub action: Action<'a>,
    #[serde(borrow)]
    pub details: Details<'a>,
}

/// What describes an operation without changing what it does to balances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details<'a> {
    /// When it happened, if not when it was booked.
    pub at: Option<Time>,
    pub kind: Option<&'a str>,
    pub memo: Option<&'a str>,
    /// The text of a JSON object.
    pub metadata: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action<'a> {
    DefineAsset {
        asset: &'a str,
        scale: u8,
    },
    OpenAccount {
        account: &'a str,
        customers: Vec<&'a str>,
        channel: bool,
        open_on_deposit: bool,
    },
    UpdateAccount {
        account: &'a str,
        status: Option<Status>,
        customers: Option<Vec<&'a str>>,
    },
    UpdateCustomer {
        customer: &'a str,
    },
    SetOverdraft {
        account: &'a str,
        asset: &'a str,
        limit: Decimal,
    },
    Deposit {
        account: &'a str,
        asset: &'a str,
        amount: Decimal,
        channel: Option<&'a str>,
    },
    Withdraw {
        account: &'a str,
        asset: &'a str,
        amount: Decimal,
        channel: Option<&'a str>,
        if_version: Option<u64>,
    },
    Transfer {
        from: &'a str,
        to: &'a str,
        asset: &'a str,
        amount: Decimal,
        if_version: Option<u64>,
    },
    Freeze {
        account: &'a str,
        asset: &'a str,
        amount: Decimal,
        deadline: Option<Deadline>,
        if_version: Option<u64>,
    },
    Extend {
        hold: &'a str,
        amount: Option<Decimal>,
        deadline: Option<Deadline>,
    },
    Settle {
        hold: &'a str,
        to: &'a str,
        amount: Decimal,
        /// Whether the id is `to:reference`, which makes this a payment through the channel `to`.
        payment: bool,
        /// Whether to cancel the rest afterwards. `spent` implies it.
        last: bool,
        spent: Option<Decimal>,
    },
    Unfreeze {
        hold: &'a str,
        release: Release,
    },
    Atomic {
        #[serde(borrow)]
        steps: Vec<Operation<'a>>,
    },
    Reverse {
        of: &'a str,
    },
    Record {
        account: &'a str,
        revision: u64,
        /// `None` deletes the row.
        #[serde(borrow)]
        row: Option<Record<'a>>,
    },
}

/// A row of another system's history. Its time is the operation's `at`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record<'a> {
    pub asset: &'a str,
    pub amount: Decimal,
    pub counterparty: Option<&'a str>,
    pub balance: Option<Decimal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Open,
    /// Nothing new leaves or is frozen, but holds still settle.
    Blocked,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deadline {
    At(Time),
    /// Counted from when the operation is booked.
    AfterSeconds(u64),
}

/// How much of a hold to give back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Release {
    All,
    Amount(Decimal),
    /// Whatever lies above the order's whole cost, so that fills on their way can still settle.
    AboveSpent(Decimal),
}

impl<'a> Operation<'a> {
    pub fn new(id: &'a str, action: Action<'a>) -> Self {
        Self { id, action, details: Details::default() }
    }

    /// The channel and reference, if the id is made of them.
    #[inline]
    pub fn payment(&self) -> Option<(&'a str, &'a str)> {
        let channel = self.action.payment_channel()?;
        Some((channel, self.id.strip_prefix(channel)?.strip_prefix(':')?))
    }

    /// An atomic's steps; any other operation is its own only step.
    #[inline]
    pub fn steps(&self) -> &[Operation<'a>] {
        match &self.action {
            Action::Atomic { steps } => steps,
            _ => std::slice::from_ref(self),
        }
    }

    /// The details of one step. What it leaves out comes from the atomic around it.
    #[inline]
    pub fn step_details(&self, step: u16) -> Details<'a> {
        let Some(Operation { details, .. }) = self.steps().get(usize::from(step)) else {
            return self.details;
        };
        Details {
            at: details.at.or(self.details.at),
            kind: details.kind.or(self.details.kind),
            memo: details.memo.or(self.details.memo),
            metadata: details.metadata.or(self.details.metadata),
        }
    }
}

impl<'a> Action<'a> {
    /// The value of `op`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::DefineAsset { .. } => "define_asset",
            Self::OpenAccount { .. } => "open_account",
            Self::UpdateAccount { .. } => "update_account",
            Self::UpdateCustomer { .. } => "update_customer",
            Self::SetOverdraft { .. } => "set_overdraft",
            Self::Deposit { .. } => "deposit",
            Self::Withdraw { .. } => "withdraw",
            Self::Transfer { .. } => "transfer",
            Self::Freeze { .. } => "freeze",
            Self::Extend { .. } => "extend",
            Self::Settle { .. } => "settle",
            Self::Unfreeze { .. } => "unfreeze",
            Self::Atomic { .. } => "atomic",
            Self::Reverse { .. } => "reverse",
            Self::Record { .. } => "record",
        }
    }

    /// Whether it may be a step of an atomic.
    #[inline]
    pub fn is_step(&self) -> bool {
        matches!(
            self,
            Self::Deposit { .. }
                | Self::Withdraw { .. }
                | Self::Transfer { .. }
                | Self::Freeze { .. }
                | Self::Extend { .. }
                | Self::Settle { .. }
                | Self::Unfreeze { .. }
        )
    }

    #[inline]
    pub fn moves_money(&self) -> bool {
        self.is_step() || matches!(self, Self::Atomic { .. } | Self::Reverse { .. })
    }

    #[inline]
    pub(crate) fn payment_channel(&self) -> Option<&'a str> {
        match *self {
            Self::Deposit { channel, .. } | Self::Withdraw { channel, .. } => channel,
            Self::Settle { to, payment: true, .. } => Some(to),
            _ => None,
        }
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Blocked => "blocked",
            Self::Closed => "closed",
        }
    }
}
