//! Seeded random operations and queries. The tests of every back end tell the same stories.
//!
//! They need USD and JPY, and the accounts `ada` and `bo` of the customer `lee`.

use fastrand::Rng;
use model::Time;
use serde_json::{Value, json};

const ACCOUNTS: [&str; 3] = ["ada", "bo", "world"];
const HOUR_MICROS: i64 = 3_600_000_000;

pub struct Story {
    pub rng: Rng,
    operations: u32,
}

impl Story {
    pub fn new(rng: Rng) -> Self {
        Self { rng, operations: 0 }
    }

    pub fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    /// There are few times, so many rows share one. They span a change of the clocks in New York.
    pub fn time(&mut self) -> Time {
        "2026-02-20T00:00Z"
            .parse()
            .map(|Time(start)| Time(start + self.rng.i64(..).rem_euclid(120) * 5 * HOUR_MICROS))
            .unwrap()
    }

    fn details(&mut self, mut operation: Value) -> Value {
        let fields = [
            ("at", json!(self.time().to_string())),
            ("kind", json!(self.pick(&["fee", "pay"]))),
            ("memo", json!(self.pick(&["Rent for March", "Café", "RENT"]))),
            (
                "metadata",
                json!({"branch": self.pick(&["north", "south"]), "till": self.rng.u8(..2)}),
            ),
        ];
        for (field, value) in fields {
            if self.rng.u8(..5) > 0 || (field == "at" && operation["op"] == "record") {
                operation[field] = value;
            }
        }
        operation
    }

    pub fn operation(&mut self) -> Value {
        self.operations += 1;
        let id = format!("o{}", self.operations);
        let earlier = format!("o{}", self.operations.saturating_sub(self.rng.u32(1..12)));
        let (account, to) = (self.pick(&ACCOUNTS[..2]), self.pick(&ACCOUNTS[..2]));
        let (asset, amount) = (self.pick(&["USD", "USD", "JPY"]), self.rng.i32(1..20));
        let money = json!({"asset": asset, "amount": amount});
        let transfer = with(json!({"op": "transfer", "from": account, "to": to}), money.clone());
        let key = json!({"op": "record", "account": account, "id": format!("r{}", self.rng.u32(..40)), "revision": self.operations});
        let operation = match self.rng.u8(..16) {
            0..3 => with(json!({"op": "deposit", "account": account}), money),
            3..5 => transfer,
            5..7 => with(json!({"op": "freeze", "account": account, "ttl_seconds": 9000}), money),
            7 => {
                json!({"op": "settle", "hold": earlier, "to": to, "amount": 1, "final": self.rng.bool()})
            }
            8 => json!({"op": "reverse", "of": earlier}),
            9 => json!({"op": "atomic", "steps": [self.details(transfer.clone()), transfer]}),
            10 => return with(key, json!({"deleted": true})),
            _ => {
                let mut row = with(key, json!({"asset": asset, "amount": self.rng.i32(-20..20)}));
                if self.rng.u8(..4) > 0 {
                    row["counterparty"] = self.pick(&["bo", "world", "grocer"]).into();
                }
                if self.rng.bool() {
                    row["balance"] = self.rng.i32(-99..99).into();
                }
                return self.details(row);
            }
        };
        self.details(with(operation, json!({"id": id})))
    }

    /// One value for each filter.
    fn filters(&mut self, last: u64) -> [String; 12] {
        let (one, other) = (self.time(), self.time());
        let mut moment =
            |time: Time| time.to_string()[..if self.rng.bool() { 10 } else { 20 }].to_owned();
        let (from, to) =
            (moment(one.min(other)), moment(Time(one.max(other).0 + 30 * HOUR_MICROS)));
        [
            format!("asset={}", self.pick(&["USD", "USD", "JPY"])),
            format!("from={from}"),
            format!("to={to}"),
            format!("min={}", self.pick(&["0", "2", "2.995", "3.001"])),
            format!("max={}", self.pick(&["18", "15.5", "16.999", "12.001"])),
            format!("direction={}", self.pick(&["in", "out"])),
            format!("kind={}", self.pick(&["fee", "pay"])),
            format!("counterparty={}", self.pick(&["bo", "world", "grocer"])),
            format!("meta.{}", self.pick(&["branch=north", "till=1"])),
            format!("q={}", self.pick(&["rent", "CAFÉ", "r"])),
            format!("as_of={}", last - last / 4 * self.rng.u64(..4)),
            "holds=true".to_owned(),
        ]
    }

    /// A subject, and the filters whose bits are in `chosen`, for a history that ends at `last`.
    pub fn call(&mut self, chosen: u32, last: u64) -> String {
        let filters = self.filters(last).into_iter().enumerate();
        let filters: Vec<_> =
            filters.filter(|(bit, _)| chosen >> bit & 1 == 1).map(|(_, filter)| filter).collect();
        let subject = self.pick(&["ada", "@lee", "@lee", "world"]);
        let zone = self.pick(&["UTC", "America/New_York", "+08:00"]);
        let source = self.pick(&["", "", "", "", "ledger", "imported"]);
        format!("{subject}?tz={zone}&source={source}&{}", filters.join("&"))
    }
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
