//! A block of nothing but `record` events, packed column by column.
//!
//! Imported history is most of what a store may hold, and its rows are much alike: ids and times
//! rise, accounts differ in their last digits, and kinds repeat. Columns take a third of what LZ4
//! leaves of such a block, and one event can be had without unpacking the others.
//!
//! ```text
//! packed  header of the block, with PACKED set   events (varint)   stems (varint)   their bytes
//!         column of where each stem ends   columns of each field of LAYOUT
//! ```
//!
//! A text is a *stem*, kept once in the block, and the number that its last digits spell.
//!
//! This works on the stored form and gives back the very same bytes, which the hash chain checks. A
//! block with an event that [`LAYOUT`] does not fit is stored as it is.

use foldhash::HashMap;
use model::Sequence;

use super::block::{self, Block, HEADER_BYTES};
use crate::column::{self, Column};

/// A bit of the header's first sequence, which no ledger reaches.
const PACKED: u64 = 1 << 63;
/// With the 1 that goes before them to keep their leading zeros, this many digits fit an `i64`.
const DIGITS_MAX: usize = 18;

#[derive(Clone, Copy)]
enum Field {
    /// Bytes that every event has here.
    Same(&'static [u8]),
    /// A varint.
    Number,
    /// A length, and that many bytes.
    Text,
    /// 1, or else 0 and none of the next so many fields.
    Optional(usize),
    /// Whatever is left.
    Rest,
}

/// The stored form of an event that recorded a row.
#[rustfmt::skip]
const LAYOUT: [Field; 25] = {
    use Field::{Number, Optional, Rest, Same, Text};
    [
        Number, Text,                // booked_at, sender
        Same(&[1, 0]), Text,         // an operation, and its id
        Same(&[14]), Text, Number,   // a record, and its account and revision
        Same(&[1]), Text,            // a row, and its asset
        Number, Number,              // amount
        Optional(1), Text,           // counterparty
        Optional(2), Number, Number, // balance
        Same(&[1]), Number,          // at
        Optional(1), Text,           // kind
        Optional(1), Text,           // memo
        Optional(1), Text,           // metadata
        Rest,                        // no refusal, no movements, and the notes
    ]
};

/// Where [`LAYOUT`] has these two texts. Each follows the field that says if it is there.
const MEMO: usize = 21;
const METADATA: usize = 23;

/// For each field, its number or its stem's, and then a text's digits.
type Values<T> = [[T; 2]; LAYOUT.len()];

/// Which of [`Values`] have a column, in the order of the columns.
fn columns() -> impl Iterator<Item = (usize, usize)> {
    LAYOUT.iter().enumerate().flat_map(|(index, field)| {
        let parts = match field {
            Field::Same(_) => 0,
            Field::Number | Field::Optional(_) | Field::Rest => 1,
            Field::Text => 2,
        };
        (0..parts).map(move |part| (index, part))
    })
}

/// Packs blocks, with memory that lasts from one to the next.
#[derive(Default)]
pub(super) struct Packer<'a> {
    events: Vec<Values<i64>>,
    stems: Stems<'a>,
    packed: Vec<u8>,
}

