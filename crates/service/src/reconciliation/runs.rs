//! Planning a file, and applying the plan so that a crash at any point books nothing twice.
//!
//! The channel's memory is stored first, together with the run as *applying*. Then come the
//! operations and the cases, all with ids that derive from their causes, and last the report.
//! A run that is still applying after a restart is planned again from its file, and finished.

use std::time::Instant;

use jiff::Timestamp;
use jiff::civil::Date;
use model::wire::{Arena, Fields};
use model::{Code, Commands, Operation, Time};
use reconcile::plan::{Plan, Stop, Subject, Work};
use reconcile::{Preview, Profile, Source};

use super::channel::Channel;
use super::planning::Planner;
use super::record::Record;
use super::{
    Brief, ReconcileError, Reconciler, Reported, Result, RunDetails, RunState, SENDER, encode,
};
use crate::blobs::BlobWriter;

/// So many operations are submitted at a time, and other payments go on between.
const BATCH_OPERATIONS: usize = 2_000;
const FILE_NAME_BYTES_MAX: usize = 255;

/// What to do with a file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub channel: String,
    pub file_name: String,
    /// The statement's day, if not the one that the file shows.
    pub date: Option<Date>,
    /// The first day of a statement that covers several.
    pub from: Option<Date>,
    /// The day of a file that shows none.
    pub otherwise: Option<Date>,
    /// The name of a saved profile, for whatever `options` leave out.
    pub profile: Option<String>,
    pub options: Profile,
    pub intent: Intent,
    /// Lifts every stop that can be approved.
    pub approve: bool,
}

/// How far a run may go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Intent {
    /// Write nothing.
    #[default]
    Plan,
    /// Keep the run, with its case, if it stops, and otherwise only plan. It never books: the
    /// reason for a stop that someone has read may have gone since.
    KeepIfStopped,
    /// Book the plan unless it stops, and keep the run.
    Apply,
}

pub struct Planned {
    pub reported: Reported,
    /// For its table.
    pub plan: Plan,
}

impl Reconciler {
    /// Plans `file`, and goes on as far as the request's [`Intent`] allows.
    pub fn run(&self, by: &str, request: Request, file: BlobWriter) -> Result<Planned> {
        let Request { channel: name, date, from, otherwise, intent, .. } = request;
        self.check_channel(&name)?;
        let profile = self.profile_for(&name, request.profile.as_deref(), request.options)?;
        let mut channel = self.take(&name)?;
        if intent == Intent::Apply {
            self.resume(&mut channel)?;
        }

        let (started_at, began) = (Time::from(Timestamp::now()).to_timestamp(), Instant::now());
        let (source, memory) = (Source::file(file.reopen()?)?, channel.memory()?);
        let (engine, memory) = (&self.0.engine, &memory);
        let planner =
            Planner { engine, channel: &name, profile: &profile, memory, from, date, otherwise };
        let mut plan = planner.plan(&source)?;
        let approved = if request.approve { approvable(plan.stops()) } else { Vec::new() };
        plan.approve(&approved);
        let report = plan.report()?;
        let details = RunDetails {
            run: None,
            state: RunState::Planned,
            file_name: request.file_name
                [..request.file_name.floor_char_boundary(FILE_NAME_BYTES_MAX)]
                .into(),
            file_bytes: source.size_bytes(),
            by: by.into(),
            approved_by: (!approved.is_empty()).then(|| by.into()),
            started_at,
            plan_seconds: began.elapsed().as_millis() as f64 / 1000.0,
            resumed: false,
        };
        let is_kept = match intent {
            Intent::Plan => false,
            Intent::KeepIfStopped => !plan.stops().is_empty(),
            Intent::Apply => true,
        };
        if !is_kept {
            return Ok(Planned { reported: Reported { report, details }, plan });
        }
        let brief = Brief { counts: report.counts, channel: name, days: report.days, details };
        let record =
            Record { brief, file: file.finish()?, profile, approved, report: None, rows: None };
        self.carry_out(by, &mut channel, record, plan)
    }

    /// The top of `file`, as a run of `channel` with these options would read it.
    pub fn preview(
        &self,
        channel: &str,
        named: Option<&str>,
        options: Profile,
        file: &BlobWriter,
    ) -> Result<Preview> {
        self.check_channel(channel)?;
        let profile = self.profile_for(channel, named, options)?;
        Ok(Preview::new(&Source::file(file.reopen()?)?, &profile))
    }

    /// Lifts the stops in a stopped run's report, and applies its file as the ledger now stands.
    /// It stops again if it finds a reason that the report did not have.
    pub fn approve(&self, by: &str, run: u64) -> Result<Reported> {
        let mut channel = self.take(&self.record(run)?.brief.channel)?;
        self.resume(&mut channel)?;
        let (mut record, reported) = (self.record(run)?, self.report(run)?);
        let refuse = |why| Err(ReconcileError::NotApprovable { run, why });
        match record.brief.details.state {
            RunState::Applied if !record.approved.is_empty() => return Ok(reported),
            RunState::Stopped => {}
            _ => return refuse("it was not stopped"),
        }
        if channel.state.stopped.get(&record.brief.days.last) != Some(&run) {
            return refuse("a later file of its day has taken its place");
        }
        if !reported.report.stops.iter().all(Stop::can_be_approved) {
            return refuse("its file or its options must be put right");
        }
        record.approved.extend(reported.report.stops);
        record.brief.details.approved_by = Some(by.into());
        let plan = self.plan_again(&channel, &record)?;
        Ok(self.carry_out(by, &mut channel, record, plan)?.reported)
    }

