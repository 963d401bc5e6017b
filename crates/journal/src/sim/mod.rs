//! A disk in memory that does the worst that a real one may: it loses power, fails and fills up.
//! The same seed and the same calls give the same faults.

mod file;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;

use self::file::{Change, File};
use crate::{BLOCK_BYTES, Disk, DiskFile};

/// The sorts of call that can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Listing, opening, measuring or reading.
    Read,
    /// Writing, reserving, creating, renaming or removing. A failed write may be partly done.
    Write,
    /// Syncing a file or the folder. A file's unsynced writes fare as in a power cut, so a later
    /// sync does not save them.
    Sync,
}

/// A handle to a simulated folder. Clones share it.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

type Inode = u64;
type Names = BTreeMap<String, Inode>;

#[derive(Clone)]
struct State {
    rng: Rng,
    files: BTreeMap<Inode, File>,
    next_inode: Inode,
    names: Names,
    durable_names: Names,
    /// Each gives a file its one name, or takes it away.
    unsynced_names: Vec<(Inode, Option<String>)>,
    /// Counts power cuts and kills, which close all open files.
    boot: u64,
    calls: u64,
    power_lost_at_call: Option<u64>,
    /// How many calls of each sort are still to succeed before one fails.
    faults: BTreeMap<Fault, u64>,
    capacity_bytes: Option<u64>,
    ignore_syncs: bool,
}

impl SimDisk {
    /// An empty folder on a sound disk of unlimited size.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            files: BTreeMap::new(),
            next_inode: 0,
            names: Names::new(),
            durable_names: Names::new(),
            unsynced_names: Vec::new(),
            boot: 0,
            calls: 0,
            power_lost_at_call: None,
            faults: BTreeMap::new(),
            capacity_bytes: None,
            ignore_syncs: false,
        })))
    }

    /// A separate disk in the same state, unsynced changes included.
    pub fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.state().clone())))
    }

    /// Changes the luck from here on, so that forks of one disk can fare differently.
    pub fn reseed(&self, seed: u64) {
        self.state().rng.seed(seed);
    }

    /// Cuts the power and brings it back. Each unsynced write is dropped, kept or torn by sector, in
    /// any order; each unsynced change of name is dropped or kept. Open files stop working, and
    /// faults that have not yet struck are called off.
    pub fn power_cut(&self) {
        let state = &mut *self.state();
        state.unsynced_names.retain(|_| state.rng.bool());
        state.sync_names();
        state.names.clone_from(&state.durable_names);
        for file in state.files.values_mut() {
            file.interrupt(&mut state.rng);
        }
        state.restart();
    }

    /// As [`SimDisk::power_cut`], but only the process dies: unsynced changes stay visible, and stay
    /// at the mercy of a later cut.
    pub fn kill(&self) {
        self.state().restart();
    }

    /// Loses power at the `nth` next call, counting from 1. That call and all later ones fail, until
    /// [`SimDisk::power_cut`] or [`SimDisk::kill`].
    pub fn lose_power_at(&self, nth: u64) {
        let mut state = self.state();
        state.power_lost_at_call = Some(state.calls + nth.max(1));
    }

    /// Whether the call chosen by [`SimDisk::lose_power_at`] has come.
    pub fn is_power_lost(&self) -> bool {
        self.state().is_power_lost()
    }

    /// Fails the `nth` next call of this sort, counting from 1, once.
    pub fn fail_at(&self, fault: Fault, nth: u64) {
        self.state().faults.insert(fault, nth.saturating_sub(1));
    }

    /// Refuses to let the files grow beyond this total; `None` lifts the limit.
    pub fn set_capacity(&self, capacity_bytes: Option<u64>) {
        self.state().capacity_bytes = capacity_bytes;
    }

    /// Makes every sync succeed and do nothing, to show that a test would notice a missing one.
    pub fn ignore_syncs(&self, ignore: bool) {
        self.state().ignore_syncs = ignore;
    }

    /// The total length of the files.
    pub fn used_bytes(&self) -> u64 {
        self.state().used_bytes()
    }

    /// How many calls have been made on the folder and its files.
    pub fn calls(&self) -> u64 {
        self.state().calls
    }

    /// Every file's name and contents. This does not count as a call.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.state();
        state
            .names
            .iter()
            .map(|(name, inode)| (name.clone(), state.files[inode].visible.clone()))
            .collect()
    }

    /// Changes a file durably behind the journal's back. Panics if there is no such file.
    pub fn damage(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut state = self.state();
        let inode = state.names[name];
        let mut contents = state.files[&inode].visible.clone();
        edit(&mut contents);
        state.files.insert(inode, File::holding(contents));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("a panic left the simulated disk half changed")
    }

    fn call(&self, sort: Fault) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.begin(sort)?;
        Ok(state)
    }

    fn handle(&self, state: &State, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(Handle { disk: self.clone(), inode: state.find(name)?, boot: state.boot }))
    }
}

fn set_name(names: &mut Names, inode: Inode, name: Option<String>) {
    names.retain(|_, named| *named != inode);
    names.extend(name.map(|name| (name, inode)));
}

