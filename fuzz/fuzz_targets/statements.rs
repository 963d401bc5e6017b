//! Any file is read as a bank statement or refused, without a panic.

#![no_main]

use reconcile::{Profile, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = reconcile::read::read(&Source::bytes(bytes.to_vec()), &Profile::default(), |_| Ok(()));
});
