//! A decimal that is accepted prints as itself, and is never rounded on its way to minor units.

#![no_main]

use model::{Decimal, SCALE_MAX};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(decimal) = text.parse::<Decimal>() else { return };
    assert_eq!(decimal.to_string().parse(), Ok(decimal));
    for scale in 0..=SCALE_MAX {
        if let Ok(amount) = decimal.to_amount(scale) {
            assert!(amount.fits());
            assert_eq!(amount.at_scale(scale).to_string().parse(), Ok(decimal));
        }
    }
});
