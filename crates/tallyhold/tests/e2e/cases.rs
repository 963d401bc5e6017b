//! Cases over HTTP, on the command line and through the webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use engine::{Engine, Options};
use serde_json::{Value, json};
use service::cases::{ACKNOWLEDGE, Case, Cases};

use crate::harness::{Server, eventually};

/// Opens a case while the server is stopped, as a job that then crashed would have.
fn open_case(server: &mut Server, cause: &str) -> String {
    server.stop();
    let case = Case::new("test", &[cause], "look \x1b[2J here", &json!({"n": 1})).accounts(["ada"]);
    let case = case.offer(ACKNOWLEDGE, "Leave it").offer("retry", "Try again");
    let (id, engine) = (case.id, Engine::open(&server.data(), Options::default()).unwrap());
    Cases::load(engine.clone()).unwrap().open("job:test", case).unwrap();
    engine.close().unwrap();
    server.restart();
    id.to_string()
}

#[test]
fn a_person_lists_reads_and_resolves_a_case() {
    let mut server = Server::start();
    let [first, second] = ["1", "2"].map(|cause| open_case(&mut server, cause));
    let open_cases = |count| {
        server
            .get("/metrics")
            .1
            .as_str()
            .unwrap()
            .contains(&format!("tallyhold_open_cases {count}\n"))
    };
    assert!(open_cases(2));
    let page = server.get("/v1/cases?state=open&kind=test&limit=1").1;
    assert_eq!((&page["cases"][0]["id"], &page["count"]), (&json!(first), &json!(2)));
    let last = server.get(&format!("/v1/cases?cursor={}", page["next"].as_str().unwrap())).1;
    assert_eq!((&last["cases"][0]["id"], &last["next"]), (&json!(second), &Value::Null));
    assert_eq!((server.get("/v1/cases?state=shut").0, server.get("/v1/cases/x").0), (400, 404));
    let listed = server.cli(&["cases"]);
    assert!(listed.success().contains(&second) && !listed.stdout.contains('\x1b'), "{listed:?}");

    server.cli(&["cases", "--url", &server.url, "show", &first]).success();
    server.cli(&["cases", "--state", "all", "list"]).failure("go after `list`");
    server.cli(&["cases", "act", &first, "burn"]).failure("acknowledge, retry");
    server.cli(&["cases", "act", &first, "retry"]).failure("no_handler");
    server.cli(&["cases", "act", &first, ACKNOWLEDGE, "--note", "rang the bank"]).success();
    server.cli(&["cases", "act", &first, ACKNOWLEDGE]).failure("case_resolved");
    let shown = server.cli(&["cases", "show", &first]);
    assert!(shown.success().contains("by admin, done") && shown.stdout.contains("rang the bank"));
    let resolved = server.cli(&["cases", "list", "--state", "resolved", "--json"]).json_lines();
    assert_eq!(
        (&resolved[0]["cases"][0]["actions"], &resolved[0]["count"]),
        (&json!([]), &json!(1))
    );
    assert!(open_cases(1));
}

/// Answers the next delivery with `status`, and returns the ids in it.
fn answer(listener: &TcpListener, status: u16) -> Vec<Value> {
    let mut stream = BufReader::new(eventually("a delivery", || listener.accept().ok()).0);
    let lines = stream.by_ref().lines().map(|line| line.unwrap().to_lowercase());
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert!(head.contains(&"authorization: bearer word".into()), "{head:?}");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body: Value =
        serde_json::from_reader(stream.by_ref().take(length.parse().unwrap())).unwrap();
    let reply = format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    stream.get_mut().write_all(reply.as_bytes()).unwrap();
    body["cases"].as_array().unwrap().iter().map(|case| case["id"].clone()).collect()
}

#[test]
fn the_webhook_hears_of_each_case_until_it_answers() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let mut server =
        Server::with_config(&format!("[webhook]\nurl = 'http://{address}/in'\ntoken = 'word'"));
    let first = open_case(&mut server, "1");
    assert_eq!(answer(&listener, 500), [json!(first)]);
    assert_eq!(answer(&listener, 200), [json!(first)]);
    let has_moved =
        || server.get("/metrics").1.as_str()?.contains("tallyhold_sequence 3\n").then_some(());
    eventually("the cursor to move", has_moved);
    let second = open_case(&mut server, "2");
    assert_eq!(answer(&listener, 204), [json!(second)]);
}
