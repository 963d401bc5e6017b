//! What a token may do, and what it may be shown.

use std::sync::Arc;

use model::{Action, Code, Operation, Problem, Receipt};
use serde::{Deserialize, Serialize};
use tokio::sync::SetOnce;

use crate::split::{self, Map};

/// A token has one role. Its serde form is stored in the token's document.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads everything but tokens.
    Read,
    /// Reads, and sends any operation.
    Operate,
    /// Sends deposits through one channel, and reads nothing.
    Deposit {
        channel: String,
    },
    /// Reads one customer's details, accounts, holds and history.
    Customer {
        customer: String,
    },
    /// Reads, and resolves cases.
    Cases,
    Admin,
    /// The other ledgers of a split. Their token is in the configuration.
    Ledger,
}

/// What a call asks of a token's role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Any valid token.
    Token,
    /// Reading at least one customer's accounts. The call itself must then ask
    /// [`Grant::check_account`] or [`Grant::check_customer`] about what it is to show.
    ReadOwn,
    Read,
    /// Sending at least some operations. Each must then pass [`Grant::admit`].
    Submit,
    /// Sending any operation.
    Operate,
    Cases,
    Admin,
    Ledger,
}

impl Need {
    /// The names of the roles that meet it.
    pub fn roles(self) -> &'static [&'static str] {
        match self {
            Self::Token => &["read", "operate", "deposit", "customer", "cases", "admin"],
            Self::ReadOwn => &["read", "operate", "customer", "cases", "admin"],
            Self::Read => &["read", "operate", "cases", "admin"],
            Self::Submit => &["operate", "deposit", "admin"],
            Self::Operate => &["operate", "admin"],
            Self::Cases => &["cases", "admin"],
            Self::Admin => &["admin"],
            Self::Ledger => &["ledger"],
        }
    }
}

impl Role {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Operate => "operate",
            Self::Deposit { .. } => "deposit",
            Self::Customer { .. } => "customer",
            Self::Cases => "cases",
            Self::Admin => "admin",
            Self::Ledger => "ledger",
        }
    }
}

/// Proof that a caller showed a valid token. Whoever keeps one for longer than a request must ask
/// [`Grant::is_revoked`] before each use, or watch [`Grant::revoked`].
#[derive(Clone, Debug)]
pub struct Grant(Arc<Shared>, Option<Arc<Map>>);

#[derive(Debug)]
struct Shared {
    name: Arc<str>,
    role: Role,
    revoked: SetOnce<()>,
}

impl Grant {
    pub(crate) fn new(name: &str, role: Role) -> Self {
        Self(Arc::new(Shared { name: name.into(), role, revoked: SetOnce::new() }), None)
    }

    /// The same grant on a ledger that has only some of the accounts.
    pub(crate) fn within(self, map: &Arc<Map>) -> Self {
        Self(self.0, Some(map.clone()))
    }

    /// The token's name, which events record as their sender.
    pub fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub fn role(&self) -> &Role {
        &self.0.role
    }

    #[inline]
    pub fn is_revoked(&self) -> bool {
        self.0.revoked.initialized()
    }

    /// Ends once the token is revoked.
    pub async fn revoked(&self) {
        self.0.revoked.wait().await;
    }

    pub(crate) fn revoke(&self) {
        // It fails only if the token was revoked before.
        let _ = self.0.revoked.set(());
    }

    pub fn require(&self, need: Need) -> Result<(), Problem> {
        let (role, roles) = (self.role().name(), need.roles());
        if roles.contains(&role) {
            return Ok(());
        }
        Err(forbidden(format!("this needs the role {}; the token has {role}", roles.join(" or "))))
    }

    /// Gives `take` the operation as the ledger is to see it, if the token may send it here.
    #[inline]
    pub fn admit(
        &self,
        operation: &Operation<'_>,
        take: impl FnMut(&Operation<'_>) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.check(operation)?;
        split::route(self.1.as_deref(), operation, take)
    }

    /// Refuses another ledger's account. That follows from its name, so it gives nothing away.
    pub fn check_here(&self, account: &str) -> Result<(), Problem> {
        self.1.as_ref().filter(|_| !account.is_empty()).map_or(Ok(()), |map| map.check_own(account))
    }

    #[inline]
    fn check(&self, operation: &Operation<'_>) -> Result<(), Problem> {
        match (self.role(), &operation.action) {
            (Role::Operate | Role::Admin, _) => Ok(()),
            (Role::Deposit { channel }, Action::Deposit { channel: Some(given), .. })
                if channel == given =>
            {
                Ok(())
            }
            (Role::Deposit { channel }, _) => {
                Err(forbidden(format!("this token only deposits through the channel {channel}")))
            }
            _ => self.require(Need::Operate),
        }
    }

    /// The one customer that this token is confined to, if it is.
    pub fn customer(&self) -> Option<&str> {
        match self.role() {
            Role::Customer { customer } => Some(customer),
            _ => None,
        }
    }

    /// Whether the token may read about `customer`.
    pub fn check_customer(&self, customer: &str) -> Result<(), Problem> {
        self.check_own(|own| own == customer)
    }

    /// Whether the token may read `account`. Ask before saying that an account does not exist: the
    /// refusal is the same for another's account as for none, so it gives away no names.
    pub fn check_account(&self, ledger: &ledger::Ledger, account: &str) -> Result<(), Problem> {
        self.check_here(account)?;
        self.check_own(|own| {
            ledger.account(account).is_some_and(|view| view.customers.iter().any(|it| it == own))
        })
    }

    /// The same, for an account whose owners are known. One that does not exist has none.
    pub fn check_owners<'a>(
        &self,
        owners: impl IntoIterator<Item = &'a String>,
    ) -> Result<(), Problem> {
        self.check_own(|own| owners.into_iter().any(|owner| owner == own))
    }

    fn check_own(&self, is_own: impl FnOnce(&str) -> bool) -> Result<(), Problem> {
        match self.customer() {
            None => self.require(Need::Read),
            Some(own) if is_own(own) => Ok(()),
            Some(own) => Err(forbidden(format!("this token reads only the accounts of {own}"))),
        }
    }

    /// `receipt` without what the token may not read.
    #[inline]
    pub fn redact(&self, receipt: Receipt) -> Receipt {
        match self.role() {
            Role::Read | Role::Operate | Role::Cases | Role::Admin => receipt,
            Role::Deposit { .. } | Role::Customer { .. } | Role::Ledger => Receipt {
                outcome: receipt.outcome.map_err(without_details),
                duplicate: receipt.duplicate,
                reversed_by: None,
            },
        }
    }
}

/// Keeps only messages that are known to repeat what was sent, so a new code is hidden by default.
fn without_details(problem: Problem) -> Problem {
    let message = match problem.code {
        Code::UnknownAccount | Code::UnknownAsset | Code::NotAChannel | Code::TooPrecise => {
            return problem;
        }
        // Naming the field that differs would let the sender guess the first operation piecemeal.
        Code::IdConflict => "this id was first used for a different operation",
        _ => "the operation was refused; a token that may read is told more",
    };
    Problem::new(problem.code, message)
}

fn forbidden(message: String) -> Problem {
    Problem::new(Code::Forbidden, message)
}
