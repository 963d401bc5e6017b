//! A small exchange, on which eight traders deal in one share.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::money;

const TRADERS: u32 = 8;
const PAST_TRADES: i64 = 120;
const PAST_TRADE_EVERY: SignedDuration = SignedDuration::from_secs(173);
const USUAL_PRICE_CENTS: i64 = 4_200;
/// The buyer pays a thousandth of the price as a fee.
const FEE_DIVISOR: i64 = 1_000;
const RESTING_SECONDS: u32 = 86_400;

pub struct Exchange {
    random: Rng,
    price_cents: i64,
    orders: u64,
}

fn trader(number: u32) -> String {
    format!("trader-{number}")
}

impl Exchange {
    pub fn new() -> Self {
        Self { random: Rng::with_seed(1), price_cents: USUAL_PRICE_CENTS, orders: 1_000 }
    }

    /// Opens and funds the accounts, trades for some hours up to `now`, and leaves orders open.
    pub fn morning(&mut self, now: Timestamp) -> Vec<Value> {
        let mut at = now - PAST_TRADE_EVERY * (PAST_TRADES as i32 + 1);
        let mut all = vec![json!({"op": "open_account", "account": "exchange-fees"})];
        for account in (1..=TRADERS).map(trader) {
            all.push(json!({"op": "open_account", "account": account}));
            for (asset, amount) in [("USD", 250_000), ("ACME", 5_000)] {
                all.push(json!({
                    "op": "deposit", "id": format!("fund-{account}-{asset}"), "account": account,
                    "asset": asset, "amount": amount, "at": at, "kind": "funding",
                }));
            }
        }
        for _ in 0..PAST_TRADES {
            at += PAST_TRADE_EVERY;
            all.extend(self.trade(at));
        }
        for number in 1..=TRADERS {
            let (shares, spread) = (10 * i64::from(number + 1), 15 * i64::from(number));
            let bid = self.buy(number, shares, USUAL_PRICE_CENTS - spread, now);
            let ask = self.sell(number, shares, USUAL_PRICE_CENTS + spread, now);
            all.extend([bid, ask]);
        }
        all
    }

    /// Two orders and their fill. The buyer's limit is above the price, so the fill gives some of
    /// the hold back. Now and then the seller offers more than is taken, and cancels the rest.
    pub fn trade(&mut self, at: Timestamp) -> Vec<Value> {
        self.price_cents += self.random.i64(-6..=6) + (USUAL_PRICE_CENTS - self.price_cents) / 50;
        let buyer = self.random.u32(1..=TRADERS);
        let seller = (buyer + self.random.u32(0..TRADERS - 1)) % TRADERS + 1;
        let (shares, price) = (self.random.i64(1..=25), self.price_cents);
        let unsold = if self.random.u8(..5) == 0 { 10 } else { 0 };
        let bid = self.buy(buyer, shares, price + 5, at);
        let ask = self.sell(seller, shares + unsold, price, at);
        let (cost, number) = (shares * price, self.orders);
        let fill = json!({
            "op": "atomic", "id": format!("fill-{number}"), "at": at, "kind": "fill",
            "memo": format!("{shares} ACME at {}", money(price)),
            "steps": [
                {"op": "settle", "hold": ask["id"], "to": trader(buyer), "amount": shares},
                {"op": "settle", "hold": bid["id"], "to": trader(seller), "amount": money(cost)},
                {"op": "settle", "hold": bid["id"], "to": "exchange-fees", "kind": "fee",
                 "amount": money(cost / FEE_DIVISOR), "final": true},
            ],
        });
        let cancel = (unsold > 0).then(|| {
            json!({
                "op": "unfreeze", "id": format!("cancel-{number}"), "hold": ask["id"],
                "spent": shares, "at": at, "kind": "cancel",
            })
        });
        [bid, ask, fill].into_iter().chain(cancel).collect()
    }

    fn buy(&mut self, buyer: u32, shares: i64, limit_cents: i64, at: Timestamp) -> Value {
        let cost = shares * limit_cents;
        let memo = format!("Buy {shares} ACME at {}", money(limit_cents));
        self.order(buyer, "USD", money(cost + cost / FEE_DIVISOR), memo, at)
    }

    fn sell(&mut self, seller: u32, shares: i64, limit_cents: i64, at: Timestamp) -> Value {
        let memo = format!("Sell {shares} ACME at {}", money(limit_cents));
        self.order(seller, "ACME", shares.to_string(), memo, at)
    }

    fn order(
        &mut self,
        by: u32,
        asset: &str,
        amount: String,
        memo: String,
        at: Timestamp,
    ) -> Value {
        self.orders += 1;
        json!({
            "op": "freeze", "id": format!("order-{}", self.orders), "account": trader(by),
            "asset": asset, "amount": amount, "ttl_seconds": RESTING_SECONDS, "at": at,
            "kind": "order", "memo": memo,
        })
    }
}
