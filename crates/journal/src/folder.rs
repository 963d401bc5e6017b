//! The names in the log's folder.

use std::io;

use crate::Disk;

/// A new file has this name until its header is durable.
pub(crate) const NEXT: &str = "next.tmp";

pub(crate) fn segment_name(first: u64) -> String {
    format!("{first:020}.log")
}

pub(crate) fn spare_name(first: u64) -> String {
    format!("{first:020}.spare")
}

/// The numbers of the folder's segments and spares, rising. Other files are none of our business.
#[derive(Default)]
pub(crate) struct Listing {
    pub segments: Vec<u64>,
    pub spares: Vec<u64>,
}

impl Listing {
    pub fn read(disk: &dyn Disk) -> io::Result<Self> {
        let mut names = disk.list()?;
        names.sort_unstable();
        let mut listing = Self::default();
        for name in names {
            match name.split_once('.').and_then(|(number, _)| number.parse().ok()) {
                Some(first) if name == segment_name(first) => listing.segments.push(first),
                Some(first) if name == spare_name(first) => listing.spares.push(first),
                _ => {}
            }
        }
        Ok(listing)
    }
}
