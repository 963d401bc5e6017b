//! What the commands of the Redis protocol do.

use std::io::{Read, Write};
use std::net::Shutdown;

use serde_json::json;

use crate::harness::{Resp, Server, encode};

fn server() -> Server {
    Server::start().funded(&[("ada", 100), ("bo", 0)])
}

#[test]
fn every_operation_has_its_command_and_reads_keep_their_place() {
    let server = server();
    server.resp().check(&[
        (r#"APPLY {"op":"open_account","account":"bank","channel":true}"#, "OK"),
        ("BALANCE ada USD", "[100.00 100.00 0.00 1]"),
        ("deposit d ada USD 10", "OK"),
        ("DEPOSIT d ada USD 10.0", "DUPLICATE"),
        ("DEPOSIT d ada USD 11", "-ID_CONFLICT "),
        ("DEPOSIT d ada USD 5 channel bank", "OK"),
        ("WITHDRAW w ada USD 1 CHANNEL bank", "OK"),
        ("WITHDRAW w ada USD 4", "OK"),
        ("TRANSFER t ada bo USD 10", "OK"),
        ("TRANSFER t2 bo ada USD 11", "-INSUFFICIENT_FUNDS bo has 10.00 USD"),
        ("BALANCE bank USD", "[-4.00 "),
        ("FREEZE h ada USD 60 TTL 3600", "OK"),
        ("BALANCE ada USD", "[100.00 40.00 60.00 "),
        ("BALANCE nobody USD", "-UNKNOWN_ACCOUNT "),
        ("PING", "PONG"),
        ("BALANCE bo USD", "[10.00 10.00 0.00 1]"),
        ("UNFREEZE u1 h 5", "OK"),
        ("SETTLE s1 h bo 10", "OK"),
        ("UNFREEZE u2 h SPENT 40", "OK"),
        ("BALANCE ada USD", "[90.00 60.00 30.00 "),
        ("SETTLE s2 h bo 10 SPENT 25 FINAL", "OK"),
        ("BALANCE ada USD", "[80.00 75.00 5.00 "),
        ("UNFREEZE u3 h", "OK"),
        ("FREEZE h2 ada USD 9", "OK"),
        ("SETTLE s3 h2 bo 1 FINAL", "OK"),
        ("BALANCE ada USD", "[79.00 79.00 0.00 "),
    ]);
    assert_eq!(server.get("/v1/operations/bank:d").0, 200);
    assert!(server.get("/v1/holds/h").1["expires_at"].is_string());
}

#[test]
fn bad_commands_name_the_cause_and_leave_their_neighbours_alone() {
    let server = server();
    let mut resp = server.resp();
    resp.check(&[
        ("TRANSFER 1 ada bo USD 1", "OK"),
        ("TRANSFER 2 ada bo USD 1e", "-INVALID_AMOUNT amount \"1e\""),
        (
            "TRANSFER 3 ada bo USD",
            "-ERR wrong number of arguments for 'transfer' command: TRANSFER",
        ),
        ("TRANSFER 4 ada bo USD 0.001", "-TOO_PRECISE "),
        ("TRANSFER  ada bo USD 1", "-INVALID_FIELD id "),
        ("FREEZE 5 ada USD 1 TTL", "-INVALID_FIELD 'TTL' needs a value"),
        ("FREEZE 5 ada USD 1 TTK 5", "-INVALID_FIELD 'TTK' is not an option"),
        ("FREEZE 5 ada USD 1 TTL soon", "-INVALID_FIELD ttl_seconds "),
        ("UNFREEZE 6 h 1 2", "-INVALID_FIELD '1' is not an option"),
        ("SETTLE 7 h bo 1 FINAL FINAL", "-INVALID_FIELD final is given twice"),
        ("APPLY {", "-INVALID_JSON "),
        ("APPLY [{}]", "-INVALID_JSON an operation must be a JSON object"),
        (r#"APPLY {"op":"reverse","id":"r","off":"1"}"#, "-UNKNOWN_FIELD unknown field \"off\""),
        ("MSET a 1 b 2 c 3 d 4 e 5 f 6", "-ERR unknown command 'MSET'"),
        ("TRANSFER 2 ada bo USD 2", "OK"),
    ]);
    resp.stream
        .write_all(&encode([&b"TRANSFER"[..], b"8", b"ada", b"\xff", b"USD", b"1"]))
        .unwrap();
    assert_eq!(resp.reply().unwrap(), "-INVALID_FIELD to is not UTF-8");
    assert_eq!(server.usd("bo"), "3.00 3.00 0.00");
}

#[test]
fn a_users_text_cannot_pass_for_a_reply() {
    server().resp().check(&[
        ("x\r\n+OK\r\n", "-ERR unknown command 'x  +OK  '"),
        ("CLIENT \r\n+OK", "-ERR unknown subcommand"),
        ("FREEZE 1 ada USD 1 \r\n+OK 1", "-INVALID_FIELD "),
        ("BALANCE \r\n+OK\r\n USD", "-INVALID_FIELD account "),
        ("ECHO \r\n+OK\r\n", "\r\n+OK\r\n"),
        ("PING", "PONG"),
    ]);
}

#[test]
fn multi_queues_and_exec_runs_without_rollback() {
    let server = server();
    let mut resp = server.resp();
    resp.check(&[
        ("EXEC", "-ERR EXEC without MULTI"),
        ("DISCARD", "-ERR DISCARD without MULTI"),
        ("MULTI", "OK"),
        ("TRANSFER dropped ada bo USD 50", "QUEUED"),
        ("DISCARD", "OK"),
        ("MULTI", "OK"),
        ("TRANSFER aborted ada bo USD 50", "QUEUED"),
        ("TRANSFER short", "-ERR wrong number"),
        ("EXEC", "-EXECABORT "),
        ("MULTI", "OK"),
        ("EXEC", "[]"),
        ("MULTI", "OK"),
        ("MULTI", "-ERR MULTI calls can not be nested"),
        ("TRANSFER 1 ada bo USD 1", "QUEUED"),
        ("TRANSFER 2 ada bo USD x", "QUEUED"),
        ("BALANCE bo USD", "QUEUED"),
        ("PING", "QUEUED"),
        ("TRANSFER 1 ada bo USD 1", "QUEUED"),
    ]);
    assert_eq!(server.usd("bo"), "0.00 0.00 0.00");
    assert_eq!(
        resp.call("EXEC"),
        "[OK -INVALID_AMOUNT amount \"x\" is not a decimal [1.00 1.00 0.00 1] PONG DUPLICATE]"
    );
}

#[test]
fn nothing_is_done_without_the_token() {
    let server = server();
    Resp::connect(server.resp_address).check(&[
        ("TRANSFER 1 ada bo USD 1", "-NOAUTH "),
        ("BALANCE ada USD", "-NOAUTH "),
        ("MULTI", "-NOAUTH "),
        ("INFO", "-NOAUTH "),
        ("HELLO 3", "-NOAUTH "),
        ("AUTH guess", "-WRONGPASS "),
        ("HELLO 3 AUTH default guess", "-WRONGPASS "),
        ("PING", "-NOAUTH "),
        (&format!("AUTH anyone {}", server.token), "OK"),
        ("BALANCE bo USD", "[0.00 "),
    ]);
}

#[test]
fn each_command_is_held_to_the_token_that_was_in_force() {
    let server = server();
    server.apply(json!({"op": "open_account", "account": "cy", "customer": "c-1"}));
    let [reader, customer] =
        [&["r", "--role", "read"][..], &["c", "--customer", "c-1"]].map(|args| {
            format!("AUTH {}", server.cli(&[&["token", "create"], args].concat()).success().trim())
        });
    let mut resp = server.resp();
    resp.check(&[
        ("TRANSFER 1 ada bo USD 1", "OK"),
        ("BALANCE bo USD", "[1.00 "),
        (&customer, "OK"),
        ("BALANCE bo USD", "-FORBIDDEN "),
        ("BALANCE cy USD", "[0.00 "),
        (&reader, "OK"),
        ("TRANSFER 2 ada bo USD 1", "-FORBIDDEN "),
        ("BALANCE bo USD", "[1.00 "),
    ]);
    server.cli(&["token", "revoke", "r"]).success();
    resp.send(&["BALANCE bo USD", "PING"]).unwrap();
    assert_eq!(resp.rest(), ["-NOAUTH the token has been revoked"]);
}

#[test]
fn what_clients_send_on_connecting_works() {
    let server = server();
    let mut resp = Resp::connect(server.resp_address);
    resp.check(&[
        ("HELLO 4", "-NOPROTO "),
        (&format!("HELLO 2 AUTH default {} SETNAME app", server.token), "[server tallyhold "),
        ("CLIENT GETNAME", "app"),
        ("CLIENT SETINFO LIB-NAME jedis", "OK"),
        ("CLIENT MAINT_NOTIFICATIONS ON", "-ERR unknown subcommand"),
        ("SELECT 0", "OK"),
        ("SELECT 1", "-ERR "),
        ("INFO persistence", "# Persistence\r\nloading:0\r\n"),
        ("CONFIG GET appendonly", "[appendonly yes]"),
        ("COMMAND DOCS balance", "[balance [summary BALANCE account asset "),
    ]);
    resp.send(&["HELLO 3 SETNAME ", "CLIENT GETNAME", "CONFIG GET save", "QUIT", "PING"]).unwrap();
    let mut text = String::new();
    resp.stream.read_to_string(&mut text).unwrap();
    assert!(text.starts_with("%7\r\n") && text.contains("$5\r\nproto\r\n:3\r\n"), "{text}");
    assert!(text.ends_with("*0\r\n_\r\n%1\r\n$4\r\nsave\r\n$0\r\n\r\n+OK\r\n"), "{text}");
}

#[test]
fn commands_can_be_typed_and_are_answered_after_the_input_ends() {
    let server = server();
    let mut resp = server.resp();
    let typed = "\r\n  transfer 'it\\'s #1' \"a\\x64a\" bo USD 1\n\
                 APPLY {\"op\":\"reverse\",\"id\":\"r\",\"of\":\"it's\\u0020#1\"}\r\n\
                 balance bo USD\nTRANSFER 2 ada bo USD 1";
    resp.stream.write_all(typed.as_bytes()).unwrap();
    resp.stream.shutdown(Shutdown::Write).unwrap();
    // The last line has no end, so its amount may have been cut short.
    assert_eq!(resp.rest(), ["OK", "OK", "[0.00 0.00 0.00 2]"]);
}

#[test]
fn replies_do_not_depend_on_how_the_bytes_arrive() {
    let server = server();
    let (mut resp, mut random) = (server.resp(), fastrand::Rng::with_seed(7));
    let (mut bytes, mut expected, mut paid) = (Vec::new(), Vec::new(), 0);
    for id in 0..300 {
        let (command, reply) = match random.u8(..4) {
            0 => ("BALANCE bo USD".into(), format!("[{paid}.00 {paid}.00 0.00 {paid}]")),
            1 => (format!("ECHO é{id}"), format!("é{id}")),
            _ if paid == 100 => continue,
            _ => {
                paid += 1;
                (format!("TRANSFER {id} ada bo USD 1"), "OK".into())
            }
        };
        bytes.extend(if random.bool() {
            encode(command.split(' '))
        } else {
            (command + "\n").into()
        });
        expected.push(reply);
    }
    let mut rest = &bytes[..];
    while let Some(piece) = rest.split_off(..random.usize(1..40).min(rest.len().max(1))) {
        resp.stream.write_all(piece).unwrap();
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    resp.stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(resp.rest(), expected);
}
