//! The real engine against a naive ledger, on disks that fail.
//!
//! A seed decides everything: the sizes, the commands ([`workload`]), when flushes and merges run,
//! what the clock does and which call fails ([`world`]). Every receipt is compared with that of the
//! [`naive`] ledger, and all that can be read is compared in an [`audit`] now and then, after every
//! recovery and at the end.
//!
//! `SIM_SEEDS=17` runs one seed and `SIM_SEEDS=0..100000` a range:
//!
//! ```text
//! SIM_SEEDS=0..100000 cargo test --release -p tallyhold-engine --test simulator random -- --nocapture
//! ```

mod audit;
mod crowds;
mod naive;
mod real;
mod time;
mod workload;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

use world::World;

const USUAL_SEEDS: Range<u64> = 0..300;

/// Seeds that have found a bug. A change to the simulator's choices gives them other meanings, so
/// each such bug also gets a test of its own.
const KEPT_SEEDS: &[u64] = &[
    622, // A cancel checked `spent` against a hold that an earlier step had closed.
];

/// How often each thing happened.
type Tally = BTreeMap<&'static str, u64>;

/// What the usual seeds must reach between them, or the simulator has gone blunt.
const MUST_HAPPEN: &str = "
    define_asset open_account update_account update_customer set_overdraft deposit withdraw transfer
    freeze extend settle unfreeze atomic reverse record put retry duplicate reversed_by hold_unknown
    insufficient_funds unknown_account unknown_asset unknown_hold unknown_operation hold_closed
    hold_expired exceeds_hold account_blocked account_closed account_not_empty not_a_channel
    version_mismatch already_reversed not_reversible id_conflict reserved_id too_precise overflow
    expiry flush merge_ids merge_postings seal kill power_cut torn_tail clock_jump doubt_kept doubt_lost
    log_failed apply_failed flush_failed merge_failed recovery_failed read_failed
    log_full flush_full merge_full";

fn run(seeds: impl IntoIterator<Item = u64>) -> Tally {
    let mut tally = Tally::new();
    for seed in seeds {
        let Ok(happened) = catch_unwind(|| World::new(seed).run()) else {
            panic!("seed {seed} failed; SIM_SEEDS={seed} runs it again");
        };
        happened.into_iter().for_each(|(what, count)| *tally.entry(what).or_default() += count);
    }
    tally
}

fn parse_seeds(text: &str) -> Range<u64> {
    let number = |text: &str| text.parse().expect("SIM_SEEDS is a number or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(text)..number(text) + 1,
    }
}

#[test]
fn random_seeds() {
    let seeds = std::env::var("SIM_SEEDS").map_or(USUAL_SEEDS, |text| parse_seeds(&text));
    assert!(!seeds.is_empty(), "SIM_SEEDS names no seed");
    let tally =
        run(seeds.clone().chain(KEPT_SEEDS.iter().copied().filter(|_| seeds == USUAL_SEEDS)));
    println!("{tally:#?}");
    if seeds == USUAL_SEEDS {
        let missed = MUST_HAPPEN.split_whitespace().filter(|what| !tally.contains_key(what));
        assert_eq!(Vec::from_iter(missed), [""; 0], "these never happened");
    }
}

#[test]
fn a_seed_always_runs_the_same_way() {
    assert_eq!(run(0..5), run(0..5));
}

#[test]
fn a_removed_fsync_is_caught() {
    let loses_a_batch = |seed| {
        let failure = catch_unwind(|| World::new(seed).without_syncs().run()).err();
        let message = failure.and_then(|failure| failure.downcast::<String>().ok());
        message.is_some_and(|message| message.contains("an acknowledged batch was lost"))
    };
    assert!((0..20).any(loses_a_batch));
}
