//! The log and the ledger, as Raft's storage.

use std::collections::BTreeMap;

use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::vote::RaftLeaderId;
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use crate::log::Log;
use crate::machine::StateMachine;
use crate::node::open_replica;
use crate::types::{Entry, LogId, Record, Types, Vote, record_of};

struct Folders;

/// Closes the files before their folder goes.
struct Guard(Log, StateMachine, #[expect(dead_code)] TempDir);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.close();
        self.1.replica.close().unwrap();
    }
}

impl StoreBuilder<Types, Log, StateMachine, Guard> for Folders {
    async fn build(&self) -> Result<(Guard, Log, StateMachine), StorageError<Types>> {
        let folder = TempDir::new().unwrap();
        let (replica, position) = open_replica(folder.path(), Default::default()).unwrap();
        let log = Log::open(folder.path(), 0, false).unwrap();
        let machine = StateMachine::new(replica, position);
        Ok((Guard(log.clone(), machine.clone(), folder), log, machine))
    }
}

#[tokio::test]
async fn openrafts_own_suite_passes() {
    Suite::test_all(Folders).await.unwrap();
}

#[tokio::test]
async fn a_log_opens_as_it_was_left_after_any_appends_truncations_and_purges() {
    for seed in 0..8 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), TempDir::new().unwrap());
        let mut log = Log::open(folder.path(), 1, false).unwrap();
        let (mut model, mut purged, mut term) = (BTreeMap::<u64, (LogId, Vec<u8>)>::new(), None, 1);
        let mut vote = None;
        for _ in 0..60 {
            let last = model.values().next_back().map(|(id, _)| *id).or(purged);
            let next = last.map_or(0, |id: LogId| id.index + 1);
            let some = random.choice(model.values()).map(|(id, _)| *id);
            match (random.u8(..10), some) {
                (0, Some(id)) => {
                    log.truncate_after(Some(id)).await.unwrap();
                    model.retain(|index, _| *index <= id.index);
                    term += 1;
                }
                (1, some) => {
                    // A snapshot may purge past the end.
                    let beyond = LogId::new(RaftLeaderId::new(term, 1), next + 3);
                    let id = *purged.insert(some.filter(|_| random.bool()).unwrap_or(beyond));
                    log.purge(id).await.unwrap();
                    model.retain(|index, _| *index > id.index);
                }
                (2, _) => log.save_vote(vote.insert(Vote::new(term, 1))).await.unwrap(),
                (3, _) => {
                    log.close();
                    log = Log::open(folder.path(), 1, true).unwrap();
                }
                _ => {
                    let log_id = LogId::new(RaftLeaderId::new(term, 1), next);
                    // The log reads only the version that a batch begins with.
                    let mut bytes = vec![engine::Versions::own().newest as u8];
                    bytes.resize(random.usize(1..9000), random.u8(..));
                    model.insert(next, (log_id, bytes.clone()));
                    let payload =
                        EntryPayload::Normal(Record { bytes: bytes.into(), ticket: None });
                    log.blocking_append([Entry { log_id, payload }]).await.unwrap();
                }
            }
            let held = |it: &Entry| (it.log_id, record_of(it).unwrap().bytes.to_vec());
            let entries = log.try_get_log_entries(..).await.unwrap();
            assert!(entries.iter().map(held).eq(model.values().cloned()), "seed {seed}");
            assert_eq!(log.get_log_state().await.unwrap().last_purged_log_id, purged);
            assert_eq!(log.read_vote().await.unwrap(), vote);
        }
        log.close();
    }
}
