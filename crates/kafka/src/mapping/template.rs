//! An operation with `{expressions}` in its strings, filled in for each message.

use std::borrow::Cow;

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
    Text(String),
    /// Any other constant.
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
    Steps(Vec<Template>),
}

/// What a node comes to for one message.
enum Given<'a> {
    Text(Cow<'a, str>),
    Json(Cow<'a, str>),
    LeftOut,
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

    #[inline]
    fn give<'a>(self, value: Value<'a>, scope: &Scope<'_>) -> Result<Given<'a>, Failure> {
        Ok(match (self, value) {
            (Self::Customers, Value::Absent { is_null: true, .. }) => Given::Json("[]".into()),
            (
                Self::AmountOrNull | Self::TextOrNull | Self::Anything,
                Value::Absent { is_null: true, .. },
            ) => Given::Json("null".into()),
            (Self::TextOrNull, Value::Text(text)) if text.is_empty() => Given::Json("null".into()),
            (_, absent @ Value::Absent { .. }) => return Err(absent.is_not("")),
            (Self::Amount | Self::AmountOrNull, value) => Given::Text(value.into_digits()?),
            (Self::Time, value) => Given::Text(value.instant(scope.zone)?.to_string().into()),
            (Self::Customers, Value::Json(list)) if list.starts_with('[') => Given::Json(list),
            (Self::Text | Self::TextOrNull | Self::Customers, value) => {
                Given::Text(value.into_text()?)
            }
            (Self::Anything, value) => {
                let mut json = String::new();
                value.write_json(&mut json)?;
                Given::Json(json.into())
            }
        })
    }
}

/// Fills in the fields of each template. Text that is in neither the message nor the rule goes in
/// `arena`, and `place` names a template in a failure.
pub(super) fn fill_all<'a>(
    templates: &'a [Template],
    scope: &Scope<'a>,
    arena: &'a Arena,
    place: impl Fn(usize) -> String,
) -> Result<&'a [Fields<'a>], Failure> {
    // The arena drops nothing. Fields own memory only once one is given twice, as none is here.
    let all = arena.alloc_slice_fill_default::<Fields<'a>>(templates.len());
    for (index, (template, fields)) in templates.iter().zip(&mut *all).enumerate() {
        template.fill(fields, scope, arena).map_err(|failure| failure.within(&place(index)))?;
    }
    Ok(all)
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
                    Node::Steps(steps.iter().enumerate().map(step).collect::<Result<_, _>>()?)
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

    /// Whether its operation would take its id from the message.
    pub(super) fn lacks_id(&self) -> bool {
        let mut fields = Fields::new();
        for (field, _) in &self.fields {
            fields.set(*field, self.op.as_deref().filter(|_| *field == Field::Op).unwrap_or(""));
        }
        fields.lacks_id(&Arena::new())
    }

    fn fill<'a>(
        &'a self,
        fields: &mut Fields<'a>,
        scope: &Scope<'a>,
        arena: &'a Arena,
    ) -> Result<(), Failure> {
        let keep = |text: Cow<'a, str>| match text {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => arena.alloc_str(&text),
        };
        for (field, node) in &self.fields {
            let within = |failure: Failure| failure.within(field.name());
            if let Node::Steps(steps) = node {
                let steps = fill_all(steps, scope, arena, |index| format!("[{index}]"));
                fields.set_steps(steps.map_err(within)?);
                continue;
            }
            match node.give(scope).map_err(within)? {
                // Their plain text would be read as JSON, which a message could then shape.
                Given::Text(text) if matches!(field, Field::Metadata | Field::Steps) => {
                    fields.set_json(*field, keep(Setting::from(text).to_string().into()));
                }
                Given::Text(text) => fields.set(*field, keep(text)),
                Given::Json(json) => fields.set_json(*field, keep(json)),
                Given::LeftOut => {}
            }
        }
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

    /// A field that must hold a name.
    pub fn name(&self, field: Field, scope: &Scope<'_>) -> Result<String, Failure> {
        let node = self.fields.iter().find(|(own, _)| *own == field);
        match node.map_or(Ok(Given::LeftOut), |(_, node)| node.give(scope)) {
            Ok(Given::Text(text)) => Ok(text.into_owned()),
            Ok(_) => Err(Failure(format!("{} is not one name", field.name()))),
            Err(failure) => Err(failure.within(field.name())),
        }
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
            return Ok(Self::Text(text.replace("}}", "}")));
        }
        if matches!(want, Want::Amount | Want::AmountOrNull) {
            return Err("an amount is one expression in one pair of braces: \"{-(a * b)}\"".into());
        }
        parts.extend((!rest.is_empty()).then(|| constant(rest)));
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
        match self.give(scope)? {
            Given::Text(text) => quote(&text, out),
            Given::Json(json) => out.push_str(&json),
            Given::LeftOut => return Ok(false),
        }
        Ok(true)
    }

    #[inline(always)]
    fn give<'a>(&'a self, scope: &Scope<'a>) -> Result<Given<'a>, Failure> {
        match self {
            Self::Text(text) => Ok(Given::Text(text.into())),
            Self::Json(json) => Ok(Given::Json(json.into())),
            Self::Whole { expression, optional, want } => {
                // Most fields only copy a name from the message.
                if let (Want::Text, Some(text)) = (want, expression.plain_text(scope)) {
                    return Ok(Given::Text(text.into()));
                }
                match expression.evaluate(scope)? {
                    Value::Absent { .. } if *optional => Ok(Given::LeftOut),
                    value => want.give(value, scope),
                }
            }
            Self::Joined(parts) => join(parts, scope).map(|text| Given::Text(text.into())),
            Self::Object(members) => object(members, scope).map(|json| Given::Json(json.into())),
            Self::List(nodes) => list(nodes, scope).map(|json| Given::Json(json.into())),
            Self::Steps(_) => Err(Failure("only an atomic has them".into())),
        }
    }
}

fn join(parts: &[Expression], scope: &Scope<'_>) -> Result<String, Failure> {
    let mut text = String::with_capacity(64);
    for part in parts {
        text.push_str(&part.evaluate(scope)?.text()?);
    }
    Ok(text)
}

fn object(members: &[(String, Node)], scope: &Scope<'_>) -> Result<String, Failure> {
    let mut json = String::with_capacity(128);
    json.push('{');
    members.iter().try_for_each(|(name, node)| node.write_member(name, scope, &mut json))?;
    close(&mut json, '}');
    Ok(json)
}

fn list(nodes: &[Node], scope: &Scope<'_>) -> Result<String, Failure> {
    let mut json = String::from("[");
    for (index, node) in nodes.iter().enumerate() {
        if node.write(scope, &mut json).map_err(|it| it.within(&format!("[{index}]")))? {
            json.push(',');
        }
    }
    close(&mut json, ']');
    Ok(json)
}
