//! Where channels and single payments stand. These reads never wait for a run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use ledger::Ledger;
use model::Event;
use reconcile::plan::Standing;

use super::channel::{PREFIX, State};
use super::{Brief, Reconciler, Result, RunState, postings};
use crate::search;

const RUNS_AT_A_TIME: usize = 200;

/// What one channel's statements have made of an operation.
pub struct Reconciled {
    pub channel: String,
    pub standing: Standing,
    /// The last day of the statement that says so, and the latest run that applied it.
    pub day: Option<Date>,
    pub run: Option<u64>,
}

impl Reconciler {
    /// Every channel, with its latest run if it has had one.
    pub fn latest_runs(&self) -> Result<BTreeMap<String, Option<Brief>>> {
        let channels = search::channels(&self.0.engine)?;
        let mut latest: BTreeMap<_, _> = channels.iter().map(|it| (it.clone(), None)).collect();
        let with_state = move |ledger: &Ledger| {
            let has_state = |name: &String| ledger.document(&format!("{PREFIX}{name}")).is_some();
            channels.into_iter().filter(has_state).collect()
        };
        let mut wanted: BTreeSet<String> = self.0.engine.read(with_state).wait()?;
        let mut before = None;
        while !wanted.is_empty() {
            let page = self.runs(None, before, RUNS_AT_A_TIME)?;
            for run in page.runs {
                if wanted.remove(&run.channel) {
                    latest.insert(run.channel.clone(), Some(run));
                }
            }
            let Some(next) = page.next else { break };
            before = Some(next);
        }
        Ok(latest)
    }

    /// One answer for each channel that `event` moved money through. The server's own channels
    /// have no statements unless someone runs one, and are left out until then.
    pub fn reconciled(&self, event: &Event<'_>, is_reversed: bool) -> Result<Vec<Reconciled>> {
        let sides = event.movements.iter().filter_map(|it| Some([it.from.account, it.to?.account]));
        let mut channels: BTreeSet<String> = sides.flatten().map(Into::into).collect();
        let only_channels = move |ledger: &Ledger| {
            channels.retain(|name| ledger.is_channel(name));
            channels
        };
        let mut all = Vec::new();
        for channel in self.0.engine.read(only_channels).wait()? {
            let state: Option<State> = self.document(format!("{PREFIX}{channel}"))?;
            let posting = postings::of_event(event, &channel).next();
            let Some(mut posting) = posting.filter(|_| state.is_some() || !self.is_own(&channel))
            else {
                continue;
            };
            posting.reversed = is_reversed;
            let (standing, day) =
                state.unwrap_or_default().memory(&self.0.blobs)?.standing(&posting);
            let run = day.map(|day| self.applied_run(&channel, day)).transpose()?.flatten();
            all.push(Reconciled { channel, standing, day, run });
        }
        Ok(all)
    }

    fn is_own(&self, channel: &str) -> bool {
        let is_of_split =
            channel == crate::split::CLEARING || channel.starts_with(model::LEDGER_PREFIX);
        channel == model::WORLD || (is_of_split && self.0.map.is_some())
    }

    fn applied_run(&self, channel: &str, day: Date) -> Result<Option<u64>> {
        let page = self.runs_where(None, 1, |run| {
            run.channel == channel && run.days.last == day && run.details.state == RunState::Applied
        })?;
        Ok(page.runs.first().and_then(|run| run.details.run))
    }
}
