//! `tallyhold load`.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::harness::Server;
use crate::import::{assert_bad, counts, operations, report, save};

const ALL: &str = "load b.csv --holds h.csv --payments p.csv --channel bank";

fn with_tables(balances: &str, holds: &str, payments: &str) -> Server {
    let server = Server::start().funded(&[]);
    server.apply(json!({"op": "open_account", "account": "bank", "channel": true}));
    save(&server, "b.csv", format!("user,asset,total,available,frozen\n{balances}"));
    save(&server, "h.csv", format!("order_id,user,remaining\n{holds}"));
    save(&server, "p.csv", format!("reference,account,amount,date\n{payments}"));
    server
}

fn notify(server: &Server, op: &str, reference: &str, amount: u32) -> Value {
    let payment = json!({"op": op, "channel": "bank", "reference": reference, "account": "ada",
        "asset": "USD", "amount": amount});
    server.post("/v1/operations", &payment).1
}

#[test]
fn a_payment_in_monday_nights_balance_is_not_booked_again_on_tuesday() {
    let payments = "T1,ada,25,2026-03-02 23:59:59\nT2,ada,-10,2026-03-02\nT3,bo,500,2026-03-02\n";
    let balances = "ada,USD,100.0000000000000000,70,30\nbo,USD,5,5,0\n";
    let server = with_tables(balances, "o1,ada,20\no2,ada,10\n", payments);
    let before = operations(&server);
    assert_eq!(counts(&report(&server, 0, &format!("{ALL} --check"))), (2, 0));
    assert_eq!(operations(&server), before);
    assert_eq!(counts(&report(&server, 0, ALL)), (2, 0));
    assert_eq!([server.usd("ada"), server.usd("bo")], ["100.00 70.00 30.00", "5.00 5.00 0.00"]);
    let all = operations(&server);
    let mut money = all.iter().filter(|it| it["amount"].is_string() || it["steps"].is_array());
    assert!(money.clone().count() == 8 && money.all(|it| it["kind"] == model::LOAD_KIND));

    assert_eq!(notify(&server, "deposit", "T1", 25)["duplicate"], true);
    assert_eq!(notify(&server, "withdraw", "T2", 10)["duplicate"], true);
    assert_eq!(server.usd("ada"), "100.00 70.00 30.00");
    assert_eq!(notify(&server, "deposit", "T4", 1)["duplicate"], Value::Null);
    server.apply(json!({"op": "settle", "id": "f", "hold": "o1", "to": "bo", "amount": 20}));
    server.apply(json!({"op": "update_account", "id": "u", "account": "bo", "status": "blocked"}));

    let before = operations(&server);
    assert_eq!(counts(&report(&server, 0, ALL)), (0, 2));
    save(
        &server,
        "p.csv",
        format!("reference,account,amount,date\n{}", payments.replace("T3", "T9")),
    );
    assert_bad(&report(&server, 1, ALL), &[(3, "loaded before, with other figures")]);
    assert_eq!((operations(&server), &*server.usd("ada")), (before, "81.00 71.00 10.00"));
}

#[test]
fn rows_that_do_not_add_up_are_reported_and_can_be_loaded_once_mended() {
    let balances = "off,USD,10,5,4\nheld,USD,10,5,5\nfine,USD,0.001,0.001,0\ntwice,USD,1,1,0\n\
                    twice,USD,2,2,0\nused,USD,3,3,0\ntaken,USD,4,0,4\npaid,USD,9,9,0\ngood,USD,7,7,0\n\
                    sum,USD,1,1,0\nTotal,,47,,\n";
    let server = with_tables(
        balances,
        "o1,held,4\nfunds-used,taken,4\no3,nobody,1\n",
        "T1,paid,x,2026-03-02\n",
    );
    let server = server.funded(&[("used", 1)]);
    let first = report(&server, 1, ALL);
    assert_bad(
        &first,
        &[
            (2, "total 10 is not available 5 plus frozen 4"),
            (3, "add up to 4"),
            (4, "2 decimals"),
            (5, "line 6 has the same"),
            (6, "line 5 too"),
            (7, "already moved money"),
            (8, "already has the id"),
            (9, "line 2 of p.csv"),
            (11, "a total or an account"),
            (4, "has no balance"),
            (2, "amount \"x\""),
        ],
    );
    assert_eq!((counts(&first), &*server.usd("taken")), ((1, 0), "0.00 0.00 0.00"));

    save(&server, "b.csv", "user,asset,total,available,frozen\nheld,USD,10,5,5\ngood,USD,7,7,0\n");
    save(&server, "h.csv", "order_id,user,remaining\no1,held,5\n");
    save(&server, "p.csv", "reference,account,amount,date\nT1,held,1,5,2026-03-02\n");
    assert!(report(&server, 2, ALL)["stopped"].as_str().unwrap().contains("nothing was loaded"));
    assert_eq!(counts(&report(&server, 0, "load b.csv --holds h.csv")), (1, 1));
    assert_eq!(server.usd("held"), "10.00 5.00 5.00");
}

#[test]
fn sixteen_decimals_load_exactly_and_a_debt_is_no_overdraft() {
    let server = Server::start();
    let rich = "9999999999999999.9999999999999999";
    save(
        &server,
        "b.csv",
        format!("用户,币种,总额,透支额度\nada,BTC,{rich},\nbo,BTC,-2,\ncy,BTC,-2,9\n"),
    );
    report(&server, 0, "load b.csv --scale 16");
    let figure = |account, name| {
        server.get(&format!("/v1/accounts/{account}")).1["balances"]["BTC"][name].take()
    };
    assert_eq!([figure("ada", "total"), figure("bo", "total")], [rich, "-2.0000000000000000"]);
    assert_eq!(
        [figure("bo", "overdraft"), figure("cy", "overdraft")],
        ["0.0000000000000000", "9.0000000000000000"]
    );
}

#[test]
fn any_mix_of_debts_orders_and_payments_ends_at_the_tables_figures() {
    let mut random = fastrand::Rng::with_seed(5);
    let (mut tables, mut expected) = ([const { String::new() }; 3], Vec::new());
    for account in 0..150 {
        // The last has more operations than one request takes.
        let orders = if account == 149 { 10_050 } else { random.usize(..3) };
        let (total, mut frozen) = (random.i32(-3..6) * 10, 0);
        for order in 0..orders {
            let amount = random.i32(0..40).max((orders > 3).into());
            frozen += amount;
            writeln!(tables[1], "o{account}-{order},a{account},{amount}").unwrap();
        }
        for payment in 0..random.usize(..4) {
            let amount = random.i32(-60..60);
            writeln!(tables[2], "T{account}-{payment},a{account},{amount},2026-03-02").unwrap();
        }
        writeln!(tables[0], "a{account},USD,{total},{},{frozen}", total - frozen).unwrap();
        expected.push(format!("{total}.00 {}.00 {frozen}.00", total - frozen));
    }
    let server = with_tables(&tables[0], &tables[1], &tables[2]);
    for run in [(150, 0), (0, 150)] {
        assert_eq!(counts(&report(&server, 0, ALL)), run);
    }
    for (account, expected) in expected.iter().enumerate() {
        assert_eq!(server.usd(&format!("a{account}")), *expected, "a{account}");
    }
}
