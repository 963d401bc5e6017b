//! The state of a run while it is planned, and the pass that settles nearly every line.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use model::Time;

use super::index::NONE;
use super::memory::Witnesses;
use super::theirs::Line;
use super::{
    Cause, Ledger, Memory, Ours, Outcome, Past, PlanError, Questions, Reversal, Run, Sides,
    reversal_id,
};

/// Postings are fetched this many at a time, so that their cache misses overlap.
const BLOCK_LINES: usize = 64;
/// A reference and an account together, which may reach into a second cache line.
const NAMES_BYTES_USUAL: usize = 32;

/// A case as row numbers.
#[derive(Debug)]
pub(super) struct Finding {
    pub cause: Cause,
    pub message: String,
    pub line: Option<u32>,
    pub postings: Vec<u32>,
    pub book_as: Option<String>,
}

/// What has been concluded so far.
#[derive(Debug, Default)]
pub(super) struct Verdicts {
    pub lines: Vec<Option<Outcome>>,
    /// For a matched line, its posting.
    pub partners: Vec<u32>,
    pub postings: Vec<Option<Outcome>>,
    pub findings: Vec<Finding>,
}

/// What a reference leads to.
pub(super) enum Found {
    Nothing,
    Posting(u32),
    Refused(String),
}

pub(super) struct Matcher<'a> {
    pub run: &'a Run<'a>,
    pub sides: &'a Sides,
    pub ours: Ours,
    pub memory: &'a Memory,
    pub ledger: &'a dyn Ledger,
    pub span: Range<Time>,
    /// The statements of other days, and the earlier ones of these days.
    pub others: Witnesses<'a>,
    pub former: Witnesses<'a>,
    pub matched_by_people: HashSet<u64>,
    pub verdicts: Verdicts,
    /// Postings that the ledger supplied after ours were indexed.
    pub fetched: HashMap<String, u32>,
    /// Lines whose reference is on other lines too.
    pub repeated: HashSet<u32>,
    /// References that this statement's lines are still to be booked under, as marks.
    pub awaited: Vec<u64>,
}

/// Adds the carried postings that lie outside the window, as the ledger now has them.
pub(super) fn add_carried(
    ours: &mut Ours,
    run: &Run,
    memory: &Memory,
    ledger: &dyn Ledger,
) -> Result<(), PlanError> {
    let mut absent: HashSet<_> = memory.carried.iter().map(|posting| posting.sequence).collect();
    if !absent.is_empty() {
        for row in &ours.rows {
            absent.remove(&row.sequence);
        }
    }
    let absent: Vec<_> =
        memory.carried.iter().filter(|posting| absent.contains(&posting.sequence)).collect();
    for postings in absent.chunks(Questions::ROWS) {
        let ids = postings.iter().flat_map(|posting| reversal_ids(posting, run.channel)).collect();
        ledger.look_ahead(Questions { ids, ..Questions::default() })?;
        for &posting in postings {
            let [of, id] = reversal_ids(posting, run.channel);
            let reversed = ledger.reversal(&of, &id)? == Reversal::Done;
            ours.push(&super::Posting { reversed, ..posting.clone() })?;
        }
    }
    Ok(())
}

/// The id of a posting's operation, and the id under which a run reverses that.
pub(super) fn reversal_ids(
    posting: &super::Posting<impl AsRef<str>>,
    channel: &str,
) -> [String; 2] {
    [posting.name.id(channel), reversal_id(posting.sequence)]
}

/// Pairs each line with the one posting that may have its reference.
/// Also returns the lines whose reference repeats.
pub(super) fn join(ours: &mut Ours, theirs: &mut super::Theirs) -> (Vec<u32>, HashSet<u32>) {
    ours.store.index.sort();
    theirs.store.index.sort();
    let (partners, crowded) = theirs.store.index.pair(theirs.len(), &ours.store.index);
    theirs.store.index = Default::default();
    let mut counts: HashMap<&str, u32> = HashMap::default();
    for &line in &crowded {
        *counts.entry(theirs.reference(line)).or_default() += 1;
    }
    let repeated = crowded.into_iter().filter(|line| counts[theirs.reference(*line)] > 1).collect();
    (partners, repeated)
}

