//! The folder's `CLOCK` file, by which a start tells real downtime from a system clock that jumped.
//!
//! It has the booking time beside the machine's uptime and the id of its boot: the BLAKE3 hash of a
//! [`Reading`], then the reading, filled up with zeros. It is only evidence, so it is never synced,
//! and a ledger opens without it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use model::Time;
use serde::{Deserialize, Serialize};

const FILE: &str = "CLOCK";
/// Always the same, so that the file is written in place and needs no room on a full disk.
const READING_BYTES: usize = 96;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Reading {
    /// Uptimes can be compared only within one boot. Not every system says which it is.
    pub boot: Option<String>,
    pub uptime: Duration,
    pub time: Time,
}

impl Reading {
    pub fn on_this_boot(time: Time, uptime: Duration) -> Self {
        Self { boot: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok(), uptime, time }
    }

    /// `None` in a folder that has never been served, such as a backup. A damaged file still shows
    /// that it has been.
    pub fn load(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join(FILE)).ok()?;
        let whole = bytes.split_first_chunk().filter(|(hash, rest)| blake3::hash(rest) == **hash);
        Some(whole.and_then(|(_, rest)| postcard::from_bytes(rest).ok()).unwrap_or_default())
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let mut bytes = [0; READING_BYTES];
        postcard::to_slice(self, &mut bytes).map_err(io::Error::other)?;
        let file = File::options().write(true).create(true).truncate(false).open(folder.join(FILE));
        file?.write_all_at(&[blake3::hash(&bytes).as_bytes(), &bytes[..]].concat(), 0)
    }

    /// What the booking time would be at `later` if the server had kept running, if that is known.
    pub fn continued_to(&self, later: &Self) -> Option<Time> {
        let is_same_boot = self.boot.is_some() && self.boot == later.boot;
        let passed = later.uptime.checked_sub(self.uptime).filter(|_| is_same_boot)?;
        Some(self.time.after(passed))
    }
}
