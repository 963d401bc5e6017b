//! From fields to an operation: which operation takes which fields.

use bumpalo::Bump;

use super::Field as F;
use super::fields::{Fields, Read, Reader, quoted, wrong};
use crate::check::check_step_count;
use crate::{
    Action, Code, Deadline, Details, Operation, Problem, Record, Release, Status, check_name,
};

impl Fields<'_> {
    /// The operation that these fields spell. Text that had to be unescaped or joined goes in
    /// `arena`. Its values are checked when it is pushed to [`Commands`](crate::Commands).
    #[inline]
    pub fn operation<'s>(&'s self, arena: &'s Bump) -> Result<Operation<'s>, Problem> {
        parse(self, arena, false)
    }

    /// Whether the operation needs an id, and has neither that nor a reference to make one from.
    #[inline]
    pub fn lacks_id(&self, arena: &Bump) -> bool {
        !self.has(F::Id)
            && !self.has(F::Reference)
            && Reader::new(self, arena).text(F::Op).is_ok_and(needs_id)
    }
}

/// The others are known by the name of what they make.
fn needs_id(op: &str) -> bool {
    !matches!(op, "define_asset" | "open_account")
}

fn parse<'a>(fields: &'a Fields<'a>, arena: &'a Bump, is_step: bool) -> Read<Operation<'a>> {
    if let Some(problem) = &fields.problem {
        return Err(problem.clone());
    }
    let mut reader = Reader::new(fields, arena);
    let op = reader.text(F::Op)?;
    if is_step && op == "atomic" {
        return Err(Problem::new(Code::InvalidField, "op atomic cannot be a step"));
    }
    let action = reader.action(op)?;
    let id = reader.id(&action, is_step)?;
    let details = reader.details(&action)?;
    match reader.first_unread() {
        None => Ok(Operation { id, action, details }),
        Some(field) => {
            let message = format!("{op} takes no field {:?} here", field.name());
            Err(Problem::new(Code::UnknownField, message))
        }
    }
}

