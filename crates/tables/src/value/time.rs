//! Dates and times as people write them: `2024-01-31T09:00Z`, `1/31/24 9:00 AM`, `2024年1月31日`.

use jiff::civil::{self, Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use model::Time;

use super::amount::narrowed;
use super::{ANY, Conventions, Reading, is_placeholder};
use crate::TableError;
use crate::guard::is_digits;
use crate::record::Origin;

const NOT_A_DATE: &str = "is not a date; if it is one, describe it with --date-format";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The orders of a date's parts, one for each bit of [`Conventions`].
pub(crate) const ORDERS: [&str; 3] = ["dmy", "mdy", "ymd"];

/// A time, with what the file said of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// For a bare date, the start of that day in the table's time zone.
    pub time: Time,
    /// The day as it was written.
    pub date: Date,
    /// Whether a time of day was written.
    pub has_clock: bool,
}

/// A time before the table's time zone is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Written {
    date: Date,
    clock: Option<civil::Time>,
    offset: Option<Offset>,
}

impl Written {
    /// A local time that happens twice is the earlier one. None past the limits of [`Time`].
    #[inline]
    pub fn in_zone(self, zone: &TimeZone) -> Option<Stamp> {
        let local = self.date.to_datetime(self.clock.unwrap_or(civil::Time::midnight()));
        let instant = match self.offset {
            Some(offset) => offset.to_timestamp(local),
            None => zone.to_timestamp(local),
        };
        let time = Time(instant.ok()?.as_microsecond());
        let stamp = Stamp { time, date: self.date, has_clock: self.clock.is_some() };
        (Time::MIN..=Time::MAX).contains(&time).then_some(stamp)
    }

    fn at(local: DateTime, offset: Option<Offset>) -> Self {
        Self { date: local.date(), clock: Some(local.time()), offset }
    }
}

/// The meaning of `--date-format`.
#[derive(Clone, Debug)]
pub(crate) enum DateFormat {
    Detect,
    /// An index into [`ORDERS`].
    Order(usize),
    Unix {
        micros_each: i64,
    },
    Pattern(String),
}

impl DateFormat {
    pub fn parse(option: Option<&str>) -> Result<Self, TableError> {
        let Some(text) = option else { return Ok(Self::Detect) };
        match text {
            "unix" => return Ok(Self::Unix { micros_each: 1_000_000 }),
            "unix-ms" => return Ok(Self::Unix { micros_each: 1_000 }),
            _ if text.contains('%') => return Ok(Self::Pattern(text.into())),
            _ => {}
        }
        // DD/MM/YYYY is another way to say dmy.
        let mut letters: Vec<u8> = text.to_ascii_lowercase().into_bytes();
        letters.retain(u8::is_ascii_alphabetic);
        letters.dedup();
        let order = ORDERS.iter().position(|order| letters.starts_with(order.as_bytes()));
        let help = "give dmy, mdy, ymd, unix, unix-ms, or a pattern such as \"%d.%m.%Y %H:%M\"";
        order.map(Self::Order).ok_or_else(|| TableError::option("--date-format", help))
    }

    pub fn given(&self) -> Option<Conventions> {
        if let Self::Order(order) = self { Some(1 << order) } else { None }
    }

    #[inline]
    pub fn read(&self, text: &str, origin: Origin) -> Reading<Written> {
        let one = |written: Option<Written>, otherwise| match written {
            Some(written) => Reading::One(ANY, written),
            None if is_placeholder(text.trim()) => Reading::Empty,
            None => Reading::Invalid(otherwise),
        };
        match self {
            Self::Unix { micros_each } if origin != Origin::Date => {
                one(unix(text, *micros_each), "is not a Unix time, as --date-format says")
            }
            Self::Pattern(pattern) if origin != Origin::Date => {
                one(by_pattern(pattern, text.trim()), "does not fit --date-format")
            }
            _ => match iso(text) {
                Some(written) => Reading::One(ANY, written),
                None if is_placeholder(text.trim()) => Reading::Empty,
                None => narrowed(text, &mut [0; 128])
                    .and_then(|text| self.compact(text).or_else(|| spelled(text)))
                    .unwrap_or(Reading::Invalid(NOT_A_DATE)),
            },
        }
    }

