//! What makes an operation valid whatever the ledger holds, and the limits on its size.

use serde::de::IgnoredAny;

use crate::{Action, Code, Decimal, Details, Operation, Problem, Release, SCALE_MAX, Time};

/// The longest id, account, asset, customer, reference, kind or counterparty.
pub const NAME_BYTES_MAX: usize = 128;
pub const MEMO_BYTES_MAX: usize = 4 << 10;
pub const METADATA_BYTES_MAX: usize = 64 << 10;
pub const METADATA_DEPTH_MAX: usize = 32;
pub const STEPS_MAX: usize = 1000;
/// The most customers that one account may belong to.
pub const CUSTOMERS_MAX: usize = 1000;
pub const DOCUMENT_BYTES_MAX: usize = 4 << 20;

/// A payment's id is a channel, a colon and a reference.
const PAYMENT_ID_BYTES_MAX: usize = 2 * NAME_BYTES_MAX + 1;

type Checked = Result<(), Problem>;

/// Checks that `text` is 1 to 128 bytes without control characters. `field` is for the message.
#[inline]
pub fn check_name(field: &str, text: &str) -> Checked {
    check_text(field, text, NAME_BYTES_MAX)
}

#[inline]
fn check_text(field: &str, text: &str, bytes_max: usize) -> Checked {
    let printable_ascii = is_printable_ascii(text.as_bytes());
    if printable_ascii && (1..=bytes_max).contains(&text.len()) {
        return Ok(());
    }
    check_unusual_text(field, text, bytes_max)
}

/// Looks at eight bytes at a time, without a branch for each.
#[inline]
fn is_printable_ascii(bytes: &[u8]) -> bool {
    let printable =
        |bytes: &[u8]| bytes.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    match bytes.last_chunk::<8>() {
        Some(last) => {
            printable(last) && bytes.as_chunks::<8>().0.iter().all(|word| printable(word))
        }
        None => printable(bytes),
    }
}

#[cold]
fn check_unusual_text(field: &str, text: &str, bytes_max: usize) -> Checked {
    if !(1..=bytes_max).contains(&text.len()) {
        invalid(format!("{field} must be 1 to {bytes_max} bytes long, not {}", text.len()))
    } else if text.chars().any(char::is_control) {
        invalid(format!("{field} {text:?} has a control character"))
    } else {
        Ok(())
    }
}

fn invalid(message: impl Into<String>) -> Checked {
    Err(Problem::new(Code::InvalidField, message))
}

#[inline]
fn check_amount(field: &str, amount: Decimal, zero_allowed: bool) -> Checked {
    if !amount.is_negative() && (zero_allowed || !amount.is_zero()) {
        return Ok(());
    }
    let least = if zero_allowed { "zero or more" } else { "above zero" };
    Err(Problem::new(Code::InvalidAmount, format!("{field} must be {least}, not {amount}")))
}

fn check_customers(customers: &[&str]) -> Checked {
    if customers.len() > CUSTOMERS_MAX {
        return invalid(format!("customer lists more than {CUSTOMERS_MAX} customers"));
    }
    customers.iter().try_for_each(|customer| check_name("customer", customer))
}

fn check_metadata(json: &str) -> Checked {
    if json.len() > METADATA_BYTES_MAX {
        invalid(format!("metadata is {} bytes; the limit is {METADATA_BYTES_MAX}", json.len()))
    } else if !json.starts_with('{') || serde_json::from_str::<IgnoredAny>(json).is_err() {
        invalid("metadata must be a JSON object")
    } else if depth(json) > METADATA_DEPTH_MAX {
        invalid(format!("metadata is nested more than {METADATA_DEPTH_MAX} deep"))
    } else {
        Ok(())
    }
}

