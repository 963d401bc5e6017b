//! History worked out the slow way, from the events alone, with none of the postings.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use engine::View;
use model::{Action, Amount, Decimal, Details, Effect, Event, Money, Time};
use serde_json::{Value, json};
use tallyhold_history::{Direction, Filter, Source};

#[derive(Clone)]
pub struct Row {
    pub at: Time,
    pub amount: Money,
    /// As a page shows it.
    pub entry: Value,
}

/// Every row that stood at `as_of`, oldest first.
pub fn rows(view: &View, as_of: u64) -> Vec<Row> {
    let (mut rows, mut recorded) = (Vec::new(), BTreeMap::new());
    let visit = |event: &Event<'_>| {
        if event.sequence.0 > as_of {
            return ControlFlow::Break(());
        }
        if let Some(operation) = event.operation().filter(|_| event.refusal.is_none())
            && let Action::Record { account, row, .. } = operation.action
        {
            let row = row.map(|row| {
                let scale = event.scale(0).unwrap();
                let money = |decimal: Decimal| decimal.to_amount(scale).unwrap().at_scale(scale);
                let entry = json!({
                    "id": operation.id, "account": account, "asset": row.asset, "source": "imported",
                    "balance": row.balance.map(money), "counterparty": row.counterparty,
                });
                finish(event, operation.details, money(row.amount), entry)
            });
            recorded.insert((account.to_owned(), operation.id.to_owned()), row);
        }
        rows.extend(moved(event));
        ControlFlow::Continue(())
    };
    view.visit_events(Default::default(), visit).unwrap();
    rows.extend(recorded.into_values().flatten());
    rows.sort_by_key(|row| (row.at, row.entry["sequence"].as_u64()));
    rows
}

fn moved(event: &Event<'_>) -> Vec<Row> {
    let mut rows = Vec::new();
    for movement in event.movements.iter().filter(|movement| !movement.amount.is_zero()) {
        let (operation, hold) = (event.operation(), movement.hold.map(|hold| hold.id));
        let details = operation.map(|operation| operation.step_details(movement.step));
        let taken =
            if movement.effect == Effect::Release { movement.amount } else { -movement.amount };
        let payee = movement.to.map(|to| (to, Some(movement.from), movement.amount, None));
        for (own, other, amount, own_hold) in
            [(movement.from, movement.to, taken, hold)].into_iter().chain(payee)
        {
            let mut entry = json!({
                "id": operation.map(|operation| operation.id).or(hold), "source": "ledger",
                "account": own.account, "asset": movement.asset,
                "balance": own.total.at_scale(movement.scale),
                "counterparty": other.map(|other| other.account),
            });
            if let Some(hold) = own_hold {
                entry["hold"] = hold.into();
            }
            if other.is_none() {
                entry["held"] = true.into();
            }
            rows.push(finish(
                event,
                details.unwrap_or_default(),
                amount.at_scale(movement.scale),
                entry,
            ));
        }
    }
    rows
}

fn finish(event: &Event<'_>, details: Details<'_>, amount: Money, mut entry: Value) -> Row {
    let at = details.at.unwrap_or(event.booked_at);
    entry["op"] = event.operation().map_or("expire", |operation| operation.action.name()).into();
    entry["sequence"] = event.sequence.0.into();
    entry["at"] = at.to_string().into();
    entry["amount"] = amount.to_string().into();
    entry["kind"] = details.kind.into();
    entry["memo"] = details.memo.into();
    entry["metadata"] =
        details.metadata.map_or(Value::Null, |json| serde_json::from_str(json).unwrap());
    Row { at, amount, entry }
}

impl Row {
    /// Whether it passes everything but `as_of`.
    pub fn passes(&self, filter: &Filter) -> bool {
        let is = |field: &str, wanted: &Option<String>| {
            wanted.as_ref().is_none_or(|wanted| self.entry[field] == *wanted)
        };
        let Money { amount: Amount(units), scale } = self.amount;
        let size = Decimal::new(units.abs(), scale).unwrap();
        let in_memo = |text: &String| {
            self.entry["memo"].as_str().is_some_and(|memo| memo.to_lowercase().contains(text))
        };
        let in_metadata = |(key, wanted): (&String, &String)| match self.entry["metadata"].get(key)
        {
            Some(Value::String(text)) => text == wanted,
            other => other.map(Value::to_string).as_ref() == Some(wanted),
        };
        is("asset", &filter.asset)
            && is("kind", &filter.kind)
            && is("counterparty", &filter.counterparty)
            && (filter.period.from..filter.period.to).contains(&self.at)
            && filter.min.is_none_or(|min| size >= min)
            && filter.max.is_none_or(|max| size <= max)
            && filter
                .direction
                .is_none_or(|way| if way == Direction::In { units > 0 } else { units < 0 })
            && filter
                .source
                .is_none_or(|source| (source == Source::Ledger) == (self.entry["op"] != "record"))
            && (filter.holds || self.entry["held"].is_null())
            && filter.text.memo.iter().all(in_memo)
            && filter.text.metadata.iter().all(in_metadata)
    }
}

/// As a page shows them.
pub fn totals<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Value {
    let mut sums = BTreeMap::<_, (i128, i128, u64)>::new();
    for row in rows {
        let units = if row.entry["held"].is_null() { row.amount.amount.0 } else { 0 };
        let sum = sums.entry((row.entry["asset"].as_str().unwrap(), row.amount.scale)).or_default();
        *sum = (sum.0 + units.max(0), sum.1 - units.min(0), sum.2 + 1);
    }
    let total = |((asset, scale), (money_in, money_out, count))| {
        let [money_in, money_out] =
            [money_in, money_out].map(|units| Amount(units).at_scale(scale));
        (asset, json!({"in": money_in, "out": money_out, "count": count}))
    };
    sums.into_iter().map(total).collect()
}
