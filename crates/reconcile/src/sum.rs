//! Exact running totals of amounts whose scales differ.

use model::{Amount, Decimal, DecimalError, Money};

const POWERS_OF_TEN: [i64; model::SCALE_MAX as usize + 1] = {
    let (mut powers, mut exponent) = ([1; _], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A decimal at the fewest digits that hold it.
#[inline]
pub(crate) fn money(value: Decimal) -> Money {
    let scale = value.scale();
    value.to_amount(scale).expect("a decimal fits its own scale").at_scale(scale)
}

/// A decimal with at least `scale` digits after the point, as people expect to read it.
pub(crate) fn shown(value: Decimal, scale: u8) -> Money {
    value.to_amount(scale).map_or_else(|_| money(value), |amount| amount.at_scale(scale))
}

/// Serde for a decimal as text, so that no reader of the JSON rounds it.
pub(crate) mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(value: &model::Decimal, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(value)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<model::Decimal, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

/// Reads [`Money`] back from its text, with as many decimals as that has.
pub(crate) fn money_from_text<'a, D: serde::Deserializer<'a>>(input: D) -> Result<Money, D::Error> {
    let text: String = serde::Deserialize::deserialize(input)?;
    let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let value = text.parse().map_err(serde::de::Error::custom)?;
    Ok(shown(value, scale.min(model::SCALE_MAX.into()) as u8))
}

/// The digits of `value` at a scale no smaller than its own.
#[inline]
fn widened(value: Money, scale: u8) -> Option<i128> {
    // Two factors of 64 bits cannot overflow, and a checked product of 128 is a call.
    let factor = POWERS_OF_TEN[usize::from(scale - value.scale)];
    match i64::try_from(value.amount.0) {
        Ok(digits) => Some(i128::from(digits).wrapping_mul(factor.into())),
        Err(_) => value.amount.0.checked_mul(factor.into()),
    }
}

/// A total that divides nothing while it adds, and reports an overflow when it is read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum {
    pub count: u64,
    digits: i128,
    scale: u8,
    overflowed: bool,
}

impl Sum {
    pub fn add(&mut self, value: Decimal) {
        self.add_money(money(value));
    }

    #[inline(always)]
    fn add_money(&mut self, value: Money) {
        if value.scale > self.scale {
            self.set(widened(Amount(self.digits).at_scale(self.scale), value.scale));
            self.scale = value.scale;
        }
        self.set(widened(value, self.scale).and_then(|digits| self.digits.checked_add(digits)));
        self.count += 1;
    }

    #[inline]
    fn set(&mut self, digits: Option<i128>) {
        match digits {
            Some(digits) => self.digits = digits,
            None => self.overflowed = true,
        }
    }

    pub fn value(&self) -> Result<Decimal, DecimalError> {
        if self.overflowed {
            return Err(DecimalError::Overflow);
        }
        Decimal::new(self.digits, self.scale)
    }
}

/// Money in and money out, each as a size. A zero counts as money in.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flow {
    pub credits: Sum,
    pub debits: Sum,
}

impl Flow {
    #[inline]
    pub fn add(&mut self, value: Decimal) {
        self.add_money(money(value));
    }

    #[inline(always)]
    pub fn add_money(&mut self, value: Money) {
        let side = if value.amount.0 < 0 { &mut self.debits } else { &mut self.credits };
        side.add_money(value.amount.abs().at_scale(value.scale));
    }

    pub fn count(&self) -> u64 {
        self.credits.count + self.debits.count
    }

    pub fn net(&self) -> Result<Decimal, DecimalError> {
        self.credits.value()?.checked_add(-self.debits.value()?)
    }

    pub fn turnover(&self) -> Result<Decimal, DecimalError> {
        self.credits.value()?.checked_add(self.debits.value()?)
    }
}
