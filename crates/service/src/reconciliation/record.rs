//! The runs that are kept: a small document each, which names the blobs of its file and report.

use std::fmt;
use std::io::Write;

use jiff::Timestamp;
use reconcile::plan::{Calendar, Counts, Days, Report, Stop, write_saved_table};
use reconcile::{OutputFormat, Profile};
use serde::{Deserialize, Serialize};

use super::{ReconcileError, Reconciler, Result, decode, encode};
use crate::blobs::Blob;
use crate::documents;

const PREFIX: &str = "reconcile/run/";
const SCAN_PAGE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    /// Only shown. Nothing was booked or kept.
    Planned,
    /// Nothing was booked, and the report says why.
    Stopped,
    Applying,
    Applied,
    /// It was cut short, and its file could not be planned again.
    Failed,
}

/// What there is to say of a run besides its report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunDetails {
    /// Its number, if it is kept.
    pub run: Option<u64>,
    pub state: RunState,
    pub file_name: String,
    pub file_bytes: u64,
    pub by: String,
    pub approved_by: Option<String>,
    pub started_at: Timestamp,
    /// From the whole file being at hand to the finished plan.
    pub plan_seconds: f64,
    /// Whether it was finished after a crash. What was booked before that counts as matched.
    pub resumed: bool,
}

/// A run with its report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reported {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub details: RunDetails,
}

impl fmt::Display for Reported {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n\n", self.report.to_string().trim_end())?;
        match (self.details.run, self.details.state) {
            (None, _) => write!(out, "This is only the plan: nothing was booked."),
            (Some(run), RunState::Applied) => write!(out, "Run {run} is applied."),
            (Some(run), _) => write!(out, "Run {run} is stopped: nothing was booked."),
        }
    }
}

/// A run as a list shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    #[serde(flatten)]
    pub counts: Counts,
    pub channel: String,
    pub days: Days,
    #[serde(flatten)]
    pub details: RunDetails,
}

/// Newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunsPage {
    pub runs: Vec<Brief>,
    pub next: Option<u64>,
}

pub struct KeptFile {
    pub name: String,
    pub blob: Blob,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub brief: Brief,
    pub file: Blob,
    /// Every option as it then stood, so that the file is read in the same way again.
    pub profile: Profile,
    /// The stops that a person has lifted.
    pub approved: Vec<Stop>,
    pub report: Option<Blob>,
    pub rows: Option<Blob>,
}

/// Documents are listed in rising order, and the newest run is wanted first.
fn key(run: u64) -> String {
    format!("{PREFIX}{:020}", u64::MAX - run)
}

impl Reconciler {
    /// Writes `record` with whatever `others` makes of its number, which it is given if it has none.
    pub(super) fn keep(
        &self,
        by: &str,
        record: &mut Record,
        others: impl FnOnce(u64) -> (String, Option<String>),
    ) -> Result<u64> {
        let _numbering = self.0.numbering.lock().expect("nothing panics while it holds this lock");
        let run = match record.brief.details.run {
            Some(run) => run,
            None => {
                self.runs(None, None, 1)?
                    .runs
                    .first()
                    .and_then(|last| last.details.run)
                    .unwrap_or(0)
                    + 1
            }
        };
        record.brief.details.run = Some(run);
        self.write(by, &[(key(run), Some(encode(record))), others(run)])?;
        Ok(run)
    }

    pub(super) fn record(&self, run: u64) -> Result<Record> {
        self.document(key(run))?.ok_or(ReconcileError::UnknownRun(run))
    }

    /// Up to `limit` runs before the one numbered `before`.
    pub fn runs(
        &self,
        channel: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<RunsPage> {
        self.runs_where(before, limit, |run| channel.is_none_or(|channel| channel == run.channel))
    }

    /// The same, of those that are `wanted`.
    pub fn runs_where(
        &self,
        before: Option<u64>,
        limit: usize,
        mut wanted: impl FnMut(&Brief) -> bool,
    ) -> Result<RunsPage> {
        let (mut runs, mut after) = (Vec::<Brief>::new(), before.map(key).unwrap_or_default());
        loop {
            let page = documents::page(&self.0.engine, PREFIX, &after, SCAN_PAGE)?;
            let Some((last, _)) = page.last() else { return Ok(RunsPage { runs, next: None }) };
            after.clone_from(last);
            for (key, document) in page {
                let Record { brief, .. } = decode(&key, document.body.as_bytes())?;
                if !wanted(&brief) {
                    continue;
                }
                if runs.len() == limit {
                    let next = runs.last().and_then(|last| last.details.run);
                    return Ok(RunsPage { runs, next });
                }
                runs.push(brief);
            }
        }
    }

    pub fn report(&self, run: u64) -> Result<Reported> {
        let record = self.record(run)?;
        let report = self.0.blobs.read(record.report.ok_or(ReconcileError::Unfinished(run))?)?;
        Ok(Reported { report: decode("a run's report", &report)?, details: record.brief.details })
    }

    /// Writes every line and posting of a run, with its outcome.
    pub fn write_table<W: Write>(&self, run: u64, out: W, format: OutputFormat) -> Result<W> {
        let record = self.record(run)?;
        let rows = self.0.blobs.reader(record.rows.ok_or(ReconcileError::Unfinished(run))?)?;
        Ok(write_saved_table(rows, out, format, Calendar::of(&record.profile)?.zone)?)
    }

    /// The statement, as it came.
    pub fn file(&self, run: u64) -> Result<KeptFile> {
        let record = self.record(run)?;
        Ok(KeptFile { name: record.brief.details.file_name, blob: record.file })
    }
}
