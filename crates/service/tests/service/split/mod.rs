//! Ledgers in one process, joined by a wire that can lose calls and replies.
//!
//! Of 12 partitions, east has 0 to 5, and so ada, bo and cy. West has di, ed and gus.

mod map;
mod payments;
mod restores;
mod storm;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use engine::{Engine, Options};
use model::wire::{Arena, Fields};
use model::{Commands, Problem, Receipt};
use serde_json::{Value, json};
use tallyhold_service::split::{Audit, Map, Split, SplitConfig, SplitError, SplitSettings, Wire};
use tallyhold_service::{Service, Settings, StartError};
use tempfile::TempDir;
use tokio::sync::oneshot;

const TWO: &[(&str, &str)] = &[("east", "0-5"), ("west", "6-11")];

fn config(own: &str, ledgers: &[(&str, &str)]) -> Value {
    let ledger = |&(name, partitions): &(&str, &str)| {
        let (url, token) = (format!("https://{name}.example"), format!("{name:0>16}"));
        (name.to_owned(), json!({"partitions": partitions, "url": url, "token": token}))
    };
    let ledgers: BTreeMap<_, _> = ledgers.iter().map(ledger).collect();
    json!({"ledger": own, "partitions": 12, "local": ["fees", "bank"], "ledgers": ledgers})
}

fn map(config: Value) -> Result<Map, String> {
    let config: SplitConfig = serde_json::from_value(config).map_err(|it| it.to_string())?;
    Map::new(&config).map_err(|error| error.to_string())
}

#[track_caller]
fn eventually<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

struct Network {
    ledgers: Mutex<BTreeMap<String, Split>>,
    loss_percent: AtomicU8,
    dice: Mutex<fastrand::Rng>,
}

impl Network {
    fn new(seed: u64) -> Arc<Self> {
        let dice = Mutex::new(fastrand::Rng::with_seed(seed));
        Arc::new(Self { ledgers: Mutex::default(), loss_percent: AtomicU8::new(0), dice })
    }

    fn cross(&self) -> Result<(), SplitError> {
        let roll = self.dice.lock().unwrap().u8(..100);
        std::thread::sleep(Duration::from_millis((roll % 4).into()));
        match roll < self.loss_percent.load(Relaxed) {
            true => Err(SplitError::Down("lost".into())),
            false => Ok(()),
        }
    }
}

impl Wire for Network {
    fn call(&self, ledger: &str, body: &[u8], _: Duration) -> Result<Vec<u8>, SplitError> {
        self.cross()?;
        let split = self.ledgers.lock().unwrap().get(ledger).cloned();
        let reply = split.ok_or_else(|| SplitError::Down("it is down".into()))?.answer(body)?;
        self.cross().map(|()| reply)
    }
}

/// A running ledger. It delivers nothing until [`Node::deliver`].
struct Node {
    service: Service,
    network: Arc<Network>,
    couriers: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Node {
    fn open(
        folder: &Path,
        config: Option<Value>,
        network: &Arc<Network>,
    ) -> Result<Self, StartError> {
        let mut settings = Settings::new(folder);
        settings.admin_token = Some("admin".into());
        settings.split = config.map(|config| SplitSettings {
            map: map(config).unwrap().into(),
            wire: network.clone(),
        });
        let service = Service::start(Engine::open(folder, Options::default()).unwrap(), settings)?;
        if let Some(split) = service.split() {
            network.ledgers.lock().unwrap().insert(split.map().own().name.clone(), split.clone());
        }
        Ok(Self { service, network: network.clone(), couriers: None })
    }

    fn deliver(&mut self) {
        let (service, (stop, stopped)) = (self.service.clone(), oneshot::channel());
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                tokio::spawn(async move { service.run_sinks().await });
                stopped.await.unwrap();
            });
        });
        self.couriers = Some((stop, thread));
    }

    fn split(&self) -> &Split {
        self.service.split().unwrap()
    }

    /// An error is a refusal at the edge.
    fn send(&self, operation: impl ToString) -> Result<Receipt, Problem> {
        let (json, arena, mut commands) = (operation.to_string(), Arena::new(), Commands::new());
        let (grant, mut fields) = (self.service.authenticate("admin").unwrap(), Fields::new());
        fields.read_json(&json)?;
        grant.admit(&fields.operation(&arena)?, |it| commands.push(it))?;
        Ok(self.service.engine().submit(grant.name(), commands).unwrap().receipts.remove(0))
    }

    #[track_caller]
    fn apply(&self, operation: impl ToString) {
        self.send(operation).unwrap().outcome.unwrap();
    }

    /// Defines USD, and opens the accounts with so much each.
    fn fund(&self, accounts: &[&str], amount: u32) {
        self.apply(json!({"op": "define_asset", "asset": "USD", "scale": 2}));
        for account in accounts {
            self.apply(json!({"op": "open_account", "account": account}));
            self.apply(json!({"op": "deposit", "id": format!("funds-{account}"),
                "account": account, "asset": "USD", "amount": amount}));
        }
    }

    fn usd(&self, account: &str) -> String {
        let account = account.to_owned();
        let read = self.service.engine().read(move |ledger| ledger.balance(&account, "USD"));
        read.wait().unwrap().unwrap().total.to_string()
    }

    #[track_caller]
    fn audit_until(&self, is_wanted: impl Fn(&Audit) -> bool) -> Audit {
        eventually("the audit", || self.split().audit().ok().filter(&is_wanted))
    }

    #[track_caller]
    fn settle(&self) {
        self.audit_until(|audit| audit.settled);
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(split) = self.service.split() {
            self.network.ledgers.lock().unwrap().remove(&split.map().own().name);
        }
        if let Some((stop, thread)) = self.couriers.take() {
            stop.send(()).unwrap();
            thread.join().unwrap();
        }
        self.service.engine().close().unwrap();
    }
}

/// The folders of east and west.
struct Site {
    folder: TempDir,
    network: Arc<Network>,
}

impl Site {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), network: Network::new(1) }
    }

    fn open_in(&self, folder: &str, config: Option<Value>) -> Result<Node, StartError> {
        Node::open(&self.folder.path().join(folder), config, &self.network)
    }

    fn open(&self, name: &str) -> Node {
        self.open_in(name, Some(config(name, TWO))).unwrap()
    }

    fn start(&self, name: &str) -> Node {
        let mut node = self.open(name);
        node.deliver();
        node
    }

    /// Ada and bo in the east and di in the west, with 100 each.
    fn funded(&self) -> (Node, Node) {
        let (east, west) = (self.open("east"), self.open("west"));
        east.fund(&["ada", "bo"], 100);
        west.fund(&["di"], 100);
        (east, west)
    }

    fn running(&self) -> (Node, Node) {
        let (mut east, mut west) = self.funded();
        east.deliver();
        west.deliver();
        (east, west)
    }
}

fn transfer(id: &str, from: &str, to: &str, amount: u32) -> Value {
    json!({"op": "transfer", "id": id, "from": from, "to": to, "asset": "USD", "amount": amount})
}

fn open_account(account: &str) -> Value {
    json!({"op": "open_account", "account": account})
}

/// Entries that are valid JSON, and that no `Value` can hold.
const ODD_ENTRIES: &str = r#""\ud800":"\udc00","huge":1e999,"nul":"\u0000""#;

fn with_odd_metadata(mut operation: Value) -> String {
    operation["metadata"] = json!({"?": 0});
    operation.to_string().replace(r#""?":0"#, ODD_ENTRIES)
}
