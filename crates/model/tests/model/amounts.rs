//! Amounts are exact.

use proptest::prelude::*;
use tallyhold_model::{Action, Amount, Decimal, DecimalError, SCALE_MAX, Time};

use crate::{read, seeded};

const LIMIT: i128 = 10_i128.pow(34);

/// Amounts of every length, where a uniform choice would give only long ones.
fn minor_units() -> impl Strategy<Value = i128> {
    (0..=34_u32).prop_flat_map(|digits| 1 - 10_i128.pow(digits)..10_i128.pow(digits))
}

fn at_scale(text: &str, scale: u8) -> Result<i128, DecimalError> {
    Ok(text.parse::<Decimal>()?.to_amount(scale)?.0)
}

#[test]
fn text_becomes_minor_units_without_rounding() {
    use DecimalError::{Overflow, TooPrecise};
    let nines = "9".repeat(34);
    for (text, scale, expected) in [
        ("1.5000", 2, Ok(150)),
        ("007", 0, Ok(7)),
        ("-0.00", 2, Ok(0)),
        ("0.000000000000000001", 18, Ok(1)),
        (&nines, 0, Ok(LIMIT - 1)),
        ("1.505", 2, Err(TooPrecise)),
        ("0.0000000000000000001", 18, Err(TooPrecise)),
        (&nines, 1, Err(Overflow)),
        ("10000000000000000", 18, Err(Overflow)),
        ("10000000000000000000000000000000000", 0, Err(Overflow)),
        // 2^128 + 1, which would wrap to 1.
        ("340282366920938463463374607431768211457", 0, Err(Overflow)),
    ] {
        assert_eq!(at_scale(text, scale), expected, "{text} at scale {scale}");
    }
}

#[test]
fn only_plain_decimals_are_read() {
    for text in ["", "-", ".5", "5.", "+5", "1e2", "1,000", " 1", "1 ", "1.2.3", "--1", "NaN", "１"]
    {
        assert_eq!(text.parse::<Decimal>(), Err(DecimalError::Malformed), "{text:?}");
    }
}

#[test]
fn json_numbers_keep_every_digit() {
    for number in ["9007199254740993", "0.1", "0.000000000000000001", "1234567890123456.789012"] {
        let json =
            format!(r#"{{"op":"deposit","id":"d","account":"a","asset":"X","amount":{number}}}"#);
        let amount = read(&json, |operation| match operation.action {
            Action::Deposit { amount, .. } => amount.to_string(),
            _ => unreachable!(),
        });
        assert_eq!(amount.unwrap(), number);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn printed_money_reads_back(units in minor_units(), scale in 0..=SCALE_MAX, zeros in 0..40_usize) {
        let text = Amount(units).at_scale(scale).to_string();
        prop_assert_eq!(text.split_once('.').map_or(0, |(_, rest)| rest.len()), usize::from(scale));
        prop_assert_eq!(at_scale(&text, scale), Ok(units));
        let padded = format!("{text}{}0{}", if scale == 0 { "." } else { "" }, "0".repeat(zeros));
        prop_assert_eq!(padded.parse(), Decimal::new(units, scale));
    }

    #[test]
    fn another_scale_is_exact_or_refused(units in minor_units(), from in 0..=SCALE_MAX, to in 0..=SCALE_MAX) {
        let factor = 10_i128.pow(from.abs_diff(to).into());
        let expected = if to >= from {
            units.checked_mul(factor).filter(|units| units.abs() < LIMIT).ok_or(DecimalError::Overflow)
        } else if units % factor == 0 {
            Ok(units / factor)
        } else {
            Err(DecimalError::TooPrecise)
        };
        prop_assert_eq!(Decimal::new(units, from).unwrap().to_amount(to), expected.map(Amount));
    }

    #[test]
    fn decimals_order_and_add_as_their_minor_units(one in minor_units(), other in minor_units(), scale in 0..=SCALE_MAX) {
        let decimal = |units| Decimal::new(units, scale).unwrap();
        prop_assert_eq!(decimal(one).cmp(&decimal(other)), one.cmp(&other));
        prop_assert_eq!(decimal(one).checked_add(decimal(other)), Decimal::new(one + other, scale));
    }

    #[test]
    fn printed_times_read_back(micros in Time::MIN.0..=Time::MAX.0) {
        prop_assert_eq!(Time(micros).to_string().parse::<Time>().unwrap(), Time(micros));
    }
}
