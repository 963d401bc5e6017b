//! One record of the log.
//!
//! ```text
//! batch   version   time   list of (sender, length)   the commands of each part
//! ```

use journal::{Journal, JournalError};
use model::Time;

use crate::Versions;

/// Commands that become durable together and are booked at one time. With no parts it is a tick,
/// which only lets holds expire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch<'a> {
    /// Whose rules book it.
    pub version: u16,
    pub time: Time,
    pub parts: Vec<Part<'a>>,
}

/// What one caller submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part<'a> {
    pub sender: &'a str,
    /// From [`model::Commands::as_bytes`].
    pub commands: &'a [u8],
}

impl<'a> Batch<'a> {
    pub fn new(time: Time, parts: Vec<Part<'a>>) -> Self {
        Self { version: Versions::own().newest, time, parts }
    }

    /// A record's version, which comes first whatever a later release does with the rest.
    pub fn version_of(record: &[u8]) -> Option<u16> {
        postcard::from_bytes(record).ok()
    }

    /// Makes the batch durable, and gives its index.
    pub(crate) fn append_to(&self, journal: &mut Journal) -> Result<u64, JournalError> {
        let header = self.header();
        let commands = self.parts.iter().map(|part| part.commands);
        journal.append(&[&header[..]].into_iter().chain(commands).collect::<Vec<_>>())
    }

    /// The whole record.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut record = self.header();
        record.reserve_exact(self.parts.iter().map(|part| part.commands.len()).sum());
        self.parts.iter().for_each(|part| record.extend_from_slice(part.commands));
        record
    }

    /// The record up to the first part's commands.
    pub fn header(&self) -> Vec<u8> {
        let lengths: Vec<_> =
            self.parts.iter().map(|part| (part.sender, part.commands.len())).collect();
        let mut bytes = Vec::with_capacity(16 + 16 * lengths.len());
        model::encode(&(self.version, self.time, lengths), &mut bytes);
        bytes
    }

    pub fn decode(record: &'a [u8]) -> Option<Self> {
        let ((version, time, lengths), mut rest): ((_, _, Vec<(&str, usize)>), _) =
            postcard::take_from_bytes(record).ok()?;
        let part = |(sender, length)| Some(Part { sender, commands: rest.split_off(..length)? });
        let parts = lengths.into_iter().map(part).collect::<Option<_>>()?;
        rest.is_empty().then_some(Self { version, time, parts })
    }
}
