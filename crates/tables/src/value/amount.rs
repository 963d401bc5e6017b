//! Amounts as people write them: `1,234.50`, `1.234,50 €`, `(12.00)`, `12.00-`.

use model::{Decimal, DecimalError};

use super::{ANY, Conventions, Reading, is_placeholder, narrow};
use crate::guard::is_digits;
use crate::record::Origin;

pub(crate) const POINT: Conventions = 1;
pub(crate) const COMMA: Conventions = 2;

const NOT_AN_AMOUNT: &str = "is not an amount";
pub(crate) const ROUNDED: &str = "was rounded by a spreadsheet, which keeps 15 digits of a number \
    and shows fewer; use the original file, or export it again with this column formatted as text";

const SIGNS: &str = "$€£¥￥₹₽₩₺₪₫₴₦₱฿₿元円圆";
const UNITS: &[&str] = &[
    "US$",
    "HK$",
    "NT$",
    "NZ$",
    "CA$",
    "AU$",
    "R$",
    "A$",
    "C$",
    "S$",
    "人民币",
    "kr.",
    "kr",
    "zł",
    "Kč",
    "Ft",
    "Fr.",
    "Rs.",
    "Rs",
    "Rp",
    "RM",
    "lei",
    "руб.",
    "USDT",
    "USDC",
];
/// Three capitals that change an amount's size or sign, and so must not pass for a currency.
const NOT_CURRENCIES: &[&str] = &["MIO", "MRD", "MLN", "MIL", "BLN", "TSD", "DBT", "DEB", "OUT"];

#[inline]
pub(crate) fn read(text: &str, origin: Origin) -> Reading<Decimal> {
    if origin == Origin::Rounded {
        return Reading::Invalid(ROUNDED);
    }
    if let Ok(value) = text.parse() {
        let bytes = text.as_bytes();
        match bytes.iter().rposition(|&byte| byte == b'.') {
            Some(point) if origin != Origin::Number => {
                if bytes.len() - point != 4 {
                    return Reading::One(POINT, value);
                }
            }
            _ => return Reading::One(ANY, value),
        }
    }
    read_decorated(text, origin)
}

fn read_decorated(text: &str, origin: Origin) -> Reading<Decimal> {
    let mut buffer = [0; 128];
    let Some(text) = narrowed(text, &mut buffer) else { return Reading::Invalid(NOT_AN_AMOUNT) };
    if is_placeholder(text) {
        return Reading::Empty;
    }
    if let Some(reading) = read_exponent(text, origin) {
        return reading;
    }
    let Some((negative, number)) = undecorate(text) else { return Reading::Invalid(NOT_AN_AMOUNT) };
    let values = [(b'.', b','), (b',', b'.')].map(|(mark, group)| ungroup(number, mark, group));
    let reason = if values.contains(&Err(DecimalError::Overflow)) {
        "is too large: amounts have at most 34 digits"
    } else if values.contains(&Err(DecimalError::TooPrecise)) {
        "has more than 18 digits after the decimal mark"
    } else {
        NOT_AN_AMOUNT
    };
    let [point, comma] = values.map(|value| value.ok().map(|v| if negative { -v } else { v }));
    Reading::of([point, comma, None], reason)
}

/// `text` through [`narrow`], trimmed. None if it is longer than any value.
pub(crate) fn narrowed<'a>(text: &str, buffer: &'a mut [u8; 128]) -> Option<&'a str> {
    let mut length = 0;
    for character in text.trim().chars().map(narrow) {
        length += character.encode_utf8(buffer.get_mut(length..length + 4)?).len();
    }
    str::from_utf8(&buffer[..length]).ok()
}