    /// Reads digits alone: `20240131`, `20240131 090000`, a spreadsheet's serial or a Unix time.
    fn compact(&self, text: &str) -> Option<Reading<Written>> {
        let length = text.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = text.split_at(length);
        let written = match (length, self) {
            (5, _) => serial(text)?,
            (13, _) if rest.is_empty() => unix(text, 1_000)?,
            // From 19 up, ten digits may as well be a date and an hour.
            (10, _) if digits < "19" && digits > "1" && rest.is_empty() => unix(text, 1_000_000)?,
            (6, Self::Order(_)) | (8 | 12 | 14, _) => {
                let order = if let Self::Order(order) = self { *order } else { 2 };
                let (day, rest) = text.split_at(length.min(8));
                let first = if order == 2 { day.len() - 4 } else { 2 };
                let parts = [&day[..first], &day[first..first + 2], &day[first + 2..]];
                let date = date_of(parts, order).filter(|d| (1900..2200).contains(&d.year()))?;
                with_clock(date, rest.strip_prefix(".0").unwrap_or(rest))?
            }
            _ => return None,
        };
        Some(Reading::One(ANY, written))
    }
}

/// The common case, read without a search: `2024-01-31` and whatever follows.
#[inline]
fn iso(text: &str) -> Option<Written> {
    let [a, b, c, d, b'-', e, f, b'-', g, h, ..] = *text.as_bytes() else { return None };
    let year = i16::from(two(a, b)?) * 100 + i16::from(two(c, d)?);
    let date = Date::new(year, two(e, f)?, two(g, h)?).ok()?;
    let rest = &text[10..];
    if rest.starts_with(|c: char| c.is_ascii_digit()) { None } else { with_clock(date, rest) }
}

#[inline]
fn two(tens: u8, ones: u8) -> Option<i8> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
}

/// Reads three parts with anything between them, of which the month may be a name.
fn spelled(text: &str) -> Option<Reading<Written>> {
    let (mut parts, mut count, mut named, mut rest) = ([""; 3], 0, None, text);
    while count < 3 {
        rest = rest.trim_start_matches([' ', '-', '/', '.', ',', '年', '月', '년', '월']);
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let letters = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
        let part;
        (part, rest) = rest.split_at(digits.max(letters));
        if month_named(part).is_some() {
            named = Some(count);
        } else if named_in(&WEEKDAYS, part).is_some() || ["st", "nd", "rd", "th"].contains(&part) {
            continue;
        } else if digits == 0 {
            return None;
        }
        parts[count] = part;
        count += 1;
    }
    let rest = rest.trim_start_matches(['日', '일', '.', ',']);
    // Nobody puts the month first between dots, nor a short year before a month's name.
    let dotted = text.as_bytes().get(parts[0].len()) == Some(&b'.') && named.is_none();
    let year_first = parts[0].len() == 4 && named != Some(0);
    let possible = [true, !dotted, year_first || named.is_none()];
    let values = std::array::from_fn(|order| {
        with_clock(date_of(parts, order).filter(|_| possible[order])?, rest)
    });
    Some(match Reading::of(values, NOT_A_DATE) {
        Reading::One(_, written) if year_first || named.is_some() => Reading::One(ANY, written),
        reading => reading,
    })
}

fn named_in(names: &[&str], word: &str) -> Option<usize> {
    let starts = |name: &&str| name.get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
    names.iter().position(starts).filter(|_| word.len() >= 3)
}

fn month_named(word: &str) -> Option<i8> {
    named_in(&MONTHS, word).map(|index| index as i8 + 1)
}

fn date_of([first, second, third]: [&str; 3], order: usize) -> Option<Date> {
    let (year, month, day) =
        [(third, second, first), (third, first, second), (first, second, third)][order];
    let short = |part: &str| part.parse::<i8>().ok().filter(|_| part.len() <= 2);
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Date::new(year, short(month).or_else(|| month_named(month))?, short(day)?).ok()
}

