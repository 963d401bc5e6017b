//! Auditing a user's own rows of one day's payments.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use engine::View;
use model::{Action, Decimal, Event, Sequence, Time};

use super::{Audit, Auditor, Difference, decimal};
use crate::error::Result;
use crate::feed::{Feed, is_applied};
use crate::{Row, SinkError, Statement, Value};

/// How long before its `at` a payment may have been booked, and still be missed in the database.
const EARLY_MICROSECONDS: i64 = 24 * 3_600 * 1_000_000;

pub(super) struct Day {
    span: Range<Time>,
    /// By `channel:reference`. More than one is a payment that was written twice.
    rows: BTreeMap<String, Vec<Payment>>,
}

#[derive(PartialEq)]
struct Payment {
    account: String,
    /// Without its sign, since tables differ in how they show money going out.
    size: Decimal,
}

impl Payment {
    fn of(event: &Event<'_>) -> Option<Self> {
        let (operation, movement) = (event.operation()?, event.movements.first()?);
        operation.payment()?;
        let is_deposit = matches!(operation.action, Action::Deposit { .. });
        let account = movement.to.filter(|_| is_deposit).unwrap_or(movement.from).account.into();
        Some(Self { account, size: Decimal::new(movement.amount.0, movement.scale).ok()? })
    }
}

impl Auditor {
    pub(super) async fn read_payments(
        &mut self,
        query: &Arc<Statement>,
        audit: &Audit,
    ) -> Result<Day> {
        let start = |day: jiff::civil::Date| {
            day.to_zoned_datetime(audit.zone.clone()).map(|it| it.timestamp())
        };
        let span =
            start(audit.day).and_then(|from| Ok(from.into()..start(audit.day.tomorrow()?)?.into()));
        let span: Range<Time> = span.map_err(|error| SinkError::Unfit(error.to_string()))?;
        let value = |name: &String| match name.as_str() {
            "from" => span.start.into(),
            "to" => span.end.into(),
            _ => Value::from(audit.day.to_string()),
        };
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        let take = |row: Row| match &row[..] {
            // A deposit from `world` has no reference, and is no payment.
            [_, Value::Null, _, _] => Ok(()),
            [channel, reference, account, amount] => {
                let payment =
                    Payment { account: account.to_string(), size: decimal(amount)?.abs() };
                rows.entry(format!("{channel}:{reference}")).or_default().push(payment);
                Ok(())
            }
            _ => Err("its columns must be channel, reference, account and amount".into()),
        };
        self.query(query, query.parameters().iter().map(value).collect(), take).await?;
        Ok(Day { span, rows })
    }

    pub(super) async fn compare_payments(
        &mut self,
        mut day: Day,
        start_after: Sequence,
    ) -> Result<()> {
        let parked = self.parked.clone();
        self.with_ledger(move |feed, view, report| {
            let end = report.sequence;
            let after = last_booked_before(view, Time(day.span.start.0 - EARLY_MICROSECONDS), end)?;
            let mut missing = Vec::new();
            view.visit_events(after.max(start_after), |event| {
                if event.sequence > end {
                    return ControlFlow::Break(());
                }
                let due = is_applied(event)
                    && day.span.contains(&event.at(0))
                    && !parked.contains(&event.sequence);
                if let Some(operation) = event.operation().filter(|_| due)
                    && let Some(ours) = Payment::of(event)
                {
                    match day.rows.remove(operation.id) {
                        Some(theirs) => report.extend(compare(operation.id, Some(ours), &theirs)),
                        None if is_written(feed, event) => {
                            missing.push((operation.id.to_owned(), ours))
                        }
                        None => {}
                    }
                }
                ControlFlow::Continue(())
            })?;
            for (id, ours) in missing {
                // A reversal's rule may well delete the row.
                if feed.engine.operation(&id)?.is_none_or(|it| it.receipt.reversed_by.is_none()) {
                    report.extend(compare(&id, Some(ours), &[]));
                }
            }
            // The database may put a payment on another day than the ledger does.
            for (id, theirs) in day.rows {
                let found = feed.engine.operation(&id)?.filter(|it| it.event.sequence() <= end);
                report.extend(compare(
                    &id,
                    found.and_then(|it| Payment::of(&it.event.event())),
                    &theirs,
                ));
            }
            Ok(())
        })
        .await
    }
}

/// Whether the rules write this payment, or should: it is neither loaded nor ignored.
fn is_written(feed: &Feed, event: &Event<'_>) -> bool {
    feed.rules.as_ref().is_some_and(|rules| !rules.calls(event, None).is_ok_and(|it| it.is_empty()))
}

/// Booking times never go back, so they can be searched by halves.
fn last_booked_before(view: &View, time: Time, end: Sequence) -> Result<Sequence> {
    let (mut low, mut high) = (0, end.0);
    while low < high {
        let middle = low.midpoint(high) + 1;
        if view.read_event(Sequence(middle), |event| event.booked_at)? < time {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    Ok(Sequence(low))
}

fn compare(id: &str, ours: Option<Payment>, theirs: &[Payment]) -> Option<Difference> {
    let show = |payments: &[Payment]| {
        let shown = payments.iter().map(|it| format!("account={} amount={}", it.account, it.size));
        Some(shown.collect::<Vec<_>>().join(", and again ")).filter(|shown| !shown.is_empty())
    };
    (ours.as_slice() != theirs).then(|| Difference {
        table: "payments".into(),
        key: format!("id={id}"),
        account: ours.as_ref().or(theirs.first()).map(|payment| payment.account.clone()),
        ledger: show(ours.as_slice()),
        database: show(theirs),
        drift: None,
    })
}
