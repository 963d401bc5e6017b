//! Brokers that go away, groups that rebalance, and topics that lose or change their messages.

use std::time::Duration;

use kafka::rdkafka::consumer::{BaseConsumer, Consumer};
use kafka::rdkafka::producer::BaseRecord;
use kafka::rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::{Value, json};

use super::broker::Broker;
use super::suite::{bookmarked, pay};
use super::{act, cases, configure, deposit, published, read, start, status};
use crate::cluster::{Cluster, usd};
use crate::harness::{Server, eventually};

const ALL_BROKERS: i32 = -1;

fn gap(server: &Server) -> String {
    let case = eventually("a case", || cases(server, "open").pop());
    assert_eq!(case["kind"], "source_gap");
    assert_eq!(act(server, &case, "acknowledge").0, 200);
    case["summary"].as_str().unwrap().into()
}

/// Sends eight deposits to partition 0. The mock keeps 5 MiB, so it deletes all but the last five.
fn overflow(broker: &Broker) {
    (0..8).for_each(|_| broker.send(0, [deposit("ada", 1) + &" ".repeat(900_000)]));
}

#[test]
fn with_the_brokers_down_the_ledger_serves_and_catches_up_after() {
    let (input, output) = (Broker::mock(), Broker::mock());
    let mut server = start(&(input.source() + &output.sink()));
    input.send(0, [deposit("ada", 1)]);
    read(&server, 1);
    published(&server);
    [&input, &output].iter().for_each(|it| it.faults().broker_down(ALL_BROKERS).unwrap());
    pay(&server, 0, 200);
    for list in ["sources", "sinks"] {
        assert!(status(&server, list, |it| it["state"] == "down")["error"].is_string());
    }
    assert!(server.metric(r#"sink_lag_events{sink="out"}"#) >= 200.0);
    assert_ne!(server.get("/v1/operations/0-0").1["sync"]["out"]["state"], "synced");
    server.stop();
    server.restart();
    pay(&server, 1, 200);

    [&input, &output].iter().for_each(|it| it.faults().broker_up(ALL_BROKERS).unwrap());
    input.send(0, [deposit("ada", 1)]);
    assert_eq!(read(&server, 2)["state"], "running");
    published(&server);
    assert_eq!(output.check_versions("ada", 402)["total"], "402.00");
    assert_eq!(cases(&server, "all"), [] as [Value; 0]);
}

#[test]
fn leaders_move_and_requests_fail() {
    use RDKafkaRespErr::*;
    let (input, output) = (Broker::mock(), Broker::mock());
    let server = start(&(input.source() + &output.sink()));
    let errors = [
        RD_KAFKA_RESP_ERR__TRANSPORT,
        RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
        RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
    ];
    for (round, error) in (0..).zip(errors) {
        output.faults().request_errors(RDKafkaApiKey::Produce, &[error]);
        input.faults().request_errors(RDKafkaApiKey::Fetch, &[errors[0]]);
        (0..3).for_each(|partition| input.send(partition, vec![deposit("ada", 1); 100]));
        for (broker, partition) in
            [&input, &output].into_iter().flat_map(|it| [(it, 0), (it, 1), (it, 2)])
        {
            let leader = Some((partition + round + 1) % 3 + 1);
            broker.faults().partition_leader(&broker.topic, partition, leader).unwrap();
        }
        read(&server, 300 * (round as u64 + 1));
        published(&server);
    }
    assert_eq!(output.check_versions("ada", 900)["total"], "900.00");
    assert_eq!(cases(&server, "all"), [] as [Value; 0]);
}

#[test]
fn a_rebalance_of_its_group_takes_nothing_from_the_source() {
    let broker = Broker::mock();
    let server = start(&broker.source());
    let mut sent = 0;
    let mut wait_for = |members: &[&BaseConsumer]| {
        eventually("a rebalance", || {
            broker.send(sent % 3, [deposit("ada", 1)]);
            sent += 1;
            members.iter().for_each(|member| drop(member.poll(Duration::from_millis(20))));
            members.iter().all(|member| member.assignment().unwrap().count() > 0).then_some(())
        });
    };
    let [one, other] = [broker.member(), broker.member()];
    one.subscribe(&[&broker.topic]).unwrap();
    wait_for(&[&one]);
    other.subscribe(&[&broker.topic]).unwrap();
    wait_for(&[&one, &other]);
    drop((one, other));
    read(&server, sent as u64);
    assert_eq!(server.usd("ada"), format!("{sent}.00 {sent}.00 0.00"));
}

#[test]
fn a_topic_that_is_made_anew_is_read_from_its_start_under_new_ids() {
    let mut server = start("");
    let mut total = 0;
    // The second has grown past where the first stood, and the third has not.
    for (round, count) in [3, 5, 2].into_iter().enumerate() {
        let broker = Broker::mock();
        broker.send(0, vec![deposit("ada", 1); count]);
        configure(&mut server, &broker.source());
        if round > 0 {
            assert!(gap(&server).contains("events [0] no longer has what was read from it"));
        }
        status(&server, "sources", |source| source["messages"] == count);
        total += count;
        assert_eq!(server.usd("ada"), format!("{total}.00 {total}.00 0.00"));
        server.stop();
    }
}

#[test]
fn messages_that_were_deleted_unread_are_a_case() {
    let broker = Broker::mock();
    let mut server = start(&broker.source());
    broker.send(0, [deposit("ada", 1)]);
    read(&server, 1);
    server.stop();
    overflow(&broker);
    server.restart();
    assert!(gap(&server).ends_with("events [0] lost the offsets 1 to 3 before they were read"));
    read(&server, 9);
    assert_eq!(server.usd("ada"), "6.00 6.00 0.00");
    // What a replay no longer finds was not lost.
    super::replay(&server, 5);
    assert_eq!(cases(&server, "all").len(), 1);
}

#[test]
fn a_replay_from_the_start_does_not_hide_what_was_deleted_unread() {
    let broker = Broker::mock();
    let server = start(&(broker.source() + "cases_max = 1"));
    broker.send(0, ["not an operation"]);
    status(&server, "sources", |source| source["state"] == "paused");
    overflow(&broker);
    server.cli(&["sources", "replay", "in"]).success();
    act(&server, &cases(&server, "open")[0], "skip");
    assert!(gap(&server).ends_with("lost the offsets 1 to 3 before they were read"));
    read(&server, 9);
    assert_eq!(server.usd("ada"), "5.00 5.00 0.00");
}

#[test]
fn a_replay_says_what_was_deleted_before_the_source_began() {
    let broker = Broker::mock();
    overflow(&broker);
    let server = start(&broker.source());
    read(&server, 8);
    assert_eq!(cases(&server, "all"), [] as [Value; 0]);
    super::replay(&server, 5);
    assert!(gap(&server).ends_with("lost the offsets 0 to 2 before they were read"));
    super::replay(&server, 5);
    assert_eq!(cases(&server, "all").len(), 1);
}

#[test]
fn a_partition_that_was_empty_when_last_seen_loses_nothing_in_silence() {
    let broker = Broker::mock();
    let mut server = start(&broker.source());
    status(&server, "sources", |source| source["partitions"][0]["lag"] == 0);
    server.stop();
    overflow(&broker);
    server.restart();
    assert!(gap(&server).ends_with("lost the offsets 0 to 2 before they were read"));
}

#[test]
fn a_topic_that_is_made_anew_is_sent_every_change_again() {
    let (old, new, mut server) = (Broker::mock(), Broker::mock(), start(""));
    pay(&server, 0, 5);
    configure(&mut server, &old.sink());
    bookmarked(&server, "0-4");
    configure(&mut server, &new.sink());
    published(&server);
    new.check_versions("ada", 5);
}

#[test]
fn a_source_pauses_while_it_has_too_many_cases() {
    let broker = Broker::mock();
    let server = start(&(broker.source() + "cases_max = 2"));
    broker.send(0, ["one", "two"]);
    let paused = status(&server, "sources", |source| source["state"] == "paused");
    assert!(paused["error"].as_str().unwrap().contains("cases_max"));
    broker.send(0, [deposit("ada", 1)]);
    assert_eq!(server.usd("ada"), "0.00 0.00 0.00");
    act(&server, &cases(&server, "open")[0], "skip");
    read(&server, 3);
    assert_eq!(server.usd("ada"), "1.00 1.00 0.00");
}

#[test]
fn both_ends_can_start_late() {
    let (input, output) = (Broker::mock(), Broker::mock());
    for (amount, timestamp_ms) in [(1, 999), (20, 1000)] {
        let payload = deposit("cy", amount);
        input.send_record(BaseRecord::to(&input.topic).payload(&*payload).timestamp(timestamp_ms));
    }
    let mut server = start("").funded(&[("cy", 300)]);
    let source = input.source() + "start_at = '1970-01-01T00:00:01Z'\n";
    configure(&mut server, &format!("{source}{}start_after = 5", output.sink()));
    read(&server, 2);
    published(&server);
    let [(_, change)] = &output.messages()["cy"][..] else { panic!() };
    assert_eq!((&change["version"], &change["total"]), (&json!(2), &json!("320.00")));
}

#[test]
fn a_topic_that_is_missing_holds_up_no_other_and_is_read_once_it_is_there() {
    let broker = Broker::mock();
    let late = |error| broker.faults().topic_error("late", error).unwrap();
    broker.faults().create_topic("late", 1, 1).unwrap();
    broker.send_record(BaseRecord::to("late").payload(&deposit("ada", 20)));
    late(RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    broker.send(0, [deposit("ada", 1)]);
    let server = start(&broker.source().replace("['events']", "['events', 'late']"));
    assert!(read(&server, 1)["error"].as_str().unwrap().starts_with("topic late: UnknownTopic"));
    late(RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR);
    assert_eq!(read(&server, 2)["error"], Value::Null);
    assert_eq!(server.usd("ada"), "21.00 21.00 0.00");
}

#[test]
fn a_new_leader_goes_on_where_the_dead_one_stood() {
    let (input, output) = (Broker::mock(), Broker::mock());
    let mut cluster = Cluster::start(&(input.source() + &output.sink()));
    let [leader, other, _] = cluster.roles();
    input.send(0, vec![deposit("bo", 1); 200]);
    read(&cluster[leader], 200);
    input.send(1, vec![deposit("bo", 1); 200]);
    cluster[leader].kill();
    input.send(0, vec![deposit("bo", 1); 200]);
    eventually("the rest", || (usd(&cluster[other], "bo", "total") == "600.00").then_some(()));
    read(&cluster[other], 600);
    published(&cluster[other]);
    assert_eq!(output.check_versions("bo", 600)["total"], "600.00");
}
