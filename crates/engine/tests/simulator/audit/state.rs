//! What the ledger holds in memory.

use std::collections::{BTreeMap, BTreeSet};

use ledger::{HoldView, Ledger};
use model::BalanceNumber;

use crate::naive::{Balance, Hold, Naive, State};
use crate::workload::{ACCOUNTS, CUSTOMERS};

pub fn check_state(ledger: &Ledger, naive: &Naive) {
    assert_eq!(ledger.sequence(), naive.sequence());
    assert_eq!(BTreeMap::from_iter(ledger.assets()), naive.state.scales);
    check_accounts(ledger, &naive.state);
    check_balances(ledger, &naive.state);
    check_holds(ledger, &naive.state);
    let documents =
        ledger.documents("", "").map(|(key, document)| (key, (document.version, &*document.body)));
    assert_eq!(BTreeMap::from_iter(documents), naive.documents);
}

fn check_accounts(ledger: &Ledger, state: &State) {
    for name in ACCOUNTS {
        let account = ledger.account(name);
        let real = account.as_ref().map(|real| {
            let customers = BTreeSet::from_iter(real.customers.iter().map(|name| name.as_str()));
            (real.status, real.channel, real.open_on_deposit, customers, real.metadata.as_deref())
        });
        let expected = state.accounts.get(name).map(|own| {
            (own.status, own.channel, own.open_on_deposit, own.customers.clone(), own.metadata)
        });
        assert_eq!(real, expected, "the account {name}");
    }
    for name in CUSTOMERS {
        let (metadata, accounts) =
            ledger.customer(name).map(|real| (real.metadata, real.accounts)).unwrap_or_default();
        let own = state.accounts.iter().filter(|(_, account)| account.customers.contains(name));
        assert_eq!(
            accounts,
            Vec::from_iter(own.map(|(account, _)| *account)),
            "the customer {name}"
        );
        assert_eq!(metadata.as_deref(), state.customers.get(name).copied());
    }
}

fn check_balances(ledger: &Ledger, state: &State) {
    let (balances, _) = ledger.balances(BalanceNumber(0), usize::MAX);
    let holds = ledger.open_holds(None, None, 0, usize::MAX).unwrap().holds;
    let (mut real, mut sums) = (BTreeMap::new(), BTreeMap::new());
    for (_, view) in &balances {
        let (available, frozen) = (view.available.amount.0, view.frozen.amount.0);
        let own =
            holds.iter().filter(|hold| hold.account == view.account && hold.asset == view.asset);
        assert_eq!(view.total.amount.0, available + frozen);
        assert_eq!(frozen, own.map(|hold| hold.remaining.amount.0).sum::<i128>());
        *sums.entry(&view.asset).or_insert(0) += view.total.amount.0;
        let balance = Balance {
            available,
            frozen,
            overdraft: view.overdraft.amount.0,
            version: view.version,
        };
        real.insert((view.account.as_str(), view.asset.as_str()), balance);
    }
    assert!(sums.values().all(|&sum| sum == 0), "money was made or lost: {sums:?}");
    let mut expected = state.balances.clone();
    expected.retain(|_, balance| *balance != Balance::default());
    assert_eq!(real, expected);
}

fn check_holds(ledger: &Ledger, state: &State) {
    let view = |hold: &Hold| {
        HoldView::new(&hold.record, hold.account, hold.asset, state.scales[hold.asset])
    };
    assert_eq!(ledger.open_hold_count(), state.open_holds().count());
    assert_eq!(
        ledger.next_deadline(),
        state.open_holds().filter_map(|hold| hold.record.expires_at).min()
    );
    for &account in state.accounts.keys() {
        let (mut real, mut next) = (Vec::new(), Some(0));
        while let Some(start) = next {
            let page = ledger.open_holds(Some(account), None, start, 2).unwrap();
            real.extend(page.holds);
            next = page.next;
        }
        let own = state.open_holds().filter(|hold| hold.account == account);
        assert_eq!(real, Vec::from_iter(own.map(view)));
    }
}