impl<'a> Reader<'a> {
    #[inline]
    fn action(&mut self, op: &str) -> Read<Action<'a>> {
        Ok(match op {
            "transfer" => Action::Transfer {
                from: self.text(F::From)?,
                to: self.text(F::To)?,
                asset: self.text(F::Asset)?,
                amount: self.decimal(F::Amount)?,
                if_version: self.optional(F::IfVersion, Self::count)?,
            },
            "deposit" => Action::Deposit {
                account: self.text(F::Account)?,
                asset: self.text(F::Asset)?,
                amount: self.decimal(F::Amount)?,
                channel: self.optional(F::Channel, Self::text)?,
            },
            "withdraw" => Action::Withdraw {
                account: self.text(F::Account)?,
                asset: self.text(F::Asset)?,
                amount: self.decimal(F::Amount)?,
                channel: self.optional(F::Channel, Self::text)?,
                if_version: self.optional(F::IfVersion, Self::count)?,
            },
            "freeze" => Action::Freeze {
                account: self.text(F::Account)?,
                asset: self.text(F::Asset)?,
                amount: self.decimal(F::Amount)?,
                deadline: self.deadline()?,
                if_version: self.optional(F::IfVersion, Self::count)?,
            },
            "extend" => Action::Extend {
                hold: self.text(F::Hold)?,
                amount: self.optional(F::Amount, Self::decimal)?,
                deadline: self.deadline()?,
            },
            "settle" => Action::Settle {
                hold: self.text(F::Hold)?,
                to: self.text(F::To)?,
                amount: self.decimal(F::Amount)?,
                payment: self.has(F::Reference),
                last: self.flag(F::Final)?,
                spent: self.optional(F::Spent, Self::decimal)?,
            },
            "unfreeze" => Action::Unfreeze { hold: self.text(F::Hold)?, release: self.release()? },
            "atomic" => Action::Atomic { steps: self.steps()? },
            "reverse" => Action::Reverse { of: self.text(F::Of)? },
            "record" => self.record()?,
            _ => self.setup(op)?,
        })
    }

    fn setup(&mut self, op: &str) -> Read<Action<'a>> {
        Ok(match op {
            "define_asset" => {
                Action::DefineAsset { asset: self.text(F::Asset)?, scale: self.count(F::Scale)? }
            }
            "open_account" => Action::OpenAccount {
                account: self.text(F::Account)?,
                customers: self.optional(F::Customer, Self::names)?.unwrap_or_default(),
                channel: self.flag(F::Channel)?,
                open_on_deposit: self.flag(F::OpenOnDeposit)?,
            },
            "update_account" => Action::UpdateAccount {
                account: self.text(F::Account)?,
                status: self.optional(F::Status, Self::status)?,
                customers: self.optional(F::Customer, Self::names)?,
            },
            "update_customer" => Action::UpdateCustomer { customer: self.text(F::Customer)? },
            "set_overdraft" => Action::SetOverdraft {
                account: self.text(F::Account)?,
                asset: self.text(F::Asset)?,
                limit: self.decimal(F::Limit)?,
            },
            _ => {
                let message = format!("op {} is not an operation", quoted(op));
                return Err(Problem::new(Code::UnknownOp, message));
            }
        })
    }

    fn record(&mut self) -> Read<Action<'a>> {
        let account = self.text(F::Account)?;
        let revision = self.optional(F::Revision, Self::count)?.unwrap_or(0);
        if self.flag(F::Deleted)? {
            // A change feed sends the whole row along with its deletion.
            for field in [F::Asset, F::Amount, F::Counterparty, F::Balance] {
                self.optional(field, Self::raw)?;
            }
            return Ok(Action::Record { account, revision, row: None });
        }
        let row = Record {
            asset: self.text(F::Asset)?,
            amount: self.decimal(F::Amount)?,
            counterparty: self.optional(F::Counterparty, Self::text)?,
            balance: self.optional(F::Balance, Self::decimal)?,
        };
        Ok(Action::Record { account, revision, row: Some(row) })
    }

    #[inline]
    fn id(&mut self, action: &Action<'a>, is_step: bool) -> Read<&'a str> {
        let id = self.optional(F::Id, Self::text)?;
        if is_step {
            return Ok(id.unwrap_or_default());
        }
        let Some(channel) = action.payment_channel() else {
            return match id {
                Some(id) => Ok(id),
                None if !needs_id(action.name()) => Ok(""),
                None if self.has(F::Reference) => Err(Problem::missing("channel")),
                None => Err(Problem::missing("id")),
            };
        };
        let reference = self.text(F::Reference)?;
        check_name("reference", reference)?;
        let joined = self.arena.alloc_str(&[channel, ":", reference].concat());
        if id.is_some_and(|id| id != joined) {
            let message = "id cannot be given with reference: the id is channel:reference";
            return Err(Problem::new(Code::InvalidField, message));
        }
        Ok(joined)
    }

    #[inline]
    fn details(&mut self, action: &Action<'a>) -> Read<Details<'a>> {
        let mut details = Details::default();
        if !matches!(action, Action::DefineAsset { .. } | Action::SetOverdraft { .. }) {
            details.metadata = self.optional(F::Metadata, Self::raw)?;
        }
        if action.moves_money() || matches!(action, Action::Record { .. }) {
            details.at = self.optional(F::At, Self::time)?;
            details.kind = self.optional(F::Kind, Self::text)?;
            details.memo = self.optional(F::Memo, Self::text)?;
        }
        let deleted = matches!(action, Action::Record { row: None, .. });
        Ok(if deleted { Details::default() } else { details })
    }

    #[inline]
    fn deadline(&mut self) -> Read<Option<Deadline>> {
        self.not_both(F::ExpiresAt, F::TtlSeconds)?;
        let at = self.optional(F::ExpiresAt, Self::time)?.map(Deadline::At);
        Ok(at.or(self.optional(F::TtlSeconds, Self::count)?.map(Deadline::AfterSeconds)))
    }

    fn release(&mut self) -> Read<Release> {
        self.not_both(F::Amount, F::Spent)?;
        let amount = self.optional(F::Amount, Self::decimal)?.map(Release::Amount);
        let spent = self.optional(F::Spent, Self::decimal)?.map(Release::AboveSpent);
        Ok(amount.or(spent).unwrap_or(Release::All))
    }

    #[inline]
    fn not_both(&self, one: F, other: F) -> Read<()> {
        if self.has(one) && self.has(other) {
            let message = format!("give {} or {}, not both", one.name(), other.name());
            return Err(Problem::new(Code::InvalidField, message));
        }
        Ok(())
    }

    fn status(&mut self, field: F) -> Read<Status> {
        let text = self.text(field)?;
        let mut all = [Status::Open, Status::Blocked, Status::Closed].into_iter();
        all.find(|status| status.name() == text)
            .ok_or_else(|| wrong(field, text, "must be open, blocked or closed"))
    }

    fn steps(&mut self) -> Read<Vec<Operation<'a>>> {
        let arena = self.arena;
        if let Some(steps) = self.given_steps() {
            return parse_steps(steps, |fields| parse(fields, arena, true));
        }
        parse_steps(&self.list(F::Steps)?, |json| {
            let mut fields = Fields::new();
            fields.read_json(json)?;
            // The arena never drops what it holds, so nothing that owns memory may go in.
            fields.problem.take().map_or(Ok(()), Err)?;
            parse(arena.alloc(fields), arena, true)
        })
    }
}

fn parse_steps<'s, 'a, T>(
    steps: &'s [T],
    parse: impl Fn(&'s T) -> Read<Operation<'a>>,
) -> Read<Vec<Operation<'a>>> {
    check_step_count(steps.len())?;
    let mut parsed = Vec::with_capacity(steps.len());
    for (index, step) in steps.iter().enumerate() {
        parsed.push(parse(step).map_err(|problem| problem.in_step(index))?);
    }
    Ok(parsed)
}
