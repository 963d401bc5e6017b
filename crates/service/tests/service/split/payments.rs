//! One payment at a time, through each of its fates.

use model::Code;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tallyhold_service::cases::{Decision, Filter, State};
use tallyhold_service::split::PaymentState::{self, *};

use super::{Node, Site, eventually, open_account, transfer};

fn states(node: &Node, id: &str) -> Vec<PaymentState> {
    node.split().trace(id).unwrap().iter().map(|payment| payment.state).collect()
}

fn close(id: &str, account: &str) -> Value {
    json!({"op": "update_account", "id": id, "account": account, "status": "closed"})
}

#[test]
fn a_payment_is_listed_while_on_its_way_and_arrives_once() {
    let site = Site::new();
    let (mut east, mut west) = site.funded();
    let mut rent = transfer("rent", "ada", "di", 30);
    (rent["memo"], rent["metadata"]) = (json!("March"), json!({"flat": 7, "clearing_from": "bo"}));
    east.apply(rent.clone());
    let audit = west.split().audit().unwrap();
    assert!(audit.balanced && !audit.settled);
    let (pair, payment) = (&audit.channels[0], &audit.payments[0]);
    assert_eq!((&*pair.balances[0], &*pair.on_the_way), ("30.00", "30.00"));
    assert_eq!((&*payment.id, &*payment.to, payment.state), ("rent", "di", OnItsWay));
    assert_eq!(states(&east, "rent"), [OnItsWay]);

    east.deliver();
    west.deliver();
    east.settle();
    assert!(east.send(rent).unwrap().duplicate);
    let conflict = east.send(transfer("rent", "ada", "ed", 30)).unwrap().outcome.unwrap_err();
    assert_eq!(conflict.code, Code::IdConflict);
    assert_eq!([east.usd("ada"), west.usd("di")], ["70.00", "130.00"]);
    assert_eq!(states(&east, "rent"), [Arrived]);
    let arrival = west.service.engine().operation("ledger:east/0/rent").unwrap().unwrap().event;
    let details = arrival.event().operation().unwrap().details;
    let metadata = r#"{"flat":7,"clearing_to":"di","clearing_from":"ada"}"#;
    assert_eq!((details.memo, details.metadata), (Some("March"), Some(metadata)));
    drop(west);
    assert_eq!(states(&east, "rent"), [Unknown]);
}

#[test]
fn a_refused_payment_comes_back_and_never_arrives_later() {
    let site = Site::new();
    let (east, west) = site.running();
    let long = "p".repeat(128);
    east.apply(json!({"op": "define_asset", "asset": "EUR", "scale": 2}));
    east.apply(json!({"op": "transfer", "id": "eur", "from": "world", "to": "di", "asset": "EUR", "amount": 1}));
    east.apply(transfer(&long, "ada", "ed", 30));
    east.settle();
    assert_eq!([states(&east, &long), states(&east, "eur")], [[Returned]; 2]);
    let reason = east.split().trace(&long).unwrap().remove(0).reason.unwrap();
    assert!(reason.starts_with("unknown_account: "), "{reason}");

    west.apply(open_account("ed"));
    west.split().rewind("admin", "east").unwrap();
    east.split().rewind("admin", "west").unwrap();
    east.apply(transfer("next", "ada", "ed", 1));
    east.settle();
    assert_eq!([east.usd("ada"), west.usd("ed")], ["99.00", "1.00"]);
}

#[test]
fn each_step_of_an_atomic_has_its_own_fate() {
    let site = Site::new();
    let (east, west) = site.running();
    east.apply(json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 60}));
    let settle = |to, amount| json!({"op": "settle", "hold": "h", "to": to, "amount": amount});
    let mut last = settle("di", 8);
    last["final"] = json!(true);
    let steps = [settle("di", 1), settle("bo", 2), settle("gus", 0), settle("ed", 4), last];
    east.apply(json!({"op": "atomic", "id": "fill", "steps": steps}));
    east.settle();
    assert_eq!(states(&east, "fill"), [Arrived, Returned, Arrived]);
    assert_eq!([east.usd("ada"), east.usd("bo"), west.usd("di")], ["89.00", "102.00", "109.00"]);
    assert_eq!(east.service.engine().stats().open_holds, 0);

    let refused = east.send(transfer("much", "ada", "di", 90)).unwrap().outcome.unwrap_err();
    assert_eq!((refused.code, states(&east, "much")), (Code::InsufficientFunds, vec![]));
    let many = json!({"op": "atomic", "id": "many", "steps": vec![settle("di", 1); 501]});
    assert!(east.send(many).unwrap_err().message.contains("counts twice"));
}

