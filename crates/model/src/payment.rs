//! A deposit or withdrawal through a channel, read from the front of its stored event.
//!
//! Reconciliation reads millions of these, and needs neither their balances nor the rest of an
//! [`Event`](crate::Event), which takes several times as long to decode.

use postcard::Deserializer;
use serde::Deserialize;

use crate::{Decimal, Time};

/// The places of these in [`Action`](crate::Action), which the stored form fixes.
const DEPOSIT: u8 = 5;
const WITHDRAW: u8 = 6;

/// What was asked for. It does not say whether that was applied or refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payment<'a> {
    pub channel: &'a str,
    pub reference: &'a str,
    pub account: &'a str,
    pub asset: &'a str,
    /// Above zero for a deposit.
    pub amount: Decimal,
    pub at: Time,
    pub kind: Option<&'a str>,
}

impl<'a> Payment<'a> {
    /// `None` for any other event, and for bytes that are no event.
    #[inline]
    pub fn peek(stored: &'a [u8]) -> Option<Self> {
        let input = &mut Deserializer::from_bytes(stored);
        macro_rules! next {
            ($type:ty) => {
                <$type>::deserialize(&mut *input).ok()?
            };
        }
        let (booked_at, _sender) = (next!(Time), next!(&[u8]));
        // There is a command, and it is an operation or a retry.
        let (1, 0 | 1) = (next!(u8), next!(u8)) else { return None };
        let id = next!(&str);
        let action @ (DEPOSIT | WITHDRAW) = next!(u8) else { return None };
        let (account, asset, size) = (next!(&str), next!(&str), next!(Decimal));
        let (channel, rest) = id.split_at_checked(next!(Option<&[u8]>)?.len())?;
        if action == WITHDRAW {
            let _if_version = next!(Option<u64>);
        }
        let (at, kind) = (next!(Option<Time>).unwrap_or(booked_at), next!(Option<&str>));
        let amount = if action == DEPOSIT { size } else { -size };
        Some(Self { channel, reference: rest.strip_prefix(':')?, account, asset, amount, at, kind })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Arena, Fields};
    use crate::{Command, Event, Sequence};

    fn stored(json: &str) -> Vec<u8> {
        let (mut fields, arena, mut bytes) = (Fields::new(), Arena::new(), Vec::new());
        fields.read_json(json).unwrap();
        let event = Event {
            sequence: Sequence(1),
            booked_at: Time(7),
            sender: "me",
            command: Some(Command::Operation(fields.operation(&arena).unwrap())),
            refusal: None,
            movements: Default::default(),
            notes: Vec::new(),
        };
        crate::encode(&event, &mut bytes);
        bytes
    }

    #[test]
    fn only_a_payment_through_a_channel_is_read() {
        let sum = r#""account":"ada","asset":"USD","amount":"1.50""#;
        let through = format!(r#""channel":"bank","reference":"a:1",{sum}"#);
        let (amount, at, kind) = ("1.5".parse().unwrap(), Time(7), None);
        let expected = Payment {
            channel: "bank",
            reference: "a:1",
            account: "ada",
            asset: "USD",
            amount,
            at,
            kind,
        };
        assert_eq!(
            Payment::peek(&stored(&format!(r#"{{"op":"deposit",{through}}}"#))),
            Some(expected)
        );

        let details = r#""if_version":300,"at":"1970-01-01T00:00:01Z","kind":"k","memo":"m""#;
        let withdrawal = stored(&format!(r#"{{"op":"withdraw",{through},{details}}}"#));
        let expected =
            Payment { amount: -amount, at: Time(1_000_000), kind: Some("k"), ..expected };
        assert_eq!(Payment::peek(&withdrawal), Some(expected));

        for op in ["deposit", "withdraw", "freeze"] {
            assert_eq!(
                Payment::peek(&stored(&format!(r#"{{"op":"{op}","id":"a:1",{sum}}}"#))),
                None
            );
        }
    }
}
