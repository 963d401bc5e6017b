//! Cases too large for a seed: many pages of state, many buckets of ids, more expiries than one
//! batch takes.

use std::sync::Arc;

use model::{Action, Code, Commands, Deadline, Key, Operation, Receipt, Release, Time};
use store::sim::SimShelves;
use store::{Identity, LedgerId};
use tallyhold_engine::{Batch, Machine, Part};

fn open(shelves: &SimShelves) -> Machine {
    let identity = Identity { ledger: LedgerId([1; 16]), secret: [2; 16] };
    let options = store::Options { generation_ids: 2000, block_bytes: 1024, ..Default::default() };
    Machine::open(Arc::new(shelves.clone()), options, identity).unwrap()
}

fn restart(mut machine: Machine, shelves: &SimShelves) -> Machine {
    machine.start_flush().run().unwrap();
    open(shelves)
}

fn apply<'a>(
    machine: &mut Machine,
    time: Time,
    operations: impl IntoIterator<Item = Operation<'a>>,
) -> Vec<Receipt> {
    let (mut commands, mut receipts) = (Commands::new(), Vec::new());
    operations.into_iter().for_each(|operation| commands.push(&operation).unwrap());
    let batch = Batch::new(time, vec![Part { sender: "test", commands: commands.as_bytes() }]);
    machine.apply(machine.applied().index + 1, &batch, |_, part| receipts = part).unwrap();
    receipts
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

#[test]
fn a_crowd_of_holds_outlives_restarts_and_expires_over_two_batches() {
    let (accounts, holds, asset, deadline) = (names("a", 500), names("h", 5000), "USD", Time(9));
    let opening = accounts.iter().flat_map(|account| {
        let (customers, channel, open_on_deposit) = (Vec::new(), false, false);
        let deposit = Action::Deposit { account, asset, amount: 10.into(), channel: None };
        let open = Action::OpenAccount { account, customers, channel, open_on_deposit };
        [Operation::new("", open), Operation::new(account, deposit)]
    });
    let freezes = holds.iter().zip(accounts.iter().cycle()).map(|(id, account)| {
        let (amount, deadline, if_version) = (1.into(), Some(Deadline::At(deadline)), None);
        Operation::new(id, Action::Freeze { account, asset, amount, deadline, if_version })
    });
    let define = Operation::new("", Action::DefineAsset { asset, scale: 0 });
    let all = [define].into_iter().chain(opening).chain(freezes);

    let shelves = SimShelves::default();
    let mut machine = open(&shelves);
    let first = apply(&mut machine, Time(0), all.clone());
    assert!(first.iter().all(|receipt| receipt.outcome.is_ok()));
    machine = restart(machine, &shelves);
    for (again, first) in apply(&mut machine, Time(1), all).into_iter().zip(first) {
        assert_eq!(again, Receipt { duplicate: true, ..first });
    }

    // The sweep has not reached the newest hold, which must not settle all the same.
    let (hold, to, amount) = (&*holds[4999], "a0", 1.into());
    let settle = Action::Settle { hold, to, amount, payment: false, last: false, spent: None };
    let late = apply(&mut machine, deadline, [Operation::new("late", settle)]).remove(0);
    assert_eq!(late.outcome.unwrap_err().code, Code::HoldExpired);
    assert!(machine.ledger().open_hold(hold).is_some() && machine.has_due(deadline));
    machine = restart(machine, &shelves);
    apply(&mut machine, deadline, []);
    machine = restart(machine, &shelves);
    assert_eq!(machine.ledger().open_hold_count(), 0);
    for account in &accounts {
        let balance = machine.ledger().balance(account, asset).unwrap();
        assert_eq!(
            (balance.available.amount.0, balance.frozen.amount.0, balance.version),
            (10, 0, 21)
        );
    }
}

/// A client that keeps cancelling under new ids must not make each cancel cost more than the last.
#[test]
fn cancels_of_an_unknown_hold_do_not_pile_up_under_its_id() {
    let (mut machine, ids) = (open(&SimShelves::default()), names("c", 100));
    let cancel = Action::Unfreeze { hold: "h", release: Release::All };
    let cancels = ids.iter().map(|id| Operation::new(id, cancel.clone()));
    let receipts = apply(&mut machine, Time(0), cancels.clone().chain(cancels));
    assert!(receipts.into_iter().all(|receipt| receipt.outcome.unwrap().hold_unknown));
    assert_eq!(machine.store().recall(Key::Id("h"), usize::MAX).unwrap().len(), 1);
}
