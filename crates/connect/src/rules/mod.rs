//! Rules mode: the user's own statements, run on the user's own tables.

mod parameter;
mod statement;

use std::sync::Arc;

use model::{Effect, Event, Movement};
use parameter::{Firing, Header, TRIGGERS};
pub use statement::{Call, Quoting, Statement};

use crate::config::Mistake;
use crate::{Fault, RuleConfig, SinkConfig, Target, Value};

pub(crate) struct Rules {
    rules: Vec<Rule>,
    ignore: Vec<String>,
}

struct Rule {
    on: String,
    when: Vec<(String, String)>,
    statements: Vec<Arc<Statement>>,
    allow_no_rows: bool,
}

impl Rule {
    fn new(index: usize, config: &RuleConfig, quoting: Quoting) -> Result<Self, Mistake> {
        let on = &config.on;
        let name = format!("rule {} (on {on})", index + 1);
        let at = |key: &str, problem: String| (format!("rules.{index}.{key}"), problem);
        check_trigger(on).map_err(|problem| at("on", format!("{name}: {problem}")))?;
        if config.sql.is_empty() {
            return Err(at(
                "sql",
                format!("{name} has no sql; to pass over {on}, list it in ignore"),
            ));
        }
        for field in config.when.keys() {
            parameter::check(on, field)
                .map_err(|problem| at("when", format!("{name}, when: {problem}")))?;
        }
        let parse = |index: usize, sql: &str| {
            let name = format!("{name}, statement {}", index + 1);
            let statement = Statement::parse(&name, sql, quoting)?;
            if statement.ends_transaction() {
                return Err(format!("{name} would end the transaction that the sink runs it in"));
            }
            for parameter in statement.parameters() {
                parameter::check(on, parameter).map_err(|problem| format!("{name}: {problem}"))?;
            }
            Ok(Arc::new(statement))
        };
        let statement = |(index, sql): (usize, &String)| {
            parse(index, sql).map_err(|problem| at(&format!("sql.{index}"), problem))
        };
        Ok(Self {
            on: on.clone(),
            when: config.when.clone().into_iter().collect(),
            statements: config.sql.iter().enumerate().map(statement).collect::<Result<_, _>>()?,
            allow_no_rows: config.allow_no_rows,
        })
    }

    fn matches(&self, firing: &Firing<'_>) -> bool {
        let holds = |(name, wanted): &(String, String)| match firing.value(name) {
            Value::Null => false,
            value @ Value::Amount(_) => value.as_decimal() == wanted.parse().ok(),
            value => value.to_string() == *wanted,
        };
        self.on == firing.on && self.when.iter().all(holds)
    }
}

fn check_trigger(on: &str) -> Result<(), String> {
    let names = TRIGGERS.map(|(name, _)| name);
    if names.contains(&on) {
        Ok(())
    } else {
        Err(format!("{on:?} is not one of {}", names.join(", ")))
    }
}

impl Rules {
    pub fn new(config: &SinkConfig, quoting: Quoting) -> Result<Self, Mistake> {
        for on in &config.ignore {
            check_trigger(on).map_err(|problem| ("ignore".into(), format!("ignore: {problem}")))?;
        }
        let rules =
            config.rules.iter().enumerate().map(|(index, rule)| Rule::new(index, rule, quoting));
        Ok(Self { rules: rules.collect::<Result<_, _>>()?, ignore: config.ignore.clone() })
    }

    /// Has the database look at every statement.
    pub async fn check(&self, target: &mut dyn Target) -> Result<(), Fault> {
        for statement in self.rules.iter().flat_map(|rule| &rule.statements) {
            target.check(statement).await.map_err(|fault| fault.within(statement.name()))?;
        }
        Ok(())
    }

    fn ignores(&self, on: &str) -> bool {
        self.ignore.iter().any(|ignored| ignored == on)
    }