    pub fn check_channel(&self, name: &str) -> Result<()> {
        let owned = name.to_owned();
        let is_channel = self.0.engine.read(move |ledger| ledger.is_channel(&owned)).wait()?;
        if is_channel { Ok(()) } else { Err(ReconcileError::UnknownChannel(name.into())) }
    }

    /// Finishes the run that a crash or a full disk cut short, if there is one.
    pub(super) fn resume(&self, channel: &mut Channel) -> Result<()> {
        let Some(run) = channel.state.unfinished else { return Ok(()) };
        let mut record = self.record(run)?;
        record.brief.details.resumed = true;
        match self.plan_again(channel, &record) {
            Ok(plan) => self.carry_out(SENDER, channel, record, plan).map(drop),
            // It must not bar the channel's later runs for ever.
            Err(error) if error.is_the_files() => {
                self.open_unreadable(
                    &channel.name,
                    &record.brief.details.file_name,
                    &run.to_string(),
                    &error,
                )?;
                (record.brief.details.state, channel.state.unfinished) = (RunState::Failed, None);
                self.keep(SENDER, &mut record, |_| channel.document()).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    fn plan_again(&self, channel: &Channel, record: &Record) -> Result<Plan> {
        let (days, source) =
            (record.brief.days, Source::file(self.0.blobs.checked_file(record.file)?)?);
        let planner = Planner {
            engine: &self.0.engine,
            channel: &channel.name,
            profile: &record.profile,
            memory: &channel.memory()?,
            from: Some(days.first),
            date: Some(days.last),
            otherwise: None,
        };
        let mut plan = planner.plan(&source)?;
        plan.approve(&record.approved);
        Ok(plan)
    }

    fn carry_out(
        &self,
        by: &str,
        channel: &mut Channel,
        mut record: Record,
        mut plan: Plan,
    ) -> Result<Planned> {
        let days = plan.days();
        record.brief.details.state = RunState::Stopped;
        if let Ok(work) = plan.work() {
            channel.set_memory(work.memory().clone())?;
            (record.brief.details.state, record.report, record.rows) =
                (RunState::Applying, None, None);
            let run = self.keep(by, &mut record, |run| {
                channel.state.unfinished = Some(run);
                channel.document()
            })?;
            for (subject, message) in self.submit(by, work)? {
                plan.refused(subject, &message);
            }
            self.update_cases(channel, run, &plan)?;
            if !plan.is_partial() {
                self.withdraw_awaited(channel, run, days)?;
            }
            record.brief.details.state = RunState::Applied;
        }

        let (report, mut rows) = (plan.report()?, self.0.blobs.writer()?);
        plan.save_rows(&mut rows)?;
        (record.brief.counts, record.rows) = (report.counts, Some(rows.finish()?));
        record.report = Some(self.0.blobs.put(encode(&report).as_bytes())?);
        let (is_stopped, mut replaced) = (!report.stops.is_empty(), None);
        let run = self.keep(by, &mut record, |run| {
            channel.state.unfinished.take_if(|unfinished| *unfinished == run);
            if is_stopped {
                replaced =
                    channel.state.stopped.insert(days.last, run).filter(|other| *other != run);
            }
            channel.document()
        })?;
        if is_stopped {
            self.open_stopped(run, &report, replaced)?;
        }
        tracing::info!(run, channel = channel.name, %days, is_stopped, counts = ?report.counts, "reconciled");
        Ok(Planned { reported: Reported { report, details: record.brief.details }, plan })
    }

    /// Returns the actions that the ledger refused, each with the reason.
    fn submit(&self, by: &str, work: Work) -> Result<Vec<(Subject, String)>> {
        let (sender, mut actions, mut refusals) =
            (by.into(), work.actions().peekable(), Vec::new());
        while actions.peek().is_some() {
            let (mut commands, mut subjects, arena) = (Commands::new(), Vec::new(), Arena::new());
            for action in actions.by_ref().take(BATCH_OPERATIONS) {
                let (json, mut fields) = (encode(&action), Fields::new());
                let read = fields.read_json(&json);
                let (map, push) = (self.0.map.as_deref(), |it: &Operation<'_>| commands.push(it));
                match read.and_then(|()| crate::split::route(map, &fields.operation(&arena)?, push))
                {
                    Ok(()) => subjects.push(action.subject()),
                    Err(problem) => refusals.push((action.subject(), problem.to_string())),
                }
            }
            let receipts = self.0.engine.submit(&sender, commands)?.receipts;
            for (subject, receipt) in subjects.into_iter().zip(receipts) {
                match receipt.outcome {
                    // Someone else has just done what this run was about to.
                    Err(problem) if problem.code == Code::AlreadyReversed => {}
                    Err(problem) => refusals.push((subject, problem.to_string())),
                    Ok(_) => {}
                }
            }
        }
        Ok(refusals)
    }
}

fn approvable(stops: &[Stop]) -> Vec<Stop> {
    stops.iter().filter(|stop| stop.can_be_approved()).cloned().collect()
}
