//! An operation with `{expressions}` in its strings, written out as JSON for each message.

use model::Code;
use model::wire::{Arena, Field, Fields};
use serde_json::Value as Setting;

use super::Failure;
use super::expression::{Expression, Scope};
use super::object::{close, quote};
use super::parse::{Names, Parser};
use super::value::Value;

/// The template of one operation, or of one step.
#[derive(Debug)]
pub(crate) struct Template {
    /// The value of `op`, unless it depends on the message.
    pub op: Option<String>,
    fields: Vec<(Field, Node)>,
}

#[derive(Debug)]
enum Node {
    Json(String),
    /// A string that is one `{expression}`. With `?` after it, it is left out where it is absent.
    Whole {
        expression: Expression,
        optional: bool,
        want: Want,
    },
    /// Any other string with expressions in it.
    Joined(Vec<Expression>),
    Object(Vec<(String, Node)>),
    List(Vec<Node>),
    Step(Template),
}

/// What a field holds.
#[derive(Clone, Copy, Debug)]
enum Want {
    Amount,
    Time,
    Text,
    /// These only describe, so null leaves them out. A null `spent` or `amount`, left out in
    /// silence, would release a whole hold.
    AmountOrNull,
    TextOrNull,
    Customers,
    Anything,
}

impl Want {
    fn of(field: Field) -> Self {
        match field {
            Field::Amount | Field::Spent | Field::Limit => Self::Amount,
            Field::Balance => Self::AmountOrNull,
            Field::At | Field::ExpiresAt => Self::Time,
            Field::Memo | Field::Kind | Field::Counterparty => Self::TextOrNull,
            Field::Customer => Self::Customers,
            Field::Metadata | Field::Steps => Self::Anything,
            _ => Self::Text,
        }
    }

    fn write(self, value: &Value<'_>, scope: &Scope<'_>, out: &mut String) -> Result<(), Failure> {
        match (self, value) {
            (Self::Customers, Value::Absent { is_null: true, .. }) => out.push_str("[]"),
            (
                Self::AmountOrNull | Self::TextOrNull | Self::Anything,
                Value::Absent { is_null: true, .. },
            ) => out.push_str("null"),
            (Self::TextOrNull, Value::Text(text)) if text.is_empty() => out.push_str("null"),
            (_, Value::Absent { .. }) => return Err(value.is_not("")),
            (Self::Amount | Self::AmountOrNull, _) => {
                Value::Number(value.number()?).write_json(out)?;
            }
            (Self::Time, _) => Value::Instant(value.instant(scope.zone)?).write_json(out)?,
            (Self::Customers, Value::Json(list)) if list.starts_with('[') => out.push_str(list),
            (Self::Text | Self::TextOrNull | Self::Customers, _) => quote(&value.text()?, out),
            (Self::Anything, _) => value.write_json(out)?,
        }
        Ok(())
    }
}

impl Template {
    pub(super) fn new(setting: &Setting, names: &Names) -> Result<Self, String> {
        let table = setting.as_object().ok_or("an operation must be a table")?;
        let op = table.get("op").and_then(Setting::as_str).ok_or("op is missing")?;
        let mut only_op = Fields::new();
        only_op.set(Field::Op, op);
        let op = match only_op.operation(&Arena::new()) {
            _ if op.contains('{') => None,
            Err(problem) if problem.code == Code::UnknownOp => return Err(problem.to_string()),
            _ => Some(op.to_owned()),
        };
        let field = |(name, setting): (&String, &Setting)| {
            let field = Field::named(name).ok_or(format!("no operation has a field {name:?}"))?;
            let node = match (field, setting) {
                (Field::Steps, Setting::Array(steps)) => {
                    let step = |(index, step)| {
                        Self::new(step, names).map_err(|why| format!("steps[{index}]: {why}"))
                    };
                    let steps = steps.iter().enumerate().map(|it| step(it).map(Node::Step));
                    Node::List(steps.collect::<Result<_, _>>()?)
                }
                _ => Node::new(setting, Want::of(field), names)
                    .map_err(|why| format!("{name}: {why}"))?,
            };
            Ok((field, node))
        };
        Ok(Self { op, fields: table.iter().map(field).collect::<Result<_, String>>()? })
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.iter().any(|(own, _)| *own == field)
    }

    pub fn write(&self, scope: &Scope<'_>, out: &mut String) -> Result<(), Failure> {
        out.push('{');
        self.write_fields(|_| true, scope, out)?;
        close(out, '}');
        Ok(())
    }

