//! Losing the leader, and what each port does meanwhile.

use rustix::process::Signal;
use serde_json::json;

use super::{Books, Cluster, attach, book, cents, insist, transfer, usd};
use crate::harness::{Resp, Server, eventually, run, tallyhold};

#[test]
fn any_node_takes_calls_and_a_killed_leader_loses_nothing() {
    let mut cluster = Cluster::start("");
    let [leader, second, third] = cluster.roles();
    assert_eq!(book(&cluster[second], &transfer("t1", "10"))["status"], "applied");
    let mut through_follower = cluster[third].resp();
    through_follower.check(&[
        ("BALANCE bo USD", "[10.00 10.00 0.00 1]"),
        ("TRANSFER t2 ada bo USD 5", "OK"),
        ("BALANCE bo USD", "[15.00 15.00 0.00 2]"),
        ("TRANSFER t1 ada bo USD 10", "DUPLICATE"),
    ]);
    let made = cluster[second].cli(&["token", "create", "viewer", "--role", "read"]);
    let viewer = made.success().trim().to_owned();
    let receipt = attach(&cluster[second], "receipt", "paid in full");
    // The console's page, and the first call that it makes.
    assert!(cluster[third].get("/").1.as_str().unwrap().contains("<html"));
    assert_eq!(cluster[third].get("/v1/session").1["mode"], "cluster");
    assert_eq!(cluster[leader].metric("cluster_leader"), 1.0);
    assert_eq!(cluster[second].metric("cluster_leader"), 0.0);
    cluster[leader].has_the_metrics_of_alerts("tallyhold_cluster_");
    let freeze = json!({"op": "freeze", "id": "h", "account": "ada", "asset": "USD", "amount": 7, "ttl_seconds": 1});
    book(&cluster[leader], &freeze);

    cluster[leader].kill();
    assert!(through_follower.rest().concat().contains("outcome unknown, retry with the same id"));
    assert_eq!(book(&cluster[third], &transfer("t1", "10"))["duplicate"], true);
    assert_eq!(usd(&cluster[second], "bo", "total"), "15.00");
    assert_eq!(insist(&cluster[third], "GET", &receipt, "").1, "paid in full");
    assert_eq!(Resp::connect(cluster[third].resp_address).call(&format!("AUTH {viewer}")), "OK");
    eventually("the hold to expire", || {
        (usd(&cluster[third], "ada", "frozen") == "0.00").then_some(())
    });
    let late = attach(&cluster[third], "late", "sent while a node was down");
    let shown = cluster[second].cli(&["cluster"]);
    assert!(shown.code == Some(1) && shown.stdout.contains("refused"), "{shown:?}");

    cluster[leader].restart();
    cluster.agreed_head();
    cluster.hand_over(leader);
    assert_eq!(insist(&cluster[leader], "GET", &late, "").1, "sent while a node was down");
    cluster.stop_and_verify();
}

#[test]
fn a_leader_without_a_majority_acknowledges_nothing_and_shows_no_balance() {
    let cluster = Cluster::start("");
    let [leader, second, third] = cluster.roles();
    [second, third].iter().for_each(|&id| cluster[id].signal(Signal::STOP));
    std::thread::scope(|scope| {
        let read = scope.spawn(|| cluster[leader].get("/v1/accounts/ada"));
        let tokens = scope.spawn(|| cluster[leader].get("/v1/tokens"));
        let (status, error) = cluster[leader].post("/v1/operations", &transfer("t", "1"));
        let message = error["message"].as_str().unwrap();
        // A slow machine may only have sent it once the leader had given up.
        let advice = ["outcome unknown, retry with the same id", "nothing was booked"];
        assert!(status == 503 && advice.iter().any(|it| message.contains(it)), "{error}");
        assert_eq!([read, tokens].map(|it| it.join().unwrap().0), [503; 2]);
    });
    eventually("no leader", || {
        (cluster[leader].get("/healthz").1["code"] == "no_leader").then_some(())
    });
    assert!(cluster[leader].cli(&["cluster"]).stdout.contains("No leader"));

    [second, third].iter().for_each(|&id| cluster[id].signal(Signal::CONT));
    book(&cluster[leader], &transfer("t", "1"));
    assert_eq!(usd(&cluster[leader], "bo", "total"), "1.00");

    // A leader that wakes up deposed must not answer from its own copy.
    let [leader, second, _] = cluster.roles();
    let mut waiting = cluster[leader].resp();
    cluster[leader].signal(Signal::STOP);
    book(&cluster[second], &transfer("behind its back", "2"));
    waiting.send(&["BALANCE bo USD"]).unwrap();
    cluster[leader].signal(Signal::CONT);
    assert!(waiting.reply().is_none_or(|it| it.contains("UNAVAILABLE")));
    assert_eq!(usd(&cluster[leader], "bo", "total"), "3.00");
}

