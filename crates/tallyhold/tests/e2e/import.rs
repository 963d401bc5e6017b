//! `tallyhold import`.

use std::fmt::Write;
use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Server, eventually};

/// Writes a file into the folder that commands run in.
pub fn save(server: &Server, name: &str, content: impl AsRef<[u8]>) {
    fs::write(server.folder.path().join(name), content).unwrap();
}

/// Runs a command with `--json`, checks its exit status, and returns its report.
#[track_caller]
pub fn report(server: &Server, code: i32, command: &str) -> Value {
    let ran = server.cli(&command.split(' ').chain(["--json"]).collect::<Vec<_>>());
    assert_eq!(ran.code, Some(code), "{ran:?}");
    ran.json_lines().remove(0)
}

#[track_caller]
pub fn assert_bad(report: &Value, expected: &[(u64, &str)]) {
    let bad = report["bad"].as_array().unwrap();
    assert_eq!(bad.len(), expected.len(), "{report:#}");
    for (found, (line, text)) in bad.iter().zip(expected) {
        assert!(
            found["line"] == *line && found["text"].as_str().unwrap().contains(text),
            "{found}"
        );
    }
}

pub fn counts(report: &Value) -> (u64, u64) {
    (report["new"].as_u64().unwrap(), report["unchanged"].as_u64().unwrap())
}

/// Every operation that has been applied, in order.
pub fn operations(server: &Server) -> Vec<Value> {
    let (mut all, mut after) = (Vec::new(), 0);
    loop {
        let page = server.get(&format!("/v1/feed?limit=10000&after={after}")).1;
        let events = page["events"].as_array().unwrap();
        let Some(last) = events.last() else { return all };
        after = last["sequence"].as_u64().unwrap();
        all.extend(events.iter().map(|event| event["operation"].clone()));
    }
}

fn records(server: &Server, account: &str) -> Vec<Value> {
    let mut all = operations(server);
    all.retain(|it| it["op"] == "record" && it["account"] == account);
    all
}

#[test]
fn a_chinese_export_needs_no_options_and_is_read_in_the_ledgers_zone() {
    let server = Server::with_config("timezone = 'Asia/Shanghai'");
    save(
        &server,
        "a.csv",
        "账户明细\n流水号,账号,交易时间,借贷标志,金额,币种,余额,对方账号,摘要,网点\n\
         T1,007,2017-03-01 07:30:00,借,\"1,200.50\",CNY,99.50,008,=1+1,西城\n合计,,,,\"1,200.50\",,,,,\n",
    );
    assert_bad(&report(&server, 1, "import a.csv"), &[(3, "give --scale")]);
    let done = report(&server, 0, "import a.csv --scale 2");
    assert_eq!((counts(&done), &done["notes"][1]["line"]), ((1, 0), &json!(4)));
    let expected = json!({
        "op": "record", "id": "T1", "account": "007", "revision": 0, "asset": "CNY",
        "amount": "-1200.50", "balance": "99.50", "counterparty": "008", "memo": "=1+1",
        "at": "2017-02-28T23:30:00Z", "metadata": {"网点": "西城"},
    });
    assert_eq!(records(&server, "007"), [expected]);
}

#[test]
fn identical_lines_stay_two_rows_and_a_mended_file_adds_only_what_was_bad() {
    let server = Server::start().funded(&[]);
    let coffee = "ada,2024-01-13,-3.50,coffee\n";
    let bad = "ada,2024-01-14,1x,a\nada,2024-01-14,1.005,b\nada,2024-01-14,1,5,c\n";
    save(&server, "a.csv", format!("account,date,amount,memo\n{coffee}{bad}{coffee}"));
    let first = report(&server, 1, "import a.csv");
    assert_bad(&first, &[(3, "1x"), (4, "too_precise"), (5, "cells")]);
    assert_eq!(counts(&first), (2, 0));

    let coffee = "coffee; -3,5 ;13.01.2024;ada\r\n";
    save(
        &server,
        "a.csv",
        format!("Memo;Amount;Date;Account\r\na;1;14.01.2024;ada\r\n{coffee}{coffee}"),
    );
    assert_eq!(counts(&report(&server, 0, "import a.csv")), (1, 2));
    assert_eq!(counts(&report(&server, 0, "import a.csv --label card-2")), (3, 0));
    // Ids that a release has given out must be those of the next.
    assert_eq!(records(&server, "ada")[1]["id"], "420efda512465a1640db9512-2");
}

#[test]
fn it_stops_at_what_could_be_read_in_two_ways_and_at_too_many_bad_rows() {
    let server = Server::start().funded(&[]);
    save(
        &server,
        "a.csv",
        "account,date,amount,type\nada,01/02/2024,5,debit\nada,03/02/2024,6,credit\n",
    );
    server
        .cli(&["import", "a.csv"])
        .failure("line 2: at \"01/02/2024\" can be read in more than one");
    server.cli(&["import", "a.csv", "--date-format", "dmy"]).failure("--column direction=HEADER");
    assert!(records(&server, "ada").is_empty());
    report(&server, 0, "import a.csv --date-format dmy --column direction=type");
    assert_eq!(records(&server, "ada")[0]["amount"], "-5.00");

    save(&server, "b.csv", format!("account,date,amount\n{}", "ada,2024-01-01,0.0001\n".repeat(9)));
    let stopped = report(&server, 2, "import b.csv --max-bad 3");
    assert!(stopped["stopped"].as_str().unwrap().contains("over 3 rows"), "{stopped}");
    save(&server, "c.csv", "customer,account\nc1,ada\n");
    server.cli(&["import", "c.csv"]).failure("--customers");
}

