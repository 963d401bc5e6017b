//! The messages that the sink publishes: one for each balance that an event changed.

use std::cell::RefCell;

use connect::{Messages, mirror};
use model::{Amount, Event, Position, Time};

const START: &str = r#"{"sequence":"#;
const AFTER_SEQUENCE: &str = r#","account":"#;

/// One balance as an event left it, and what the event added to it.
struct Change<'a> {
    asset: &'a str,
    scale: u8,
    left: Position<'a>,
    total: Amount,
    frozen: Amount,
}

/// Adds a message for each balance that `event` changed, keyed by its account.
pub fn write_changes(event: &Event<'_>, messages: &mut Messages) {
    let (id, op) = mirror::id_and_op(event);
    for Change { asset, scale, left, total, frozen } in changes(event) {
        messages.push(left.account, |out| {
            number(out, START, event.sequence.0);
            text(out, AFTER_SEQUENCE, left.account);
            text(out, r#","asset":"#, asset);
            number(out, r#","version":"#, left.version);
            for (name, amount) in [
                (r#","total":""#, left.total),
                (r#"","available":""#, left.available()),
                (r#"","frozen":""#, left.frozen),
                (r#"","total_change":""#, total),
                (r#"","frozen_change":""#, frozen),
            ] {
                out.extend_from_slice(name.as_bytes());
                money(out, amount, scale.into());
            }
            text(out, r#"","op":"#, op);
            text(out, r#","id":"#, id.unwrap_or_default());
            out.extend_from_slice(br#","booked_at":""#);
            time(out, event.booked_at);
            out.extend_from_slice(br#""}"#);
        });
    }
}

/// The sequence in a message that [`write_changes`] wrote.
#[cfg(feature = "client")]
pub(crate) fn sequence_of(value: &[u8]) -> Option<model::Sequence> {
    let rest = str::from_utf8(value.strip_prefix(START.as_bytes())?).ok()?;
    rest.split_once(AFTER_SEQUENCE)?.0.parse().ok().map(model::Sequence)
}

/// An atomic may touch a balance in several steps, and still raises its version once.
fn changes<'a>(event: &Event<'a>) -> Vec<Change<'a>> {
    let mut changes = Vec::with_capacity(2 * event.movements.len());
    // Moving only a deadline changes no balance.
    for movement in event.movements.iter().filter(|movement| !movement.amount.is_zero()) {
        let (asset, scale, (total, frozen)) =
            (movement.asset, movement.scale, movement.change_of_from());
        changes.push(Change { asset, scale, left: movement.from, total, frozen });
        if let Some(left) = movement.to {
            let (total, frozen) = (movement.amount, Amount::ZERO);
            changes.push(Change { asset, scale, left, total, frozen });
        }
    }
    // The sort is stable, so the last of each balance has what the event left.
    changes.sort_by_key(|change| (change.left.account, change.asset));
    changes.dedup_by(|later, kept| {
        let same = (later.left.account, later.asset) == (kept.left.account, kept.asset);
        if same {
            kept.left = later.left;
            kept.total += later.total;
            kept.frozen += later.frozen;
        }
        same
    });
    changes
}

fn number(out: &mut Vec<u8>, before: &str, number: u64) {
    out.extend_from_slice(before.as_bytes());
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn text(out: &mut Vec<u8>, before: &str, text: &str) {
    out.extend_from_slice(before.as_bytes());
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

/// As [`model::Money`] prints, without the formatter, since a message has five of these.
fn money(out: &mut Vec<u8>, amount: Amount, scale: usize) {
    let (mut buffer, size) = (itoa::Buffer::new(), amount.0.unsigned_abs());
    let digits = match u64::try_from(size) {
        Ok(small) => buffer.format(small),
        Err(_) => buffer.format(size),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    out.extend((amount.0 < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.extend((scale > 0).then_some(b'.'));
    out.resize(out.len() + scale - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}

/// The events of a batch share their time, so it is printed once.
fn time(out: &mut Vec<u8>, time: Time) {
    thread_local!(static LAST: RefCell<Option<(Time, String)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| {
        last.take_if(|(printed, _)| *printed != time);
        out.extend_from_slice(last.get_or_insert_with(|| (time, time.to_string())).1.as_bytes());
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_print_as_they_do_everywhere() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (amount, scale) =
                (Amount(random.i128(..) >> random.u32(15..128)), random.u8(..=18));
            let mut out = Vec::new();
            money(&mut out, amount, scale.into());
            assert_eq!(out, amount.at_scale(scale).to_string().as_bytes());
        }
    }
}
