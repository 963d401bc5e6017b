//! Runs `tallyhold serve` on a folder and ports of its own, and talks to it.

mod http;
mod resp;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use http::Http;
pub use resp::{Resp, encode};

/// Far longer than anything takes, so that only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The binary, with none of the settings of whoever runs the tests.
pub fn tallyhold() -> Command {
    tallyhold_under(&[])
}

fn tallyhold_under(wrapper: &[String]) -> Command {
    let mut words = wrapper.iter().map(String::as_str).chain([env!("CARGO_BIN_EXE_tallyhold")]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"TALLYHOLD_") {
            command.env_remove(name);
        }
    }
    command
}

/// What a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its output, which it must have given with exit status 0.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:?}");
        &self.stdout
    }

    /// Checks that it gave up, and said `cause`.
    #[track_caller]
    pub fn failure(&self, cause: &str) {
        assert!(self.code == Some(2) && self.stderr.contains(cause), "no {cause:?} in {self:?}");
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs `command` to its end, with `input` on its standard input.
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
    let output =
        command.stdin(file).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Ran { code: output.status.code(), stdout, stderr }
}

/// Asks until `find` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Where a server runs.
#[derive(Clone)]
pub struct Machine {
    /// A command that ends by becoming the one behind it, such as `env` with its settings.
    pub wrapper: Vec<String>,
    pub http: SocketAddr,
    pub resp: SocketAddr,
}

impl Default for Machine {
    fn default() -> Self {
        let any = SocketAddr::from(([127, 0, 0, 1], 0));
        Self { wrapper: Vec::new(), http: any, resp: any }
    }
}

/// A server, which is killed when this is dropped.
pub struct Server {
    pub url: String,
    pub resp_address: SocketAddr,
    pub token: String,
    /// Its working folder, which holds its data, its configuration and its log.
    pub folder: TempDir,
    /// For a history server, its database.
    history: Option<String>,
    /// Where its next start is.
    pub machine: Machine,
    child: Child,
}

impl Server {
    pub fn start() -> Self {
        Self::with_config("")
    }

    pub fn with_config(toml: &str) -> Self {
        let mut server = Self::without_token(toml);
        server.token = service::read_admin_token(&server.data()).unwrap();
        server
    }

    /// A cluster's node has none until it has joined.
    pub fn without_token(toml: &str) -> Self {
        Self::on(Machine::default(), toml)
    }

    /// One that has this HTTP address after every restart too, and no token yet.
    pub fn at(listen: &str, toml: &str) -> Self {
        let http = listen.to_socket_addrs().unwrap().min().unwrap();
        Self::on(Machine { http, ..Machine::default() }, toml)
    }

    pub fn on(machine: Machine, toml: &str) -> Self {
        Self::in_folder(machine, TempDir::new().unwrap(), toml, None)
    }

    /// A history server on the MongoDB at `url`.
    #[cfg(feature = "mongodb")]
    pub fn of_history(url: &str, toml: &str) -> Self {
        let (folder, token) = (TempDir::new().unwrap(), "secret");
        let data = folder.path().join("tallyhold-data");
        fs::create_dir(&data).and_then(|()| fs::write(data.join("admin.token"), token)).unwrap();
        let mut server = Self::in_folder(Machine::default(), folder, toml, Some(url.into()));
        server.token = token.into();
        server
    }

    fn in_folder(machine: Machine, folder: TempDir, toml: &str, history: Option<String>) -> Self {
        fs::write(folder.path().join("tallyhold.toml"), toml).unwrap();
        let (child, url, resp_address) = spawn(&machine, &folder, history.as_deref());
        Self { url, resp_address, token: String::new(), folder, history, machine, child }
    }

    /// Defines USD at scale 2, opens the accounts, and gives each its amount.
    pub fn funded(self, accounts: &[(&str, u64)]) -> Self {
        self.apply(json!({"op": "define_asset", "asset": "USD", "scale": 2}));
        for &(account, amount) in accounts {
            self.apply(json!({"op": "open_account", "account": account}));
            if amount > 0 {
                let id = format!("funds-{account}");
                self.apply(json!({
                    "op": "deposit", "id": id, "account": account, "asset": "USD", "amount": amount
                }));
            }
        }
        self
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("tallyhold-data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// How many entries Linux lists for it in a folder such as `task` or `fd`.
    pub fn count(&self, folder: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{folder}", self.child.id())).unwrap().count()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server to exit", || self.child.try_wait().unwrap())
    }

    /// Stops it with SIGTERM, and checks that it ended well.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait().code(), Some(0));
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.wait();
    }

