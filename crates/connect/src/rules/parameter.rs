//! What a rule can bind, and where each value comes from.

use model::wire::{self, Field};
use model::{Amount, Details, Effect, Event, Movement, Operation, Sequence, Time, metadata};

use crate::Value;

/// What a rule's `on` may be, each with the names that it can bind besides [`COMMON`].
pub(super) const TRIGGERS: [(&str, &str); 10] = [
    ("deposit", "account asset amount amount_minor balance channel reference from to"),
    ("withdraw", "account asset amount amount_minor balance channel reference from to if_version"),
    ("transfer", "from to asset amount amount_minor if_version"),
    (
        "freeze",
        "account asset amount amount_minor hold remaining expires_at ttl_seconds if_version",
    ),
    ("extend", "account asset amount amount_minor hold remaining expires_at ttl_seconds"),
    (
        "settle",
        "account asset amount amount_minor balance hold remaining released released_minor from to \
         channel reference final spent",
    ),
    ("unfreeze", "account asset amount amount_minor hold remaining spent"),
    ("expire", "account asset amount amount_minor hold"),
    ("reverse", "of from to asset amount amount_minor released released_minor"),
    ("atomic", ""),
];

const COMMON: &str = "op id sequence step at booked_at sender kind memo metadata";

/// Checks that a rule for `on` can bind `name`, and lists what it can if not.
pub(super) fn check(on: &str, name: &str) -> Result<(), String> {
    let names = |on: &str| {
        let own = TRIGGERS.iter().filter(|trigger| on.is_empty() || trigger.0 == on);
        own.flat_map(|trigger| trigger.1.split_whitespace()).chain(COMMON.split(' ')).collect()
    };
    let (known, field): (Vec<&str>, _) = match name.strip_prefix("of.") {
        Some(field) if on == "reverse" => (names(""), field),
        _ => (names(on), name),
    };
    if known.contains(&field) || field.strip_prefix("meta.").is_some_and(|key| !key.is_empty()) {
        return Ok(());
    }
    let more = if on == "reverse" { ", :meta.KEY and :of.FIELD" } else { " and :meta.KEY" };
    Err(format!("{on} has no :{name}; it has :{}{more}", names(on).join(", :")))
}

pub(super) fn is_number(name: &str) -> bool {
    let name = name.strip_prefix("of.").unwrap_or(name);
    let name = name.strip_suffix("_minor").unwrap_or(name);
    matches!(name, "amount" | "balance" | "remaining" | "released" | "spent")
}

/// One occasion for rules to fire: an operation, a step of one, or an expiry.
#[derive(Clone, Copy)]
pub(super) struct Firing<'a> {
    pub on: &'static str,
    pub event: Header<'a>,
    /// `None` for an atomic as a whole.
    pub step: Option<u16>,
    /// What this step moved, the main movement first.
    pub movements: &'a [Movement<'a>],
    /// For a reversal, the step that it undoes.
    pub of: Option<&'a Firing<'a>>,
}

/// What all the firings of one event share.
#[derive(Clone, Copy)]
pub(super) struct Header<'a> {
    sequence: Sequence,
    booked_at: Time,
    sender: &'a str,
    id: Option<&'a str>,
    pub op: &'static str,
    reverses: Option<&'a str>,
    operation: Option<&'a Operation<'a>>,
}

impl<'a> Header<'a> {
    pub fn of(event: &'a Event<'_>) -> Self {
        let Event { sequence, booked_at, sender, .. } = *event;
        let (id, op) = crate::mirror::id_and_op(event);
        let (reverses, operation) = (event.reverses(), event.operation());
        Self { sequence, booked_at, sender, id, op, reverses, operation }
    }
}

impl<'a> Firing<'a> {
    /// The step as it was sent.
    fn sent(&self) -> Option<&'a Operation<'a>> {
        let operation = self.event.operation?;
        let step = self.step.and_then(|step| operation.steps().get(usize::from(step)));
        Some(step.unwrap_or(operation))
    }

