//! A source and a sink on a cluster whose leader is lost while messages arrive.

use rustix::process::Signal;
use serde_json::json;

use super::broker::{Broker, PARTITIONS};
use super::{cases, deposit};
use crate::cluster::{Cluster, insist, usd};
use crate::harness::eventually;

const PAIRS: usize = 100;

#[test]
fn each_message_is_booked_once_and_in_order_whichever_node_leads() {
    let (input, output) = (Broker::mock(), Broker::mock());
    let mut cluster = Cluster::start(&(input.source() + &output.sink()));
    // A withdrawal that passed its deposit could be refused, and would open a case.
    let withdrawal = json!({"op": "withdraw", "account": "bo", "asset": "USD", "amount": 1000});
    let pair = [deposit("bo", 1001), withdrawal.to_string()];
    let mut sent = 0;
    for fault in [Signal::KILL, Signal::STOP, Signal::TERM] {
        let [leader, second, _] = cluster.roles();
        let before = usd(&cluster[second], "bo", "version");
        let mut send = || {
            (0..PARTITIONS).for_each(|it| input.send(it, pair.iter().cycle().take(2 * PAIRS)));
            sent += PARTITIONS as usize * PAIRS;
        };
        input.send(0, ["not an operation"]);
        send();
        // The offsets are logged a while after the operations, so the next leader reads these again.
        eventually("a booking", || {
            (usd(&cluster[second], "bo", "version") != before).then_some(())
        });
        cluster[leader].signal(fault);
        send();
        eventually("every message", || {
            (usd(&cluster[second], "bo", "version").as_u64() >= Some(2 * sent as u64)).then_some(())
        });
        match fault {
            Signal::STOP => cluster[leader].signal(Signal::CONT),
            _ => cluster[leader].restart(),
        }
        cluster.agreed_head();
    }
    input.committed(2 * sent as i64 + 3);
    eventually("the sink", || {
        let sink = insist(&cluster[1], "GET", "/v1/sinks", "").1["sinks"][0].take();
        (sink["state"] == "running" && sink["lag"] == 0).then_some(())
    });
    assert_eq!(usd(&cluster[1], "bo", "total"), format!("{sent}.00"));
    assert_eq!(output.check_versions("bo", 2 * sent)["total"], format!("{sent}.00"));
    assert_eq!(cases(&cluster[1], "all").len(), 3, "one for each message that is no operation");
}
