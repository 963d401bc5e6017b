//! Attaching files and fetching them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Running, eventually, funded, transfer};

fn attach(server: &Running, query: &str, content: &str) -> Value {
    server.admin().call("POST", &format!("/v1/attachments?{query}"), content).json(201)
}

fn path_of(attachment: &Value) -> String {
    format!("/v1/attachments/{}", attachment["id"].as_str().unwrap())
}

#[test]
fn a_file_is_attached_once_and_outlasts_a_restart() {
    let server = funded();
    let (content, query) = ("0123456789".repeat(100_000), "operation=seed&name=a.txt");
    let first = attach(&server, query, &content);
    assert_eq!((&first["operation"], &first["bytes"]), (&json!("seed"), &json!(1_000_000)));
    let empty = attach(&server, query, "");

    let server = server.restart();
    let mut admin = server.admin();
    let again = format!("/v1/attachments?{query}&blake3={}", first["blake3"].as_str().unwrap());
    assert_eq!(admin.call("POST", &again, &content).ok(), first);
    admin.call("POST", &again, "other").error(400, "checksum_mismatch");
    assert!(
        admin.get(&path_of(&first)).text == content && admin.get(&path_of(&empty)).text.is_empty()
    );
    let next = admin.get("/v1/attachments?operation=seed&limit=1").ok()["next"].take();
    let rest = admin
        .get(&format!("/v1/attachments?operation=seed&cursor={}", next.as_str().unwrap()))
        .ok();
    assert_eq!((rest["attachments"].as_array().unwrap().len(), &rest["next"]), (1, &Value::Null));
    assert_eq!(admin.get("/v1/attachments?account=ada").ok()["attachments"], json!([]));
}

#[test]
fn a_bad_upload_is_refused_before_its_body_and_a_cut_one_leaves_nothing() {
    let server = funded();
    for (query, bytes, status) in [
        ("account=ada&name=a", (256 << 20) + 1, 413),
        ("account=nobody&name=a", 9, 404),
        ("account=ada&record=none&name=a", 9, 404),
        ("operation=none&name=a", 9, 404),
        ("customer=none&name=a", 9, 404),
        ("account=ada&customer=c-ada&name=a", 9, 400),
        ("account=ada", 9, 400),
        ("account=ada&name=a%0D%0AX:%20y", 9, 400),
        ("account=ada&name=..%2Fa", 9, 400),
    ] {
        let mut admin = server.admin();
        admin.send_head(
            "POST",
            &format!("/v1/attachments?{query}"),
            &format!("Content-Length: {bytes}"),
        );
        assert_eq!(admin.reply().status, status, "{query}");
    }
    let incoming = server.context.service.blobs().path([0; 32].into()).with_file_name("incoming");
    let mut admin = server.admin();
    admin.send_head("POST", "/v1/attachments?account=ada&name=a", "Content-Length: 9");
    admin.write("half");
    eventually(|| fs::read_dir(&incoming).unwrap().count() == 1);
    drop(admin);
    eventually(|| fs::read_dir(&incoming).unwrap().count() == 0);
    assert_eq!(server.admin().get("/v1/attachments?account=ada").ok()["attachments"], json!([]));
}

#[test]
fn a_page_is_saved_and_not_shown_whatever_its_name() {
    let server = funded();
    let page = attach(&server, "customer=c-ada&name=%22;%E6%94%B6.html", "<script></script>");
    let reply = server.admin().get(&path_of(&page));
    let disposition = "attachment; filename=\"___.html\"; filename*=UTF-8''%22%3B%E6%94%B6.html";
    assert_eq!(reply.header("content-disposition"), Some(disposition));
    assert_eq!(reply.header("content-type"), Some("application/octet-stream"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
}

#[test]
fn a_damaged_file_is_never_served_whole() {
    let server = funded();
    for bytes in [10, 4_000_000] {
        let stored = attach(&server, "account=ada&name=a", &"a".repeat(bytes));
        let hash = stored["blake3"].as_str().unwrap().parse().unwrap();
        fs::write(server.context.service.blobs().path(hash), "b".repeat(bytes)).unwrap();
        let reply = server.admin().get(&path_of(&stored));
        let announced: usize = reply.header("content-length").unwrap().parse().unwrap();
        assert!(reply.status == 500 || reply.text.len() < announced, "{bytes}");
    }
}

#[test]
fn a_customer_sees_only_its_own() {
    let server = funded();
    let record = |account| {
        json!({"op": "record", "id": "r", "account": account, "asset": "USD", "amount": 1,
            "at": "2020-01-01T00:00:00Z"})
    };
    server.admin().apply(json!([transfer("to-bo", "1"), record("ada"), record("bo")]));
    let token = server.token(json!({"name": "ada", "role": "customer", "customer": "c-ada"}));
    let mut ada = server.client(&token);
    for (subject, status) in [
        ("customer=c-ada", 200),
        ("account=ada", 200),
        ("account=ada&record=r", 200),
        ("operation=seed", 200),
        ("customer=c-bo", 403),
        ("account=bo", 403),
        ("account=bo&record=r", 403),
        ("operation=to-bo", 403),
    ] {
        let stored = attach(&server, &format!("{subject}&name=a"), "scan");
        let paths = [path_of(&stored), format!("/v1/attachments?{subject}")];
        assert_eq!(paths.map(|path| ada.get(&path).status), [status; 2], "{subject}");
    }
    let refusal = ada.get("/v1/attachments?account=bo").json(403);
    for unknown in ["/00", "?account=nobody", "?operation=none"] {
        assert_eq!(ada.get(&format!("/v1/attachments{unknown}")).json(403), refusal);
    }
}
