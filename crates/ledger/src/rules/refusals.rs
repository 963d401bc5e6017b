//! Look-ups that refuse, with the words that callers read.

use model::{
    Amount, BalanceNumber, Code, Decimal, DecimalError, HoldState, NameNumber, Problem, Status,
};

use crate::Ledger;
use crate::state::AssetNumber;

impl Ledger {
    #[inline]
    pub(crate) fn known_asset(&self, asset: &str) -> Result<AssetNumber, Problem> {
        let unknown = || Problem::new(Code::UnknownAsset, format!("asset {asset} is not defined"));
        self.assets.find(asset).map(AssetNumber).ok_or_else(unknown)
    }

    #[inline]
    pub(crate) fn known_account(&self, name: &str) -> Result<NameNumber, Problem> {
        let unknown =
            || Problem::new(Code::UnknownAccount, format!("account {name} has not been opened"));
        self.accounts.find_opened(name).ok_or_else(unknown)
    }

    /// An account that money may reach.
    #[inline]
    pub(super) fn live_account(&self, name: &str) -> Result<NameNumber, Problem> {
        let account = self.known_account(name)?;
        if self.accounts.get(account).status == Some(Status::Closed) {
            return Err(Problem::new(Code::AccountClosed, format!("account {name} is closed")));
        }
        Ok(account)
    }

    pub(super) fn live_channel(&self, name: &str) -> Result<NameNumber, Problem> {
        let account = self.live_account(name)?;
        if !self.accounts.get(account).channel {
            return Err(Problem::new(
                Code::NotAChannel,
                format!("account {name} is not a channel"),
            ));
        }
        Ok(account)
    }

    /// `value`, which was given for `field`, in minor units.
    #[inline]
    pub(super) fn minor_units(
        &self,
        field: &str,
        value: Decimal,
        asset: AssetNumber,
    ) -> Result<Amount, Problem> {
        let scale = self.scale(asset);
        value.to_amount(scale).map_err(|error| match error {
            DecimalError::TooPrecise => {
                let asset = self.assets.name(asset.0);
                let message =
                    format!("{field} {value} is finer than {asset}, whose scale is {scale}");
                Problem::new(Code::TooPrecise, message)
            }
            _ => Problem::of_amount(field, value, error),
        })
    }

    /// `amount` as people write it, and the name of its asset.
    pub(super) fn describe(&self, amount: Amount, balance: BalanceNumber) -> (model::Money, &str) {
        let asset = self.accounts.balance(balance).asset;
        (amount.at_scale(self.scale(asset)), self.assets.name(asset.0))
    }

    #[inline]
    pub(super) fn owner_name(&self, balance: BalanceNumber) -> &str {
        self.accounts.name(self.accounts.balance(balance).account)
    }

    #[cold]
    pub(super) fn insufficient_funds(&self, number: BalanceNumber, needed: Amount) -> Problem {
        let balance = self.accounts.balance(number);
        let (available, asset) = self.describe(balance.figures.available(), number);
        let mut message = format!("{} has {available} {asset} available", self.owner_name(number));
        if !balance.overdraft.is_zero() {
            message +=
                &format!(" and an overdraft of {}", self.describe(balance.overdraft, number).0);
        }
        let needed = self.describe(needed, number).0;
        Problem::new(Code::InsufficientFunds, format!("{message}, {needed} needed"))
    }

    #[cold]
    pub(super) fn overflow(&self, balance: BalanceNumber) -> Problem {
        let (account, asset) = (self.owner_name(balance), self.describe(Amount::ZERO, balance).1);
        Problem::new(Code::Overflow, format!("{account}'s {asset} would reach 10^34 minor units"))
    }
}

/// Why a hold that is not open cannot be used. `None` is a hold that was never made.
pub(super) fn hold_not_open(id: &str, state: Option<HoldState>) -> Problem {
    match state {
        None => Problem::new(Code::UnknownHold, format!("there is no hold {id}")),
        Some(HoldState::Closed) => Problem::new(Code::HoldClosed, format!("hold {id} is closed")),
        // One that is still open here is past its deadline and waits for the sweep.
        Some(HoldState::Expired | HoldState::Open) => {
            Problem::new(Code::HoldExpired, format!("hold {id} has expired"))
        }
    }
}