#[test]
fn json_lines_replace_and_delete_rows() {
    let server = Server::start().funded(&[]);
    let row = |id, amount, revision| {
        json!({"id": id, "account": "ada", "at": "2020-01-01T00:00:00Z", "amount": amount,
            "revision": revision, "metadata": {"n": 1}})
    };
    let deletion = json!({"id": "b", "account": "ada", "revision": 1, "deleted": true});
    let lines = [row("a", 1, 0), row("b", 2, 0), row("a", 3, 1), deletion, row("a", 4, 1)];
    save(&server, "a.jsonl", lines.map(|line| format!("{line}\n")).concat());
    assert_bad(&report(&server, 1, "import a.jsonl"), &[(5, "different amount")]);
    let rows = records(&server, "ada");
    assert_eq!((&rows[2]["metadata"], &rows[3]["deleted"]), (&json!({"n": 1}), &json!(true)));
}

#[test]
fn after_both_sides_are_killed_a_second_run_leaves_each_row_once_and_in_order() {
    const ROWS: u64 = 12_000;
    let mut server = Server::start().funded(&[]);
    let (mut text, mut random) = ("account,date,amount\n".to_owned(), fastrand::Rng::with_seed(3));
    let mut expected = vec![Vec::new(); 2];
    for _ in 0..ROWS {
        let (account, amount) = (random.usize(..2), random.u8(1..));
        writeln!(text, "a{account},2024-01-01,{amount}").unwrap();
        expected[account].push(json!(format!("{amount}.00")));
    }
    save(&server, "a.csv", text);
    let mut first =
        server.command().args(["import", "a.csv"]).stdout(Stdio::null()).spawn().unwrap();
    eventually("some rows", || server.get("/v1/feed?after=1&limit=1").1["events"].get(0).cloned());
    first.kill().and_then(|()| first.wait()).unwrap();
    server.restart();

    let (new, unchanged) = counts(&report(&server, 0, "import a.csv"));
    assert!(unchanged > 0 && new + unchanged == ROWS, "{new} and {unchanged}");
    let all = operations(&server);
    for (account, expected) in expected.iter().enumerate() {
        let rows = all.iter().filter(|row| row["account"] == format!("a{account}"));
        assert!(rows.map(|row| &row["amount"]).eq(expected));
    }
}

#[test]
fn a_column_of_paths_attaches_files_from_the_tables_folder_only() {
    let server = Server::start().funded(&[]);
    fs::create_dir_all(server.folder.path().join("in/scans")).unwrap();
    save(&server, "in/scans/收据.pdf", "front");
    save(&server, "in/back.pdf", "back");
    save(&server, "elsewhere.pdf", "private");
    let rows = "id,account,date,amount,attachment\nr&1,ada,2024-01-01,5,scans\\收据.pdf; back.pdf\n\
                r2,ada,2024-01-01,5,lost.pdf\nr3,ada,2024-01-01,5,../elsewhere.pdf\n";
    save(&server, "in/a.csv", rows);
    for expected in [(3, 0), (0, 3)] {
        let done = report(&server, 1, "import in/a.csv");
        assert_bad(&done, &[(3, "lost.pdf"), (4, "lies outside")]);
        assert_eq!((counts(&done), &done["attachments"]), (expected, &json!(2)));
    }
    let listed = server.get("/v1/attachments?account=ada&record=r%261").1["attachments"].take();
    let front = listed.as_array().unwrap().iter().find(|it| it["name"] == "收据.pdf").unwrap();
    assert_eq!(
        server.get(&format!("/v1/attachments/{}", front["id"].as_str().unwrap())).1,
        "front"
    );
    assert_eq!(listed.as_array().unwrap().len(), 2);
}

#[test]
fn customers_get_their_details_and_accounts_and_a_second_run_undoes_nothing() {
    let server = Server::start();
    server.apply(
        json!({"op": "open_account", "account": "old", "customer": "c9", "metadata": {"a": 1}}),
    );
    save(&server, "id.png", "scan");
    let rows = "客户号,姓名,账号,产品,附件\nc1,张三,joint,活期,id.png\nc2,李四,joint,,\nc1,,old,定期,\n\
                c1,王五,other,,\nc3,,,,\n";
    save(&server, "c.csv", rows);
    let command = "import --customers c.csv --column meta.account.product=产品";
    let done = report(&server, 1, command);
    assert_bad(&done, &[(5, "姓名 is \"王五\" here")]);
    assert_eq!((counts(&done), &done["attachments"]), ((5, 0), &json!(1)));
    let expected =
        json!({"customer": "c1", "metadata": {"姓名": "张三"}, "accounts": ["joint", "old"]});
    assert_eq!(server.get("/v1/customers/c1").1, expected);
    assert_eq!(server.get("/v1/accounts/joint").1["customer"], json!(["c1", "c2"]));
    let old = server.get("/v1/accounts/old").1;
    assert_eq!(
        (&old["customer"], &old["metadata"]),
        (&json!(["c1", "c9"]), &json!({"a": 1, "product": "定期"}))
    );

    server.apply(json!({"op": "update_account", "id": "u", "account": "old", "customer": "c8"}));
    server.apply(json!({"op": "update_customer", "id": "v", "customer": "c1", "metadata": {}}));
    let before = operations(&server);
    assert_eq!(counts(&report(&server, 1, command)), (0, 5));
    assert_eq!(operations(&server), before);
}
