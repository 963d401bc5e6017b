//! A list of numbers in as few bits as their spread needs.
//!
//! ```text
//! column  least value (signed varint)   width (1 byte)   each value less the least, in that many bits
//! ```
//!
//! Values that are all the same take no room, and a single value has no width. The fixed width lets
//! a reader take one value without unpacking the rest.

/// A wider value that began within a byte would not fit one load, so it takes a whole word.
const UNALIGNED_BITS_MAX: u32 = 56;

/// Appends a column. Whoever reads it must know how many values it has.
#[inline]
pub(crate) fn pack(values: impl ExactSizeIterator<Item = i64> + Clone, bytes: &mut Vec<u8>) {
    let bounds = |(least, most): (i64, i64), value: i64| (least.min(value), most.max(value));
    let (least, most) = values.clone().fold((i64::MAX, i64::MIN), bounds);
    model::encode(&least, bytes);
    if values.len() == 1 {
        return;
    }
    let width = match u64::BITS - most.abs_diff(least).leading_zeros() {
        narrow @ ..=UNALIGNED_BITS_MAX => narrow,
        _ => u64::BITS,
    };
    bytes.push(width as u8);
    if width == 0 {
        return;
    }
    // Each step writes eight bytes, and the next one overwrites those that were not full.
    let (mut offset, mut word, mut used) = (bytes.len(), 0, 0);
    let end = offset + (values.len() * width as usize).div_ceil(8);
    bytes.resize(end + 8, 0);
    let out = &mut bytes[..];
    for value in values {
        word |= (value.wrapping_sub(least) as u64) << used;
        out[offset..][..8].copy_from_slice(&word.to_le_bytes());
        used += width;
        offset += used as usize / 8;
        (word, used) = (word.unbounded_shr(used & !7), used % 8);
    }
    bytes.truncate(end);
}

/// Where a column's values lie in the bytes that it was parsed from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Column {
    least: i64,
    start_bit: usize,
    width: usize,
    mask: u64,
}

impl Column {
    /// Takes a column of `count` values off the front of `rest`, which ends at the offset `end`.
    #[inline]
    pub fn parse(count: usize, rest: &mut &[u8], end: usize) -> Option<Self> {
        let mut column = Self::default();
        (column.least, *rest) = postcard::take_from_bytes(rest).ok()?;
        let width = if count > 1 { u32::from(*rest.split_off_first()?) } else { 0 };
        // An empty column is read at the start, where a whole word is quick to load.
        if width > 0 {
            column.mask = u64::MAX >> u64::BITS.checked_sub(width)?;
            (column.start_bit, column.width) = (8 * (end - rest.len()), width as usize);
            *rest = rest.get(count.checked_mul(column.width)?.div_ceil(8)..)?;
        }
        Some(column)
    }

    #[inline]
    pub fn get(&self, bytes: &[u8], index: usize) -> i64 {
        let bit = self.start_bit.wrapping_add(index.wrapping_mul(self.width));
        let from = &bytes[bit / 8..];
        let word = from.first_chunk().copied().unwrap_or_else(|| padded(from));
        self.least.wrapping_add_unsigned(u64::from_le_bytes(word) >> (bit % 8) & self.mask)
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_every_width_come_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, count) in (0..=64).flat_map(|width| (1..20).map(move |count| (width, count))) {
            let least = rng.i64(..);
            let value = |_| least.wrapping_add_unsigned(rng.u64(..).unbounded_shr(64 - width));
            let (values, mut bytes) = (Vec::from_iter((0..count).map(value)), vec![0xff; 3]);
            pack(values.iter().copied(), &mut bytes);
            let mut rest = &bytes[3..];
            let column = Column::parse(count, &mut rest, bytes.len()).unwrap();
            assert!(rest.is_empty());
            assert_eq!(Vec::from_iter((0..count).map(|index| column.get(&bytes, index))), values);
        }
    }
}
