//! What the server does by itself: it finishes runs that were cut short, runs the files that arrive
//! in a channel's folder, and notices a statement that has not come.
//!
//! The folder is only ever read. A document for each file says that it has been dealt with.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::{self, Date};
use reconcile::Profile;
use reconcile::plan::{Calendar, Days, PlanError};

use super::channel::{self, State};
use super::{
    ChannelSettings, FILE_BYTES_MAX, Intent, Reconciler, Request, Result, SENDER, decode, encode,
};
use crate::documents;

/// A file is run once it has stayed the same from one look to the next.
const LOOK_EVERY: Duration = Duration::from_secs(2);
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(20);
const FILE_PREFIX: &str = "reconcile/file/";
/// What programs call a file that they are still writing.
const UNFINISHED: [&str; 6] = [".part", ".partial", ".filepart", ".tmp", ".crdownload", "~"];

/// One version of a file. They sort oldest first, so a corrected file is run after the original.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Arrival {
    modified: Timestamp,
    name: std::ffi::OsString,
    bytes: u64,
}

struct Watched {
    channel: String,
    settings: ChannelSettings,
    last_look: HashSet<Arrival>,
    dealt_with: HashSet<Arrival>,
}

impl Reconciler {
    /// Starts the thread, which does nothing while `may_run` says no, and ends with the reconciler.
    pub fn watch(&self, may_run: impl Fn() -> bool + Send + 'static) {
        let watched = |(channel, settings): (&String, &ChannelSettings)| {
            let (last_look, dealt_with) = Default::default();
            Watched { channel: channel.clone(), settings: settings.clone(), last_look, dealt_with }
        };
        let mut channels: Vec<_> = self.0.channels.iter().map(watched).collect();
        let shared = Arc::downgrade(&self.0);
        std::thread::spawn(move || {
            while let Some(reconciler) = shared.upgrade().map(Self) {
                let mut pause = LOOK_EVERY;
                if reconciler.0.engine.health().is_ok() && may_run() {
                    let mut note = |channel: &str, result: Result<()>| {
                        if let Err(error) = result {
                            tracing::warn!(channel, %error, "reconciliation will be tried again");
                            pause = PAUSE_AFTER_ERROR;
                        }
                    };
                    note("", reconciler.resume_all());
                    for watched in &mut channels {
                        let result = reconciler.look(watched, Timestamp::now());
                        note(&watched.channel, result);
                    }
                }
                drop(reconciler);
                std::thread::sleep(pause);
            }
        });
    }

    fn resume_all(&self) -> Result<()> {
        for found in documents::scan(&self.0.engine, channel::PREFIX) {
            let (key, document) = found?;
            let name = &key[channel::PREFIX.len()..];
            if decode::<State>(&key, document.body.as_bytes())?.unfinished.is_some()
                && !self.is_held(name)
            {
                self.resume(&mut self.take(name)?)?;
            }
        }
        Ok(())
    }

    fn look(&self, watched: &mut Watched, now: Timestamp) -> Result<()> {
        let Watched { channel, settings, last_look, dealt_with } = watched;
        let is_idle = settings.folder.is_none() && settings.run_at.is_none();
        if is_idle || self.check_channel(channel).is_err() {
            return Ok(());
        }
        let profile = self.profile_for(channel, None, Profile::default())?;
        let due = settings.run_at.map(|run_at| Due::latest(&profile, run_at, now)).transpose()?;
        // A folder that cannot be read must still lead to the case of a missing statement.
        let listed = settings.folder.as_deref().map_or(Ok(HashSet::new()), arrivals);
        let (found, listed) =
            listed.map_or_else(|error| (HashSet::new(), Err(error)), |found| (found, Ok(())));
        dealt_with.retain(|arrival| found.contains(arrival));
        let is_due =
            |it: &&Arrival| due.as_ref().is_none_or(|due| due.is_today || it.modified <= due.at);
        let mut waiting: Vec<_> = found.difference(dealt_with).filter(is_due).cloned().collect();
        waiting.sort();
        let before = std::mem::replace(last_look, found);
        let settled = waiting.iter().take_while(|arrival| before.contains(arrival)).count();
        for (arrival, folder) in waiting[..settled].iter().zip(settings.folder.iter().cycle()) {
            self.run_arrival(channel, folder, arrival)?;
            dealt_with.insert(arrival.clone());
        }
        if let Some(due) = due.filter(|_| settled == waiting.len()) {
            self.notice_missing(channel, &profile, due.day)?;
        }
        Ok(listed?)
    }