/// Reads what follows a date: nothing, or a time of day and perhaps an offset.
#[inline]
fn with_clock(date: Date, text: &str) -> Option<Written> {
    let mut rest = text.as_bytes();
    if let [b'T' | b't', after @ ..] = rest {
        rest = after;
    }
    rest = rest.trim_ascii_start();
    if text.is_empty() {
        return Some(Written { date, clock: None, offset: None });
    }
    let (mut hour, minute, second, mut rest) = match *rest {
        [a, b, b':', c, d, b':', e, f, ref rest @ ..] => (two(a, b)?, two(c, d)?, two(e, f)?, rest),
        [b, b':', c, d, b':', e, f, ref rest @ ..] => (two(b'0', b)?, two(c, d)?, two(e, f)?, rest),
        [a, b, b':', c, d, ref rest @ ..] => (two(a, b)?, two(c, d)?, 0, rest),
        [b, b':', c, d, ref rest @ ..] => (two(b'0', b)?, two(c, d)?, 0, rest),
        [a, b, c, d, e @ b'0'..=b'9', f, ref rest @ ..] => {
            (two(a, b)?, two(c, d)?, two(e, f)?, rest)
        }
        [a, b, c, d, ref rest @ ..] => (two(a, b)?, two(c, d)?, 0, rest),
        _ => return None,
    };
    let mut micros = 0;
    if let [b'.' | b',', fraction @ ..] = rest {
        let digits;
        (digits, rest) =
            fraction.split_at(fraction.iter().take_while(|b| b.is_ascii_digit()).count());
        micros =
            (0..6).fold(0, |sum, at| sum * 10 + digits.get(at).map_or(0, |d| i32::from(d - b'0')));
    }
    rest = rest.trim_ascii_start();
    if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..] = rest {
        if hour > 12 {
            return None;
        }
        hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        rest = after.trim_ascii_start();
    }
    let offset = if rest.is_empty() { None } else { Some(offset(rest)?) };
    let clock = civil::Time::new(hour, minute, second, micros * 1000).ok()?;
    Some(Written { date, clock: Some(clock), offset })
}

/// Abbreviations such as CST are refused, since each stands for several zones.
fn offset(text: &[u8]) -> Option<Offset> {
    let (sign, size) = match text.strip_prefix(b"UTC").or(text.strip_prefix(b"GMT")).unwrap_or(text)
    {
        [] | [b'Z' | b'z'] => return Some(Offset::UTC),
        [b'+', size @ ..] => (1, size),
        [b'-', size @ ..] => (-1, size),
        _ => return None,
    };
    let (hours, minutes) = match *size {
        [b] => (two(b'0', b)?, 0),
        [a, b] => (two(a, b)?, 0),
        [a, b, b':', c @ ..=b'5', d] | [a, b, c @ ..=b'5', d] => (two(a, b)?, two(c, d)?),
        _ => return None,
    };
    Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok()
}

/// Days since 1899-12-30, as spreadsheets count them, from 1954 to 2118 and to the second.
fn serial(text: &str) -> Option<Written> {
    let (days, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let days = days.parse::<i64>().ok().filter(|days| (20_000..80_000).contains(days))?;
    let fraction: f64 = format!("0.{fraction}").parse().ok().filter(|_| is_digits(fraction))?;
    let since = SignedDuration::from_secs(days * 86_400 + (fraction * 86_400.0).round() as i64);
    let local = civil::date(1899, 12, 30).at(0, 0, 0, 0).checked_add(since).ok()?;
    Some(Written { clock: (fraction > 0.0).then(|| local.time()), ..Written::at(local, None) })
}

fn unix(text: &str, micros_each: i64) -> Option<Written> {
    let count = text.trim().parse::<model::Decimal>().ok()?.to_amount(micros_each.ilog10() as u8);
    let instant = Timestamp::from_microsecond(count.ok()?.0.try_into().ok()?).ok()?;
    Some(Written::at(Offset::UTC.to_datetime(instant), Some(Offset::UTC)))
}

fn by_pattern(pattern: &str, text: &str) -> Option<Written> {
    let parts = jiff::fmt::strtime::parse(pattern, text).ok()?;
    // %Y also takes two digits, which would put 31/01/24 in the first century.
    let date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
    let clock = parts.hour().map(|_| parts.to_time()).transpose().ok()?;
    Some(Written { date, clock, offset: parts.offset() })
}
