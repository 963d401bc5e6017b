//! Stock clients, with their default settings.

use std::process::Command;

use crate::harness::{Server, run};

fn server() -> Server {
    Server::start().funded(&[("ada", 1000), ("bo", 0)])
}

#[test]
#[ignore = "needs python3 with the redis package"]
fn redis_py_with_its_default_pipeline() {
    let server = server();
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/pipeline.py"));
    python.arg(server.resp_address.port().to_string()).env("TALLYHOLD_TOKEN", &server.token);
    run(&mut python, "").success();
    assert_eq!(server.usd("bo"), "400.00 400.00 0.00");
}

#[test]
#[ignore = "needs redis-cli and redis-benchmark"]
fn redis_cli_and_redis_benchmark() {
    let server = server();
    let port = server.resp_address.port().to_string();
    let tool = |program: &str, args: &str, input: &str| {
        let mut command = Command::new(program);
        run(command.args(["-p", &port, "-a", &server.token]).args(args.split(' ')), input)
    };
    assert_eq!(tool("redis-cli", "TRANSFER t ada bo USD 1", "").success(), "OK\n");
    assert_eq!(
        tool("redis-cli", "-3 --csv BALANCE bo USD", "").success(),
        "\"1.00\",\"1.00\",\"0.00\",1\n"
    );
    let piped = tool("redis-cli", "--pipe", "DEPOSIT d1 bo USD 1\nDEPOSIT d2 bo USD 1\n");
    assert!(piped.success().contains("errors: 0, replies: 2"), "{piped:?}");
    let load = tool("redis-benchmark", "-q -n 1000 -r 5 -P 10 DEPOSIT b__rand_int__ bo USD 1", "");
    assert!(load.success().contains("requests per second") && load.stderr.is_empty(), "{load:?}");
    assert_eq!(server.usd("bo"), "8.00 8.00 0.00");
}

#[test]
#[ignore = "needs curl"]
fn curl_without_a_content_type() {
    let server = server();
    let curl = |path: &str, args: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "-H",
            &format!("Authorization: Bearer {}", server.token),
        ]);
        run(curl.arg(format!("{}{path}", server.url)).args(args), "").json_lines().remove(0)
    };
    let freeze = r#"{"op":"freeze","id":"o-1","account":"ada","asset":"USD","amount":"60"}"#;
    assert_eq!(curl("/v1/operations", &["-d", freeze])["status"], "applied");
    assert_eq!(curl("/v1/operations", &["-d", freeze])["duplicate"], true);
    assert_eq!(curl("/v1/accounts/ada", &[])["balances"]["USD"]["frozen"], "60.00");
}
