//! Names, ids and amounts as bytes. None of them needs escaping in JSON.

use crate::{Args, IdOrder};

pub(crate) const ASSET: &[u8] = b"USD";

/// The `index`th number of the SplitMix64 sequence that starts at `key`. Unlike a generator with
/// state it can be read in any order, and no two indexes give the same number.
#[inline]
pub(crate) fn random(key: u64, index: u64) -> u64 {
    let mut bits = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// How the ids and metadata of a run are written.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub id_bytes: usize,
    pub metadata_bytes: usize,
    ids: IdOrder,
    key: u64,
}

impl Format {
    pub fn new(args: &Args) -> Self {
        let Args { ids, metadata_bytes, seed, .. } = *args;
        Self { id_bytes: args.id_bytes(), metadata_bytes, ids, key: random(seed, 1) }
    }

    /// Writes exactly `id_bytes`, padded with zeros in front.
    #[inline(always)]
    pub fn id(&self, out: &mut Vec<u8>, number: u64) {
        match self.ids {
            IdOrder::Rising => {
                let (high, low) = (number / 100_000_000, number % 100_000_000);
                self.fit(out, [digits(high as u32), digits(low as u32)].as_flattened());
            }
            IdOrder::Random => {
                let halves = [0, 1].map(|half| hex(random(self.key, 2 * number + half)));
                self.fit(out, halves.as_flattened());
            }
        }
    }

    /// Writes `metadata_bytes` of text that differs for each id, so that it cannot compress away.
    pub fn metadata(&self, out: &mut Vec<u8>, id: u64) {
        let (end, key) = (out.len() + self.metadata_bytes, random(!self.key, id));
        for index in 0..self.metadata_bytes.div_ceil(16) {
            out.extend_from_slice(&hex(random(key, index as u64)));
        }
        out.truncate(end);
    }

    #[inline(always)]
    fn fit(&self, out: &mut Vec<u8>, id: &[u8]) {
        match self.id_bytes.checked_sub(id.len()) {
            Some(padding) => {
                if padding > 0 {
                    out.resize(out.len() + padding, b'0');
                }
                out.extend_from_slice(id);
            }
            None => out.extend_from_slice(&id[id.len() - self.id_bytes..]),
        }
    }
}

/// Such as `user-00000042`.
#[inline]
pub(crate) fn account(number: u32) -> [u8; 13] {
    let mut name = *b"user-00000000";
    name[5..].copy_from_slice(&digits(number));
    name
}

/// The id of an account's opening deposit.
pub(crate) fn deposit_id(number: u32) -> [u8; 13] {
    let mut id = account(number);
    id[..4].copy_from_slice(b"fund");
    id
}

/// How a server wants its amounts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Units {
    /// `12.34`
    Decimal,
    /// `1234`
    Minor,
}

impl Units {
    /// How many bytes [`Self::write`] appends.
    #[inline]
    pub fn length(self, minor: u64) -> usize {
        let digits = minor.max(1).ilog10() as usize + 1;
        match self {
            Self::Minor => digits,
            Self::Decimal => digits.max(3) + 1,
        }
    }

    #[inline]
    pub fn write(self, out: &mut Vec<u8>, minor: u64) {
        match self {
            Self::Minor => integer(out, minor),
            Self::Decimal => {
                integer(out, minor / 100);
                let cents = (minor % 100) as u8;
                out.extend_from_slice(&[b'.', b'0' + cents / 10, b'0' + cents % 10]);
            }
        }
    }
}

#[inline]
pub(crate) fn integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// One in every byte of a word.
const ONES: u64 = u64::from_le_bytes([1; 8]);

/// A number below 10^8 as eight digits, worked out side by side in one word: two halves of four
/// digits, then four pairs, then single digits. Stored a pair at a time, they stall the copy.
#[inline]
fn digits(number: u32) -> [u8; 8] {
    let halves = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    // Each multiplication and shift divides every lane at once, by 100 and then by 10.
    let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (halves - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    ((tens | (pairs - 10 * tens) << 8) + ONES * u64::from(b'0')).to_le_bytes()
}

/// The high nibble of every byte as hexadecimal, then the low ones. The bits are random, so their
/// order does not matter.
#[inline]
fn hex(bits: u64) -> [u8; 16] {
    let [high, low] = [bits >> 4, bits].map(|bits| {
        let nibbles = bits & (ONES * 0xf);
        let letters = ((nibbles + ONES * 6) >> 4) & ONES;
        u128::from(nibbles + ONES * u64::from(b'0') + letters * u64::from(b'a' - b'0' - 10))
    });
    (high | low << 64).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_of_a_half_has_the_right_digits() {
        for number in (0..10_000).map(|half| half * 10_000 + (9_999 - half)) {
            assert_eq!(digits(number), format!("{number:08}").as_bytes());
        }
    }

    #[test]
    fn numbers_read_as_the_standard_library_writes_them() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2_000 {
            let number = rng.u64(..10_000_000_000) >> rng.u32(..34);
            let id_bytes = rng.usize(10..=128);
            let mut out = Vec::new();
            Format::new(&Args { id_bytes: Some(id_bytes), ..Args::default() }).id(&mut out, number);
            Units::Decimal.write(&mut out, number);
            let bits = rng.u64(..);
            let text = hex(bits);
            out.extend((0..8).rev().flat_map(|byte| [text[byte], text[8 + byte]]));
            let (whole, cents) = (number / 100, number % 100);
            let expected = format!("{number:0id_bytes$}{whole}.{cents:02}{bits:016x}");
            assert_eq!(String::from_utf8(out).unwrap(), expected);
            assert_eq!(Units::Decimal.length(number), format!("{whole}.00").len());
            assert_eq!(Units::Minor.length(number), number.to_string().len());
        }
    }
}
