//! Exact arithmetic. Nothing is rounded until a mapping says how.

use std::cmp::Ordering;
use std::fmt::Write;

use ethnum::I256;

/// The most digits after the point that are sought when a quotient is written out.
const QUOTIENT_DIGITS_MAX: u32 = 36;

/// `digits` ÷ 10^`scale` ÷ `divisor`. 256 bits hold the product of any two amounts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    digits: I256,
    scale: u32,
    /// Above zero, and one unless there has been a division.
    divisor: I256,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NumberError {
    #[error("a number has too many digits")]
    Overflow,
    #[error("it divides by zero")]
    DivisionByZero,
    #[error("a quotient has endless digits, so it needs round()")]
    Endless,
}

type Result<T> = std::result::Result<T, NumberError>;

/// As in Java's `RoundingMode` and Python's `decimal`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rounding {
    HalfEven,
    HalfUp,
    HalfDown,
    /// Away from zero.
    Up,
    /// Toward zero.
    Down,
    Ceiling,
    Floor,
}

impl Rounding {
    pub const NAMED: [(&str, Self); 7] = [
        ("half_even", Self::HalfEven),
        ("half_up", Self::HalfUp),
        ("half_down", Self::HalfDown),
        ("up", Self::Up),
        ("down", Self::Down),
        ("ceiling", Self::Ceiling),
        ("floor", Self::Floor),
    ];
}

#[inline]
fn times(one: I256, other: I256) -> Result<I256> {
    match (i64::try_from(one), i64::try_from(other)) {
        (Ok(one), Ok(other)) => Ok(I256::new(i128::from(one) * i128::from(other))),
        // The lowest value is left out, so that any number can be negated.
        _ => one.checked_mul(other).filter(|it| *it != I256::MIN).ok_or(NumberError::Overflow),
    }
}

/// `number` × 10^`exponent`.
#[inline]
fn shifted(number: I256, exponent: u32) -> Result<I256> {
    if exponent == 0 && number != I256::MIN {
        return Ok(number);
    }
    let small = 10_i64.checked_pow(exponent).map(I256::from);
    let power = small.or_else(|| I256::new(10).checked_pow(exponent));
    times(number, power.ok_or(NumberError::Overflow)?)
}

impl Number {
    /// `digits` × 10^-`scale`.
    pub fn new(digits: I256, scale: i32) -> Result<Self> {
        let digits = shifted(digits, scale.min(0).unsigned_abs())?;
        let scale = scale.max(0).unsigned_abs();
        shifted(I256::ONE, scale)?;
        Ok(Self { digits, scale, divisor: I256::ONE })
    }

    /// Reads a decimal, which may have an exponent, as programs print floats. `None` if it is not one.
    pub fn parse(text: &str) -> Option<Self> {
        let find =
            |text: &str, mark: u8| text.bytes().position(|it| it.to_ascii_lowercase() == mark);
        let (text, exponent) = match find(text, b'e') {
            Some(at) => (&text[..at], text[at + 1..].parse::<i16>().ok()?),
            None => (text, 0),
        };
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = match find(unsigned, b'.') {
            Some(at) if at + 1 == unsigned.len() => return None,
            Some(at) => (&unsigned[..at], &unsigned[at + 1..]),
            None => (unsigned, ""),
        };
        let mut all = whole.bytes().chain(fraction.bytes());
        if whole.is_empty() || !all.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let size = if whole.len() + fraction.len() <= 18 {
            I256::from(all.fold(0_i64, |sum, digit| sum * 10 + i64::from(digit - b'0')))
        } else {
            let push = |sum, digit: u8| shifted(sum, 1).ok()?.checked_add((digit - b'0').into());
            all.try_fold(I256::ZERO, push)?
        };
        let digits = if unsigned.len() < text.len() { -size } else { size };
        Self::new(digits, i32::try_from(fraction.len()).ok()? - i32::from(exponent)).ok()
    }

