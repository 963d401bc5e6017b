//! `tallyhold apply`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::json;

use crate::harness::{Server, run, tallyhold};

fn deposit(id: impl std::fmt::Display, amount: &str) -> String {
    format!(r#"{{"op":"deposit","id":"{id}","account":"ada","asset":"USD","amount":{amount}}}"#)
}

#[test]
fn an_argument_a_file_and_standard_input_are_read_alike() {
    let server = Server::start().funded(&[("ada", 0)]);
    let exact = deposit("a", "9007199254740993.01");
    assert_eq!(server.cli(&["apply", &exact]).success(), "line 1: a applied, sequence 3\n");
    let list = format!("\u{feff}[\r\n  {exact},\r\n  {}\r\n]\r\n", deposit("b", "1"));
    std::fs::write(server.folder.path().join("list.json"), list).unwrap();
    assert_eq!(
        server.cli(&["apply", "list.json"]).success(),
        "line 2: a applied before, sequence 3\nline 3: b applied, sequence 4\n"
    );
    let piped = run(server.command().args(["apply", "--json"]), deposit("c", "1"));
    assert_eq!(
        piped.json_lines(),
        [json!({"line": 1, "id": "c", "status": "applied", "sequence": 5})]
    );
    assert!(server.usd("ada").starts_with("9007199254740995.01 "));
}

#[test]
fn a_long_file_goes_in_batches_and_its_failures_have_their_lines() {
    let server = Server::start().funded(&[("ada", 0)]);
    let mut lines: Vec<_> = (1..=15_000).map(|line| deposit(line, "1")).collect();
    lines[6].pop();
    lines[10_000] = deposit("x", "\"1,5\"");
    lines[14_998] = deposit(1, "2");
    let ran = run(server.command().args(["apply", "--quiet", "--json"]), lines.join("\n"));
    let failures: Vec<_> =
        ran.json_lines().iter().map(|it| json!([it["line"], it["code"]])).collect();
    let expected =
        json!([[7, "invalid_json"], [10_001, "invalid_amount"], [14_999, "id_conflict"]]);
    assert_eq!((ran.code, json!(failures)), (Some(1), expected));
    assert!(server.usd("ada").starts_with("14997.00 "));
}

#[test]
fn a_list_that_is_cut_off_is_applied_as_far_as_it_goes_and_fails() {
    let server = Server::start().funded(&[("ada", 0)]);
    let ran = run(server.command().arg("apply"), format!("[{},\n{{\"op\"", deposit(1, "1")));
    ran.failure("standard input: line 2: this is not JSON");
    assert_eq!(ran.stdout, "line 1: 1 applied, sequence 3\n");
    server.cli(&["apply", "none.json"]).failure("cannot open none.json");
    run(server.command().arg("apply"), "\n").failure("standard input: it is empty");
    server.cli(&["apply", "[]"]).success();
}

#[test]
fn a_slow_pipe_gets_each_result_without_waiting_for_more() {
    let server = Server::start().funded(&[("ada", 0)]);
    let mut command = server.command();
    let mut child = command
        .arg("apply")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut results = BufReader::new(child.stdout.take().unwrap()).lines();
    for id in ["a", "b"] {
        writeln!(child.stdin.as_mut().unwrap(), "{}", deposit(id, "1")).unwrap();
        assert!(results.next().unwrap().unwrap().contains(&format!("{id} applied")));
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_batch_is_sent_again_after_a_lost_reply_and_after_a_503() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mock = std::thread::spawn(move || {
        let ok = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n[{\"status\":\"applied\"}]";
        let busy = "HTTP/1.1 503 Busy\r\nconnection: close\r\nretry-after: 0\r\n\r\n";
        for reply in ["", busy, ok] {
            let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
            while !request.ends_with(b"[{}]") {
                let mut byte = [0];
                stream.read_exact(&mut byte).unwrap();
                request.extend(byte);
            }
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    let ran = run(tallyhold().args(["apply", "{}", "--url", &url]).env("TALLYHOLD_TOKEN", "t"), "");
    assert_eq!(ran.success(), "line 1: applied\n");
    mock.join().unwrap();
}
