//! Reading operations from JSON in one pass, without allocating.
//!
//! Values are taken as raw text. That keeps every digit of a number, and it means that a value of
//! the wrong type spoils only its own operation and not the list around it.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::fields::{Field, Fields, quoted};
use crate::{Code, Problem};

/// Whether a JSON text held one operation or a list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    One,
    List,
}

/// Visits the fields of one operation, or of each in a list of at most `count_max`.
///
/// An error means that the text as a whole is bad, and whatever was visited must be dropped.
pub fn read_json<'a>(
    json: &'a str,
    count_max: usize,
    mut visit: impl FnMut(&Fields<'a>),
) -> Result<Shape, Problem> {
    let json = json.strip_prefix('\u{feff}').unwrap_or(json);
    if !json.trim_ascii_start().starts_with('[') {
        let mut fields = Fields::new();
        fields.read_json(json)?;
        visit(&fields);
        return Ok(Shape::One);
    }
    let mut reader = serde_json::Deserializer::from_str(json);
    let count = reader.deserialize_seq(List { count_max, visit }).map_err(not_json)?;
    reader.end().map_err(not_json)?;
    if count > count_max {
        let message = format!("the list has {count} operations; the limit is {count_max}");
        return Err(Problem::new(Code::TooLarge, message));
    }
    Ok(Shape::List)
}

impl<'a> Fields<'a> {
    /// Takes the fields of one JSON object.
    pub fn read_json(&mut self, json: &'a str) -> Result<(), Problem> {
        let mut reader = serde_json::Deserializer::from_str(json);
        Object(self).deserialize(&mut reader).and_then(|()| reader.end()).map_err(not_json)
    }
}

fn not_json(error: serde_json::Error) -> Problem {
    Problem::new(Code::InvalidJson, format!("this is not JSON: {error}"))
}

struct List<F> {
    count_max: usize,
    visit: F,
}

impl<'a, F: FnMut(&Fields<'a>)> Visitor<'a> for List<F> {
    type Value = usize;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list of operations")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<usize, A::Error> {
        let mut fields = Fields::new();
        for count in 0..self.count_max {
            fields.clear();
            if list.next_element_seed(Object(&mut fields))?.is_none() {
                return Ok(count);
            }
            (self.visit)(&fields);
        }
        Ok(self.count_max + skip(list)?)
    }
}

fn skip<'a, A: SeqAccess<'a>>(mut list: A) -> Result<usize, A::Error> {
    let mut count = 0;
    while list.next_element::<IgnoredAny>()?.is_some() {
        count += 1;
    }
    Ok(count)
}

struct Object<'f, 'a>(&'f mut Fields<'a>);

impl Object<'_, '_> {
    fn other<E>(self) -> Result<(), E> {
        self.0.fail(Problem::new(Code::InvalidJson, "an operation must be a JSON object"));
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for Object<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! not_an_object {
    ($($method:ident($value:ty)),*) => {
        $(fn $method<E: de::Error>(self, _: $value) -> Result<(), E> { self.other() })*
    };
}

impl<'a> Visitor<'a> for Object<'_, 'a> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an operation")
    }

    #[inline]
    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(field) = object.next_key_seed(Name(self.0))? {
            let value: &RawValue = object.next_value()?;
            if let Some(field) = field {
                self.0.set_json(field, value.get());
            }
        }
        Ok(())
    }

    not_an_object!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.other()
    }

    fn visit_seq<A: SeqAccess<'a>>(self, list: A) -> Result<(), A::Error> {
        skip(list)?;
        self.other()
    }
}

struct Name<'f, 'a>(&'f mut Fields<'a>);

impl<'a> DeserializeSeed<'a> for Name<'_, '_> {
    type Value = Option<Field>;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_str(self)
    }
}

impl Visitor<'_> for Name<'_, '_> {
    type Value = Option<Field>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a field name")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        let field = Field::named(name);
        if field.is_none() {
            self.0
                .fail(Problem::new(Code::UnknownField, format!("unknown field {}", quoted(name))));
        }
        Ok(field)
    }
}
