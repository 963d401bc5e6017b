//! The fields of one operation, as text that has not been checked yet.

use std::borrow::Cow;

use bumpalo::Bump;

use crate::{Code, Decimal, Problem, Time};

macro_rules! fields {
    ($($variant:ident = $name:literal,)*) => {
        /// A field that some operation takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($variant,)* }

        impl Field {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline]
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

fields! {
    Op = "op",
    Id = "id",
    From = "from",
    To = "to",
    Account = "account",
    Asset = "asset",
    Amount = "amount",
    Hold = "hold",
    Channel = "channel",
    Reference = "reference",
    Scale = "scale",
    Customer = "customer",
    OpenOnDeposit = "open_on_deposit",
    Status = "status",
    Limit = "limit",
    ExpiresAt = "expires_at",
    TtlSeconds = "ttl_seconds",
    IfVersion = "if_version",
    Final = "final",
    Spent = "spent",
    Steps = "steps",
    Of = "of",
    Counterparty = "counterparty",
    Balance = "balance",
    Revision = "revision",
    Deleted = "deleted",
    At = "at",
    Kind = "kind",
    Memo = "memo",
    Metadata = "metadata",
}

impl Field {
    #[inline]
    fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// The fields that a source gave for one operation. [`Fields::operation`] makes sense of them.
#[derive(Clone, Debug, Default)]
pub struct Fields<'a> {
    values: [&'a str; Field::ALL.len()],
    given: u32,
    /// Which values are JSON rather than plain text.
    json: u32,
    /// An atomic's steps, if they were given apart and not as JSON.
    steps: Option<&'a [Fields<'a>]>,
    /// The first thing that the source found wrong.
    pub(super) problem: Option<Problem>,
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn clear(&mut self) {
        (self.given, self.json, self.steps, self.problem) = (0, 0, None, None);
    }

    /// Gives a field as plain text: `12.50`, `true`, a name, or for `metadata` an object's JSON.
    #[inline(always)]
    pub fn set(&mut self, field: Field, text: &'a str) {
        if self.has(field) {
            self.given_twice(field);
        }
        self.given |= field.bit();
        self.values[field as usize] = text;
    }

    /// Gives a field as one valid JSON value. `null` is the same as leaving it out.
    #[inline]
    pub fn set_json(&mut self, field: Field, json: &'a str) {
        if json != "null" {
            self.set(field, json);
            self.json |= field.bit();
        }
    }

    /// Gives `steps` as the fields of each step, for a source that has no JSON of them.
    #[inline]
    pub fn set_steps(&mut self, steps: &'a [Fields<'a>]) {
        self.set(Field::Steps, "");
        self.steps = Some(steps);
    }

    #[cold]
    fn given_twice(&mut self, field: Field) {
        self.fail(Problem::new(Code::InvalidField, format!("{} is given twice", field.name())));
    }

    pub(super) fn fail(&mut self, problem: Problem) {
        self.problem.get_or_insert(problem);
    }

    #[inline]
    pub(super) fn has(&self, field: Field) -> bool {
        self.given & field.bit() != 0
    }

    /// The id as far as it can be made out, to label the result of an invalid operation.
    pub fn id<'s>(&'s self, arena: &'s Bump) -> Option<&'s str> {
        Reader::new(self, arena).optional(Field::Id, Reader::text).ok().flatten()
    }
}

pub(super) type Read<T> = Result<T, Problem>;

/// Takes typed values from [`Fields`], and so knows which were never asked for.
pub(super) struct Reader<'a> {
    fields: &'a Fields<'a>,
    pub arena: &'a Bump,
    unread: u32,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(fields: &'a Fields<'a>, arena: &'a Bump) -> Self {
        Self { fields, arena, unread: fields.given }
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.fields.has(field)
    }

    #[inline]
    pub fn first_unread(&self) -> Option<Field> {
        Field::ALL.get(self.unread.trailing_zeros() as usize).copied()
    }

    #[inline(always)]
    pub fn optional<T>(
        &mut self,
        field: Field,
        read: impl FnOnce(&mut Self, Field) -> Read<T>,
    ) -> Read<Option<T>> {
        if self.has(field) { read(self, field).map(Some) } else { Ok(None) }
    }

    /// The value just as it was given.
    #[inline(always)]
    pub fn raw(&mut self, field: Field) -> Read<&'a str> {
        if !self.has(field) {
            return Err(Problem::missing(field.name()));
        }
        self.unread &= !field.bit();
        Ok(self.fields.values[field as usize])
    }

    #[inline]
    fn is_json(&self, field: Field) -> bool {
        self.fields.json & field.bit() != 0
    }

    #[inline(always)]
    pub fn text(&mut self, field: Field) -> Read<&'a str> {
        let raw = self.raw(field)?;
        if self.is_json(field) { self.unquote(field, raw) } else { Ok(raw) }
    }

    #[inline(never)]
    fn unquote(&self, field: Field, json: &'a str) -> Read<&'a str> {
        match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(text) if !text.bytes().any(|byte| byte == b'\\') => Ok(text),
            _ => self.unescape(field, json),
        }
    }

    fn unescape(&self, field: Field, json: &str) -> Read<&'a str> {
        match serde_json::from_str::<Cow<'_, str>>(json) {
            Ok(text) => Ok(self.arena.alloc_str(&text)),
            Err(_) => Err(wrong(field, json, "must be a string of Unicode text")),
        }
    }

    /// A number or a flag, which may come bare or in a string.
    #[inline(always)]
    fn scalar(&mut self, field: Field) -> Read<&'a str> {
        let raw = self.raw(field)?;
        if self.is_json(field) && raw.starts_with('"') { self.unquote(field, raw) } else { Ok(raw) }
    }

    #[inline]
    pub fn decimal(&mut self, field: Field) -> Read<Decimal> {
        let text = self.scalar(field)?;
        text.parse().map_err(|error| Problem::of_amount(field.name(), quoted(text), error))
    }

    pub fn count<T: std::str::FromStr>(&mut self, field: Field) -> Read<T> {
        let text = self.scalar(field)?;
        text.parse().map_err(|_| wrong(field, text, "must be a whole number in range, from 0 up"))
    }

    pub fn flag(&mut self, field: Field) -> Read<bool> {
        let text = self.optional(field, Self::scalar)?.unwrap_or("false");
        text.parse().map_err(|_| wrong(field, text, "must be true or false"))
    }

    pub fn time(&mut self, field: Field) -> Read<Time> {
        let text = self.scalar(field)?;
        text.parse().ok().filter(|time| (Time::MIN..=Time::MAX).contains(time)).ok_or_else(|| {
            let form = "is not an RFC 3339 time with an offset, such as 2026-01-31T09:30:00+08:00, \
                        from the year 1 to 9999-12-30";
            Problem::new(Code::InvalidTime, format!("{} {} {form}", field.name(), quoted(text)))
        })
    }

    /// One name, or a JSON list of names.
    pub fn names(&mut self, field: Field) -> Read<Vec<&'a str>> {
        let raw = self.raw(field)?;
        if !self.is_json(field) || !raw.starts_with('[') {
            return Ok(vec![self.text(field)?]);
        }
        self.list(field)?.into_iter().map(|name| self.unquote(field, name)).collect()
    }

    /// What [`Fields::set_steps`] gave.
    pub fn given_steps(&mut self) -> Option<&'a [Fields<'a>]> {
        self.unread &= !Field::Steps.bit();
        self.fields.steps
    }

    /// The JSON of each element of a list.
    pub fn list(&mut self, field: Field) -> Read<Vec<&'a str>> {
        let raw = self.raw(field)?;
        match serde_json::from_str::<Vec<&serde_json::value::RawValue>>(raw) {
            Ok(elements) => Ok(elements.into_iter().map(|element| element.get()).collect()),
            Err(_) => Err(wrong(field, raw, "must be a list")),
        }
    }
}

pub(super) fn wrong(field: Field, text: &str, rule: &str) -> Problem {
    Problem::new(Code::InvalidField, format!("{} {rule}, not {}", field.name(), quoted(text)))
}

/// A caller's text for a message, cut short so that a huge value cannot make a huge reply.
pub(super) fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(64)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
