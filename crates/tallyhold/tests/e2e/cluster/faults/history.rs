//! What the clients were told, and whether one ledger could have told them that.
//!
//! Money moves within *pairs* of accounts, so each pair's calls can be checked alone. A pair has so
//! little that transfers are often refused, which makes their results depend on their order.

use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

pub const PAIRS: usize = 3;
/// What each account of a pair begins with, in whole dollars.
pub const FUNDS: i64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Balance {
    pub total: i64,
    pub version: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Seen {
    /// From the left account to the right, or back if the amount is negative.
    Transfer { amount: i64, is_applied: bool },
    /// The left account's.
    Balance(Balance),
}

/// A transfer lasts from when it was first sent until one of its tries had a result.
#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub pair: usize,
    pub seen: Seen,
    pub sent: Duration,
    pub answered: Duration,
}

#[derive(Clone)]
struct Pair;

impl Model for Pair {
    type State = Balance;
    type Op = Seen;
    type Metadata = ();

    fn init() -> Balance {
        Balance { total: FUNDS, version: 1 }
    }

    fn step(left: &Balance, seen: &Seen) -> (bool, Balance) {
        match *seen {
            Seen::Balance(shown) => (shown == *left, *left),
            Seen::Transfer { amount, is_applied } => {
                let after = Balance { total: left.total - amount, version: left.version + 1 };
                let is_covered = (0..=2 * FUNDS).contains(&after.total);
                (is_applied == is_covered, if is_applied { after } else { *left })
            }
        }
    }
}

/// The first verdict on a pair that is not `Ok`.
pub fn check(calls: &[Call]) -> CheckResult {
    let operation = |call: &Call| Operation::<Pair> {
        client_id: None,
        call_time: call.sent.as_nanos() as i64,
        return_time: call.answered.as_nanos() as i64,
        op: call.seen,
        metadata: None,
    };
    let of_pair = |pair| {
        let history: Vec<_> = calls.iter().filter(|it| it.pair == pair).map(operation).collect();
        check_operations_timeout(&history, Duration::from_secs(600))
    };
    (0..PAIRS).map(of_pair).find(|it| *it != CheckResult::Ok).unwrap_or(CheckResult::Ok)
}

/// The same history, but with one read that shows what an earlier one did: a balance that was true
/// once, and that a read which had ended by then had seen replaced.
pub fn with_a_stale_read(calls: &[Call]) -> Vec<Call> {
    let mut calls = calls.to_vec();
    calls.sort_by_key(|call| call.sent);
    let mut reads = calls.iter_mut().filter(|call| call.pair == 0).filter_map(|call| {
        let Seen::Balance(shown) = &mut call.seen else { return None };
        Some((shown, call.sent, call.answered))
    });
    let (old, ..) = reads.next().unwrap();
    let (.., replaced) = reads.find(|(shown, ..)| shown.version > old.version).unwrap();
    *reads.find(|(_, sent, _)| *sent > replaced).unwrap().0 = *old;
    calls
}

#[test]
fn the_checker_refuses_lost_doubled_stale_and_overdrawn_histories() {
    let call = |sent, answered, seen| {
        let [sent, answered] = [sent, answered].map(Duration::from_secs);
        Call { id: String::new(), pair: PAIRS - 1, seen, sent, answered }
    };
    let pay = |amount, is_applied| Seen::Transfer { amount, is_applied };
    let read = |total, version| Seen::Balance(Balance { total, version });
    for (what, sent, seen, verdict) in [
        ("a read during it may miss it", 2, read(20, 1), CheckResult::Ok),
        ("or see it", 2, read(5, 2), CheckResult::Ok),
        ("a read after it sees it", 4, read(5, 2), CheckResult::Ok),
        ("a second cannot be paid", 2, pay(15, false), CheckResult::Ok),
        ("lost, or read from an old copy", 4, read(20, 1), CheckResult::Illegal),
        ("applied twice", 4, read(-10, 3), CheckResult::Illegal),
        ("spent twice", 2, pay(15, true), CheckResult::Illegal),
        ("refused by a copy that lacks it", 4, pay(-30, false), CheckResult::Illegal),
    ] {
        assert_eq!(check(&[call(1, 3, pay(15, true)), call(sent, 5, seen)]), verdict, "{what}");
    }
}
