//! What an event moved and the balances that it left, as the feed and a past operation show them.

use std::collections::BTreeMap;

use ledger::HoldView;
use model::{Effect, Money, Movement};
use serde::Serialize;
use utoipa::ToSchema;

use super::holds::Hold;
use super::schema;

#[derive(Serialize, ToSchema)]
pub(super) struct FeedMovement<'a> {
    /// `pay`, `freeze`, `extend`, `settle` or `release`.
    effect: &'static str,
    asset: &'a str,
    #[schema(value_type = schema::Money)]
    amount: Money,
    /// The payer, or the owner of the hold.
    from: &'a str,
    /// The payee of `pay` and `settle`.
    #[schema(required)]
    to: Option<&'a str>,
    /// The hold as this left it. Null for `pay`.
    #[schema(required)]
    hold: Option<Hold>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FeedBalance<'a> {
    account: &'a str,
    asset: &'a str,
    #[schema(value_type = schema::Money)]
    total: Money,
    #[schema(value_type = schema::Money)]
    available: Money,
    #[schema(value_type = schema::Money)]
    frozen: Money,
    version: u64,
}

impl<'a> FeedMovement<'a> {
    pub fn of(movement: &Movement<'a>) -> Self {
        let Movement { effect, asset, scale, amount, from, to, hold, .. } = *movement;
        Self {
            effect: match effect {
                Effect::Pay => "pay",
                Effect::Freeze => "freeze",
                Effect::Extend => "extend",
                Effect::Settle => "settle",
                Effect::Release => "release",
            },
            asset,
            amount: amount.at_scale(scale),
            from: from.account,
            to: to.map(|to| to.account),
            hold: hold.map(|hold| HoldView::new(&hold, from.account, asset, scale).into()),
        }
    }
}

/// Where an atomic touches a balance more than once, the last movement has what it left.
pub(super) fn balances_left<'a>(movements: &[Movement<'a>]) -> Vec<FeedBalance<'a>> {
    let mut left = BTreeMap::new();
    for &Movement { asset, scale, from, to, .. } in movements {
        for position in std::iter::once(from).chain(to) {
            let balance = FeedBalance {
                account: position.account,
                asset,
                total: position.total.at_scale(scale),
                available: position.available().at_scale(scale),
                frozen: position.frozen.at_scale(scale),
                version: position.version,
            };
            left.insert((position.account, asset), balance);
        }
    }
    left.into_values().collect()
}
