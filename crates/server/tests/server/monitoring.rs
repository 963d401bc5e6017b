//! Health and metrics.

use serde_json::json;

use crate::harness::{funded, transfer};

#[test]
fn a_stopped_ledger_is_not_healthy_and_acknowledges_nothing() {
    let server = funded();
    assert_eq!(server.client("").get("/healthz").ok(), json!({"status": "ready"}));
    assert_eq!(server.metric("ready"), 1.0);
    server.engine().close().unwrap();
    server.client("").get("/healthz").error(503, "stopped");
    assert!(server.admin().submit(transfer("t", "1")).error(503, "stopped").contains("same id"));
    server.admin().get("/v1/feed").error(503, "stopped");
    assert_eq!(server.metric("ready"), 0.0);
}

#[test]
fn results_replies_and_times_are_counted() {
    let server = funded();
    let sent = [transfer("t", "1"), transfer("t", "1"), transfer("u", "999"), transfer("v", "x")];
    server.admin().submit(json!(sent)).ok();
    server.admin().get("/v1/accounts/nobody").json(404);
    server.client("wrong").get("/v1/whoami").json(401);
    for (series, count) in [
        (r#"operations_total{protocol="http",result="applied"}"#, 5.0),
        (r#"operations_total{protocol="http",result="duplicate"}"#, 1.0),
        (r#"operations_total{protocol="http",result="refused"}"#, 1.0),
        (r#"operations_total{protocol="http",result="invalid"}"#, 1.0),
        (r#"commit_seconds_bucket{protocol="http",le="+Inf"}"#, 2.0),
        (r#"http_request_seconds_count{method="GET",route="/v1/accounts/{account}"}"#, 1.0),
        (r#"http_responses_total{status="404"}"#, 1.0),
        (r#"failed_logins_total{protocol="http"}"#, 1.0),
    ] {
        assert_eq!(server.metric(series), count, "{series}");
    }
}

#[test]
fn the_example_alerts_use_metrics_that_exist() {
    let metrics = funded().admin().get("/metrics").text;
    let rules = include_str!("../../../../deploy/alerts.yml");
    let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("tallyhold_")).collect();
    assert!(!names.is_empty());
    // The tests of clusters and of split ledgers look for their own.
    let is_of_one_ledger = |name: &&str| !name.contains("_cluster_") && !name.contains("_split_");
    for name in names.into_iter().filter(is_of_one_ledger) {
        // With no sink or source, their metrics are described and have no series.
        let mut lines = metrics.lines().map(|line| line.trim_start_matches("# TYPE "));
        assert!(lines.any(|line| line.split([' ', '{']).next() == Some(name)), "{name}");
    }
}