    /// Reads big-endian two's complement, as Java's `BigInteger` writes it.
    pub fn from_bytes(bytes: &[u8], scale: i32) -> Option<Self> {
        let mut wide = [if *bytes.first()? >= 0x80 { 0xff } else { 0 }; 32];
        wide[32_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
        Self::new(I256::from_be_bytes(wide), scale).ok()
    }

    pub fn negated(self) -> Self {
        Self { digits: -self.digits, ..self }
    }

    pub fn abs(self) -> Self {
        Self { digits: self.digits.abs(), ..self }
    }

    pub fn plus(self, other: Self) -> Result<Self> {
        let scale = self.scale.max(other.scale);
        let over = |own: Self, divisor| times(shifted(own.digits, scale - own.scale)?, divisor);
        let sum = over(self, other.divisor)?.checked_add(over(other, self.divisor)?);
        let digits = sum.filter(|sum| *sum != I256::MIN).ok_or(NumberError::Overflow)?;
        Ok(Self { digits, scale, divisor: times(self.divisor, other.divisor)? })
    }

    pub fn times(self, other: Self) -> Result<Self> {
        let (digits, scale) = (times(self.digits, other.digits)?, self.scale + other.scale);
        Ok(Self { digits, scale, divisor: times(self.divisor, other.divisor)? })
    }

    pub fn divided_by(self, other: Self) -> Result<Self> {
        if other.digits == 0 {
            return Err(NumberError::DivisionByZero);
        }
        let digits = times(shifted(other.divisor, other.scale)?, other.digits.signum())?;
        self.times(Self { digits, scale: 0, divisor: other.digits.abs() })
    }

    pub fn compare(self, other: Self) -> Result<Ordering> {
        Ok(self.plus(other.negated())?.digits.cmp(&I256::ZERO))
    }

    pub fn round(self, places: u32, rounding: Rounding) -> Result<Self> {
        let size = shifted(self.digits.abs(), places.saturating_sub(self.scale))?;
        let unit = shifted(self.divisor, self.scale.saturating_sub(places))?;
        let (whole, rest) = size.div_rem(unit);
        let (half, negative) = (rest.cmp(&(unit - rest)), self.digits < 0);
        let away = match rounding {
            _ if rest == 0 => false,
            Rounding::HalfEven => half.is_gt() || (half.is_eq() && whole & 1 == 1),
            Rounding::HalfUp => half.is_ge(),
            Rounding::HalfDown => half.is_gt(),
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::Ceiling => !negative,
            Rounding::Floor => negative,
        };
        let size = whole + I256::from(away);
        Ok(Self { digits: if negative { -size } else { size }, scale: places, divisor: I256::ONE })
    }

    /// The value, if it is a whole number in range.
    pub fn whole<T: TryFrom<I256>>(self) -> Option<T> {
        let (whole, rest) = self.digits.div_rem(shifted(self.divisor, self.scale).ok()?);
        T::try_from(whole).ok().filter(|_| rest == 0)
    }

    /// Appends it as a plain decimal.
    pub fn write(self, out: &mut String) -> Result<()> {
        let Self { digits, scale, .. } = self.without_divisor()?;
        if digits < 0 {
            out.push('-');
        }
        let (start, scale) = (out.len(), scale as usize);
        match u64::try_from(digits.abs()) {
            Ok(small) => out.push_str(itoa::Buffer::new().format(small)),
            Err(_) => write!(out, "{}", digits.abs()).expect("writing to memory cannot fail"),
        }
        if let Some(zeros) = (scale + start).checked_sub(out.len()) {
            out.insert_str(start, &"0".repeat(zeros + 1));
        }
        if scale > 0 {
            out.insert(out.len() - scale, '.');
        }
        Ok(())
    }

    fn without_divisor(self) -> Result<Self> {
        if self.divisor == 1 {
            return Ok(self);
        }
        let exact = (0..=QUOTIENT_DIGITS_MAX).find_map(|more| {
            let (digits, rest) = shifted(self.digits, more).ok()?.div_rem(self.divisor);
            (rest == 0).then_some(Self { digits, scale: self.scale + more, divisor: I256::ONE })
        });
        exact.ok_or(NumberError::Endless)
    }
}

impl From<i64> for Number {
    fn from(whole: i64) -> Self {
        Self { digits: whole.into(), scale: 0, divisor: I256::ONE }
    }
}
