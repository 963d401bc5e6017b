//! The table of commands, and the fields that each operation's words stand for.

use model::wire::{Field, Fields};
use model::{Code, Problem};

use super::request::Request;

pub struct Verb {
    pub name: &'static str,
    /// What follows the name, for messages.
    pub usage: &'static str,
    /// The fewest and the most words that follow the name.
    arguments: (usize, usize),
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Operation(Spelling),
    Apply,
    Balance,
    Multi,
    Exec,
    Discard,
    Quit,
    Auth,
    Hello,
    Client,
    Ping,
    Echo,
    Select,
    Info,
    Config,
    Command,
}

/// How an operation is written: fields in a fixed order, then options in any order.
#[derive(Clone, Copy)]
pub struct Spelling {
    op: &'static str,
    fields: &'static [Field],
    options: &'static [(&'static str, Field)],
}

const fn verb(name: &'static str, usage: &'static str, min: usize, max: usize, kind: Kind) -> Verb {
    Verb { name, usage, arguments: (min, max), kind }
}

const fn operation(
    op: &'static str,
    usage: &'static str,
    fields: &'static [Field],
    options: &'static [(&'static str, Field)],
) -> Verb {
    let kind = Kind::Operation(Spelling { op, fields, options });
    verb(op, usage, fields.len(), fields.len() + 2 * options.len(), kind)
}

/// The commonest come first, since a command is found by looking at each in turn.
pub const VERBS: &[Verb] = {
    use Field::{Account, Amount, Asset, Channel, Final, From, Hold, Id, Spent, To, TtlSeconds};
    const PAYMENT: &str = "id account asset amount [CHANNEL name]";
    const FUNDS: &[Field] = &[Id, Account, Asset, Amount];
    &[
        operation("transfer", "id from to asset amount", &[Id, From, To, Asset, Amount], &[]),
        operation("freeze", "id account asset amount [TTL seconds]", FUNDS, &[("ttl", TtlSeconds)]),
        operation(
            "settle",
            "id hold to amount [FINAL] [SPENT amount]",
            &[Id, Hold, To, Amount],
            &[("final", Final), ("spent", Spent)],
        ),
        operation("unfreeze", "id hold [amount | SPENT amount]", &[Id, Hold], &[("spent", Spent)]),
        operation("deposit", PAYMENT, FUNDS, &[("channel", Channel)]),
        operation("withdraw", PAYMENT, FUNDS, &[("channel", Channel)]),
        verb("apply", "json", 1, 1, Kind::Apply),
        verb("balance", "account asset", 2, 2, Kind::Balance),
        verb("multi", "", 0, 0, Kind::Multi),
        verb("exec", "", 0, 0, Kind::Exec),
        verb("discard", "", 0, 0, Kind::Discard),
        verb("ping", "[message]", 0, 1, Kind::Ping),
        verb("echo", "message", 1, 1, Kind::Echo),
        verb("auth", "[user] token", 1, 2, Kind::Auth),
        verb("hello", "[2|3 [AUTH user token] [SETNAME name]]", 0, 6, Kind::Hello),
        verb("client", "subcommand [argument ...]", 1, 9, Kind::Client),
        verb("select", "0", 1, 1, Kind::Select),
        verb("info", "[section ...]", 0, 9, Kind::Info),
        verb("config", "GET name [name ...]", 2, 9, Kind::Config),
        verb("command", "[COUNT | LIST | DOCS]", 0, 9, Kind::Command),
        verb("quit", "", 0, 0, Kind::Quit),
    ]
};

impl Verb {
    /// The command that `request` names, or why it cannot be run as it is written.
    #[inline]
    pub fn of(request: &Request<'_>) -> Result<&'static Self, String> {
        let Some(verb) = VERBS.iter().find(|verb| request.is(0, verb.name)) else {
            return Err(format!("unknown command '{}'", request.excerpt(0)));
        };
        let (min, max) = verb.arguments;
        if !(min..=max).contains(&(request.count() - 1)) {
            let (name, usage) = (verb.name, verb.usage());
            return Err(format!("wrong number of arguments for '{name}' command: {usage}"));
        }
        Ok(verb)
    }

    pub fn usage(&self) -> String {
        format!("{} {}", self.name.to_ascii_uppercase(), self.usage).trim_end().to_owned()
    }
}

impl Spelling {
    /// Gives each word of `request` to its field.
    #[inline]
    pub fn read<'a>(
        &self,
        verb: &Verb,
        request: &Request<'a>,
        fields: &mut Fields<'a>,
    ) -> Result<(), Problem> {
        fields.set(Field::Op, self.op);
        let mut index = self.fields.len() + 1;
        let mut id = Field::Id;
        while index < request.count() {
            let option = self.options.iter().find(|(name, _)| request.is(index, name));
            let has_value = index + 1 < request.count();
            match option {
                Some((_, Field::Final)) => fields.set(Field::Final, "true"),
                Some(&(_, field)) if has_value => {
                    index += 1;
                    fields.set(field, text(request, index, field)?);
                    if field == Field::Channel {
                        id = Field::Reference;
                    }
                }
                None if self.op == "unfreeze" && !has_value => {
                    fields.set(Field::Amount, text(request, index, Field::Amount)?);
                }
                _ => {
                    let fault = if option.is_some() { "needs a value" } else { "is not an option" };
                    let message = format!("'{}' {fault}: {}", request.excerpt(index), verb.usage());
                    return Err(Problem::new(Code::InvalidField, message));
                }
            }
            index += 1;
        }
        fields.set(id, text(request, 1, id)?);
        for (index, &field) in self.fields.iter().enumerate().skip(1) {
            fields.set(field, text(request, index + 1, field)?);
        }
        Ok(())
    }
}

/// The word that stands for `field`.
#[inline]
pub fn text<'a>(request: &Request<'a>, index: usize, field: Field) -> Result<&'a str, Problem> {
    request
        .text(index)
        .ok_or_else(|| Problem::new(Code::InvalidField, format!("{} is not UTF-8", field.name())))
}