/// Reads `1.5E-7`. None if the text has no exponent.
fn read_exponent(text: &str, origin: Origin) -> Option<Reading<Decimal>> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?);
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = format!("{whole}{fraction}").parse::<i128>().ok()?;
    let scale = fraction.len() as i32 - exponent;
    // A spreadsheet saves 123456789012 as 1.23457E+11, while a JSON number means what it says.
    if origin != Origin::Number && exponent > 10 {
        return Some(Reading::Invalid(ROUNDED));
    }
    let widened =
        10i128.checked_pow(scale.min(0).unsigned_abs()).and_then(|p| p.checked_mul(digits));
    let value = widened.zip(u8::try_from(scale.max(0)).ok()).map(|(d, s)| Decimal::new(d, s));
    Some(match value {
        Some(Ok(value)) => Reading::One(ANY, value),
        _ => Reading::Invalid("has more digits than an amount can"),
    })
}

/// Whether the amount is negative, and its number without sign and currency.
fn undecorate(text: &str) -> Option<(bool, &str)> {
    let (mut rest, mut negative, mut signs, mut currencies) = (text, false, 0, 0);
    loop {
        let either = |mark: &str| rest.strip_prefix(mark).or_else(|| rest.strip_suffix(mark));
        let suffix = |marks: [&str; 2]| marks.iter().find_map(|mark| rest.strip_suffix(mark));
        let bracketed = rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let shorter = if let Some(shorter) = without_currency(rest) {
            currencies += 1;
            shorter
        } else if let Some(shorter) = bracketed.or(either("-")).or(suffix(["DR", "Dr"])) {
            (negative, signs) = (true, signs + 1);
            shorter
        } else if let Some(shorter) = either("+").or(suffix(["CR", "Cr"])) {
            signs += 1;
            shorter
        } else {
            return (signs <= 1 && currencies <= 2).then_some((negative, rest));
        };
        rest = shorter.trim();
    }
}

fn without_currency(text: &str) -> Option<&str> {
    let is_sign = |character: char| SIGNS.contains(character);
    let is_code = |code: &str| {
        code.bytes().all(|byte| byte.is_ascii_uppercase()) && !NOT_CURRENCIES.contains(&code)
    };
    let code_first = || text.split_at_checked(3).filter(|(code, _)| is_code(code));
    let code_last =
        || text.split_at_checked(text.len().checked_sub(3)?).filter(|(_, c)| is_code(c));
    if text.starts_with(|c: char| c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    (UNITS.iter().find_map(|unit| text.strip_prefix(unit).or_else(|| text.strip_suffix(unit))))
        .or_else(|| text.strip_prefix(is_sign).or_else(|| text.strip_suffix(is_sign)))
        .or_else(|| code_first().map(|(_, rest)| rest))
        .or_else(|| code_last().map(|(rest, _)| rest))
}

/// Reads an unsigned number whose groups are of three digits, or of two as in India.
fn ungroup(number: &str, mark: u8, group: u8) -> Result<Decimal, DecimalError> {
    let (whole, fraction) = number.split_once(char::from(mark)).unwrap_or((number, ""));
    let fits = |part: &str, sizes: &[usize]| is_digits(part) && sizes.contains(&part.len());
    let well_formed = match whole.split_once([char::from(group), ' ', '\'']) {
        None => is_digits(whole) || (whole.is_empty() && !fraction.is_empty()),
        Some((first, rest)) => {
            let mut groups = rest.rsplit(char::from(whole.as_bytes()[first.len()]));
            fits(first, &[1, 2, 3])
                && !first.starts_with('0')
                && groups.next().is_some_and(|last| fits(last, &[3]))
                && groups.all(|middle| fits(middle, &[2, 3]))
        }
    };
    if !well_formed || !(fraction.is_empty() || is_digits(fraction)) {
        return Err(DecimalError::Malformed);
    }
    let digits = whole.bytes().filter(u8::is_ascii_digit).chain(fraction.bytes());
    let sum = digits
        .into_iter()
        .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()));
    Decimal::new(sum.ok_or(DecimalError::Overflow)?, fraction.len() as u8)
}
