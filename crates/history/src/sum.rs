//! Sums of amounts. An amount has up to 34 digits, so 17,015 of them can pass what `i128` holds.

use std::fmt;

use ethnum::I256;
use model::{Amount, Money};
use serde::Serialize;

/// A sum with its asset's scale. Like [`Money`], it prints and serialises with every digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sum {
    pub minor_units: I256,
    pub scale: u8,
}

impl Sum {
    /// `None` if it is too large.
    pub fn to_money(self) -> Option<Money> {
        Some(Amount(self.minor_units.try_into().ok()?).at_scale(self.scale))
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(money) = self.to_money() {
            return money.fmt(out);
        }
        // It has more digits than any scale, so it needs no leading zeros.
        let mut digits = self.minor_units.to_string();
        if self.scale > 0 {
            digits.insert(digits.len() - usize::from(self.scale), '.');
        }
        out.write_str(&digits)
    }
}

impl Serialize for Sum {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
