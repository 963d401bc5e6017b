//! The load generator against a naive ledger, honest and otherwise.

mod mock;

use std::collections::HashSet;
use std::time::Duration;

use clap::Parser;
use mock::Fault;
use tallyhold_bench::{Args, Report, Target, is_ready, run};

const PROTOCOLS: [&str; 3] = ["http --batch 7", "http-single", "resp --in-flight 7"];

#[derive(Parser)]
#[command(args_override_self = true)]
struct Cli {
    #[command(flatten)]
    args: Args,
}

fn args(options: &str) -> Args {
    Cli::parse_from(format!("bench --operations 200 --accounts 20 {options}").split(' ')).args
}

fn failure(options: &str, target: &Target) -> String {
    run(&args(options), target).unwrap_err().to_string()
}

#[test]
fn every_workload_runs_on_every_protocol() {
    for protocol in PROTOCOLS {
        for (workload, open_holds) in [("transfers", 0), ("freezes", 200), ("mix", 0)] {
            for extra in ["--accounts 1", "--ids random", "--id-bytes 3", "--metadata-bytes 99"] {
                let options = format!("--protocol {protocol} --workload {workload} {extra}");
                let (target, ledger) = mock::start(Fault::None);
                let report = run(&args(&options), &target).expect(&options);
                let ledger = ledger.lock().unwrap();
                let counts = (report.operations, ledger.workload.len(), ledger.holds.len());
                assert_eq!(counts, (200, 200, open_holds), "{options}");
            }
        }
    }
}

#[test]
fn inputs_are_spread_evenly_and_have_the_sizes_asked_for() {
    let (target, ledger) = mock::start(Fault::None);
    let options = "--operations 4000 --accounts 4 --ids random --id-bytes 40 --metadata-bytes 21";
    run(&args(options), &target).unwrap();
    let sent = &ledger.lock().unwrap().workload;
    for (from, to) in (0..4).flat_map(|from| (0..4).map(move |to| (from, to))) {
        let names = [from, to].map(|number| format!("user-{number:08}"));
        let count = sent.iter().filter(|it| it["from"] == names[0] && it["to"] == names[1]).count();
        assert!(if from == to { count == 0 } else { (260..410).contains(&count) }, "{count}");
    }
    assert!(sent.iter().map(|it| &it["amount"]).collect::<HashSet<_>>().len() > 3_800);
    assert!(!sent.is_sorted_by_key(|it| it["id"].as_str()));
    assert!(sent.iter().all(|it| it["id"].as_str().unwrap().len() == 40));
    assert!(sent.iter().all(|it| it["metadata"]["note"].as_str().unwrap().len() == 21));
}

#[test]
fn rising_ids_rise_through_the_steps_of_a_mix() {
    let (target, ledger) = mock::start(Fault::None);
    run(&args("--workload mix --connections 1 --batch 7"), &target).unwrap();
    assert!(ledger.lock().unwrap().workload.is_sorted_by_key(|it| it["id"].as_str()));
}

#[test]
fn a_lost_or_refused_operation_fails_the_run() {
    for protocol in PROTOCOLS {
        for (fault, cause) in [(Fault::Lose, "wrong total"), (Fault::Refuse, "ACCOUNT_BLOCKED")] {
            for workload in ["transfers", "freezes"] {
                let options = format!("--protocol {protocol} --workload {workload}");
                let message = failure(&options, &mock::start(fault).0);
                assert!(message.contains(cause), "{message}");
            }
        }
    }
}

#[test]
fn a_used_server_or_a_wrong_token_is_named() {
    let (target, _) = mock::start(Fault::None);
    assert!(is_ready(&target));
    run(&args("--seed 1"), &target).unwrap();
    assert!(failure("--seed 1", &target).contains("not fresh"));
    assert!(failure("--seed 1", &Target { token: "guess".into(), ..target }).contains("401"));
}

#[test]
fn a_503_is_retried_even_if_it_was_applied() {
    let report = run(&args("--batch 7"), &mock::start(Fault::Busy).0).unwrap();
    assert_eq!((report.operations, report.retries), (200, 1));
}

#[test]
fn replies_may_come_in_pieces_and_requests_may_outgrow_the_socket() {
    for protocol in ["http", "resp"] {
        let options = format!("--protocol {protocol} --metadata-bytes 30000");
        assert_eq!(run(&args(&options), &mock::start(Fault::Dribble).0).unwrap().operations, 200);
    }
}

#[test]
fn at_a_fixed_rate_a_pause_delays_the_requests_behind_it() {
    let (target, _) = mock::start(Fault::Pause(Duration::from_millis(300)));
    let report = run(&args("--protocol http-single --connections 1 --rate 2000"), &target).unwrap();
    assert!(report.latency.p50_ms > 200.0, "{report}");
}

#[test]
fn a_time_limit_ends_the_run_at_whole_orders() {
    let (target, ledger) = mock::start(Fault::None);
    let options = "--workload mix --batch 3 --operations 1000000 --rate 500 --seconds 1";
    let report = run(&args(options), &target).unwrap();
    assert!(report.operations < 600, "{report}");
    assert!(ledger.lock().unwrap().holds.is_empty());
    let copy: Report = serde_json::from_str(&serde_json::to_string(&report).unwrap()).unwrap();
    assert_eq!(copy.to_string(), report.to_string());
}

#[test]
fn impossible_options_are_named() {
    let (target, _) = mock::start(Fault::None);
    for options in [
        "--operations 0",
        "--accounts 0",
        "--connections 0",
        "--rate 0",
        "--batch 10001",
        "--batch 2 --protocol http-single",
        "--id-bytes 2",
        "--id-bytes 31 --ids random",
    ] {
        let message = failure(options, &target);
        assert!(message.contains(options.split(' ').next().unwrap()), "{message}");
    }
}
