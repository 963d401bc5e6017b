//! The storage that both sides share, so that a row takes 32 bytes and no allocation.

use foldhash::HashMap;
use model::{Amount, Decimal, Money};

use super::PlanError;
use super::index::Index;
use crate::sum::money;

/// The most rows on either side. An index holds a row's number in 28 bits.
pub const ROWS_MAX: usize = (1 << 28) - 1;

const SCALE_BITS: u32 = 5;
const SPILLED: i64 = (1 << SCALE_BITS) - 1;

/// A decimal's digits above its scale or, if they do not fit, its place in [`Store::large`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Packed(i64);

#[derive(Debug, Default)]
pub(super) struct Store {
    pub text: String,
    pub index: Index,
    pub assets: Vec<String>,
    asset_numbers: HashMap<String, u16>,
    large: Vec<Decimal>,
}

impl Store {
    #[inline]
    pub fn pack(&mut self, amount: Decimal) -> Packed {
        let digits = i64::try_from(money(amount).amount.0).ok();
        match digits.and_then(|digits| digits.checked_mul(1 << SCALE_BITS)) {
            Some(shifted) => Packed(shifted | i64::from(amount.scale())),
            None => {
                self.large.push(amount);
                Packed((self.large.len() as i64 - 1) << SCALE_BITS | SPILLED)
            }
        }
    }

    pub fn unpack(&self, Packed(packed): Packed) -> Decimal {
        match (packed >> SCALE_BITS, packed & SPILLED) {
            (place, SPILLED) => self.large[place as usize],
            (digits, scale) => Decimal::new(digits.into(), scale as u8).expect("it was a decimal"),
        }
    }

    /// The same value as [`Store::unpack`] gives, without the division that a decimal costs.
    #[inline]
    pub fn money(&self, Packed(packed): Packed) -> Money {
        match (packed >> SCALE_BITS, packed & SPILLED) {
            (place, SPILLED) => money(self.large[place as usize]),
            (digits, scale) => Amount(digits.into()).at_scale(scale as u8),
        }
    }

    /// Whether two amounts are equal, without unpacking the usual ones.
    pub fn is_same(&self, packed: Packed, other: &Self, others: Packed) -> bool {
        if packed.0 & SPILLED == SPILLED {
            self.unpack(packed) == other.unpack(others)
        } else {
            packed.0 == others.0
        }
    }

    #[inline]
    pub fn asset_number(&mut self, asset: &str) -> Result<u16, PlanError> {
        // `==` is a call to `memcmp`, which is slow on the dangling address of an empty string.
        let is_first = self.assets.first().is_some_and(|first| first.bytes().eq(asset.bytes()));
        if is_first { Ok(0) } else { self.find_asset(asset) }
    }

    fn find_asset(&mut self, asset: &str) -> Result<u16, PlanError> {
        if let Some(&number) = self.asset_numbers.get(asset) {
            return Ok(number);
        }
        let number =
            u16::try_from(self.assets.len()).map_err(|_| PlanError::TooLarge("65,536 assets"))?;
        self.assets.push(asset.to_owned());
        self.asset_numbers.insert(asset.to_owned(), number);
        Ok(number)
    }

    /// Where the text of the row after `rows` others begins.
    #[inline]
    pub fn next_start(&self, rows: usize) -> Result<u32, PlanError> {
        if rows >= ROWS_MAX {
            return Err(PlanError::TooLarge("268 million rows"));
        }
        u32::try_from(self.text.len()).map_err(|_| PlanError::TooLarge("4 GiB of text"))
    }
}
