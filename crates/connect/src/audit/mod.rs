//! Comparing a database with the ledger, while both go on being written.
//!
//! The database is read in a snapshot that includes its cursor, and the ledger can say how things
//! stood at any sequence, so the two are compared at one moment. Parked operations are left out.

mod balances;
mod mirror;
mod payments;

use std::sync::Arc;

use engine::Engine;
use foldhash::HashSet;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use model::{Decimal, Sequence};
use serde::{Deserialize, Serialize};

use crate::bookmark::{Cursor, Parked, Stage};
use crate::config::Mistake;
use crate::error::Result;
use crate::feed::Feed;
use crate::sink::{Shared, spawn};
use crate::{
    AuditConfig, Call, Fault, Quoting, Row, Sink, SinkError, Statement, Target, Value, pump,
};

/// A report lists this many differences, and counts the rest.
pub const DIFFERENCES_MAX: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Audit {
    /// Mend a mirror's tables.
    pub repair: bool,
    /// Whose payments to compare, if the sink has a query for them.
    pub day: Date,
    pub zone: TimeZone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Where the two were compared.
    pub sequence: Sequence,
    /// How many rows of the database were read.
    pub rows: u64,
    /// How many operations were left out because they are parked.
    pub parked: u64,
    pub different: u64,
    pub repaired: u64,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// A mirror's table, or the query: `balances` or `payments`.
    pub table: String,
    pub key: String,
    pub account: Option<String>,
    /// What each side has. `None` if it has no such row.
    pub ledger: Option<String>,
    pub database: Option<String>,
    /// For a balance, the database's figures less the ledger's. It stays the same while both move.
    pub drift: Option<String>,
}

impl Report {
    fn extend(&mut self, difference: Option<Difference>) {
        self.different += u64::from(difference.is_some());
        if self.differences.len() < DIFFERENCES_MAX {
            self.differences.extend(difference);
        }
    }
}

/// The user's queries, for a sink with rules.
#[derive(Default)]
pub(crate) struct Queries {
    balances: Option<Arc<Statement>>,
    payments: Option<Arc<Statement>>,
}

impl Queries {
    pub fn new(config: &AuditConfig, quoting: Quoting) -> Result<Self, Mistake> {
        let parse = |name: &str, sql: &Option<String>, known: &[&str]| {
            let Some(sql) = sql else { return Ok(None) };
            let statement = Statement::parse(name, sql, quoting)?;
            match statement.parameters().iter().find(|it| !known.contains(&it.as_str())) {
                Some(unknown) => Err(format!("{name} cannot bind :{unknown}")),
                None if statement.parameters().is_empty() && !known.is_empty() => {
                    Err(format!("{name} must choose its day by :day, or by :from and :to"))
                }
                None => Ok(Some(Arc::new(statement))),
            }
        };
        if config.daily.is_some() && config.balances.is_none() && config.payments.is_none() {
            return Err(("audit.daily".into(), NO_QUERY.into()));
        }
        let query = |key: &str, sql, known| parse(key, sql, known).map_err(|it| (key.into(), it));
        Ok(Self {
            balances: query("audit.balances", &config.balances, &[])?,
            payments: query("audit.payments", &config.payments, &["day", "from", "to"])?,
        })
    }
}

const NO_QUERY: &str = "to be audited, a sink with rules needs audit.balances or audit.payments";

/// One audit under way. It begins inside the snapshot.
struct Auditor {
    feed: Feed,
    target: Box<dyn Target>,
    /// The sequences that the database is known not to have yet.
    parked: Arc<HashSet<Sequence>>,
    report: Report,
}

impl Sink {
    /// Compares on a connection and a thread of its own. Dropping the future abandons it.
    pub async fn audit(&self, engine: &Engine, audit: Audit) -> Result<Report> {
        let (mut reply, answer) = tokio::sync::oneshot::channel();
        let (shared, feed) = (self.0.clone(), self.0.feed(engine));
        spawn(async move || {
            let report = tokio::select! {
                report = run(&shared, feed, audit) => report,
                () = reply.closed() => return,
            };
            drop(reply.send(report.map_err(|error| shared.public(&error))));
        });
        answer.await.expect("an audit always answers")
    }
}

async fn run(shared: &Shared, feed: Feed, audit: Audit) -> Result<Report> {
    let (mode, Queries { balances, payments }) = (shared.mode(), &shared.queries);
    if shared.rules.is_some() && audit.repair {
        return Err(SinkError::Unfit("only a mirror's own tables can be repaired".into()));
    }
    if shared.rules.is_some() && balances.is_none() && payments.is_none() {
        return Err(SinkError::Unfit(NO_QUERY.into()));
    }
    let mut target = pump::connect(shared).await?;
    target.snapshot().await?;
    let cursor = Cursor::read(&mut *target, mode).await?;
    let cursor = cursor.ok_or(SinkError::Unfit("the sink has not written here yet".into()))?;
    feed.recognise(&shared.name, &cursor).await?;
    let parked = Parked::read(&mut *target, mode).await?;
    let parked = parked.iter().filter(|it| it.stage != Stage::Skipped).map(|it| it.sequence);
    let parked: HashSet<_> = parked.filter(|parked| *parked <= cursor.sequence).collect();
    let report =
        Report { sequence: cursor.sequence, parked: parked.len() as u64, ..Report::default() };
    let mut auditor = Auditor { feed, target, parked: parked.into(), report };
    if shared.rules.is_none() {
        auditor.mirror(audit.repair).await?;
        return Ok(auditor.report);
    }
    // Both queries first, so that the snapshot is not kept open while the ledger is read.
    let balances = match balances {
        Some(query) => Some(auditor.read_balances(query).await?),
        None => None,
    };
    let payments = match payments {
        Some(query) => Some(auditor.read_payments(query, &audit).await?),
        None => None,
    };
    auditor.target.rollback().await?;
    if let Some(theirs) = balances {
        auditor.compare_balances(theirs).await?;
    }
    if let Some(theirs) = payments {
        auditor.compare_payments(theirs, Sequence(shared.config.start_after)).await?;
    }
    Ok(auditor.report)
}

impl Auditor {
    /// Runs a user's query. `take` says what is wrong with a row that it cannot use.
    async fn query(
        &mut self,
        statement: &Arc<Statement>,
        values: Vec<Value>,
        mut take: impl FnMut(Row) -> Result<(), String>,
    ) -> Result<()> {
        let call = Call { statement: statement.clone(), values, allow_no_rows: true };
        let (rows, mut taken) = (&mut self.report.rows, Ok(()));
        let mut visit = |row| {
            *rows += 1;
            if taken.is_ok() {
                taken = take(row);
            }
        };
        let problem = match self.target.query(&call, &mut visit).await {
            Ok(()) => taken,
            Err(Fault::Rejected(why)) => Err(why),
            Err(outage) => return Err(outage.into()),
        };
        problem.map_err(|why| SinkError::Unfit(format!("{}: {why}", statement.name())))
    }

    /// Reads the ledger on another thread, and lets `compare` add to the report there.
    async fn with_ledger(
        &mut self,
        compare: impl FnOnce(&Feed, &engine::View, &mut Report) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut report = std::mem::take(&mut self.report);
        let work =
            self.feed.spawn(move |feed, view| compare(feed, view, &mut report).map(|()| report));
        self.report = work.finish().await?;
        Ok(())
    }
}

/// A number in a user's row. Null is zero.
fn decimal(value: &Value) -> Result<Decimal, String> {
    let text = if *value == Value::Null { "0".into() } else { value.to_string() };
    text.trim().parse().map_err(|error| format!("{text:?} {error}"))
}
