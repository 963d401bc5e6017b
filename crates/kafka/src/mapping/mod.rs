//! Turning users' own JSON into operations, by the rules in the configuration.
//!
//! A rule is a test and some templates. A template fills in the fields of an operation, which
//! are then read like any others, so a mapping can say all that the API can and nothing else.

mod encoding;
mod expression;
mod number;
mod object;
mod parse;
mod template;
mod value;

pub(crate) use encoding::{Encoding, Encodings};
use expression::Binary;
pub(crate) use expression::{Expression, Schema, Scope};
use jiff::tz::TimeZone;
use model::wire::{Arena, Fields};
use model::{Code, Problem};
use number::{Number, NumberError};
pub(crate) use object::{Object, close, quote};
use parse::Names;
use serde_json::Value as Setting;
pub(crate) use template::Template;
pub(crate) use value::Value;

use crate::{Format, Message, Mistake, RuleConfig, SourceConfig};

/// Why a message cannot be mapped.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Failure(pub String);

impl Failure {
    /// The same failure, saying where it happened.
    pub fn within(self, place: &str) -> Self {
        let joint = if self.0.starts_with('[') { "" } else { ": " };
        Self(format!("{place}{joint}{}", self.0))
    }
}

impl From<NumberError> for Failure {
    fn from(error: NumberError) -> Self {
        Self(error.to_string())
    }
}

impl From<Failure> for Problem {
    fn from(Failure(message): Failure) -> Self {
        Self::new(Code::InvalidField, message)
    }
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub rules: Vec<Rule>,
    zone: TimeZone,
}

#[derive(Debug)]
pub(crate) struct Rule {
    /// Such as `rule 2`.
    pub name: String,
    topic: Option<String>,
    table: Option<String>,
    /// All must hold.
    tests: Vec<Expression>,
    types: Encodings,
    pub revision: Option<Expression>,
    /// Empty if the rule ignores its messages.
    pub operations: Vec<Template>,
}

/// The fields of a message, or one row of a change event.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub message: &'a Message<'a>,
    pub table: Option<&'a str>,
    pub fields: &'a Object<'a>,
    pub schema: Schema<'a>,
}

fn rule_name(index: usize) -> String {
    format!("rule {}", index + 1)
}

pub(crate) fn in_rule(index: usize, problem: &str) -> Mistake {
    (format!("rules.{index}"), format!("{}: {problem}", rule_name(index)))
}

impl Mapping {
    pub fn new(config: &SourceConfig, zone: TimeZone) -> Result<Self, Mistake> {
        let rule = |(index, rule)| {
            Rule::new(rule_name(index), rule, config).map_err(|why| in_rule(index, &why))
        };
        let rules = config.rules.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        Ok(Self { rules, zone })
    }

    /// The fields of each operation that a message stands for.
    pub fn fill<'a>(
        &'a self,
        message: &'a Message<'a>,
        fields: &'a Object<'a>,
        arena: &'a Arena,
    ) -> Result<&'a [Fields<'a>], Failure> {
        let (rule, scope) =
            self.choose(Row { message, table: None, fields, schema: Schema::Plain })?;
        template::fill_all(&rule.operations, &scope, arena, |_| rule.name.clone())
    }

    /// The rules for the row's topic and table, whatever its fields.
    pub fn rules_for<'a>(&'a self, row: Row<'a>) -> impl Iterator<Item = (&'a Rule, Scope<'a>)> {
        let Row { message, table, fields, schema } = row;
        let rules = self.rules.iter().filter(move |rule| {
            rule.topic.as_ref().is_none_or(|topic| topic == message.topic)
                && (rule.table.is_none() || rule.table.as_deref() == table)
        });
        let zone = &self.zone;
        rules.map(move |rule| (rule, Scope { message, fields, schema, types: &rule.types, zone }))
    }

    /// The first rule that matches.
    pub fn choose<'a>(&'a self, row: Row<'a>) -> Result<(&'a Rule, Scope<'a>), Failure> {
        for (rule, scope) in self.rules_for(row) {
            if rule.matches(&scope).map_err(|it| it.within("when").within(&rule.name))? {
                return Ok((rule, scope));
            }
        }
        let what = row.table.map_or("it".into(), |table| format!("this row of {table}"));
        Err(Failure(format!("no rule matches {what}; add one, if need be with ignore = true")))
    }
}