#[test]
fn nodes_restart_one_at_a_time_while_a_sink_takes_each_payment_once() {
    let books = Books::new();
    let mut cluster = Cluster::start(&books.sink());
    let mut paid = 0;
    for gently in [true, false, true] {
        let [leader, second, _] = cluster.roles();
        let mut pay = |cluster: &Cluster| {
            let batch: Vec<_> =
                (paid..paid + 50).map(|it| transfer(&format!("t{it}"), "1")).collect();
            book(&cluster[second], &batch.into());
            paid += 50;
        };
        pay(&cluster);
        if gently {
            cluster[leader].stop()
        } else {
            cluster[leader].kill()
        }
        pay(&cluster);
        cluster[leader].restart();
        cluster.agreed_head();
    }
    assert_eq!(books.await_ids(paid).len(), paid);
    assert!(cluster.nodes.values().any(|node| node.log().contains("handing over the lead")));
}

#[test]
fn the_next_leader_runs_the_statements_that_come_and_books_none_twice() {
    let inbox = tempfile::tempdir().unwrap();
    let mut cluster = Cluster::start(&format!(
        "[channels.bank]\nfolder = '{}'\nprofile.asset = 'USD'",
        inbox.path().display()
    ));
    let [leader, second, _] = cluster.roles();
    book(&cluster[second], &json!({"op": "open_account", "account": "bank", "channel": true}));
    let deliver = |node: &Server, day: u32| {
        let table = format!("reference,account,amount,date\nR{day},bo,10,2026-03-0{day}\n");
        std::fs::write(inbox.path().join(format!("{day}.csv")), table).unwrap();
        let path = format!("/v1/operations/bank:R{day}");
        eventually("the run", || (node.get(&path).0 == 200).then_some(()));
    };
    deliver(&cluster[second], 1);
    cluster[leader].kill();
    deliver(&cluster[second], 2);
    assert_eq!(usd(&cluster[second], "bo", "total"), "20.00");
}

#[test]
fn the_last_nodes_folder_is_recovered_with_all_that_its_log_has() {
    let mut cluster = Cluster::start("");
    book(&cluster[1], &transfer("t", "25"));
    let head = cluster.agreed_head();
    cluster.nodes.values_mut().for_each(|node| node.kill());
    let last = &mut cluster[2];
    let alone = ["serve", "--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"];
    run(tallyhold().current_dir(&last.folder).args(alone), "")
        .failure("belongs to a node of a cluster");

    let recovered = last.cli(&["cluster", "recover", "tallyhold-data", "--majority-is-lost"]);
    assert!(recovered.success().contains(&head), "{recovered:?}");
    assert!(last.cli(&["verify"]).success().contains(&head));
    std::fs::write(last.folder.path().join("tallyhold.toml"), "").unwrap();
    last.restart();
    assert_eq!(last.usd("bo"), "25.00 25.00 0.00");
    assert!(last.log().contains("paused"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_reign_that_has_ended_leaves_no_thread_or_file_open() {
    let (books, hook) = (Books::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let webhook = format!("[webhook]\nurl = 'http://{}'", hook.local_addr().unwrap());
    let cluster = Cluster::start(&format!("{webhook}\n{}", books.sink()));
    let reign = |number: usize| {
        cluster.hand_over(1);
        book(&cluster[1], &transfer(&format!("t{number}"), "1"));
        books.await_ids(number + 1);
        cluster.hand_over(2);
    };
    cluster.hand_over(2);
    let before = ["task", "fd"].map(|what| (what, cluster[1].count(what)));
    (0..10).for_each(reign);
    // A reign's threads hold its memory for as long as it is reachable. Pools keep a few idle ones.
    for (what, before) in before {
        eventually(what, || (cluster[1].count(what) < before + 5).then_some(()));
    }
}

#[test]
fn a_follower_passes_on_the_largest_call_and_the_refusal_of_a_larger() {
    let mut cluster = Cluster::start("[limits]\nbody_bytes = 5_000_000");
    let [_, second, _] = cluster.roles();
    // More than one call to a follower usually holds.
    let mut batch = cents("large", 80);
    for transfer in batch.as_array_mut().unwrap() {
        transfer["metadata"] = json!({"note": "x".repeat(60_000)});
    }
    book(&cluster[second], &batch);
    assert_eq!(usd(&cluster[second], "bo", "total"), "0.80");
    let too_large = insist(&cluster[second], "POST", "/v1/operations", &" ".repeat(8 << 20));
    assert_eq!(too_large.0, 413);
    cluster.stop_and_verify();
}
