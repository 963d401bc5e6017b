//! Names for lines that the bank did not name uniquely.
//!
//! A key depends on neither the line's place nor its text, so that a corrected file gives the same
//! keys. Lines that are alike in all the rest are numbered.

use foldhash::HashMap;

use super::Theirs;
use super::theirs::Line;

#[derive(Debug, Default)]
pub(super) struct Keys {
    channel: String,
    /// How many lines just like it stand before a line, if any do.
    occurrences: HashMap<u32, u32>,
}

impl Keys {
    /// `alike` has, in the file's order, every line whose reference is missing or repeated.
    pub fn new(channel: &str, theirs: &Theirs, alike: impl Iterator<Item = u32>) -> Self {
        let mut keys = Self { channel: channel.to_owned(), occurrences: HashMap::default() };
        let mut counts: HashMap<[u8; 16], u32> = HashMap::default();
        for index in alike {
            let hash = keys.hash(&theirs.get(index), 0);
            let count = counts
                .entry(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
                .or_default();
            if *count > 0 {
                keys.occurrences.insert(index, *count);
            }
            *count += 1;
        }
        keys
    }

    fn hash(&self, line: &Line, occurrence: u32) -> blake3::Hash {
        let Line { reference, account, asset, amount, when, .. } = line;
        let (channel, date) = (&self.channel, when.date);
        blake3::hash(
            format!("{channel}\0{reference}\0{account}\0{asset}\0{amount}\0{date}\0{occurrence}")
                .as_bytes(),
        )
    }

    pub fn of(&self, index: u32, line: &Line) -> String {
        let occurrence = self.occurrences.get(&index).copied().unwrap_or(0);
        format!("line-{}", &self.hash(line, occurrence).to_hex()[..24])
    }
}

/// The reference for booking a payment again when its own is used up. It depends on nothing else,
/// so the payment is booked again only once, whichever statement has it.
pub(super) fn rebooking(reference: &str) -> String {
    format!("again-{}", &blake3::hash(reference.as_bytes()).to_hex()[..24])
}