impl Rule {
    fn new(name: String, rule: &RuleConfig, source: &SourceConfig) -> Result<Self, String> {
        let RuleConfig { topic, table, when, types, names, revision, operation, ignore } = rule;
        if source.format != Format::Debezium && (table.is_some() || revision.is_some()) {
            return Err("table and revision need format = \"debezium\"".into());
        }
        if let Some(topic) = topic.as_ref().filter(|topic| !source.topics.contains(topic)) {
            return Err(format!("{topic:?} is not among the source's topics"));
        }
        let operations = match (operation, ignore) {
            (None, true) => &[],
            (Some(Setting::Array(list)), false) if !list.is_empty() => &list[..],
            (Some(one @ Setting::Object(_)), false) => std::slice::from_ref(one),
            _ => return Err("give it either an operation, or ignore = true".into()),
        };
        let operations: Vec<_> =
            operations.iter().map(|it| Template::new(it, names)).collect::<Result<_, _>>()?;
        // An id made from a place in the list would change with the list, and a replay would pay again.
        if source.format != Format::Debezium
            && operations.len() > 1
            && operations.iter().any(Template::lacks_id)
        {
            return Err(
                "give each operation of a list an id, or make them the steps of one atomic".into(),
            );
        }
        let encoding = |(field, text): (&String, &String)| {
            Ok((field.clone(), text.parse().map_err(|why| format!("types.{field}: {why}"))?))
        };
        let revision = revision.as_ref().map(|text| parse::expression(text, names));
        Ok(Self {
            name,
            topic: topic.clone(),
            table: table.clone(),
            tests: tests(when.as_ref(), names).map_err(|why| format!("when: {why}"))?,
            types: types.iter().map(encoding).collect::<Result<_, String>>()?,
            revision: revision.transpose().map_err(|why| format!("revision: {why}"))?,
            operations,
        })
    }

    fn matches(&self, scope: &Scope<'_>) -> Result<bool, Failure> {
        for test in &self.tests {
            if !test.evaluate(scope)?.flag()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn tests(when: Option<&Setting>, names: &Names) -> Result<Vec<Expression>, String> {
    match when {
        None => Ok(Vec::new()),
        Some(Setting::String(text)) => Ok(vec![parse::expression(text, names)?]),
        Some(Setting::Object(table)) => {
            table.iter().map(|(path, wanted)| has_value(path, wanted, names)).collect()
        }
        Some(_) => Err("it must be a table of fields and their values, or an expression".into()),
    }
}

/// The test that the field at `path` has the value `wanted`, or one of a list.
fn has_value(path: &str, wanted: &Setting, names: &Names) -> Result<Expression, String> {
    let join = |binary, tests: Vec<Result<Expression, String>>| {
        let pair = |one, other| Ok(Expression::Binary(binary, Box::new([one?, other?])));
        tests.into_iter().reduce(pair).unwrap_or(Err(format!("{path} has no value to match")))
    };
    let value = match wanted {
        Setting::Array(any) => {
            return join(Binary::Or, any.iter().map(|it| has_value(path, it, names)).collect());
        }
        Setting::Object(all) => {
            let test = |(step, wanted)| has_value(&format!("{path}.{step}"), wanted, names);
            return join(Binary::And, all.iter().map(test).collect());
        }
        Setting::String(text) => Value::Text(text.clone().into()),
        Setting::Bool(flag) => Value::Flag(*flag),
        other => Value::Number(Number::parse(&other.to_string()).ok_or("a number is too large")?),
    };
    // A key is a name even if it has a `-` in it.
    let field = match path.starts_with('$') || names.contains_key(path) {
        true => parse::expression(path, names)?,
        false => Expression::Field(path.into(), path.split('.').map(Into::into).collect()),
    };
    Ok(Expression::Binary(Binary::Equal, Box::new([field, Expression::Constant(value)])))
}