#[test]
fn no_half_of_a_payment_can_be_reversed() {
    let site = Site::new();
    let (east, west) = site.running();
    east.apply(transfer("there", "ada", "di", 5));
    east.apply(transfer("back", "ada", "ed", 5));
    east.settle();
    for (node, of) in [
        (&east, "there"),
        (&west, "ledger:east/0/there"),
        (&east, "back"),
        (&east, "ledger:west/back/0/back"),
    ] {
        let reverse = json!({"op": "reverse", "id": format!("undo {of}"), "of": of});
        let problem = node.send(reverse).unwrap().outcome.unwrap_err();
        assert!(problem.code == Code::NotReversible && problem.message.contains("between ledgers"));
    }
    east.apply(transfer("near", "ada", "bo", 5));
    east.apply(json!({"op": "reverse", "id": "undo", "of": "near"}));
}

#[test]
fn money_that_cannot_come_back_is_a_case_and_stays_in_the_audit() {
    let site = Site::new();
    let (mut east, mut west) = site.funded();
    for payer in ["ada", "bo"] {
        east.apply(transfer(payer, payer, "ed", 100));
        east.apply(close(&format!("close-{payer}"), payer));
    }
    east.deliver();
    west.deliver();
    eventually("two cases", || (east.service.cases().count(Filter::OPEN) == 2).then_some(()));
    drop(east);
    let east = site.start("east");
    // This moves the cursor past the refusals, so that only their cases tell of them.
    east.apply(transfer("later", "world", "di", 1));
    let audit = west.audit_until(|audit| audit.count == 2);
    assert!(audit.balanced && audit.payments.iter().all(|it| it.state == Stranded));
    assert_eq!((&*audit.channels[0].on_the_way, states(&east, "ada")), ("200.00", vec![Stranded]));

    let cases = east.service.cases();
    let [ada, bo] = &cases.list(Filter::default(), Default::default(), 10).unwrap().cases[..]
    else {
        panic!("there are other cases");
    };
    let act = |id, action: &str, account: Option<&str>| {
        let input = account.map(|account| to_raw_value(&json!({"account": account})).unwrap());
        let decision = Decision { action: action.into(), input, ..Decision::default() };
        cases.act("cy", id, decision).unwrap().state
    };
    assert_eq!(act(ada.id, "retry", None), State::Open);
    east.apply(json!({"op": "update_account", "id": "again", "account": "ada", "status": "open"}));
    assert_eq!(act(ada.id, "retry", None), State::Resolved);
    for wrong in [None, Some("di"), Some("ledger:west"), Some("fees")] {
        assert_eq!(act(bo.id, "pay_to", wrong), State::Open);
    }
    east.apply(open_account("fees"));
    assert_eq!(act(bo.id, "pay_to", Some("fees")), State::Resolved);
    west.settle();
    assert_eq!([east.usd("ada"), east.usd("fees")], ["100.00"; 2]);
    assert_eq!(cases.count(Filter::default()), 2);
}

#[test]
fn a_trade_nets_to_zero_once_both_sides_are_settled() {
    let site = Site::new();
    let (east, west) = site.running();
    east.apply(transfer("trade-1", "ada", "clearing", 25));
    let audit = east.split().audit().unwrap();
    assert_eq!((audit.balanced, audit.settled, &*audit.trades["USD"]), (true, false, "25.00"));
    west.apply(transfer("trade-1", "clearing", "di", 25));
    assert!(east.split().audit().unwrap().settled);
}

#[test]
fn any_metadata_travels_along_and_hinders_no_return() {
    let site = Site::new();
    let (east, west) = site.running();
    east.apply(super::with_odd_metadata(transfer("arrives", "ada", "di", 10)));
    east.apply(super::with_odd_metadata(transfer("returns", "ada", "ed", 20)));
    east.settle();
    assert_eq!([east.usd("ada"), west.usd("di")], ["90.00", "110.00"]);
    let arrival = west.service.engine().operation("ledger:east/0/arrives").unwrap().unwrap();
    let expected =
        format!(r#"{{{},"clearing_to":"di","clearing_from":"ada"}}"#, super::ODD_ENTRIES);
    assert_eq!(arrival.event.event().operation().unwrap().details.metadata, Some(&*expected));
}
