//! Clients that call every node on both ports, retry as the manual says, and note what they are told.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread::{Scope, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::history::{Balance, Call, FUNDS, PAIRS, Seen};
use super::network::{HOSTS, Host};
use crate::cluster::book;
use crate::harness::{Http, Resp, Server};

/// Shorter than many faults, so that clients give up on calls that then go through after all.
const PATIENCE: Duration = Duration::from_millis(1500);
/// A call that has no result after this long means that the cluster is stuck.
const RETRY_TIME_MAX: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Notes {
    pub calls: Vec<Call>,
    /// The ids that were sent together, in their order.
    pub batches: Vec<Vec<String>>,
    /// Each attachment's path and content.
    pub attachments: Vec<(String, String)>,
    /// Transfers that had gone through although their sender was not told so.
    pub found_booked: usize,
}

pub struct Load {
    token: String,
    began: Instant,
    notes: Mutex<Notes>,
    pub transfers_answered: AtomicU64,
    is_done: AtomicBool,
}

/// Ends the clients however the test goes on.
pub struct Running<'a>(&'a Load);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.is_done.store(true, Relaxed);
    }
}

struct Transfer {
    id: String,
    pair: usize,
    amount: i64,
}

impl Transfer {
    fn accounts(&self) -> [String; 2] {
        let sides = if self.amount > 0 { ["left", "right"] } else { ["right", "left"] };
        sides.map(|side| format!("{side}{}", self.pair))
    }

    fn json(&self) -> Value {
        let ([from, to], amount) = (self.accounts(), self.amount.abs());
        json!({"op": "transfer", "id": self.id, "from": from, "to": to, "asset": "USD", "amount": amount})
    }

    fn command(&self) -> String {
        format!("TRANSFER {} {} USD {}", self.id, self.accounts().join(" "), self.amount.abs())
    }
}

fn balance(total: &str, version: u64) -> Seen {
    let total = total.strip_suffix(".00").unwrap().parse().unwrap();
    Seen::Balance(Balance { total, version })
}

impl Load {
    pub fn prepare(node: &Server) -> Self {
        for account in (0..PAIRS).flat_map(|it| [format!("left{it}"), format!("right{it}")]) {
            book(node, &json!({"op": "open_account", "account": account}));
            let deposit = json!({"op": "deposit", "id": account, "account": account, "asset": "USD", "amount": FUNDS});
            book(node, &deposit);
        }
        let (notes, transfers_answered, is_done) = Default::default();
        let (token, began) = (node.token.clone(), Instant::now());
        Self { token, began, notes, transfers_answered, is_done }
    }

    /// Each host has clients that begin every call there, so a deposed leader is always being asked.
    pub fn start<'a>(&'a self, scope: &'a Scope<'a, '_>, random: &mut Rng) -> Running<'a> {
        type Job = fn(&mut Client<'_>);
        let jobs: [(Job, u64); 4] = [
            (|it| it.read(), 100),
            (|it| it.pay_over_http(), 300),
            (|it| it.pipeline(), 300),
            (|it| it.attach_and_freeze(), 6000),
        ];
        for (home, (job, pause_ms)) in HOSTS.iter().flat_map(|&it| jobs.map(|job| (it, job))) {
            let (random, http) = (random.fork(), Http::new(&self.token, PATIENCE));
            let mut client = Client { load: self, random, home, http, resp: None };
            scope.spawn(move || {
                while !self.is_done.load(Relaxed) {
                    job(&mut client);
                    sleep(Duration::from_millis(client.random.u64(..pause_ms)));
                }
            });
        }
        Running(self)
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap()
    }

    fn note(&self, id: &str, pair: usize, sent: Duration, seen: Seen) {
        let answered = self.began.elapsed();
        self.notes().calls.push(Call { id: id.into(), pair, seen, sent, answered });
    }

    fn note_transfer(&self, it: &Transfer, sent: Duration, is_applied: bool, is_duplicate: bool) {
        self.note(&it.id, it.pair, sent, Seen::Transfer { amount: it.amount, is_applied });
        self.notes().found_booked += usize::from(is_duplicate);
        self.transfers_answered.fetch_add(1, Relaxed);
    }
}

struct Client<'a> {
    load: &'a Load,
    random: Rng,
    home: Host,
    http: Http,
    resp: Option<Resp>,
}

