//! Kafka sources that write here directly.
//!
//! Their operations are safe to send again, and a position is kept only after its operations, so a
//! crash repeats a little reading and no row. Every history server may list the same sources. One
//! at a time holds a lease and reads them, which only saves work: two that read at once do no harm.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use connect::Fault;
use kafka::{
    Booking, Destination, Message, Partition, Position, Positions, RecordName, Source, Standing,
    Trouble,
};
use model::{Action, Commands};
use mongodb::bson::doc;
use mongodb::options::ReturnDocument;
use serde::{Deserialize, Serialize};
use service::cases::{Case, Filter};
use service::sources::{KIND, Sources, case_id, case_of};

use crate::Archive;
use crate::error::{Result, damaged};
use crate::layout::{LEASES, POSITIONS};
use crate::session::replacement;
use crate::write::PATIENCE;

/// How long the sources of a server that has died wait for another, by MongoDB's clock.
const LEASE_MS: i64 = 15_000;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// How many cases one transaction opens.
const CASES_AT_ONCE: usize = 200;

#[derive(Serialize, Deserialize)]
struct Kept {
    source: String,
    /// The JSON of a [`Partition`] and its [`Position`].
    body: String,
}

struct Inlet {
    archive: Archive,
    source: Source,
    /// As last counted.
    open_cases: AtomicUsize,
}

impl Standing for Inlet {
    fn details(&self, of: &Action<'_>) -> Result<Option<Box<str>>, Fault> {
        self.archive.session()?.details(of)
    }

    fn revisions(&self, records: &[RecordName]) -> Result<Vec<Option<u64>>, Fault> {
        self.archive.session()?.revisions(records)
    }
}

impl Destination for Inlet {
    fn positions(&self) -> Result<Positions, Fault> {
        let kept = self
            .archive
            .session()?
            .find::<Kept>(POSITIONS, doc! { "source": self.source.name() })?;
        let read = |kept: &Kept| serde_json::from_str::<(Partition, Position)>(&kept.body);
        Ok(kept.iter().map(read).collect::<Result<_, _>>().map_err(|it| damaged(POSITIONS, it))?)
    }

    /// The work is done as the source waits for it, so nothing follows a booking that fails.
    fn book(&self, _: &engine::Series, operations: Commands) -> Booking {
        let (archive, sender) = (self.archive.clone(), format!("source:{}", self.source.name()));
        Box::new(move || Ok(archive.submit(&sender, &operations)?))
    }

    fn log(&self, moved: &Positions, troubles: &[Trouble<'_>]) -> Result<(), Fault> {
        let (mut reader, name) = (self.source.reader(), self.source.name());
        for troubles in troubles.chunks(CASES_AT_ONCE) {
            let case = |trouble| {
                case_of(&self.source, &mut reader, trouble, |bytes| {
                    self.archive.keep_message(bytes)
                })
            };
            let cases = troubles.iter().map(case).collect::<Result<Vec<Case>>>()?;
            self.archive.transact(PATIENCE, |session, head| {
                let known =
                    session.have_cases(&Vec::from_iter(cases.iter().map(|case| case.id)))?;
                let new = cases.iter().zip(known).filter(|(_, is_known)| !is_known);
                session.put_cases(head, &mut Vec::from_iter(new.map(|(case, _)| case.clone())))
            })?;
        }
        if moved.is_empty() {
            return Ok(());
        }
        let statement = |(partition, position): (&Partition, &Position)| {
            let body =
                serde_json::to_string(&(partition, position)).expect("a position always encodes");
            let id =
                doc! { "source": name, "topic": &partition.topic, "partition": partition.number };
            replacement(id, &Kept { source: name.into(), body })
        };
        Ok(self.archive.transact(PATIENCE, |session, _| {
            session.update(POSITIONS, moved.iter().map(statement)).map(drop)
        })?)
    }

    fn have_cases(&self, messages: &[Message<'_>]) -> Result<Vec<bool>, Fault> {
        let ids: Vec<_> = messages.iter().map(|message| case_id(&self.source, message)).collect();
        Ok(self.archive.session()?.have_cases(&ids)?)
    }

    fn standing(&self) -> &dyn Standing {
        self
    }

    fn open_cases(&self) -> usize {
        self.open_cases.load(Relaxed)
    }
}

/// Reads each source while this server has its lease. Dropping this stops them, and gives the
/// leases up.
pub struct Reading {
    stop: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Archive {
    pub fn read_sources(&self, sources: &Sources) -> Reading {
        let inlet = |source: &Source| {
            Arc::new(Inlet { archive: self.clone(), source: source.clone(), open_cases: 0.into() })
        };
        let (inlets, (stop, stopped)) =
            (Vec::from_iter(sources.iter().map(inlet)), mpsc::channel());
        let thread = std::thread::Builder::new()
            .name("leases".into())
            .spawn(move || hold_leases(&inlets, &stopped));
        Reading { stop: Some(stop), thread: Some(thread.expect("the system allows a thread")) }
    }

    /// Takes or renews the lease for `duration_ms`, unless another has it. Says whether it did.
    fn lease(&self, source: &str, holder: i64, duration_ms: i64) -> Result<bool> {
        // A missing `until` is less than any time.
        let is_free =
            doc! { "$or": [{ "$eq": ["$holder", holder] }, { "$lt": ["$until", "$$NOW"] }] };
        let taken =
            doc! { "_id": "$_id", "holder": holder, "until": { "$add": ["$$NOW", duration_ms] } };
        let take = vec![doc! { "$replaceWith": { "$cond": [is_free, taken, "$$ROOT"] } }];
        let leases = self.collection(LEASES);
        let take = leases.find_one_and_update(doc! { "_id": source }, take).upsert(true);
        let lease = self.wait(async { Ok(take.return_document(ReturnDocument::After).await?) })?;
        Ok(lease.is_some_and(|lease| lease.get_i64("holder").is_ok_and(|it| it == holder)))
    }
}

fn hold_leases(inlets: &[Arc<Inlet>], stopped: &mpsc::Receiver<()>) {
    let (holder, mut running) = (fastrand::i64(..), Vec::from_iter(inlets.iter().map(|_| None)));
    loop {
        for (inlet, running) in inlets.iter().zip(&mut running) {
            let Inlet { archive, source, open_cases } = &**inlet;
            if let Ok(count) = archive.count_cases(Filter { kind: Some(KIND), ..Filter::OPEN }) {
                open_cases.store(count, Relaxed);
            }
            match archive.lease(source.name(), holder, LEASE_MS) {
                Ok(true) if running.is_none() => *running = Some(source.start(inlet.clone())),
                Ok(true) => {}
                Ok(false) => *running = None,
                // A source that is running reports the outage itself.
                Err(error) if running.is_none() => {
                    tracing::warn!(source = source.name(), %error, "its lease cannot be had")
                }
                Err(_) => {}
            }
        }
        if stopped.recv_timeout(RENEWAL_INTERVAL) != Err(mpsc::RecvTimeoutError::Timeout) {
            break;
        }
    }
    for (inlet, running) in inlets.iter().zip(running) {
        if running.map(drop).is_some() {
            // If this fails, the lease runs out.
            drop(inlet.archive.lease(inlet.source.name(), holder, -1));
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.stop = None;
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join)
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}
