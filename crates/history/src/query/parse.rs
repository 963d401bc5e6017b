//! From name/value pairs, as a URL or a command line gives them, to a [`Query`].

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use model::{Code, Decimal, MEMO_BYTES_MAX, Problem, Sequence, Time, check_name};
use tables::OutputFormat;

use super::moment::{Moment, parse_zone};
use super::text::lower_case;
use super::{
    Cursor, Direction, Filter, GroupBy, LIMIT_DEFAULT, LIMIT_MAX, META_FILTERS_MAX, Order, Period,
    Query, Report, Source, Subject, TextFilter,
};
use crate::calendar::end_of;
use crate::error::{Result, invalid};

const META: &str = "meta.KEY";
const FLAG: &[(&str, bool)] = &[("true", true), ("false", false)];
const DIRECTIONS: &[(&str, Direction)] = &[("in", Direction::In), ("out", Direction::Out)];
const SOURCES: &[(&str, Source)] = &[("ledger", Source::Ledger), ("imported", Source::Imported)];
const ORDERS: &[(&str, Order)] = &[("asc", Order::OldestFirst), ("desc", Order::NewestFirst)];
const FORMATS: &[(&str, OutputFormat)] =
    &[("csv", OutputFormat::Csv), ("xlsx", OutputFormat::Xlsx)];
const GROUPS: &[(&str, GroupBy)] = &[
    ("day", GroupBy::Day),
    ("month", GroupBy::Month),
    ("kind", GroupBy::Kind),
    ("counterparty", GroupBy::Counterparty),
];

impl Report {
    /// The names of the parameters that it takes.
    pub fn parameters(self) -> impl Iterator<Item = &'static str> {
        const FILTERS: &[&str] =
            &["from", "to", "min", "max", "direction", "kind", "counterparty", "q", META, "holds"];
        let (filters, own): (&[&str], &[&str]) = match self {
            Self::Entries => (FILTERS, &["order", "limit", "cursor", "totals"]),
            Self::Totals => (FILTERS, &["by"]),
            Self::Balance => (&[], &["at"]),
            Self::Statement => (&["from", "to"], &["format"]),
            Self::Export => (FILTERS, &["order", "format"]),
        };
        ["asset", "source", "tz", "as_of"].iter().chain(filters).chain(own).copied()
    }
}

impl Query {
    /// `default_zone` stands where `tz` is not given. An empty value, which is what a form sends
    /// for a blank field, counts as not given; only `meta.KEY` can ask for empty text.
    pub fn parse<'a>(
        report: Report,
        subject: Subject,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        default_zone: &TimeZone,
    ) -> Result<Self, Problem> {
        let given = Given::gather(report, pairs)?;
        let zone = parse_zone(given.get("tz"), default_zone)?;
        let limit = given.number("limit", 1..=LIMIT_MAX as u64)?;
        let mut query = Self {
            report,
            subject,
            filter: given.filter(&zone)?,
            zone,
            order: given.choice("order", ORDERS)?.unwrap_or(Order::NewestFirst),
            limit: limit.map_or(LIMIT_DEFAULT, |limit| limit as usize),
            cursor: None,
            with_totals: given.choice("totals", FLAG)?.unwrap_or(true),
            by: given.choice("by", GROUPS)?,
            format: given.choice("format", FORMATS)?.unwrap_or(OutputFormat::Csv),
        };
        query.cursor = given.get("cursor").map(|text| Cursor::decode(text, &query)).transpose()?;
        Ok(query)
    }
}