impl Client<'_> {
    fn new_id(&mut self) -> String {
        format!("{:016x}", self.random.u64(..))
    }

    /// A few transfers that are to take effect in this order.
    fn new_batch(&mut self) -> Vec<Transfer> {
        let count = self.random.usize(1..=4);
        let new = |_| {
            let amount = self.random.i64(1..FUNDS) * if self.random.bool() { 1 } else { -1 };
            Transfer { id: self.new_id(), pair: self.random.usize(..PAIRS), amount }
        };
        let batch: Vec<_> = (0..count).map(new).collect();
        self.load.notes().batches.push(batch.iter().map(|it| it.id.clone()).collect());
        batch
    }

    /// Tries at home, and then anywhere, until there is a result.
    fn insist<T>(&mut self, mut attempt: impl FnMut(&mut Self, Host) -> Option<T>) -> T {
        let (began, mut host) = (Instant::now(), self.home);
        loop {
            if let Some(result) = attempt(self, host) {
                return result;
            }
            assert!(began.elapsed() < RETRY_TIME_MAX, "a call never got a result");
            sleep(Duration::from_millis(50));
            host = self.random.choice(HOSTS).unwrap();
        }
    }

    /// The body of any reply but 503.
    fn call(&self, host: Host, method: &str, path: &str, body: &str) -> Option<Value> {
        let url = format!("http://{}{path}", host.http());
        let (status, reply) = self.http.call(method, &url, body).ok().filter(|it| it.0 != 503)?;
        assert!(matches!(status, 200 | 201), "{url} gave {status} {reply}");
        Some(reply)
    }

    fn post(&mut self, path: &str, body: &str) -> Value {
        self.insist(|client, host| client.call(host, "POST", path, body))
    }

    fn read(&mut self) {
        let (pair, sent) = (self.random.usize(..PAIRS), self.load.began.elapsed());
        if let Some(account) = self.call(self.home, "GET", &format!("/v1/accounts/left{pair}"), "")
        {
            let usd = &account["balances"]["USD"];
            let seen = balance(usd["total"].as_str().unwrap(), usd["version"].as_u64().unwrap());
            self.load.note("", pair, sent, seen);
        }
    }

    fn pay_over_http(&mut self) {
        let (batch, sent) = (self.new_batch(), self.load.began.elapsed());
        let body = batch.iter().map(Transfer::json).collect::<Value>().to_string();
        let results = self.post("/v1/operations", &body);
        for (index, transfer) in batch.iter().enumerate() {
            let result = &results[index];
            let is_applied = result["status"] == "applied";
            assert!(is_applied || result["code"] == "insufficient_funds", "{result}");
            self.load.note_transfer(transfer, sent, is_applied, result["duplicate"] == true);
        }
    }

    /// Follows each transfer with a read. After a failure it sends again from the first transfer
    /// that has no result.
    fn pipeline(&mut self) {
        let (batch, first_sent) = (self.new_batch(), self.load.began.elapsed());
        let mut rest = &batch[..];
        self.insist(|client, host| {
            let (load, sent) = (client.load, client.load.began.elapsed());
            let mut resp = client.resp.take().or_else(|| client.connect(host))?;
            let commands = |it: &Transfer| [it.command(), format!("BALANCE left{} USD", it.pair)];
            resp.send(&rest.iter().flat_map(commands).collect::<Vec<_>>()).ok()?;
            while let [transfer, later @ ..] = rest {
                let result = result_from(&mut resp)?;
                let is_applied = matches!(&*result, "OK" | "DUPLICATE");
                assert!(is_applied || result.starts_with("-INSUFFICIENT_FUNDS"), "{result}");
                load.note_transfer(transfer, first_sent, is_applied, result == "DUPLICATE");
                rest = later;
                let shown = result_from(&mut resp)?;
                let words: Vec<_> = shown.trim_matches(['[', ']']).split(' ').collect();
                load.note("", transfer.pair, sent, balance(words[0], words[3].parse().unwrap()));
            }
            client.resp = (host == client.home).then_some(resp);
            Some(())
        });
    }

    fn connect(&self, host: Host) -> Option<Resp> {
        let mut resp = Resp::try_connect(host.resp(), PATIENCE).ok()?;
        resp.send(&[format!("AUTH {}", self.load.token)]).ok()?;
        assert_eq!(result_from(&mut resp)?, "OK");
        Some(resp)
    }

    /// The hold expires under whichever node leads by then.
    fn attach_and_freeze(&mut self) {
        let name = self.new_id();
        let content = format!("receipt {name}\n").repeat(self.random.usize(1..2000));
        let attached = self.post(&format!("/v1/attachments?account=ada&name={name}"), &content);
        let path = format!("/v1/attachments/{}", attached["id"].as_str().unwrap());
        self.load.notes().attachments.push((path, content));
        let freeze = json!({"op": "freeze", "id": name, "account": "ada", "asset": "USD", "amount": 1, "ttl_seconds": 1});
        self.post("/v1/operations", &freeze.to_string());
    }
}

fn result_from(resp: &mut Resp) -> Option<String> {
    resp.try_reply().ok()?.filter(|reply| !reply.starts_with("-UNAVAILABLE"))
}
