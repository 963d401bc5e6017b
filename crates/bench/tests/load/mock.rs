//! A naive ledger behind both protocols, which can be told to misbehave.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tallyhold_bench::Target;

const TOKEN: &str = "sesame";

/// Each fault strikes the workload's operation with this number.
pub const FAULT_AT: usize = 50;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Acknowledges the operation and forgets it.
    Lose,
    Refuse,
    /// Applies the whole request, then answers 503.
    Busy,
    Pause(Duration),
    /// Not tied to an operation: writes every reply in small pieces.
    Dribble,
}

#[derive(Default)]
pub struct Ledger {
    fault: Fault,
    ids: HashSet<String>,
    /// Total and frozen, in cents.
    balances: HashMap<String, (i64, i64)>,
    pub holds: HashMap<String, (String, i64)>,
    /// The operations after the setup, as they arrived.
    pub workload: Vec<Value>,
}

impl Ledger {
    fn apply(&mut self, operation: &Value) -> &'static str {
        let field = |name: &str| operation[name].as_str().unwrap_or_default().to_owned();
        let (op, id) = (field("op"), field("id"));
        let amount: i64 = field("amount").replace('.', "").parse().unwrap_or(0);
        if !id.is_empty() && !self.ids.insert(id.clone()) {
            return "DUPLICATE";
        }
        if !["define_asset", "open_account", "deposit"].contains(&op.as_str()) {
            self.workload.push(operation.clone());
            match self.fault {
                _ if self.workload.len() != FAULT_AT => {}
                Fault::Lose => return "OK",
                Fault::Refuse => return "ACCOUNT_BLOCKED",
                Fault::Pause(pause) => std::thread::sleep(pause),
                _ => {}
            }
        }
        match op.as_str() {
            "define_asset" => assert_eq!(operation["scale"], 2),
            "open_account" => _ = self.balances.entry(field("account")).or_default(),
            "deposit" => self.change(&field("account"), amount, 0),
            "transfer" => {
                self.change(&field("from"), -amount, 0);
                self.change(&field("to"), amount, 0);
            }
            "freeze" => {
                self.change(&field("account"), 0, amount);
                self.holds.insert(id, (field("account"), amount));
            }
            "settle" => {
                let (account, remaining) = self.holds[&field("hold")].clone();
                assert!(0 < amount && amount < remaining, "a settle is partial");
                self.change(&account, -amount, -amount);
                self.change(&field("to"), amount, 0);
                self.holds.insert(field("hold"), (account, remaining - amount));
            }
            "unfreeze" => {
                let (account, remaining) = self.holds.remove(&field("hold")).unwrap();
                self.change(&account, 0, -remaining);
            }
            other => panic!("unknown op {other}"),
        }
        "OK"
    }

    fn change(&mut self, account: &str, total: i64, frozen: i64) {
        let balance = self.balances.get_mut(account).expect("the account is open");
        *balance = (balance.0 + total, balance.1 + frozen);
        assert!(balance.0 >= balance.1, "{account} is overdrawn");
    }

    fn post(&mut self, body: &Value) -> (u16, String) {
        let before = self.workload.len();
        let mut result = |operation| match self.apply(operation) {
            "OK" => json!({"status": "applied"}),
            "DUPLICATE" => json!({"status": "applied", "duplicate": true}),
            code => json!({"status": "refused", "code": code}),
        };
        let reply: Value = match body.as_array() {
            Some(operations) => operations.iter().map(result).collect(),
            None => result(body),
        };
        if self.fault == Fault::Busy && (before + 1..=self.workload.len()).contains(&FAULT_AT) {
            return (503, String::new());
        }
        (if reply["status"] == "refused" { 409 } else { 200 }, reply.to_string())
    }

    fn command(&mut self, words: &[String]) -> String {
        let fields: &[&str] = match words[0].as_str() {
            "AUTH" => return if words[1] == TOKEN { "+OK\r\n" } else { "-WRONGPASS\r\n" }.into(),
            "BALANCE" => {
                let (total, frozen) = self.balances[&words[1]];
                let amounts = [total, total - frozen, frozen].map(|cents| {
                    let text = format!("{}.{:02}", cents / 100, cents % 100);
                    format!("${}\r\n{text}\r\n", text.len())
                });
                return format!("*4\r\n{}:1\r\n", amounts.concat());
            }
            "APPLY" => &[],
            "TRANSFER" => &["id", "from", "to", "asset", "amount"],
            "FREEZE" => &["id", "account", "asset", "amount"],
            "SETTLE" => &["id", "hold", "to", "amount"],
            "UNFREEZE" => &["id", "hold"],
            other => panic!("unknown command {other}"),
        };
        let mut operation = json!({"op": words[0].to_lowercase()});
        fields.iter().zip(&words[1..]).for_each(|(field, word)| operation[field] = json!(word));
        if fields.is_empty() {
            operation = serde_json::from_str(&words[1]).unwrap();
        }
        match self.apply(&operation) {
            status @ ("OK" | "DUPLICATE") => format!("+{status}\r\n"),
            code => format!("-{code}\r\n"),
        }
    }
}

type Reader = BufReader<TcpStream>;
pub type Shared = Arc<Mutex<Ledger>>;

pub fn start(fault: Fault) -> (Target, Shared) {
    let ledger = Arc::new(Mutex::new(Ledger { fault, ..Ledger::default() }));
    let url = format!("http://{}", listen(&ledger, answer_http));
    (Target { url, resp_address: listen(&ledger, answer_resp), token: TOKEN.into() }, ledger)
}

fn listen(ledger: &Shared, answer: fn(&mut Reader, &Shared) -> Option<String>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, ledger) = (listener.local_addr().unwrap(), ledger.clone());
    let piece_bytes = if ledger.lock().unwrap().fault == Fault::Dribble { 3 } else { usize::MAX };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            stream.set_nodelay(true).unwrap();
            let (mut reader, ledger) = (BufReader::new(stream), ledger.clone());
            std::thread::spawn(move || -> Option<()> {
                loop {
                    for piece in answer(&mut reader, &ledger)?.as_bytes().chunks(piece_bytes) {
                        reader.get_mut().write_all(piece).ok()?;
                    }
                }
            });
        }
    });
    address
}

fn answer_http(reader: &mut Reader, ledger: &Shared) -> Option<String> {
    let head: Vec<_> = std::iter::from_fn(|| line(reader).filter(|it| !it.is_empty())).collect();
    let (status, body) = if head.first()? == "GET /healthz HTTP/1.1" {
        (200, String::new())
    } else {
        let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
        let body = serde_json::from_str(&text(reader, length)?).unwrap();
        if head.contains(&format!("Authorization: Bearer {TOKEN}")) {
            ledger.lock().unwrap().post(&body)
        } else {
            (401, "wrong token".into())
        }
    };
    let length = body.len();
    Some(format!("HTTP/1.1 {status} X\r\nretry-after: 0\r\ncontent-length: {length}\r\n\r\n{body}"))
}

fn answer_resp(reader: &mut Reader, ledger: &Shared) -> Option<String> {
    let mut words = Vec::new();
    for _ in 0..line(reader)?.strip_prefix('*')?.parse().ok()? {
        let header = line(reader)?;
        words.push(text(reader, header.strip_prefix('$')?)?);
        assert_eq!(line(reader)?, "");
    }
    Some(ledger.lock().unwrap().command(&words))
}

fn line(reader: &mut Reader) -> Option<String> {
    reader.lines().next()?.ok()
}

fn text(reader: &mut Reader, length: &str) -> Option<String> {
    std::io::read_to_string(reader.take(length.parse().ok()?)).ok()
}
