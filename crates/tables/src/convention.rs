//! Decides each column's decimal mark or date order from the cells that can be read in only one way.
//!
//! The first rows are surveyed when the table is opened. The whole file is surveyed, once, at the
//! first cell that could be read in two ways or that disagrees with them. So a clean file is read
//! in one pass, and no ambiguous cell is ever settled by part of the evidence.

use crate::scan::{Scan, Verdict};
use crate::value::{CONVENTIONS, Conventions, amount};
use crate::{Kind, TableError};

pub(crate) const SAMPLE_ROWS: u64 = 1_000;

/// What a column's cells say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finding {
    /// The conventions that fit the most cells.
    pub best: Conventions,
    /// Whether they fit every cell that any convention fits.
    pub unanimous: bool,
}

#[derive(Clone, Copy, Default)]
struct Votes {
    cells: u64,
    fitting: [u64; CONVENTIONS],
}

impl Votes {
    fn add(&mut self, conventions: Conventions) {
        self.cells += u64::from(conventions != 0);
        for (bit, count) in self.fitting.iter_mut().enumerate() {
            *count += u64::from(conventions >> bit & 1);
        }
    }

    fn finding(self) -> Finding {
        let most = self.fitting.into_iter().max().unwrap_or(0);
        let bits = self.fitting.iter().enumerate().map(|(bit, &n)| u8::from(n == most) << bit);
        Finding { best: bits.sum(), unanimous: most == self.cells }
    }
}

/// Each target's finding over the first `rows_max` rows.
pub(crate) fn survey(from: &Scan, rows_max: u64) -> Result<Vec<Finding>, TableError> {
    let (mut scan, layout, mut rows) = (from.restart(), &from.layout, 0);
    let mut votes = vec![Votes::default(); layout.columns.len()];
    while rows < rows_max
        && let Some(verdict) = scan.advance()?
    {
        rows += 1;
        if !matches!(verdict, Verdict::Row) {
            continue;
        }
        for ((votes, column), kind) in votes.iter_mut().zip(&layout.columns).zip(&layout.kinds) {
            let Some((text, origin)) = column.map(|column| scan.record.get(column)) else {
                continue;
            };
            match kind {
                Kind::Amount => votes.add(amount::read(text, origin).conventions()),
                Kind::Time => votes.add(scan.dates.read(text, origin).conventions()),
                Kind::Text => {}
            }
        }
    }
    let own: Vec<Finding> = votes.into_iter().map(Votes::finding).collect();
    // A column that leaves it open follows the others of its kind: credits follow debits.
    let with_others = |(finding, kind): (&Finding, &Kind)| {
        let alike = own.iter().zip(&layout.kinds).filter(|(_, other)| *other == kind);
        let decided = alike.filter(|(other, _)| other.unanimous);
        let shared = decided.fold(finding.best, |shared, (other, _)| shared & other.best);
        Finding { best: if shared == 0 { finding.best } else { shared }, ..*finding }
    };
    Ok(own.iter().zip(&layout.kinds).map(with_others).collect())
}