    fn details(&self) -> Details<'a> {
        let Some(operation) = self.event.operation else { return Details::default() };
        self.step.map_or(operation.details, |step| operation.step_details(step))
    }

    fn field(&self, wanted: Field) -> Option<wire::Value<'a>> {
        let mut found = None;
        wire::visit_fields(self.sent()?, |field, value| {
            if field == wanted {
                found = Some(value);
            }
        });
        found
    }

    fn sum(&self, counts: impl Fn(Effect) -> bool) -> Amount {
        let counted = self.movements.iter().filter(|movement| counts(movement.effect));
        counted.fold(Amount::ZERO, |sum, movement| sum + movement.amount)
    }

    pub fn value(&self, name: &str) -> Value {
        if let Some(field) = name.strip_prefix("of.") {
            return self.of.map_or(Value::Null, |of| of.value(field));
        }
        if let Some(key) = name.strip_prefix("meta.") {
            return self.details().metadata.map_or(Value::Null, |json| meta(json, key));
        }
        let event = self.event;
        match name {
            "op" => self.on.into(),
            "id" => {
                let own = self.sent().map(|step| step.id).filter(|id| !id.is_empty());
                own.or(event.id).into()
            }
            "sequence" => event.sequence.into(),
            "step" => self.step.map(u64::from).into(),
            "at" => self.details().at.unwrap_or(event.booked_at).into(),
            "booked_at" => event.booked_at.into(),
            "sender" => Value::prose(Some(event.sender)),
            "kind" => Value::prose(self.details().kind),
            "memo" => Value::prose(self.details().memo),
            "metadata" => self.details().metadata.into(),
            "of" => event.reverses.into(),
            "reference" => self.sent().and_then(Operation::payment).map(|payment| payment.1).into(),
            "final" => self.field(Field::Final).or(self.field(Field::Spent)).is_some().into(),
            "if_version" | "ttl_seconds" => {
                match Field::named(name).and_then(|it| self.field(it)) {
                    Some(wire::Value::Count(count)) => count.into(),
                    _ => Value::Null,
                }
            }
            _ => self.movements.first().map_or(Value::Null, |main| self.moved(main, name)),
        }
    }

    /// A value that depends on what was moved, which is more than was sent: a settle names no asset.
    fn moved(&self, main: &Movement<'_>, name: &str) -> Value {
        let money = |amount: Amount| Value::from(amount.at_scale(main.scale));
        let minor = |amount: Amount| Value::from(amount.at_scale(0));
        let released = || self.sum(|effect| effect == Effect::Release);
        let amount = || match self.on {
            "unfreeze" | "expire" => released(),
            _ => self.sum(|effect| effect != Effect::Release),
        };
        let payee = main.to.map(|to| to.account);
        let own = main.to.filter(|_| self.on == "deposit").unwrap_or(main.from);
        let hold = self.movements.last().and_then(|last| last.hold);
        match name {
            "account" => own.account.into(),
            "balance" => money(own.total),
            "from" => main.from.account.into(),
            "to" => payee.into(),
            "channel" => match self.on {
                "deposit" => main.from.account.into(),
                "withdraw" => payee.into(),
                _ => self.sent().and_then(Operation::payment).map(|payment| payment.0).into(),
            },
            "asset" => main.asset.into(),
            "amount" => money(amount()),
            "amount_minor" => minor(amount()),
            "released" => money(released()),
            "released_minor" => minor(released()),
            "hold" => hold.map(|hold| hold.id).into(),
            "remaining" => hold.map_or(Value::Null, |hold| money(hold.remaining())),
            "expires_at" => hold.and_then(|hold| hold.expires_at).into(),
            "spent" => match self.field(Field::Spent) {
                Some(wire::Value::Decimal(spent)) => {
                    spent.to_amount(main.scale).map_or(Value::Null, money)
                }
                _ => Value::Null,
            },
            _ => Value::Null,
        }
    }
}

/// One value of a JSON object: a string's text, or anything else as it was written, so that a
/// number keeps every digit. A key with dots leads into nested objects.
fn meta(json: &str, key: &str) -> Value {
    let Some(found) = metadata::look_up(json, key) else { return Value::Null };
    match (found.get(), metadata::text(found)) {
        ("null", _) => Value::Null,
        (flag @ ("true" | "false"), _) => Value::Flag(flag == "true"),
        // PostgreSQL has no NUL, and replacing it could make one customer's key another's.
        (written, text) if text.contains('\0') => written.into(),
        (_, text) => text.into_owned().into(),
    }
}
