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