    /// The calls that an applied event makes, or why it cannot be written. `of` is the event that it
    /// reverses.
    pub fn calls(&self, event: &Event<'_>, of: Option<&Event<'_>>) -> Result<Vec<Call>, String> {
        let mut calls = Vec::new();
        let operation = event.operation();
        // The database is where a loaded balance came from.
        if operation.is_some_and(|operation| operation.details.kind == Some(model::LOAD_KIND)) {
            return Ok(calls);
        }
        let header = Header::of(event);
        if header.op == "atomic" {
            self.fire(
                &Firing { on: header.op, event: header, step: None, movements: &[], of: None },
                &mut calls,
            );
        }
        for movements in by_step(event) {
            let step = movements[0].step;
            let undone = of.map(|of| {
                let movements = by_step(of).find(|it| it[0].step == step).unwrap_or_default();
                Firing {
                    on: op_of_step(of, step),
                    event: Header::of(of),
                    step: Some(step),
                    movements,
                    of: None,
                }
            });
            let on = op_of_step(event, step);
            let firing =
                Firing { on, event: header, step: Some(step), movements, of: undone.as_ref() };
            // A deadline that is already past releases the hold within the same event.
            let lapsed = match movements {
                [_, last]
                    if matches!(on, "freeze" | "extend") && last.effect == Effect::Release =>
                {
                    1
                }
                _ => movements.len(),
            };
            let fired =
                self.fire(&Firing { movements: &movements[..lapsed], ..firing }, &mut calls);
            if lapsed < movements.len() {
                self.fire(
                    &Firing { on: "expire", movements: &movements[1..], ..firing },
                    &mut calls,
                );
            }
            // What was never written needs no undoing.
            let unwritten = undone.is_some_and(|undone| self.passes_over(&undone));
            let changes_total = movements.iter().any(|movement| movement.to.is_some());
            if changes_total && !fired && !self.passes_over(&firing) && !unwritten {
                return Err(format!(
                    "no rule covers this {on}, which changes a total; add a rule, or add {on:?} to ignore"
                ));
            }
        }
        Ok(calls)
    }

    /// Whether `ignore` lets this go unwritten, and no rule writes it all the same.
    fn passes_over(&self, firing: &Firing<'_>) -> bool {
        (self.ignores(firing.on) || self.ignores(firing.event.op))
            && !self.rules.iter().any(|rule| rule.matches(firing))
    }

    /// Adds the calls of every rule that matches, and says whether any did.
    fn fire(&self, firing: &Firing<'_>, calls: &mut Vec<Call>) -> bool {
        let before = calls.len();
        for rule in self.rules.iter().filter(|rule| rule.matches(firing)) {
            calls.extend(rule.statements.iter().map(|statement| Call {
                statement: statement.clone(),
                values: statement.parameters().iter().map(|name| firing.value(name)).collect(),
                allow_no_rows: rule.allow_no_rows,
            }));
        }
        calls.len() > before
    }
}

/// A step that moved nothing fires nothing.
fn by_step<'a>(event: &'a Event<'_>) -> impl Iterator<Item = &'a [Movement<'a>]> {
    let movements: &'a [Movement<'a>] = &event.movements;
    movements.chunk_by(|one, next| one.step == next.step)
}

fn op_of_step(event: &Event<'_>, step: u16) -> &'static str {
    let Some(operation) = event.operation() else { return "expire" };
    operation.steps().get(usize::from(step)).unwrap_or(operation).action.name()
}

/// Runs the calls, each of which must touch a row unless its rule says otherwise.
pub(crate) async fn run(target: &mut dyn Target, calls: &[&Call]) -> Result<(), Fault> {
    if calls.is_empty() {
        return Ok(());
    }
    let counts = target.run(calls).await?;
    assert_eq!(counts.len(), calls.len(), "a dialect counts the rows of every call");
    match calls.iter().zip(counts).find(|(call, count)| *count == 0 && !call.allow_no_rows) {
        Some((call, _)) => {
            Err(Fault::Rejected(format!("{} touched no row", call.statement.name())))
        }
        None => Ok(()),
    }
}