#[derive(Default)]
struct Stems<'a> {
    numbers: HashMap<&'a [u8], i64>,
    /// Each field's latest, which the next event usually has too.
    latest: [Option<(&'a [u8], i64)>; LAYOUT.len()],
    bytes: Vec<u8>,
    ends: Vec<i64>,
}

impl<'a> Stems<'a> {
    fn clear(&mut self) {
        self.numbers.clear();
        self.latest = Default::default();
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    fn number(&mut self, field: usize, stem: &'a [u8]) -> i64 {
        if let Some((latest, number)) = self.latest[field]
            && latest.len() == stem.len()
            && (stem.is_empty() || latest == stem)
        {
            return number;
        }
        let number = *self.numbers.entry(stem).or_insert_with(|| {
            self.bytes.extend_from_slice(stem);
            self.ends.push(self.bytes.len() as i64);
            self.ends.len() as i64 - 1
        });
        self.latest[field] = Some((stem, number));
        number
    }
}

impl<'a> Packer<'a> {
    /// The block in columns, if it has only records and they take less room so.
    pub fn pack(&mut self, bytes: &'a [u8]) -> Option<&[u8]> {
        let block = Block::parse(bytes)?;
        self.events.clear();
        self.stems.clear();
        // A field that an event lacks keeps the value before, which widens no column.
        let mut values = Values::default();
        for (_, event, _) in block.events() {
            self.split(event, &mut values)?;
            self.events.push(values);
        }
        let Self { events, stems, packed } = self;
        block::start(packed, Sequence(block.first.0 | PACKED), block.before);
        model::encode(&(events.len(), stems.ends.len(), stems.bytes.len()), packed);
        packed.extend_from_slice(&stems.bytes);
        column::pack(stems.ends.iter().copied(), packed);
        for (field, part) in columns() {
            column::pack(events.iter().map(|values| values[field][part]), packed);
        }
        debug_assert!(
            Records::parse(packed).and_then(|it| it.unpack()).is_some_and(|it| it == bytes)
        );
        (packed.len() < bytes.len()).then_some(packed)
    }

    #[inline]
    fn split(&mut self, mut rest: &'a [u8], values: &mut Values<i64>) -> Option<()> {
        let mut index = 0;
        while let Some(&field) = LAYOUT.get(index) {
            let [value, digits] = &mut values[index];
            match field {
                Field::Same(bytes) => {
                    bytes.iter().all(|byte| rest.split_off_first() == Some(byte)).then_some(())?
                }
                Field::Number => *value = take_number(&mut rest)? as i64,
                Field::Text => {
                    let length = usize::try_from(take_number(&mut rest)?).ok()?;
                    let stem;
                    (stem, *digits) = split_digits(rest.split_off(..length)?);
                    *value = self.stems.number(index, stem);
                }
                Field::Optional(fields) => {
                    *value = (*rest.split_off_first()?).into();
                    index += if *value == 0 { fields } else { 0 };
                }
                Field::Rest => *value = self.stems.number(index, rest),
            }
            index += 1;
        }
        Some(())
    }
}

/// `None` for one of more than 64 bits.
#[inline]
fn take_number(rest: &mut &[u8]) -> Option<u64> {
    let number;
    (number, *rest) = postcard::take_from_bytes(rest).ok()?;
    Some(number)
}

/// The text without its last digits, and the number that is a 1 followed by those.
#[inline]
fn split_digits(text: &[u8]) -> (&[u8], i64) {
    let (mut stem, mut number, mut unit) = (text, 0_i64, 1_i64);
    while let [before @ .., digit @ b'0'..=b'9'] = stem
        && text.len() - stem.len() < DIGITS_MAX
    {
        number = number.wrapping_add(unit.wrapping_mul((digit - b'0').into()));
        (stem, unit) = (before, unit.wrapping_mul(10));
    }
    (stem, unit + number)
}

/// A packed block.
pub(super) struct Records<'a> {
    bytes: &'a [u8],
    pub first: Sequence,
    pub count: usize,
    stems: &'a [u8],
    stem_count: usize,
    stem_ends: Column,
    columns: Values<Column>,
}

impl<'a> Records<'a> {
    pub fn is_packed(bytes: &[u8]) -> bool {
        Block::parse(bytes).is_some_and(|block| block.first.0 & PACKED != 0)
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let first = Sequence(Block::parse(bytes)?.first.0 & !PACKED);
        let ((count, stem_count, stems), mut rest) =
            postcard::take_from_bytes(&bytes[HEADER_BYTES..]).ok()?;
        let stem_ends = Column::parse(stem_count, &mut rest, bytes.len())?;
        let mut records =
            Self { bytes, first, count, stems, stem_count, stem_ends, columns: Values::default() };
        for (field, part) in columns() {
            records.columns[field][part] = Column::parse(count, &mut rest, bytes.len())?;
        }
        rest.is_empty().then_some(records)
    }

    #[inline]
    fn stem(&self, number: i64) -> Option<&'a [u8]> {
        let number = usize::try_from(number).ok().filter(|&number| number < self.stem_count)?;
        let end = |number| self.stem_ends.get(self.bytes, number) as usize;
        self.stems.get(number.checked_sub(1).map_or(0, end)..end(number))
    }

    /// The stem and the digits of one of an event's texts.
    #[inline]
    fn text<'d>(
        &self,
        field: usize,
        position: usize,
        digits: &'d mut itoa::Buffer,
    ) -> Option<(&'a [u8], &'d [u8])> {
        let [stem, number] = &self.columns[field];
        let digits = match number.get(self.bytes, position) {
            1 => "",
            number => &digits.format(number)[1..],
        };
        Some((self.stem(stem.get(self.bytes, position))?, digits.as_bytes()))
    }

    /// The memo and the metadata of the event at `position`, with none of its other columns read.
    #[inline]
    pub fn texts<'t>(
        &'t self,
        position: usize,
        [memo, metadata]: &'t mut [Vec<u8>; 2],
    ) -> Option<[Option<&'t str>; 2]> {
        let read = |field: usize, joined: &'t mut Vec<u8>| {
            if self.columns[field - 1][0].get(self.bytes, position) == 0 {
                return Some(None);
            }
            let text = match self.text(field, position, &mut itoa::Buffer::new())? {
                (stem, []) => stem,
                (stem, digits) => {
                    joined.clear();
                    joined.extend_from_slice(stem);
                    joined.extend_from_slice(digits);
                    joined
                }
            };
            str::from_utf8(text).ok().map(Some)
        };
        Some([read(MEMO, memo)?, read(METADATA, metadata)?])
    }

    /// Makes `event` the stored form of the event at `position`, which is below the count.
    pub fn event(&self, position: usize, event: &mut Vec<u8>) -> Option<()> {
        event.clear();
        let (mut index, mut buffer) = (0, itoa::Buffer::new());
        while let Some(&field) = LAYOUT.get(index) {
            let value = || self.columns[index][0].get(self.bytes, position);
            match field {
                Field::Same(bytes) => bytes.iter().for_each(|&byte| event.push(byte)),
                Field::Number => model::encode(&(value() as u64), event),
                Field::Text => {
                    let (stem, digits) = self.text(index, position, &mut buffer)?;
                    model::encode(&(stem.len() + digits.len()), event);
                    event.extend_from_slice(stem);
                    event.extend_from_slice(digits);
                }
                Field::Optional(fields) => {
                    let tag = value() as u8;
                    event.push(tag);
                    index += if tag == 0 { fields } else { 0 };
                }
                Field::Rest => event.extend_from_slice(self.stem(value())?),
            }
            index += 1;
        }
        Some(())
    }

    /// The block as it was before it was packed.
    pub fn unpack(&self) -> Option<Vec<u8>> {
        let (mut bytes, mut event) = (Vec::new(), Vec::new());
        block::start(&mut bytes, self.first, Block::parse(self.bytes)?.before);
        for position in 0..self.count {
            self.event(position, &mut event)?;
            block::push(&mut bytes, &event);
        }
        Some(bytes)
    }
}
