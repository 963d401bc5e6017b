//! Ledgers that have lost some of their past.

use connect::Phase;
use tallyhold_service::cases::Filter;

use super::{Node, Site, TWO, config, eventually, open_account, transfer, with_odd_metadata};

impl Site {
    /// Stops the ledger, copies it, and starts it again.
    fn back_up(&self, node: Node, name: &str) -> Node {
        drop(node);
        let mut copy = std::process::Command::new("cp");
        assert!(
            copy.current_dir(&self.folder).args(["-R", name, "copy"]).status().unwrap().success()
        );
        self.start(name)
    }

    fn restore(&self, name: &str) -> Node {
        let mut node = self.open_in("copy", Some(config(name, TWO))).unwrap();
        node.deliver();
        node
    }
}

#[track_caller]
fn stops(node: &Node, other: &str, why: &str) {
    eventually("deliveries to stop", || {
        let status = node.split().status(other).filter(|status| status.phase == Phase::Stopped)?;
        status.error.filter(|error| error.contains(why))
    });
}

#[test]
fn a_ledger_that_lost_only_arrivals_is_given_them_again() {
    let site = Site::new();
    let (east, west) = site.running();
    let west = site.back_up(west, "west");
    east.apply(transfer("p", "ada", "di", 10));
    east.settle();
    drop(west);
    let west = site.restore("west");
    east.settle();
    assert_eq!([east.usd("ada"), west.usd("di")], ["90.00", "110.00"]);
}

#[test]
fn a_ledger_that_lost_payments_is_stopped_and_the_audit_says_how_much() {
    let site = Site::new();
    let (east, west) = site.running();
    let east = site.back_up(east, "east");
    east.apply(transfer("lost", "ada", "di", 10));
    east.apply(transfer("reused", "ada", "di", 1));
    east.settle();
    drop(east);
    let east = site.restore("east");
    // Its sequences pass the cursor again, with other events.
    (0..10).for_each(|it| east.apply(transfer(&format!("new-{it}"), "bo", "di", 2)));
    stops(&east, "west", "tallyhold split rewind east");
    assert_eq!(west.usd("di"), "111.00");

    west.split().rewind("admin", "east").unwrap();
    let audit = east.audit_until(|audit| audit.count == 0);
    assert_eq!((audit.balanced, &*audit.channels[0].difference), (false, "-11.00"));
    east.apply(transfer("lost", "ada", "di", 10));
    east.apply(with_odd_metadata(transfer("reused", "ada", "di", 7)));
    let audit = east.audit_until(|audit| audit.count == 0);
    assert_eq!(audit.channels[0].difference, "6.00");
    assert_eq!([east.usd("ada"), west.usd("di")], ["83.00", "131.00"]);
    let conflicts = Filter { kind: Some("clearing_conflict"), ..Filter::OPEN };
    eventually("a case", || (west.service.cases().count(conflicts) == 1).then_some(()));
}

#[test]
fn a_ledger_that_forgot_a_refusal_does_not_get_the_payment_again() {
    let site = Site::new();
    let (east, west) = site.running();
    let west = site.back_up(west, "west");
    east.apply(transfer("p", "ada", "ed", 10));
    east.settle();
    drop((east, west));
    let west = site.restore("west");
    west.apply(open_account("ed"));
    let east = site.start("east");
    stops(&east, "west", "rewind west");
    east.split().rewind("admin", "west").unwrap();
    east.apply(transfer("next", "ada", "ed", 1));
    east.settle();
    assert_eq!([east.usd("ada"), west.usd("ed")], ["99.00", "1.00"]);
}

#[test]
fn an_empty_ledger_under_a_known_name_is_given_nothing() {
    let site = Site::new();
    let (east, west) = site.running();
    east.apply(transfer("p", "ada", "di", 10));
    east.settle();
    drop(west);
    let stranger = site.restore("west");
    stops(&east, "west", "runs on other data");
    drop(stranger);
    east.apply(transfer("q", "ada", "di", 10));
    let west = site.start("west");
    east.settle();
    assert_eq!([east.usd("ada"), west.usd("di")], ["80.00", "120.00"]);
}

#[test]
fn the_return_of_a_lost_payment_shows_in_the_audit_until_that_is_sent_again() {
    let site = Site::new();
    let (east, west) = site.running();
    let east = site.back_up(east, "east");
    east.apply(transfer("p", "ada", "ed", 10));
    east.settle();
    drop(east);
    let east = site.restore("east");
    stops(&east, "west", "tallyhold split rewind east");
    west.split().rewind("admin", "east").unwrap();
    let audit = east.audit_until(|audit| audit.count == 0);
    assert_eq!((&*audit.channels[0].difference, &*east.usd("ada")), ("-10.00", "110.00"));
    east.apply(transfer("p", "ada", "ed", 10));
    east.settle();
    assert_eq!(east.usd("ada"), "100.00");
}
