//! What a Redis protocol client may cost the server.

use std::io::{ErrorKind, Write};

use crate::harness::{Resp, Server, encode};

#[test]
fn broken_framing_ends_the_connection_after_the_replies_that_are_owed() {
    let server = Server::start().funded(&[("ada", 0)]);
    let cases: [(&[u8], &str); 7] = [
        (b"*1\r\n*1\r\n", "expected '$'"),
        (b"*-1\r\n", "expected '*'"),
        (b"*1\r\n$99999999999999999999\r\n", "expected '$'"),
        (b"*1\r\n$1\r\nPING\r\n", "longer than its stated length"),
        (b"*2000\r\n", "at most 1024 words"),
        (b"*2\r\n$4\r\nECHO\r\n$17000000\r\n", "at most 16777216 bytes"),
        (b"ECHO \"open\n", "unbalanced quotes"),
    ];
    for (id, (broken, cause)) in cases.into_iter().enumerate() {
        let [before, after] = ["a", "b"].map(|it| format!("DEPOSIT {it}{id} ada USD 1\n"));
        let mut resp = server.resp();
        resp.stream.write_all(&[before.as_bytes(), broken, after.as_bytes()].concat()).unwrap();
        let replies = resp.rest();
        assert!(
            matches!(&replies[..], [ok, it] if ok == "OK" && it.contains(cause)),
            "{replies:?}"
        );
    }
    assert_eq!(server.usd("ada"), "7.00 7.00 0.00");
}

#[test]
fn a_stranger_may_send_only_small_commands() {
    let server = Server::start();
    let large = "x".repeat(5000);
    for bytes in [&b"*2\r\n$4\r\nAUTH\r\n$5000\r\n"[..], large.as_bytes()] {
        let mut resp = Resp::connect(server.resp_address);
        resp.stream.write_all(bytes).unwrap();
        assert!(resp.rest().concat().contains("at most 4096 bytes"));
    }
    let (auth, echo) = (format!("AUTH {}", server.token), format!("ECHO {large}"));
    Resp::connect(server.resp_address).check(&[(&auth, "OK"), (&echo, &large)]);
}

#[test]
fn a_pipeline_far_larger_than_the_sockets_can_be_written_before_any_reading() {
    let server = Server::start();
    let word = "x".repeat(1 << 15);
    let replies = server.resp().pipeline(&vec![format!("ECHO {word}"); 1500]);
    assert!(replies.iter().all(|reply| *reply == word));
}

#[test]
fn a_client_that_never_reads_is_stopped_and_then_dropped() {
    let server = Server::with_config("limits.stall = '1s'");
    let (mut resp, command) = (server.resp(), encode(["ECHO", &"x".repeat(1 << 20)]));
    let failure = (0..128).find_map(|_| resp.stream.write_all(&command).err());
    let kind = failure.expect("the server took 128 MiB without sending any").kind();
    assert!(matches!(kind, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe), "{kind}");
    assert_eq!(server.resp().call("PING"), "PONG");
}

#[test]
fn a_multi_past_its_limit_is_refused_whole() {
    let server = Server::start().funded(&[("ada", 0)]);
    let mut resp = server.resp();
    resp.check(&[("MULTI", "OK"), ("DEPOSIT d ada USD 1", "QUEUED")]);
    let command = encode(["ECHO", &"x".repeat(15 << 20)]);
    let mut replies = (0..9).map(|_| {
        resp.stream.write_all(&command).unwrap();
        resp.reply().unwrap()
    });
    assert!(replies.any(|reply| reply.starts_with("-TOO_LARGE a MULTI holds at most")));
    resp.check(&[("EXEC", "-EXECABORT "), ("BALANCE ada USD", "[0.00 ")]);
}

#[test]
fn strangers_and_idle_clients_are_let_go() {
    let server = Server::with_config("limits = { stall = '1s', idle = '1s' }");
    let (mut idle, mut busy) = (server.resp(), server.resp());
    let mut stranger = Resp::connect(server.resp_address);
    crate::harness::eventually("the stranger to be dropped", || {
        assert_eq!(busy.call("PING"), "PONG");
        stranger.send(&["PING"]).ok().and_then(|()| stranger.reply()).is_none().then_some(())
    });
    assert_eq!(busy.call("PING"), "PONG");
    assert_eq!(idle.reply(), None);
}
