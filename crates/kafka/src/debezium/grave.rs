//! Rows that are deleted and made again, under a rule's own `revision`.
//!
//! Such a row may count from 1 again, and its revision alone cannot tell that from a copy of its
//! first insert. So a deletion leaves a grave, which says when it happened. A later change ranks as
//! its own revision on top of the deletion's, and an earlier one gives way.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::{Drafts, Kind, Memory};
use crate::RecordName;
use crate::mapping::Failure;

/// MySQL gives a change the time at which its statement began, so a time only a little after the
/// deletion's does not outweigh an earlier place in the log.
const CLEARLY_LATER_MS: u64 = 10 * 60 * 1000;

/// When a change happened, as far as its event says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time_ms: Option<u64>,
    /// In the database's log, which may begin again after a failover.
    pub place: Option<u64>,
}

/// The latest deletion of a row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grave {
    pub revision: u64,
    pub moment: Moment,
}

impl Grave {
    /// The revision of a change whose rule gives it `own`. `None` if it came before the deletion.
    pub fn rank(&self, own: u64, kind: Kind, moment: Moment) -> Result<Option<u64>, Failure> {
        let by_place = moment.place.zip(self.moment.place).map(|(at, deleted)| at.cmp(&deleted));
        let times = moment.time_ms.zip(self.moment.time_ms);
        let is_clearly_later =
            times.is_some_and(|(at, deleted)| at.saturating_sub(deleted) > CLEARLY_LATER_MS);
        let unknown = || {
            Failure(
                "the row was deleted at this revision or a higher one, and the event's time and \
                 place in the log do not show whether it was made again since"
                    .into(),
            )
        };
        let is_later = match (by_place, times.map(|(at, deleted)| at.cmp(&deleted))) {
            _ if own > self.revision => true,
            // Its time is when it was read, from a picture that may be far older.
            _ if kind == Kind::Snapshot => by_place == Some(Greater),
            _ if is_clearly_later => true,
            (Some(Greater), Some(Less)) | (Some(Less), Some(Greater)) => return Err(unknown()),
            (Some(order), _) | (None, Some(order @ (Less | Greater))) => order == Greater,
            (None, Some(Equal) | None) if kind == Kind::Delete => false,
            (None, Some(Equal) | None) => return Err(unknown()),
        };
        let worn =
            || Failure("the row has been made again too often for so large a revision".into());
        is_later.then(|| self.revision.checked_add(own + 1).ok_or_else(worn)).transpose()
    }

    /// A deleted record keeps nothing but its revision. So the three figures of a record's grave
    /// are the revisions of three more deleted records, which no history shows.
    pub fn of_record(record: &RecordName, memory: &mut Memory<'_>) -> Option<Self> {
        let revision = memory.revision(mark(record, ""))?;
        let [time_ms, place] = moment_marks(record, revision).map(|mark| memory.revision(mark));
        Some(Self { revision, moment: Moment { time_ms, place } })
    }

    pub fn write_for_record(&self, record: &RecordName, out: &mut Drafts) {
        let figures = [self.moment.time_ms, self.moment.place];
        for (mark, figure) in moment_marks(record, self.revision).into_iter().zip(figures) {
            if let Some(figure) = figure {
                out.mark(mark, figure);
            }
        }
        out.mark(mark(record, ""), self.revision);
    }

    /// As details keep it in their metadata. It is text because JSON's readers round large numbers.
    pub fn to_text(self) -> String {
        let figure = |figure: Option<u64>| figure.map(|it| it.to_string()).unwrap_or_default();
        format!("{}/{}/{}", self.revision, figure(self.moment.time_ms), figure(self.moment.place))
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let mut figures = text.split('/').map(|figure| figure.parse().ok());
        let revision = figures.next()??;
        Some(Self { revision, moment: Moment { time_ms: figures.next()?, place: figures.next()? } })
    }
}

fn mark((account, id): &RecordName, part: &str) -> RecordName {
    (account.clone(), format!("debezium/{}{part}", &blake3::hash(id.as_bytes()).to_hex()[..32]))
}

fn moment_marks(record: &RecordName, revision: u64) -> [RecordName; 2] {
    ["time", "place"].map(|figure| mark(record, &format!("/{revision}/{figure}")))
}