    /// Starts it again on the same folder and new ports, after a `kill -9` if it is running.
    pub fn restart(&mut self) {
        self.kill();
        (self.child, self.url, self.resp_address) =
            spawn(&self.machine, &self.folder, self.history.as_deref());
    }

    /// What comes of starting it again, when that is expected to fail.
    pub fn refusal_to_start(&self) -> Ran {
        let limit = ["timeout".into(), PATIENCE.as_secs().to_string()];
        let mut command = tallyhold_under(&[&limit, &self.machine.wrapper[..]].concat());
        command.args(["serve", "--config", "tallyhold.toml"]).current_dir(&self.folder);
        run(command.args(["--listen", "127.0.0.1:0", "--resp", "127.0.0.1:0"]), "")
    }

    /// `tallyhold`, set up to talk to this server. It finds the token in the data folder.
    pub fn command(&self) -> Command {
        let mut command = tallyhold();
        command.current_dir(&self.folder).env("TALLYHOLD_URL", &self.url);
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        run(self.command().args(args), "")
    }

    /// A Redis protocol connection that has given the admin token.
    pub fn resp(&self) -> Resp {
        let mut resp = Resp::connect(self.resp_address);
        assert_eq!(resp.call(&format!("AUTH {}", self.token)), "OK");
        resp
    }

    pub fn get(&self, path: &str) -> (u16, Value) {
        self.http("GET", path, "")
    }

    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.http("POST", path, &body.to_string())
    }

    pub fn http(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let url = format!("{}{path}", self.url);
        Http::new(&self.token, PATIENCE).call(method, &url, body).unwrap()
    }

    /// One series of `/metrics`, named without `tallyhold_`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (text, start) = (self.get("/metrics").1, format!("tallyhold_{series} "));
        let value = text.as_str().unwrap().lines().find_map(|line| line.strip_prefix(&start));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// Checks that it gives each metric with this prefix that the example alerts use. Those of a
    /// cluster or a split count only under their own prefix.
    #[track_caller]
    pub fn has_the_metrics_of_alerts(&self, prefix: &str) {
        let (metrics, rules) =
            (self.get("/metrics").1, include_str!("../../../../../deploy/alerts.yml"));
        let words = rules.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let groups = ["tallyhold_cluster_", "tallyhold_split_", "tallyhold_"];
        let group = |word: &str| groups.into_iter().find(|group| word.starts_with(group));
        let names: Vec<_> = words.filter(|word| group(word) == Some(prefix)).collect();
        assert!(!names.is_empty());
        for name in names {
            // With no sink or source, their metrics are described and have no series.
            let mut lines =
                metrics.as_str().unwrap().lines().map(|it| it.trim_start_matches("# TYPE "));
            assert!(lines.any(|line| line.split([' ', '{']).next() == Some(name)), "{name}");
        }
    }

    /// Sends an operation that must be applied.
    #[track_caller]
    pub fn apply(&self, operation: Value) {
        let (status, result) = self.post("/v1/operations", &operation);
        assert_eq!(status, 200, "{operation}: {result}");
    }

    /// An account's total, available and frozen USD, with spaces between.
    pub fn usd(&self, account: &str) -> String {
        let reply = self.resp().call(&format!("BALANCE {account} USD"));
        reply.rsplit_once(' ').unwrap().0.trim_start_matches('[').to_owned()
    }
}

fn spawn(
    machine: &Machine,
    folder: &TempDir,
    history: Option<&str>,
) -> (Child, String, SocketAddr) {
    let log = folder.path().join("log");
    let mut child = tallyhold_under(&machine.wrapper)
        .args(["serve", "--json", "--listen", &machine.http.to_string()])
        .args(history.map_or(["--resp", &machine.resp.to_string()], |url| ["--history", url]))
        .args((!machine.http.ip().is_loopback()).then_some("--allow-plain-text"))
        .env("TMPDIR", folder.path())
        .args(["--config", "tallyhold.toml", "--log", "debug"])
        .current_dir(folder)
        .stdout(Stdio::piped())
        .stderr(File::options().create(true).append(true).open(&log).unwrap())
        .spawn()
        .unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let line = line.unwrap_or_else(|| panic!("no server: {}", fs::read_to_string(log).unwrap()));
    let listening: Value = serde_json::from_str(&line.unwrap()).unwrap();
    // A history server has no such port.
    let resp = listening["resp"].as_str().unwrap_or("127.0.0.1:0");
    (child, listening["url"].as_str().unwrap().into(), resp.parse().unwrap())
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
