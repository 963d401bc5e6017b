//! Starting and stopping a server.

use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use engine::{Engine, Options};
use serde_json::{Value, json};
use service::{Service, Settings};
use tallyhold_server::{BindError, Context, Limits, Listen, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::client::Client;

/// Far longer than anything takes, so that a test that would hang fails instead.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Running {
    pub http: SocketAddr,
    pub resp: SocketAddr,
    pub admin_token: String,
    pub context: Context,
    stop: CancellationToken,
    task: JoinHandle<()>,
    runtime: Runtime,
    folder: TempDir,
}

pub fn any_port() -> Listen {
    let address = (Ipv4Addr::LOCALHOST, 0).into();
    Listen { http: address, resp: address, ..Listen::default() }
}

/// A server where `ada` has 100 USD and `bo` has nothing, at sequence 4.
pub fn funded() -> Running {
    funded_with(Limits::default())
}

pub fn funded_with(limits: Limits) -> Running {
    let server = Running::start(Listen { limits, ..any_port() }).unwrap();
    server.admin().apply(json!([
        {"op": "define_asset", "asset": "USD", "scale": 2},
        {"op": "open_account", "account": "ada", "customer": "c-ada"},
        {"op": "open_account", "account": "bo", "customer": "c-bo"},
        {"op": "deposit", "id": "seed", "account": "ada", "asset": "USD", "amount": 100},
    ]));
    server
}

/// From `ada` to `bo`.
pub fn transfer(id: &str, amount: &str) -> Value {
    json!({"op": "transfer", "id": id, "from": "ada", "to": "bo", "asset": "USD", "amount": amount})
}

pub fn freeze(id: &str, account: &str, amount: &str) -> Value {
    json!({"op": "freeze", "id": id, "account": account, "asset": "USD", "amount": amount})
}

/// `object` with one more field.
pub fn with(mut object: Value, field: &str, value: impl Into<Value>) -> Value {
    object[field] = value.into();
    object
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Running {
    pub fn start(listen: Listen) -> Result<Self, BindError> {
        Self::start_in(tempfile::tempdir().unwrap(), listen)
    }

    fn start_in(folder: TempDir, listen: Listen) -> Result<Self, BindError> {
        let engine = Engine::open(folder.path(), Options::default()).unwrap();
        let service = Service::start(engine, Settings::new(folder.path())).unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let server = runtime.block_on(Server::bind(service, listen))?;
        let stop = CancellationToken::new();
        Ok(Self {
            http: server.http_address(),
            resp: server.resp_address(),
            admin_token: service::read_admin_token(folder.path()).unwrap(),
            context: server.context().clone(),
            task: runtime.spawn(server.run(stop.clone().cancelled_owned())),
            stop,
            runtime,
            folder,
        })
    }

    pub fn engine(&self) -> &Engine {
        self.context.service.engine()
    }

    pub fn client(&self, token: &str) -> Client {
        Client { stream: connect(self.http), token: token.into() }
    }

    pub fn admin(&self) -> Client {
        self.client(&self.admin_token)
    }

    /// Makes a token and returns its secret.
    pub fn token(&self, request: Value) -> String {
        self.admin().post("/v1/tokens", request).json(201)["token"].as_str().unwrap().into()
    }

    /// One series, such as `connections{protocol="http"}`.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.admin().get("/metrics").text;
        let prefix = format!("tallyhold_{series} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// Holds up the writer, as a slow disk would, until the result is dropped.
    pub fn pause_writer(&self) -> mpsc::Sender<()> {
        let (resume, paused) = mpsc::channel();
        drop(self.engine().read(move |_| paused.recv()));
        resume
    }

    pub fn begin_stopping(&self) {
        self.stop.cancel();
        self.runtime.block_on(self.context.shutdown.cancelled());
    }

    pub fn stop(self) -> TempDir {
        self.begin_stopping();
        eventually(|| self.task.is_finished());
        self.engine().close().unwrap();
        self.runtime.block_on(self.task).unwrap();
        self.folder
    }

    pub fn restart(self) -> Self {
        Self::start_in(self.stop(), any_port()).unwrap()
    }
}
