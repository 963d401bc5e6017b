//! Several requests in flight, with each account's rows still in the order of the file.
//!
//! Order matters within an account: it is all that sets rows of the same time in their sequence.
//! So an account always takes the same lane, and a lane sends one request at a time. While the
//! server works on one lane's, the others are being filled, sent or checked.

use std::hash::BuildHasher;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard};
use std::thread::{Scope, ScopedJoinHandle};

use anyhow::Result;

use super::files::{Folder, Wanted};
use crate::client::{Client, ServerArgs};
use crate::intake::{Batch, Report};

const LANES: usize = 3;

/// One request's rows, each tagged with its line, and the files for those that the ledger takes.
#[derive(Default)]
pub struct Parcel {
    pub rows: Batch<u64>,
    pub files: Vec<Wanted>,
}

pub struct Lanes<'scope> {
    lanes: Vec<Lane<'scope>>,
}

pub struct Lane<'scope> {
    pub filling: Parcel,
    queue: SyncSender<Parcel>,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

pub fn lock(report: &Mutex<Report>) -> MutexGuard<'_, Report> {
    report.lock().expect("nothing panics while it holds the report")
}

impl<'scope> Lanes<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        server: &ServerArgs,
        folder: &'scope Folder,
        report: &'scope Mutex<Report>,
    ) -> Result<Self> {
        let start = |_| {
            let (client, (queue, parcels)) = (server.connect()?, sync_channel(1));
            let thread = scope.spawn(move || deliver(&client, parcels, folder, report));
            Ok(Lane { filling: Parcel::default(), queue, thread })
        };
        Ok(Self { lanes: (0..LANES).map(start).collect::<Result<_>>()? })
    }

    #[inline]
    pub fn of(&mut self, account: &str) -> &mut Lane<'scope> {
        let hash = foldhash::quality::FixedState::default().hash_one(account);
        &mut self.lanes[hash as usize % LANES]
    }

    /// Sends what has not filled a request.
    pub fn send_rest(&mut self) {
        for lane in &mut self.lanes {
            lane.send();
        }
    }

    /// Waits for what has been sent, and returns what stopped a lane, if anything did.
    pub fn finish(self) -> Result<()> {
        let threads: Vec<_> = self.lanes.into_iter().map(|lane| lane.thread).collect();
        let join = |thread: ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().try_for_each(join)
    }
}

impl Lane<'_> {
    /// Waits for room. False if the lane has stopped, for a cause that [`Lanes::finish`] gives.
    pub fn send(&mut self) -> bool {
        self.queue.send(std::mem::take(&mut self.filling)).is_ok()
    }
}

fn deliver(
    client: &Client,
    parcels: Receiver<Parcel>,
    folder: &Folder,
    report: &Mutex<Report>,
) -> Result<()> {
    for Parcel { mut rows, files } in parcels {
        let outcomes = rows.send(client)?;
        let (mut files, mut taken) = (files.into_iter().peekable(), Vec::new());
        let mut tally = lock(report);
        for (line, outcome) in outcomes {
            let is_in = tally.count(line, outcome)?;
            taken.extend(files.next_if(|wanted| wanted.line == line).filter(|_| is_in));
        }
        drop(tally);
        for wanted in &taken {
            folder.attach(client, wanted)?.count_in(&mut lock(report))?;
        }
    }
    Ok(())
}