/// Parameters that the report takes, each given once.
struct Given<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Given<'a> {
    fn gather(
        report: Report,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, Problem> {
        let mut given = BTreeMap::new();
        for (name, value) in pairs {
            let general = if meta_key(name).is_some() { META } else { name };
            if !report.parameters().any(|known| known == general) {
                let known = report.parameters().collect::<Vec<_>>().join(", ");
                let message = format!("unknown parameter {name:?}; this call takes {known}");
                return Err(Problem::new(Code::UnknownField, message));
            }
            if given.insert(name, value).is_some() {
                return Err(invalid(format!("{name} is given twice")));
            }
        }
        Ok(Self(given))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied().filter(|value| !value.is_empty())
    }

    fn filter(&self, zone: &TimeZone) -> Result<Filter, Problem> {
        let (min, max) = (self.size("min")?, self.size("max")?);
        if let Some((min, max)) = min.zip(max).filter(|(min, max)| min > max) {
            return Err(invalid(format!("min {min} is above max {max}")));
        }
        Ok(Filter {
            asset: self.name("asset")?,
            period: self.period(zone)?,
            min,
            max,
            direction: self.choice("direction", DIRECTIONS)?,
            kind: self.name("kind")?,
            counterparty: self.name("counterparty")?,
            text: self.text()?,
            source: self.choice("source", SOURCES)?,
            holds: self.choice("holds", FLAG)?.unwrap_or(false),
            as_of: self.number("as_of", 0..=u64::MAX)?.map(Sequence),
        })
    }

    fn name(&self, name: &str) -> Result<Option<String>, Problem> {
        self.get(name).map(|text| check_name(name, text).map(|()| text.into())).transpose()
    }

    fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Problem> {
        let Some(text) = self.get(name) else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            invalid(format!("{name} must be {}, not {text:?}", words.join(" or ")))
        })
    }

    fn number(&self, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Problem> {
        let Some(text) = self.get(name) else { return Ok(None) };
        text.parse().ok().filter(|number| range.contains(number)).map(Some).ok_or_else(|| {
            let bounds = match range.into_inner() {
                (_, u64::MAX) => String::new(),
                (least, most) => format!(" from {least} to {most}"),
            };
            invalid(format!("{name} must be a whole number{bounds}, not {text:?}"))
        })
    }

    fn size(&self, name: &str) -> Result<Option<Decimal>, Problem> {
        let Some(text) = self.get(name) else { return Ok(None) };
        let size: Decimal =
            text.parse().map_err(|error| Problem::of_amount(name, format!("{text:?}"), error))?;
        if size.is_negative() {
            let message = format!(
                "{name} bounds the size of an amount, so it cannot be {size}; \
                 use direction=out for money that left"
            );
            return Err(Problem::new(Code::InvalidAmount, message));
        }
        Ok(Some(size))
    }

    fn text(&self) -> Result<TextFilter, Problem> {
        let filter =
            |(name, value): (&&str, &&str)| Some((meta_key(name)?.into(), (*value).into()));
        let metadata: BTreeMap<_, _> = self.0.iter().filter_map(filter).collect();
        if metadata.len() > META_FILTERS_MAX {
            return Err(invalid(format!("a query takes at most {META_FILTERS_MAX} meta filters")));
        }
        if self.get("q").is_some_and(|text| text.len() > MEMO_BYTES_MAX) {
            return Err(invalid(format!("q is longer than a memo can be, {MEMO_BYTES_MAX} bytes")));
        }
        Ok(TextFilter { memo: self.get("q").map(lower_case), metadata })
    }

    fn period(&self, zone: &TimeZone) -> Result<Period, Problem> {
        let from = self.moment("from")?.map_or(Period::ALL.from, |from| from.start(zone));
        let (to, is_backwards) = match (self.moment("to")?, self.moment("at")?) {
            (Some(Moment::Day(day)), _) | (_, Some(Moment::Day(day))) => {
                (end_of(day, zone), end_of(day, zone) <= from)
            }
            (Some(Moment::Instant(time)), _) => (time, time < from),
            // The balance at a time includes what happened at that very time.
            (_, Some(Moment::Instant(time))) => (Time(time.0 + 1), false),
            (None, None) => (Period::ALL.to, false),
        };
        if is_backwards {
            return Err(Problem::new(Code::InvalidTime, "from is later than to"));
        }
        Ok(Period { from, to })
    }

    fn moment(&self, name: &str) -> Result<Option<Moment>, Problem> {
        self.get(name).map(|text| Moment::parse(name, text)).transpose()
    }
}

fn meta_key(name: &str) -> Option<&str> {
    name.strip_prefix("meta.").filter(|key| !key.is_empty())
}
