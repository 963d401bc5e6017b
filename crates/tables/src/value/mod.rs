//! A cell's text as an amount or a time, in every way that it could be meant.

pub(crate) mod amount;
pub(crate) mod time;

pub use time::Stamp;

/// The most conventions that one kind of value has: the three orders of a date.
pub(crate) const CONVENTIONS: usize = 3;

/// A set of conventions, one bit each.
pub(crate) type Conventions = u8;
pub(crate) const ANY: Conventions = (1 << CONVENTIONS) - 1;

pub(crate) enum Reading<T> {
    Empty,
    /// The same value under each of these conventions, and no value under the others.
    One(Conventions, T),
    /// The value under each convention. At least two of them differ.
    Several([Option<T>; CONVENTIONS]),
    /// The end of a sentence that starts with the cell's text.
    Invalid(&'static str),
}

impl<T: Copy + PartialEq> Reading<T> {
    pub fn of(values: [Option<T>; CONVENTIONS], otherwise: &'static str) -> Self {
        let Some(&first) = values.iter().flatten().next() else { return Self::Invalid(otherwise) };
        if values.iter().flatten().all(|&value| value == first) {
            Self::One(Self::Several(values).conventions(), first)
        } else {
            Self::Several(values)
        }
    }

    /// Those under which the cell has a value.
    pub fn conventions(&self) -> Conventions {
        match self {
            Self::Empty | Self::Invalid(_) => 0,
            Self::One(conventions, _) => *conventions,
            Self::Several(values) => {
                values.iter().enumerate().map(|(bit, value)| u8::from(value.is_some()) << bit).sum()
            }
        }
    }
}

/// Whether a cell says that it has no value.
pub(crate) fn is_placeholder(text: &str) -> bool {
    matches!(text, "" | "-" | "--" | "–" | "—" | "/")
}

/// The ASCII character for a full-width form, a typographic minus or an unusual space.
pub(crate) fn narrow(character: char) -> char {
    match character {
        '！'..='～' => char::from((u32::from(character) - 0xfee0) as u8),
        '−' | '–' | '‐' | '‑' => '-',
        '’' => '\'',
        _ if character.is_whitespace() => ' ',
        _ => character,
    }
}