    /// Appends `"name":value,` for each of the chosen fields.
    pub fn write_fields(
        &self,
        chosen: impl Fn(Field) -> bool,
        scope: &Scope<'_>,
        out: &mut String,
    ) -> Result<(), Failure> {
        for (field, node) in self.fields.iter().filter(|(field, _)| chosen(*field)) {
            node.write_member(field.name(), scope, out)?;
        }
        Ok(())
    }

    /// The JSON of one field. `None` if it is left out.
    pub fn field(&self, field: Field, scope: &Scope<'_>) -> Result<Option<String>, Failure> {
        let Some((_, node)) = self.fields.iter().find(|(own, _)| *own == field) else {
            return Ok(None);
        };
        let mut json = String::new();
        let written = node.write(scope, &mut json).map_err(|it| it.within(field.name()))?;
        Ok(written.then_some(json))
    }
}

impl Node {
    fn new(setting: &Setting, want: Want, names: &Names) -> Result<Self, String> {
        Ok(match setting {
            Setting::String(text) => Self::of_text(text, want, names)?,
            Setting::Array(list) => {
                let nodes = list.iter().map(|setting| Self::new(setting, want, names));
                Self::List(nodes.collect::<Result<_, _>>()?)
            }
            Setting::Object(table) => {
                let member = |(name, setting): (&String, _)| {
                    let node = Self::new(setting, Want::Anything, names);
                    Ok((name.clone(), node.map_err(|why| format!("{name}: {why}"))?))
                };
                Self::Object(table.iter().map(member).collect::<Result<_, String>>()?)
            }
            Setting::Number(float) if float.is_f64() => {
                return Err(format!("write {float} in quotes, as TOML's floats are not exact"));
            }
            other => Self::Json(other.to_string()),
        })
    }

    /// `{{` and `}}` stand for the braces themselves.
    fn of_text(text: &str, want: Want, names: &Names) -> Result<Self, String> {
        let constant =
            |text: &str| Expression::Constant(Value::Text(text.replace("}}", "}").into()));
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            parts.extend((!before.is_empty()).then(|| constant(before)));
            if let Some(after) = after.strip_prefix('{') {
                parts.push(constant("{"));
                rest = after;
                continue;
            }
            let mut parser = Parser::new(after, names);
            let (expression, optional) = (parser.expression(0)?, parser.take("?"));
            parser.require("}")?;
            rest = parser.rest;
            if parts.is_empty() && rest.is_empty() {
                return Ok(Self::Whole { expression, optional, want });
            } else if optional {
                return Err("`?` leaves out a whole field; within text, use `?? ''`".into());
            }
            parts.push(expression);
        }
        if parts.is_empty() {
            if matches!(want, Want::Amount | Want::AmountOrNull)
                && text.parse::<model::Decimal>().is_err()
            {
                return Err(format!("{text:?} is no amount; an expression goes in braces"));
            }
            return Ok(Self::Json(Setting::from(text.replace("}}", "}")).to_string()));
        }
        if matches!(want, Want::Amount | Want::AmountOrNull) {
            return Err("an amount is one expression in one pair of braces: \"{-(a * b)}\"".into());
        }
        parts.push(constant(rest));
        Ok(Self::Joined(parts))
    }

    fn write_member(&self, name: &str, scope: &Scope<'_>, out: &mut String) -> Result<(), Failure> {
        let start = out.len();
        quote(name, out);
        out.push(':');
        match self.write(scope, out).map_err(|failure| failure.within(name))? {
            true => out.push(','),
            false => out.truncate(start),
        }
        Ok(())
    }

    /// Returns whether it wrote anything.
    fn write(&self, scope: &Scope<'_>, out: &mut String) -> Result<bool, Failure> {
        match self {
            Self::Json(json) => out.push_str(json),
            Self::Whole { expression, optional, want } => match expression.evaluate(scope)? {
                Value::Absent { .. } if *optional => return Ok(false),
                value => want.write(&value, scope, out)?,
            },
            Self::Joined(parts) => {
                let mut text = String::with_capacity(64);
                for part in parts {
                    text.push_str(&part.evaluate(scope)?.text()?);
                }
                quote(&text, out);
            }
            Self::Object(members) => {
                out.push('{');
                members.iter().try_for_each(|(name, node)| node.write_member(name, scope, out))?;
                close(out, '}');
            }
            Self::List(nodes) => {
                out.push('[');
                for (index, node) in nodes.iter().enumerate() {
                    if node.write(scope, out).map_err(|it| it.within(&format!("[{index}]")))? {
                        out.push(',');
                    }
                }
                close(out, ']');
            }
            Self::Step(template) => template.write(scope, out)?,
        }
        Ok(true)
    }
}
