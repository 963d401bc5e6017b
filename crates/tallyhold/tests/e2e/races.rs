//! Real connections that want the same money at the same moment.

use std::sync::Barrier;
use std::thread;

use serde_json::json;

use crate::harness::Server;

/// Sends each command on a connection of its own, all at once.
fn race(server: &Server, commands: &[String]) -> Vec<String> {
    let start = &Barrier::new(commands.len());
    let connections: Vec<_> = commands.iter().map(|command| (server.resp(), command)).collect();
    thread::scope(|scope| {
        let racers = connections.into_iter().map(|(mut resp, command)| {
            scope.spawn(move || {
                start.wait();
                resp.call(command)
            })
        });
        racers.collect::<Vec<_>>().into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

fn count(replies: &[String], start: &str) -> usize {
    replies.iter().filter(|reply| reply.starts_with(start)).count()
}

#[test]
fn of_100_sells_of_the_last_100_shares_one_wins() {
    let server = Server::start().funded(&[("ada", 0)]);
    server.apply(json!({"op": "define_asset", "asset": "ACME", "scale": 0}));
    server.resp().check(&[("DEPOSIT shares ada ACME 100", "OK")]);
    let sells: Vec<_> = (0..100).map(|order| format!("FREEZE o-{order} ada ACME 100")).collect();
    let replies = race(&server, &sells);
    assert_eq!((count(&replies, "OK"), count(&replies, "-INSUFFICIENT_FUNDS")), (1, 99));
    assert_eq!(server.resp().call("BALANCE ada ACME"), "[100 0 100 2]");
}

#[test]
fn of_50_copies_of_a_payment_one_is_booked() {
    let server = Server::start().funded(&[("ada", 0)]);
    let replies = race(&server, &vec!["DEPOSIT p ada USD 25".into(); 50]);
    assert_eq!((count(&replies, "OK"), count(&replies, "DUPLICATE")), (1, 49));
    assert_eq!(server.usd("ada"), "25.00 25.00 0.00");
}

#[test]
fn of_two_settles_and_an_unfreeze_one_moves_money() {
    let server = Server::start().funded(&[("ada", 6000), ("bo", 0)]);
    let mut paid = 0;
    for round in 0..30 {
        server.resp().check(&[(&format!("FREEZE h{round} ada USD 60"), "OK")]);
        let mut commands = [
            format!("SETTLE a{round} h{round} bo 60"),
            format!("SETTLE b{round} h{round} bo 60"),
            format!("UNFREEZE u{round} h{round}"),
        ];
        commands.rotate_left(round % 3);
        let replies = race(&server, &commands);
        // A cancel always succeeds, even when it finds nothing left to release.
        let settled = count(&replies, "OK") - 1;
        assert!(settled <= 1 && count(&replies, "-HOLD_CLOSED") == 2 - settled, "{replies:?}");
        paid += 60 * settled;
        assert_eq!(server.usd("ada"), format!("{0}.00 {0}.00 0.00", 6000 - paid));
        assert_eq!(server.usd("bo"), format!("{paid}.00 {paid}.00 0.00"));
    }
}