impl State {
    fn restart(&mut self) {
        self.boot += 1;
        self.power_lost_at_call = None;
        self.faults.clear();
    }

    fn is_power_lost(&self) -> bool {
        self.power_lost_at_call.is_some_and(|call| self.calls >= call)
    }

    /// Counts a call and decides whether it fails.
    fn begin(&mut self, sort: Fault) -> io::Result<()> {
        self.calls += 1;
        if self.is_power_lost() {
            return Err(io::Error::other("simulated loss of power"));
        }
        match self.faults.remove(&sort) {
            Some(0) => return Err(io::Error::other(format!("simulated {sort:?} failure"))),
            Some(left) => _ = self.faults.insert(sort, left - 1),
            None => {}
        }
        Ok(())
    }

    fn find(&self, name: &str) -> io::Result<Inode> {
        self.names.get(name).copied().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn name(&mut self, inode: Inode, name: Option<String>) {
        set_name(&mut self.names, inode, name.clone());
        self.unsynced_names.push((inode, name));
    }

    fn sync_names(&mut self) {
        for (inode, name) in self.unsynced_names.drain(..) {
            set_name(&mut self.durable_names, inode, name);
        }
        self.files.retain(|inode, _| self.durable_names.values().any(|named| named == inode));
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| self.files[inode].visible.len() as u64).sum()
    }
}

impl Disk for SimDisk {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.call(Fault::Read)?.names.keys().rev().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        self.handle(&*self.call(Fault::Read)?, name)
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.call(Fault::Write)?;
        if !state.names.contains_key(name) {
            let inode = state.next_inode;
            state.next_inode += 1;
            state.files.insert(inode, File::default());
            state.name(inode, Some(name.to_owned()));
        }
        self.handle(&state, name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.call(Fault::Write)?;
        state.find(from).map(|inode| state.name(inode, Some(to.to_owned())))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.call(Fault::Write)?;
        state.find(name).map(|inode| state.name(inode, None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.call(Fault::Sync)?;
        if !state.ignore_syncs {
            state.sync_names();
        }
        Ok(())
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }
}

struct Handle {
    disk: SimDisk,
    inode: Inode,
    boot: u64,
}

/// A call on a file, about to be carried out, or botched if its `outcome` is an error.
struct Call<'a> {
    file: &'a mut File,
    rng: &'a mut Rng,
    outcome: io::Result<()>,
    free_bytes: u64,
    ignore_syncs: bool,
}

impl Handle {
    fn call<T>(&self, sort: Fault, act: impl FnOnce(Call) -> io::Result<T>) -> io::Result<T> {
        let state = &mut *self.disk.state();
        let outcome = match state.begin(sort) {
            // Whatever is unsynced waits for the power cut to decide its fate.
            Err(error) if state.is_power_lost() => return Err(error),
            outcome => outcome,
        };
        let free_bytes =
            state.capacity_bytes.map_or(u64::MAX, |bytes| bytes.saturating_sub(state.used_bytes()));
        let file = state.files.get_mut(&self.inode).filter(|_| state.boot == self.boot);
        let file = file.ok_or(ErrorKind::StaleNetworkFileHandle)?;
        act(Call {
            file,
            rng: &mut state.rng,
            outcome,
            free_bytes,
            ignore_syncs: state.ignore_syncs,
        })
    }

    fn change(&self, change: Change) -> io::Result<()> {
        self.call(Fault::Write, |Call { file, rng, outcome, free_bytes, .. }| {
            if change.end().saturating_sub(file.visible.len()) as u64 > free_bytes {
                outcome?;
                return Err(ErrorKind::StorageFull.into());
            }
            let done = if outcome.is_ok() { vec![change] } else { change.remains(rng) };
            done.into_iter().for_each(|change| file.change(change));
            outcome
        })
    }
}

/// Direct I/O would refuse anything else, so a test should not pass with it.
fn assert_aligned(offset: u64, bytes: &[u8]) {
    let all = offset as usize | bytes.len() | bytes.as_ptr().addr();
    assert!(all.is_multiple_of(BLOCK_BYTES), "unaligned I/O");
}

impl DiskFile for Handle {
    fn size_bytes(&self) -> io::Result<u64> {
        self.call(Fault::Read, |call| call.outcome.map(|()| call.file.visible.len() as u64))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        assert_aligned(offset, buffer);
        self.call(Fault::Read, |call| {
            call.outcome?;
            let range = offset as usize..offset as usize + buffer.len();
            buffer.copy_from_slice(call.file.visible.get(range).ok_or(ErrorKind::UnexpectedEof)?);
            Ok(())
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        assert_aligned(offset, bytes);
        self.change(Change::Write { offset: offset as usize, bytes: bytes.to_vec() })
    }

    fn reserve(&self, size_bytes: u64) -> io::Result<()> {
        self.change(Change::Grow { size_bytes: size_bytes as usize })
    }

    fn sync(&self) -> io::Result<()> {
        self.call(Fault::Sync, |call| {
            match call.outcome {
                Ok(()) if call.ignore_syncs => {}
                Ok(()) => call.file.sync(),
                Err(_) => call.file.interrupt(call.rng),
            }
            call.outcome
        })
    }
}
