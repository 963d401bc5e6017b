//! What a caller wants from a table.

/// What a role's cells hold. Amounts and times tell rows from the lines around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Amount,
    Time,
}

/// A column that the caller can use.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    /// The `ROLE` of `--column ROLE=HEADER`. It is also the first header that is looked for.
    pub name: &'static str,
    /// Other headers, best first. Case, spaces, punctuation and full-width forms do not matter.
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    /// Whether the table must have this column. Its cells may still be empty.
    pub required: bool,
}

impl Role {
    pub const fn text(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { name, aliases, kind: Kind::Text, required: false }
    }

    pub const fn amount(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { kind: Kind::Amount, ..Self::text(name, aliases) }
    }

    pub const fn time(name: &'static str, aliases: &'static [&'static str]) -> Self {
        Self { kind: Kind::Time, ..Self::text(name, aliases) }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }
}