impl Matcher<'_> {
    /// Matches each line that agrees with its partner in everything. The other rules would come
    /// to the same result for these lines, only more slowly.
    pub fn match_plain_pairs(&mut self) -> Result<(), PlanError> {
        let theirs = &self.sides.theirs;
        let assets = theirs.store.assets.iter().map(|asset| self.ours.store.asset_number(asset));
        let assets = assets.collect::<Result<Vec<_>, _>>()?;
        let mut lines = std::mem::take(&mut self.verdicts.lines);
        let (ours, others, by_people, partners) =
            (&self.ours, &self.others, &self.matched_by_people, &self.verdicts.partners);
        // As bits, since a byte for each posting would be two more cache misses for each line.
        let is_barred = |(reversed, taken): (&bool, &Option<_>)| *reversed | taken.is_some();
        let barred: Vec<u64> = (ours.reversed.chunks(64).zip(self.verdicts.postings.chunks(64)))
            .map(|(reversed, taken)| reversed.iter().zip(taken).map(is_barred))
            .map(|bits| bits.rfold(0, |word, bit| word << 1 | u64::from(bit)))
            .collect();
        let verify = |first: usize, outcomes: &mut [Option<Outcome>]| {
            let (mut block, mut words) = ([(0, 0, 0); BLOCK_LINES], 0);
            for (start, outcomes) in
                (first..).step_by(BLOCK_LINES).zip(outcomes.chunks_mut(BLOCK_LINES))
            {
                // Two short loops touch each posting and its text. Their loads do not wait for
                // each other, and leave everything in the cache for the third.
                let mut count = 0;
                for (line, &partner) in (start..).zip(&partners[start..start + outcomes.len()]) {
                    let partner = partner as usize;
                    if let Some(posting) = ours.rows.get(partner) {
                        block[count] = (line, partner, posting.start as usize);
                        words ^= posting.sequence ^ u64::from(posting.asset);
                        count += usize::from(barred[partner / 64] >> (partner % 64) & 1 == 0);
                    }
                }
                let byte =
                    |at: usize| ours.store.text.as_bytes().get(at).map_or(0, |it| u64::from(*it));
                block[..count]
                    .iter()
                    .for_each(|&(.., text)| words ^= byte(text) ^ byte(text + NAMES_BYTES_USUAL));
                for &(line, partner, _) in &block[..count] {
                    let (row, posting) = (&theirs.rows[line], &ours.rows[partner]);
                    let ((reference, stated_account), (name, account)) =
                        (theirs.names(row), ours.names(posting));
                    if reference == name
                        && (stated_account.is_empty() || stated_account == account)
                        && assets[usize::from(row.asset)] == posting.asset
                        && theirs.store.is_same(row.amount, &ours.store, posting.amount)
                        && others.had(posting, name).is_none()
                        && !by_people.contains(&posting.sequence)
                    {
                        outcomes[line - start].get_or_insert(Outcome::ByReference);
                    }
                }
            }
            std::hint::black_box(words);
        };
        let half = lines.len() / 2;
        let (early, late) = lines.split_at_mut(half);
        std::thread::scope(|scope| {
            scope.spawn(|| verify(0, early));
            verify(half, late);
        });
        for (outcome, partner) in lines.iter().zip(&mut self.verdicts.partners) {
            match outcome {
                Some(Outcome::ByReference) => self.verdicts.postings[*partner as usize] = *outcome,
                Some(Outcome::ByBatch) => {}
                _ => *partner = NONE,
            }
        }
        self.verdicts.lines = lines;
        Ok(())
    }

    /// The posting of this name among those at hand. Of an operation's several, one that fits.
    pub fn at_hand(&self, name: &str, line: &Line) -> Option<u32> {
        let named = self
            .ours
            .store
            .index
            .candidates(name)
            .filter(|posting| self.ours.name(*posting) == name);
        let best = named.min_by_key(|posting| {
            (!self.is_free(*posting), self.difference(line, *posting).is_some())
        });
        best.or_else(|| self.fetched.get(name).copied())
    }

    /// Tells the ledger that [`Matcher::find`] may soon be asked for `reference`.
    pub fn announce(&self, reference: &str, line: &Line, questions: &mut Questions) {
        if super::is_bookable(reference) && self.at_hand(reference, line).is_none() {
            questions.ids.push(super::Name::Reference(reference).id(self.run.channel));
        }
    }

    /// Looks among the postings at hand, then in the ledger.
    pub fn find(&mut self, reference: &str, line: &Line) -> Result<Found, PlanError> {
        if let Some(posting) = self.at_hand(reference, line) {
            return Ok(Found::Posting(posting));
        }
        if !super::is_bookable(reference) {
            return Ok(Found::Nothing);
        }
        Ok(match self.ledger.reference(reference)? {
            Past::Unknown => Found::Nothing,
            Past::Refused(message) => Found::Refused(message),
            Past::Booked(posting) => {
                let number = self.ours.len();
                self.ours.push(&posting)?;
                self.verdicts.postings.push(None);
                self.fetched.insert(reference.to_owned(), number);
                Found::Posting(number)
            }
        })
    }

    /// The day of another statement that had this posting.
    pub fn had_elsewhere(&self, posting: u32) -> Option<Date> {
        self.others.had(&self.ours.rows[posting as usize], self.ours.name(posting))
    }

    /// Whether a line may still take this posting.
    pub fn is_free(&self, posting: u32) -> bool {
        let index = posting as usize;
        self.verdicts.postings[index].is_none()
            && !self.ours.reversed[index]
            && !self.matched_by_people.contains(&self.ours.rows[index].sequence)
            && self.had_elsewhere(posting).is_none()
    }

    /// The first thing in which a line and a posting differ.
    pub fn difference(&self, line: &Line, posting: u32) -> Option<&'static str> {
        let posting = self.ours.get(posting);
        if line.asset != posting.asset {
            Some("asset")
        } else if line.amount.is_negative() != posting.amount.is_negative() {
            Some("direction")
        } else if line.amount != posting.amount {
            Some("amount")
        } else if !line.account.is_empty() && !line.is_fee && line.account != posting.account {
            Some("account")
        } else {
            None
        }
    }

    pub fn pair(&mut self, line: u32, posting: u32, how: Outcome) {
        self.verdicts.lines[line as usize] = Some(how);
        self.verdicts.partners[line as usize] = posting;
        self.verdicts.postings[posting as usize] = Some(how);
    }

    /// Pairs them if the posting is free and they agree.
    pub fn try_pair(&mut self, index: u32, line: &Line, posting: u32, how: Outcome) -> bool {
        let fits = self.is_free(posting) && self.difference(line, posting).is_none();
        if fits {
            self.pair(index, posting, how);
        }
        fits
    }
}
