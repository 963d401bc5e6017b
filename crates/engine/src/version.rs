//! Which versions of the ledger a release speaks.
//!
//! One number, [`RULES_VERSION`], stands for all that copies of a ledger must do alike: what a
//! command does, and how a cluster's nodes call each other. Every batch carries it, and the highest
//! that a ledger has applied is *in force* there. A server that stands alone writes its newest. A
//! cluster's leader keeps to the one in force until every member speaks a later one.
//!
//! So a release that changes the rules or the calls raises the number, and keeps the old behaviour
//! for batches and links of the old number. [`OLDEST`] may rise one release later.

use std::fmt;

use ledger::RULES_VERSION;
use serde::{Deserialize, Serialize};

use crate::FORMAT_VERSION;

const OLDEST: u16 = 1;

/// The versions that a release speaks, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    pub oldest: u16,
    pub newest: u16,
}

/// A release does not speak the version in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OtherVersion {
    #[error("version {0} is in force, but the release speaks only {1}; install a newer Tallyhold")]
    TooOld(u16, Versions),
    #[error(
        "version {0} is in force, but the release speaks only {1}; upgrade through each release in \
         turn, starting with one that speaks {0}"
    )]
    TooNew(u16, Versions),
}

impl Versions {
    /// This release's.
    pub fn own() -> Self {
        release().0
    }

    pub fn check(self, in_force: u16) -> Result<(), OtherVersion> {
        if in_force > self.newest {
            Err(OtherVersion::TooOld(in_force, self))
        } else if in_force < self.oldest {
            Err(OtherVersion::TooNew(in_force, self))
        } else {
            Ok(())
        }
    }

    /// The newest that both speak.
    pub fn agree(self, other: Self) -> Option<u16> {
        Some(self.newest.min(other.newest)).filter(|it| *it >= self.oldest.max(other.oldest))
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { oldest, newest } if oldest == newest => write!(out, "{newest}"),
            Self { oldest, newest } => write!(out, "{oldest} to {newest}"),
        }
    }
}

/// The data format of this release's exports.
pub(crate) fn export_format() -> u32 {
    release().1
}

fn release() -> (Versions, u32) {
    #[cfg(debug_assertions)]
    if let Some(pretended) = *pretence::RELEASE {
        return pretended;
    }
    (Versions { oldest: OLDEST, newest: RULES_VERSION }, FORMAT_VERSION)
}

/// Tests of upgrades need a later release, so a debug build can pass for one.
#[cfg(debug_assertions)]
pub(crate) mod pretence {
    use std::sync::LazyLock;

    use super::{RULES_VERSION, Versions};
    use crate::Part;

    /// From the oldest version, the newest and the exports' format, with commas between.
    pub(super) static RELEASE: LazyLock<Option<(Versions, u32)>> = LazyLock::new(|| {
        let text = std::env::var("TALLYHOLD_TEST_RELEASE").ok()?;
        let mut numbers = text.split(',').map(|number| number.parse::<u16>().ok());
        let versions = Versions { oldest: numbers.next()??, newest: numbers.next()?? };
        Some((versions, numbers.next()??.into()))
    });

    /// Its rules give other events, so that a copy which took the wrong ones has another hash.
    pub(crate) fn under_rules(version: u16, part: Part<'_>) -> Part<'_> {
        if version > RULES_VERSION { Part { sender: "later rules", ..part } } else { part }
    }
}

#[cfg(test)]
mod tests {
    use super::Versions;

    #[test]
    fn two_releases_agree_on_the_newest_version_that_both_speak() {
        let all =
            || (1..5).flat_map(|oldest| (oldest..5).map(move |newest| Versions { oldest, newest }));
        for (one, other) in all().flat_map(|one| all().map(move |other| (one, other))) {
            let shared = (1..5).rfind(|&it| one.check(it).and(other.check(it)).is_ok());
            assert_eq!(one.agree(other), shared, "{one} and {other}");
        }
    }
}