/// At least the nesting of valid JSON, and exact wherever that could pass the limit.
fn depth(json: &str) -> usize {
    let brackets = json.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
    if brackets <= METADATA_DEPTH_MAX {
        return brackets;
    }
    let (mut depth, mut deepest, mut in_string) = (0, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl Details<'_> {
    fn check(&self) -> Checked {
        if self.at.is_some_and(|at| !(Time::MIN..=Time::MAX).contains(&at)) {
            return Err(Problem::new(Code::InvalidTime, "at must lie in the years 1 to 9999"));
        }
        if let Some(memo) = self.memo.filter(|memo| memo.len() > MEMO_BYTES_MAX) {
            return invalid(format!("memo is {} bytes; the limit is {MEMO_BYTES_MAX}", memo.len()));
        }
        self.kind.map_or(Ok(()), |kind| check_name("kind", kind))?;
        self.metadata.map_or(Ok(()), check_metadata)
    }
}

impl Operation<'_> {
    /// Checks everything that does not depend on the ledger. The message names the field.
    pub fn check(&self) -> Checked {
        self.check_id()?;
        self.check_fields(false)
    }

    fn check_id(&self) -> Checked {
        if let Some(channel) = self.action.payment_channel() {
            // Else the channel `bank:a` with the reference `b` could use up `bank`'s payment `a:b`.
            if channel.contains(':') {
                let field =
                    if matches!(self.action, Action::Settle { .. }) { "to" } else { "channel" };
                check_name(field, channel)?;
                return invalid(format!("{field} {channel:?} must be a channel, so has no \":\""));
            }
            return match self.payment() {
                Some((_, reference)) => check_name("reference", reference),
                None => invalid(format!("the id of a payment must be \"{channel}:REFERENCE\"")),
            };
        }
        match self.action {
            Action::DefineAsset { .. } | Action::OpenAccount { .. } if self.id.is_empty() => Ok(()),
            _ => check_name("id", self.id),
        }
    }

    fn check_step(&self) -> Checked {
        match self.action {
            Action::Freeze { .. } => check_name("id", self.id)?,
            _ if !self.action.is_step() => {
                return invalid(format!("op {} cannot be a step", self.action.name()));
            }
            _ if !self.id.is_empty() => return invalid("only a freeze step carries an id"),
            _ => {}
        }
        self.check_fields(true)
    }

    fn check_fields(&self, is_step: bool) -> Checked {
        let money = |field: &str, account: &str, asset: &str, amount: Decimal| {
            check_name(field, account)?;
            check_name("asset", asset)?;
            check_amount("amount", amount, is_step)
        };
        self.details.check()?;
        match self.action {
            Action::DefineAsset { scale, .. } if scale > SCALE_MAX => {
                invalid(format!("scale must be 0 to {SCALE_MAX}, not {scale}"))
            }
            Action::DefineAsset { asset, .. } => check_name("asset", asset),
            Action::OpenAccount { account, ref customers, channel, open_on_deposit } => {
                check_name("account", account)?;
                if channel && account.contains(':') {
                    return invalid(format!("account {account:?} is a channel, so has no \":\""));
                }
                if open_on_deposit && !channel {
                    return invalid("open_on_deposit is for channels; add \"channel\": true");
                }
                check_customers(customers)
            }
            Action::UpdateAccount { account, ref customers, .. } => {
                check_name("account", account)?;
                check_customers(customers.as_deref().unwrap_or_default())
            }
            Action::UpdateCustomer { .. } if self.details.metadata.is_none() => {
                Err(Problem::missing("metadata"))
            }
            Action::UpdateCustomer { customer } => check_name("customer", customer),
            Action::SetOverdraft { account, asset, limit } => {
                check_name("account", account)?;
                check_name("asset", asset)?;
                check_amount("limit", limit, true)
            }
            Action::Deposit { account, asset, amount, channel }
            | Action::Withdraw { account, asset, amount, channel, .. } => {
                channel.map_or(Ok(()), |channel| check_name("channel", channel))?;
                money("account", account, asset, amount)
            }
            Action::Transfer { from, to, asset, amount, .. } => {
                check_name("from", from)?;
                money("to", to, asset, amount)
            }
            Action::Freeze { account, asset, amount, .. } => {
                money("account", account, asset, amount)
            }
            Action::Extend { amount: None, deadline: None, .. } => {
                Err(Problem::missing("amount or expires_at"))
            }
            Action::Extend { hold, amount, .. } => {
                check_name("hold", hold)?;
                amount.map_or(Ok(()), |amount| check_amount("amount", amount, is_step))
            }
            Action::Settle { hold, to, amount, spent, .. } => {
                check_name("hold", hold)?;
                check_name("to", to)?;
                check_amount("amount", amount, is_step)?;
                spent.map_or(Ok(()), |spent| check_amount("spent", spent, true))
            }
            Action::Unfreeze { hold, release } => {
                check_name("hold", hold)?;
                match release {
                    Release::All => Ok(()),
                    Release::Amount(amount) => check_amount("amount", amount, is_step),
                    Release::AboveSpent(spent) => check_amount("spent", spent, true),
                }
            }
            Action::Atomic { ref steps } => {
                check_step_count(steps.len())?;
                let check = |(index, step): (usize, &Operation<'_>)| {
                    step.check_step().map_err(|problem| problem.in_step(index))
                };
                steps.iter().enumerate().try_for_each(check)
            }
            Action::Reverse { of } => check_text("of", of, PAYMENT_ID_BYTES_MAX),
            Action::Record { account, row, .. } => {
                check_name("account", account)?;
                let Some(row) = row else { return Ok(()) };
                self.details.at.ok_or_else(|| Problem::missing("at"))?;
                check_name("asset", row.asset)?;
                row.counterparty.map_or(Ok(()), |name| check_name("counterparty", name))
            }
        }
    }
}

pub(crate) fn check_step_count(count: usize) -> Checked {
    if (1..=STEPS_MAX).contains(&count) {
        return Ok(());
    }
    invalid(format!("steps must list 1 to {STEPS_MAX} operations, not {count}"))
}
