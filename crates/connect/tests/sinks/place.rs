//! An empty database for one test, and ways to look into it.

use std::cell::RefCell;
use std::sync::{Arc, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use tallyhold_connect::{
    Call, Connector, Mode, Row, Sink, SinkConfig, Statement, Table, Target, Value, dialect,
};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Held for writing by a test that kills a server, and for reading by all others that use one.
pub static SERVERS: RwLock<()> = RwLock::new(());

pub struct Place {
    pub url: String,
    /// The variable that names the server, if there is one.
    pub variable: &'static str,
    pub share: Option<RwLockReadGuard<'static, ()>>,
    target: RefCell<Option<Box<dyn Target>>>,
    runtime: Runtime,
    _folder: Option<TempDir>,
}

impl Place {
    pub fn at(url: String) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { url, variable: "", share: None, target: None.into(), runtime, _folder: None }
    }

    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite:{}", folder.path().join("target.db").display());
        let mut place = Self::at(url);
        place._folder = Some(folder);
        place
    }

    /// A new database on the server that `variable` names.
    #[allow(dead_code, reason = "unused in a build with no server's driver")]
    pub fn on_server(variable: &'static str) -> Self {
        let share = SERVERS.read().ok();
        let url = std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"));
        let name = format!("test_{:x}", fastrand::u64(..));
        let server = Self::at(url.clone());
        if server.has_sql() {
            server.sql(&format!("create database {name}"));
        }
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let url = format!("{}/{name}{query}", path.rsplit_once('/').unwrap().0);
        let mut place = Self::at(url);
        (place.variable, place.share) = (variable, share);
        place
    }

    pub fn connector(&self) -> Arc<dyn Connector> {
        dialect::connector(&self.url.clone().into()).unwrap()
    }

    pub fn has_sql(&self) -> bool {
        self.connector().quoting().is_some()
    }

    /// The settings of a sink into this database. `more` is TOML.
    pub fn config(&self, more: &str) -> SinkConfig {
        toml::from_str(&format!("url = {:?}\n{more}", self.url)).unwrap()
    }

    pub fn sink(&self, more: &str) -> Sink {
        Sink::new("books", self.config(more)).unwrap()
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    pub fn with<T>(&self, work: impl AsyncFnOnce(&mut dyn Target) -> T) -> T {
        let connect = || self.block_on(self.connector().connect(Mode::Mirror)).unwrap();
        self.block_on(work(&mut **self.target.borrow_mut().get_or_insert_with(connect)))
    }

    /// Forgets the connection, as after the server was restarted.
    pub fn reconnect(&self) {
        self.target.take();
    }

    fn call(&self, sql: &str) -> Call {
        let statement = Statement::parse(sql, sql, self.connector().quoting().unwrap()).unwrap();
        Call { statement: statement.into(), values: Vec::new(), allow_no_rows: true }
    }

    pub fn sql(&self, sql: &str) {
        let call = self.call(sql);
        self.with(async |target| target.run(&[&call]).await).unwrap();
    }

    /// The rows of a query, as sorted lines.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let (call, mut lines) = (self.call(sql), Vec::new());
        let mut keep = |row: Row| lines.push(line(&row));
        self.with(async |target| target.query(&call, &mut keep).await).unwrap();
        lines.sort();
        lines
    }

    pub fn rows(&self, table: &Table) -> Vec<Row> {
        let mut rows = Vec::new();
        self.with(async |target| {
            target.snapshot().await.unwrap();
            target.select(table, 0..=i64::MAX, &mut |row| rows.push(row)).await.unwrap();
            target.rollback().await.unwrap();
        });
        rows
    }

    /// Some columns of one of the sink's tables, as sorted lines.
    pub fn show(&self, table: &Table, columns: &str) -> Vec<String> {
        let show = |row: Row| line(columns.split(' ').map(|name| &row[table.position(name)]));
        let mut lines: Vec<_> = self.rows(table).into_iter().map(show).collect();
        lines.sort();
        lines
    }

    /// Changes the sink's tables behind its back, in one transaction.
    pub fn edit(&self, edits: &[(&Table, Vec<Row>, Vec<Row>)]) {
        self.with(async |target| {
            target.begin().await.unwrap();
            for (table, remove, add) in edits {
                if !remove.is_empty() {
                    target.delete(table, &remove.iter().collect::<Vec<_>>()).await.unwrap();
                }
                if !add.is_empty() {
                    target.insert(table, &add.iter().collect::<Vec<_>>()).await.unwrap();
                }
            }
            target.commit().await.unwrap();
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        // A driver may want its runtime in order to close.
        let _runtime = self.runtime.enter();
        self.target.take();
    }
}

/// The values with `|` between them, and numbers without trailing zeros.
fn line<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let show = |value: &Value| {
        let text = value.to_string();
        text.parse::<model::Decimal>().map_or(text, |decimal| decimal.to_string())
    };
    values.into_iter().map(show).collect::<Vec<_>>().join("|")
}

#[track_caller]
pub fn until(sink: &Sink, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(90), "stuck at {:?}", sink.status());
        std::thread::sleep(Duration::from_millis(5));
    }
}