    fn run_arrival(&self, channel: &str, folder: &Path, arrival: &Arrival) -> Result<()> {
        let file_name = arrival.name.to_string_lossy().into_owned();
        let version = format!("{}/{}", arrival.modified, arrival.bytes);
        let key = |what: &str| format!("{FILE_PREFIX}{channel}:{what}");
        let by_name = key(&format!("{file_name}/{version}"));
        if self.document::<Option<u64>>(by_name.clone())?.is_some() {
            return Ok(());
        }
        let mut file = self.0.blobs.writer()?;
        if arrival.bytes > FILE_BYTES_MAX {
            let why = format!("it is over {FILE_BYTES_MAX} bytes, which is the limit");
            return self.open_unreadable(channel, &file_name, &version, &why);
        }
        match File::open(folder.join(&arrival.name)) {
            Ok(opened) => io::copy(
                &mut io::BufReader::with_capacity(1 << 20, opened.take(arrival.bytes)),
                &mut file,
            )?,
            Err(error) => return self.open_unreadable(channel, &file_name, &version, &error),
        };
        // A file that is copied in again must not undo the corrected one that followed it.
        let by_content = key(&format!("{file_name}/{}", file.hash()));
        let mut run = self.document::<Option<u64>>(by_content.clone())?.flatten();
        if run.is_none() {
            let (channel_name, otherwise) = (channel.into(), date_in_name(&file_name));
            let request = Request {
                channel: channel_name,
                file_name: file_name.clone(),
                otherwise,
                intent: Intent::Apply,
                ..Request::default()
            };
            match self.run(SENDER, request, file) {
                Ok(planned) => run = planned.reported.details.run,
                Err(error) if error.is_the_files() => {
                    self.open_unreadable(channel, &file_name, &version, &error)?
                }
                Err(error) => return Err(error),
            }
        }
        self.write(SENDER, &[by_name, by_content].map(|key| (key, Some(encode(&run)))))
    }

    /// Opens a case for each day up to `last` that has fallen due since the last call, unseen.
    fn notice_missing(&self, name: &str, profile: &Profile, last: Date) -> Result<()> {
        let state = self.document::<State>(format!("{}{name}", channel::PREFIX))?;
        if state.is_some_and(|state| state.due_through >= Some(last)) {
            return Ok(());
        }
        let mut channel = self.take(name)?;
        let first = channel.state.due_through.and_then(|day| day.tomorrow().ok()).unwrap_or(last);
        let memory = channel.memory()?;
        for day in (Days { first, last }).iter().filter(|day| !profile.rules.is_closed(*day)) {
            if !memory.has_seen(day) && !channel.state.stopped.contains_key(&day) {
                self.open_missing(name, day)?;
            }
        }
        channel.state.due_through = Some(last);
        self.write(SENDER, &[channel.document()])
    }
}

/// The last time at which a statement fell due.
#[derive(Debug, PartialEq)]
struct Due {
    at: Timestamp,
    /// From then until midnight, a file is run as soon as it comes.
    is_today: bool,
    /// The last business day that had ended by then.
    day: Date,
}

impl Due {
    fn latest(profile: &Profile, run_at: civil::Time, now: Timestamp) -> Result<Self, PlanError> {
        let calendar = Calendar::of(profile)?;
        let today = calendar.zone.to_datetime(now).date();
        let on = |date: Date| calendar.zone.to_timestamp(date.to_datetime(run_at));
        let is_today = on(today)? <= now;
        let at = on(if is_today { today } else { today.yesterday()? })?;
        Ok(Self { at, is_today, day: calendar.day_of(at.into()).yesterday()? })
    }
}

fn arrivals(folder: &Path) -> io::Result<HashSet<Arrival>> {
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", folder.display()));
    let mut found = HashSet::new();
    for entry in fs::read_dir(folder).map_err(named)? {
        let entry = entry.map_err(named)?;
        let text = entry.file_name().to_string_lossy().to_lowercase();
        let is_hidden =
            text.starts_with(['.', '~']) || UNFINISHED.iter().any(|end| text.ends_with(end));
        // One that has just been moved away is no fault.
        if let Ok(metadata) = fs::metadata(entry.path())
            && metadata.is_file()
            && !is_hidden
        {
            let modified = metadata.modified()?.try_into().map_err(io::Error::other)?;
            found.insert(Arrival { modified, name: entry.file_name(), bytes: metadata.len() });
        }
    }
    Ok(found)
}

/// The one date in a name such as `bank_20260302.csv` or `2026-03-02.sta`.
fn date_in_name(name: &str) -> Option<Date> {
    let words =
        name.split(|c: char| !c.is_ascii_digit() && c != '-').map(|it| it.trim_matches('-'));
    let mut dates = words.filter_map(|word| word.parse::<Date>().ok());
    dates.next().filter(|_| dates.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_statement_due_is_that_of_the_last_business_day_to_have_ended() {
        for (cutoff, run_at, now, day, is_today) in [
            ("00:00", "07:30", "2026-03-03T07:29+08:00", "2026-03-01", false),
            ("00:00", "07:30", "2026-03-03T07:30+08:00", "2026-03-02", true),
            ("17:00", "18:00", "2026-03-03T19:00+08:00", "2026-03-03", true),
            ("03:00", "02:00", "2026-03-03T02:00+08:00", "2026-03-01", true),
        ] {
            let options = serde_json::json!({"timezone": "+08:00", "cutoff": cutoff});
            let profile = serde_json::from_value(options).unwrap();
            let due = Due::latest(&profile, run_at.parse().unwrap(), now.parse().unwrap()).unwrap();
            assert_eq!((due.day.to_string(), due.is_today), (day.into(), is_today), "{now}");
        }
    }

    #[test]
    fn a_name_gives_a_date_only_if_it_has_just_one() {
        let date = |name| date_in_name(name).map(|date| date.to_string());
        assert_eq!(date("bank-20260302.csv").unwrap(), "2026-03-02");
        assert_eq!(date("4711_2026-03-02.sta").unwrap(), "2026-03-02");
        assert_eq!(date("20260301_20260302.csv"), None);
    }
}
