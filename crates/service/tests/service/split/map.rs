//! The hash, the configuration, and maps that change.

use model::Code;
use serde_json::{Value, json};
use tallyhold_service::split::partition_of;

use super::{Site, TWO, config, map, open_account, transfer};

/// The hashes are those in the tests of Kafka's Java client (`UtilsTest`) and of librdkafka.
#[test]
fn partitions_are_kafkas() {
    for (key, hash) in [
        ("21", -973932308_i32),
        ("foobar", -790332482),
        ("a-little-bit-long-string", -985981536),
        ("a-little-bit-longer-string", -1486304829),
        ("lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8", -58897971),
        ("abc", 479470107),
        ("kafka", 0xd067cf64_u32.cast_signed()),
        ("1234", 0x9fc97b14_u32.cast_signed()),
        ("", 0x106e08d9),
    ] {
        for count in [1, 7, 12, 1000, i32::MAX] {
            let partition = partition_of(key, count.cast_unsigned()).cast_signed();
            assert_eq!(partition, (hash & i32::MAX) % count, "{key}");
        }
    }
}

fn with(mut config: Value, pointer: &str, value: Value) -> Value {
    *config.pointer_mut(pointer).unwrap() = value;
    config
}

#[test]
fn every_partition_has_one_owner() {
    let west = "/ledgers/west/partitions";
    for same in [json!(" 6 - 8, 11,9-10 "), json!([11, 10, 9, 8, 7, 6])] {
        let map = map(with(config("west", TWO), west, same)).unwrap();
        assert_eq!(map.own().partitions, [6, 7, 8, 9, 10, 11]);
    }
    for (pointer, value, expected) in [
        (west, json!("5-11"), "partition 5 has been given to east"),
        (west, json!("6-11,7"), "partition 7 has been given to west"),
        (west, json!("7-11"), "no ledger has partition 6"),
        (west, json!("6-4000000000"), "they are 0 to 11"),
        (west, json!("11-6"), "neither a partition nor a range"),
        (west, json!([]), "at least one partition"),
        ("/partitions", json!(0), "partitions must be 1 to"),
        ("/ledger", json!("north"), "no [split.ledgers.north]"),
        ("/local", json!(["ledger"]), "kept for the channels"),
        ("/ledgers/west/token", json!("short"), "16 or more"),
        ("/ledgers/west/url", json!([]), "at least one address"),
    ] {
        let error = map(with(config("east", TWO), pointer, value)).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(map(config("a/b", &[("a/b", "0-11")])).unwrap_err().contains("a ledger's name"));
}

#[test]
fn whatever_names_another_ledgers_account_is_refused_and_uses_up_no_id() {
    let site = Site::new();
    let (east, _west) = site.funded();
    let money = |op| json!({"op": op, "id": "x", "account": "di", "asset": "USD", "amount": 1});
    let step = json!({"op": "withdraw", "account": "di", "asset": "USD", "amount": 1});
    for operation in [
        open_account("di"),
        money("deposit"),
        money("withdraw"),
        money("freeze"),
        transfer("x", "di", "ada", 1),
        json!({"op": "update_account", "id": "x", "account": "di", "status": "blocked"}),
        json!({"op": "set_overdraft", "id": "x", "account": "di", "asset": "USD", "limit": 1}),
        json!({"op": "record", "id": "x", "account": "di", "revision": 1, "deleted": true}),
        json!({"op": "atomic", "id": "x", "steps": [step]}),
    ] {
        let problem = east.send(operation).unwrap_err();
        assert_eq!(problem.code, Code::WrongLedger);
        assert!(problem.message.ends_with("west at https://west.example"), "{problem}");
    }
    for (operation, code) in [
        (transfer("x", "ada", "ledger:west", 1), Code::InvalidField),
        (transfer("x", "ledger:west", "ada", 1), Code::InvalidField),
        (transfer("ledger:west/0/p", "ada", "bo", 1), Code::ReservedId),
        (json!({"op": "open_account", "account": "cy", "channel": true}), Code::InvalidField),
    ] {
        assert_eq!(east.send(operation).unwrap_err().code, code);
    }
    // By its hash, this is the west's.
    east.apply(open_account("fees"));
    assert!(!east.send(transfer("x", "ada", "fees", 1)).unwrap().duplicate);
    assert_eq!(east.usd("fees"), "1.00");
}

#[test]
fn a_ledger_does_not_start_with_a_map_that_disowns_its_accounts() {
    let site = Site::new();
    let refusal = |config| site.open_in("east", config).err().unwrap().to_string();
    let whole = site.open_in("east", None).unwrap();
    whole.fund(&["ada", "fees"], 5);
    whole.apply(json!({"op": "open_account", "account": "bank", "channel": true}));
    whole.apply(json!({"op": "record", "id": "r", "account": "flo", "asset": "USD", "amount": 1,
        "at": "2020-01-01T00:00:00Z", "counterparty": "di"}));
    drop(whole);
    let error = refusal(Some(with(config("east", TWO), "/local", json!([]))));
    assert!(
        error.contains("2 of this ledger's accounts: fees (to west), bank (a channel)"),
        "{error}"
    );

    site.open("east").apply(transfer("p", "ada", "di", 1));
    for (config, expected) in [
        (Some(config("east", &[("east", "0-4"), ("west", "5-11")])), "ada (to west)"),
        (Some(config("east", &[("east", "2-5"), ("west", "0-1,6-11")])), "flo (to west)"),
        (Some(config("east", &[("east", "0-11")])), "this ledger and west"),
        (Some(config("west", TWO)), "the ledger east's"),
        (None, "has no [split]"),
    ] {
        let error = refusal(config);
        assert!(error.contains(expected), "{error}");
    }
    // It has no account in partition 0.
    let three = config("east", &[("east", "1-5"), ("north", "0"), ("west", "6-11")]);
    let east = site.open_in("east", Some(three)).unwrap();
    let west = site.open("west");
    assert_eq!(east.usd("ledger:north"), "0.00");
    let error = west.split().audit().unwrap_err().to_string();
    assert!(error.contains("share out partitions differently"), "{error}");
}
