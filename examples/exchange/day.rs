//! The order gateway freezes over HTTP, and the matching engine publishes to Kafka.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde_json::{Value, json};

use super::stage::Stage;

const BALANCES: &str = "select account, asset, total, available, frozen from tallyhold_balances \
                        where account <> 'world' order by account, asset";

struct Day<'o> {
    stage: Stage,
    out: &'o mut dyn Write,
}

pub fn run(tallyhold: &Path, out: &mut dyn Write) -> Result<()> {
    let mut day = Day { stage: Stage::start(tallyhold)?, out };
    day.open()?;
    let now = Timestamp::now();
    let tomorrow = (TimeZone::UTC.to_datetime(now).date() + 1.day()).at(9, 30, 0, 0);
    let fill = |trade: u32, price: &str, quantity: u32, buy: Value, sell: Value| {
        json!({
            "type": "fill", "trade": trade, "symbol": "ACME", "price": price, "quantity": quantity,
            "buy": buy, "sell": sell, "time": now.as_millisecond(), "sellable_at": format!("{tomorrow}Z"),
        })
    };

    day.say(
        "Alice bids for 100 ACME at up to 10.00. The gateway freezes the cost and the most fee.",
    )?;
    day.order("buy-1", "alice", "USD", "1001.00")?;
    day.say("Bob offers 30 and Carol 50. Bob has too few to offer another 80.")?;
    day.order("sell-1", "bob", "ACME", "30")?;
    day.order("sell-2", "carol", "ACME", "50")?;
    day.order("sell-3", "bob", "ACME", "80")?;

    day.say("Bob's 30 fill at 9.90, below Alice's limit. Both pay a fee.")?;
    let first = fill(
        1,
        "9.90",
        30,
        json!({"order": "buy-1", "account": "alice", "fee": "0.30"}),
        json!({"order": "sell-1", "account": "bob", "fee": "0.30", "spent": 30}),
    );
    day.event(&first, &["alice", "bob"])?;

    day.say("Alice cancels. Her order has spent 496.61, of which one fill is still on its way.")?;
    day.event(&json!({"type": "cancel", "order": "buy-1", "spent": "496.61"}), &["alice"])?;

    day.say("That fill arrives: 20 at 9.9557, rounded to 199.11. Carol gets a rebate of 0.05.")?;
    let second = fill(
        2,
        "9.9557",
        20,
        json!({"order": "buy-1", "account": "alice", "fee": "0.20"}),
        json!({"order": "sell-2", "account": "carol", "fee": "-0.05"}),
    );
    day.event(&second, &["alice", "carol"])?;

    day.say("Bob bids for 10 at up to 10.50, and gets them all at 10.00 with no fee.")?;
    day.order("buy-2", "bob", "USD", "105.11")?;
    let third = fill(
        3,
        "10.00",
        10,
        json!({"order": "buy-2", "account": "bob", "spent": "100.00"}),
        json!({"order": "sell-2", "account": "carol"}),
    );
    day.event(&third, &["bob"])?;

    day.say(
        "The engine restarts and sends the first fill again. Carol cancels what she has left.",
    )?;
    day.event(&first, &[])?;
    day.event(&json!({"type": "cancel", "order": "sell-2", "spent": 30}), &["carol"])?;

    day.say("Alice's new shares cannot be sold until tomorrow, when their holds expire.")?;
    day.order("sell-4", "alice", "ACME", "10")?;
    day.close()
}

impl Day<'_> {
    fn open(&self) -> Result<()> {
        let deposit = |account: &str, asset: &str, amount: u32| json!({"op": "deposit", "id": format!("fund-{account}"), "account": account, "asset": asset, "amount": amount});
        let mut operations = vec![
            json!({"op": "define_asset", "asset": "USD", "scale": 2}),
            json!({"op": "define_asset", "asset": "ACME", "scale": 0}),
        ];
        let open = |account| json!({"op": "open_account", "account": account});
        operations.extend(["alice", "bob", "carol", "fees"].map(open));
        operations.extend([
            deposit("alice", "USD", 2000),
            deposit("bob", "ACME", 100),
            deposit("carol", "ACME", 50),
            // A rebate may be booked before the fee that pays for it.
            json!({"op": "set_overdraft", "id": "rebates", "account": "fees", "asset": "USD", "limit": 1000}),
        ]);
        for operation in operations {
            let result = self.stage.send(&operation)?;
            ensure!(result["status"] == "applied", "{result}");
        }
        Ok(())
    }

    fn say(&mut self, line: &str) -> Result<()> {
        Ok(writeln!(self.out, "{line}")?)
    }

    fn order(&mut self, id: &str, account: &str, asset: &str, amount: &str) -> Result<()> {
        let freeze =
            json!({"op": "freeze", "id": id, "account": account, "asset": asset, "amount": amount});
        match self.stage.send(&freeze)?["message"].as_str() {
            None => self.say(&format!("  {id}: {amount} {asset} frozen")),
            Some(why) => self.say(&format!("  {id}: refused, as {why}")),
        }
    }

    fn event(&mut self, event: &Value, accounts: &[&str]) -> Result<()> {
        self.stage.publish(event)?;
        for account in accounts {
            let reply = self.stage.get(&format!("/v1/accounts/{account}"))?;
            let balances = reply["balances"].as_object().into_iter().flatten();
            let shown = balances.map(|(asset, it)| {
                format!("{} {asset} ({} frozen)", text(&it["total"]), text(&it["frozen"]))
            });
            self.say(&format!("  {account}: {}", shown.collect::<Vec<_>>().join(", ")))?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.stage.wait_for_sinks()?;
        self.say("The topic `balances` has every change. These are Alice's in USD:")?;
        for change in self.stage.changes()? {
            if change["account"] == "alice" && change["asset"] == "USD" {
                let [id, total, frozen] = ["id", "total", "frozen"].map(|key| text(&change[key]));
                let version = &change["version"];
                self.say(&format!(
                    "  version {version}  {id:<13}total {total}  frozen {frozen:>7}"
                ))?;
            }
        }
        self.say("And in SQL, the table tallyhold_balances:")?;
        let books = self.stage.books()?;
        let mut query = books.prepare(BALANCES)?;
        let line = |[account, asset, total, available, frozen]: [String; 5]| {
            format!("  {account:<9}{asset:<6}{total:>8}{available:>11}{frozen:>8}")
        };
        self.say(&line(["account", "asset", "total", "available", "frozen"].map(Into::into)))?;
        let rows = query.query_map([], |row| {
            Ok([row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?])
        })?;
        rows.into_iter().try_for_each(|row| self.say(&line(row?)))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
