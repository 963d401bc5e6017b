//! The rules for lines, from the surest to the least sure. Each rule runs over every line that is
//! left before the next begins, so a guess never takes a posting from a certain match.

use foldhash::{HashMap, HashSet};

use super::keys::rebooking;
use super::matcher::{Finding, Found, Matcher};
use super::theirs::Line;
use super::{Cause, Outcome, PlanError, Questions};

/// Shorter words of a text are too likely to equal some reference by chance.
const WORD_BYTES_MIN: usize = 4;
/// A reference in a text may span this many words, as `INV-2026/07` spans three.
const WORDS_MAX: usize = 8;
/// A case shows at most so many postings that would fit.
const CANDIDATES_SHOWN_MAX: usize = 20;

impl<'a> Matcher<'a> {
    /// A batch that we booked as one posting takes all its parts with it.
    pub fn match_whole_batches(&mut self) -> Result<(), PlanError> {
        for batch in &self.sides.theirs.batches {
            let mut whole = self.sides.theirs.get(batch.parts.start);
            whole.amount = batch.amount;
            for reference in &batch.references {
                match self.find(reference, &whole)? {
                    Found::Posting(posting) if self.difference(&whole, posting).is_none() => {
                        let is_free = self.is_free(posting);
                        for part in batch.parts.clone() {
                            if is_free {
                                self.pair(part, posting, Outcome::ByBatch);
                            } else {
                                self.conflict(part, &self.sides.theirs.get(part), posting, None)?;
                            }
                        }
                    }
                    _ => continue,
                }
                break;
            }
        }
        Ok(())
    }

    pub fn match_the_rest(&mut self) -> Result<(), PlanError> {
        let mut left: Vec<_> = (0..self.sides.theirs.len())
            .filter(|line| self.verdicts.lines[*line as usize].is_none())
            .collect();
        let decided = self.postings_matched_by_people();
        self.apply(&mut left, Self::ask_key, |this, index, line| {
            this.by_decision(index, line, &decided)
        })?;
        self.apply(&mut left, Self::ask_reference, Self::by_reference)?;
        self.apply(&mut left, Self::ask_aliases, Self::by_alias)?;
        self.apply(&mut left, |_, _, _, _| {}, Self::by_text)?;
        self.apply(&mut left, Self::ask_aliases, Self::near_miss)?;
        self.by_amount(&left)?;
        left.retain(|line| self.verdicts.lines[*line as usize].is_none());
        let dropped = if left.is_empty() { HashMap::default() } else { self.dropped_postings() };
        self.apply(&mut left, Self::ask_account, |this, index, line| {
            this.bank_only(index, line, &dropped)
        })
    }

    fn apply(
        &mut self,
        left: &mut Vec<u32>,
        ask: fn(&Self, u32, &Line, &mut Questions),
        mut rule: impl FnMut(&mut Self, u32, &Line<'a>) -> Result<(), PlanError>,
    ) -> Result<(), PlanError> {
        let theirs = &self.sides.theirs;
        for lines in left.chunks(Questions::ROWS) {
            let mut questions = Questions::default();
            lines.iter().for_each(|&index| ask(self, index, &theirs.get(index), &mut questions));
            self.ledger.look_ahead(questions)?;
            lines.iter().try_for_each(|&index| rule(self, index, &theirs.get(index)))?;
        }
        left.retain(|line| self.verdicts.lines[*line as usize].is_none());
        Ok(())
    }

    fn ask_key(&self, index: u32, line: &Line, questions: &mut Questions) {
        self.announce(&self.sides.keys.of(index, line), line, questions);
    }

    fn ask_reference(&self, _: u32, line: &Line, questions: &mut Questions) {
        self.announce(line.reference, line, questions);
        self.announce(&rebooking(line.reference), line, questions);
    }

    fn ask_aliases(&self, index: u32, line: &Line, questions: &mut Questions) {
        let own = self.repeated.contains(&index).then_some(line.reference);
        line.aliases().chain(own).for_each(|name| self.announce(name, line, questions));
    }

    fn ask_account(&self, _: u32, line: &Line, questions: &mut Questions) {
        questions.accounts.push(line.account.to_owned());
    }

    fn postings_matched_by_people(&self) -> HashMap<u64, Vec<u32>> {
        let mut postings: HashMap<_, Vec<_>> = HashMap::default();
        if !self.matched_by_people.is_empty() {
            for (posting, row) in (0..)
                .zip(&self.ours.rows)
                .filter(|(_, row)| self.matched_by_people.contains(&row.sequence))
            {
                postings.entry(row.sequence).or_default().push(posting);
            }
        }
        postings
    }

    /// What a person matched, or what was booked under the line's key.
    fn by_decision(
        &mut self,
        index: u32,
        line: &Line,
        decided: &HashMap<u64, Vec<u32>>,
    ) -> Result<(), PlanError> {
        let key = self.sides.keys.of(index, line);
        if let Some(sequences) = self.memory.matches.get(&key) {
            self.verdicts.lines[index as usize] = Some(Outcome::ByPerson);
            for &posting in sequences.iter().filter_map(|sequence| decided.get(sequence)).flatten()
            {
                self.pair(index, posting, Outcome::ByPerson);
            }
            return Ok(());
        }
        match self.find(&key, line)? {
            Found::Posting(posting) => self.booked_for(index, line, posting),
            Found::Refused(message) => self.refused(index, line, &key, &message),
            Found::Nothing => Ok(()),
        }
    }

    fn by_reference(&mut self, index: u32, line: &Line) -> Result<(), PlanError> {
        if line.reference.is_empty() || self.repeated.contains(&index) {
            return Ok(());
        }
        match self.find(line.reference, line)? {
            Found::Posting(posting)
                if self.try_pair(index, line, posting, Outcome::ByReference) => {}
            Found::Posting(posting) => self.conflict(index, line, posting, Some(line.reference))?,
            Found::Refused(message) => self.refused(index, line, line.reference, &message)?,
            Found::Nothing => {}
        }
        Ok(())
    }

    fn by_alias(&mut self, index: u32, line: &Line) -> Result<(), PlanError> {
        for alias in line.aliases() {
            if let Found::Posting(posting) = self.find(alias, line)?
                && self.try_pair(index, line, posting, Outcome::ByReference)
            {
                break;
            }
        }
        Ok(())
    }

    fn named_in_text(&self, line: &Line) -> Vec<u32> {
        let mut named = Vec::new();
        // Banks wrap text anywhere, so a line break may part two words or lie inside one.
        let unwrapped = line.text().contains('\n').then(|| line.text().replace('\n', ""));
        for text in [line.text()].into_iter().chain(unwrapped.as_deref()) {
            for_each_phrase(text, |phrase| named.extend(self.at_hand(phrase, line)));
        }
        named.sort_unstable();
        named.dedup();
        named
    }

    fn by_text(&mut self, index: u32, line: &Line) -> Result<(), PlanError> {
        let mut fitting = self.named_in_text(line);
        fitting
            .retain(|posting| self.is_free(*posting) && self.difference(line, *posting).is_none());
        match fitting[..] {
            [] => {}
            [posting] => self.pair(index, posting, Outcome::ByText),
            _ => self.ambiguous(
                index,
                line,
                "its text names several postings of this amount",
                fitting,
            ),
        }
        Ok(())
    }

    fn ambiguous(&mut self, index: u32, line: &Line, message: &str, mut postings: Vec<u32>) {
        // A booking must leave a line for each posting, which cannot be checked for unseen ones.
        let hides_some = postings.len() > CANDIDATES_SHOWN_MAX && self.is_free(postings[0]);
        postings.truncate(CANDIDATES_SHOWN_MAX);
        let (cause, message) = (Cause::Ambiguous, message.to_owned());
        if hides_some {
            let finding = Finding { cause, message, line: Some(index), postings, book_as: None };
            return self.record(index, line, finding);
        }
        // Under its own reference, so that a late notification of it is a duplicate.
        let is_named = super::is_bookable(line.reference) && !self.repeated.contains(&index);
        self.open_case(
            index,
            line,
            cause,
            message,
            postings,
            is_named.then(|| line.reference.into()),
        );
    }

    /// A line that names a posting but cannot be matched to it must not be booked beside it.
    fn near_miss(&mut self, index: u32, line: &Line) -> Result<(), PlanError> {
        if line.amount.is_zero() {
            return Ok(());
        }
        if self.repeated.contains(&index) {
            let mut postings = Vec::new();
            if let Found::Posting(posting) = self.find(line.reference, line)? {
                self.involve(posting);
                postings.push(posting);
            }
            let message = "its reference is on several lines".into();
            self.open_case(index, line, Cause::SharedReference, message, postings, None);
            return Ok(());
        }
        // A refund or a fee names its payment too, but goes the other way.
        let same_way = |this: &Self, posting| this.difference(line, posting) != Some("direction");
        for alias in line.aliases() {
            match self.find(alias, line)? {
                Found::Posting(posting)
                    if same_way(self, posting)
                        && (self.is_free(posting) || self.difference(line, posting).is_none()) =>
                {
                    return self.conflict(index, line, posting, Some(alias));
                }
                Found::Refused(message) => return self.refused(index, line, alias, &message),
                _ => {}
            }
        }
        let is_near = |posting: &u32| match self.difference(line, *posting) {
            None => line.reference.is_empty() || self.ours.reversed[*posting as usize],
            Some(_) => {
                line.reference.is_empty() && same_way(self, *posting) && self.is_free(*posting)
            }
        };
        match self.named_in_text(line).into_iter().find(is_near) {
            Some(posting) => {
                let name = self.ours.name(posting).to_owned();
                self.conflict(index, line, posting, Some(&name))
            }
            None => Ok(()),
        }
    }

    /// Lines without a reference match on amount, day and account where both sides are alone.
    fn by_amount(&mut self, left: &[u32]) -> Result<(), PlanError> {
        let (theirs, calendar) = (&self.sides.theirs, &self.sides.calendar);
        let unnamed = || {
            left.iter()
                .map(|index| (*index, theirs.get(*index)))
                .filter(|(_, line)| line.reference.is_empty())
        };
        let wants = |line: &Line<'a>| {
            (line.asset, line.amount, calendar.day_of(calendar.time_of(line.when)), line.account)
        };
        let mut groups: HashMap<_, Group> = HashMap::default();
        unnamed().for_each(|(_, line)| groups.entry(wants(&line)).or_default().lines += 1);
        if groups.is_empty() {
            return Ok(());
        }
        let amounts: HashSet<_> = groups.keys().map(|key| key.1).collect();
        let numbers: HashMap<_, _> = groups.keys().copied().zip(0..).collect();
        let mut groups: Vec<_> = groups.into_values().collect();
        for number in (0..self.ours.len())
            .filter(|posting| self.verdicts.postings[*posting as usize].is_none())
        {
            let posting = self.ours.get(number);
            if !amounts.contains(&posting.amount) || !(posting.reversed || self.is_free(number)) {
                continue;
            }
            // It fits the lines that name its account, and those that name none.
            let day = calendar.day_of(posting.at);
            let fitting = [posting.account, ""].map(|account| {
                numbers.get(&(posting.asset, posting.amount, day, account)).copied()
            });
            for group in fitting.into_iter().flatten() {
                let group: &mut Group = &mut groups[group];
                group.is_contested |= !posting.reversed && fitting.iter().all(Option::is_some);
                let list = if posting.reversed { &mut group.reversed } else { &mut group.postings };
                if list.len() <= CANDIDATES_SHOWN_MAX {
                    list.push(number);
                }
            }
        }
        for (index, line) in unnamed() {
            let group = &groups[numbers[&wants(&line)]];
            let candidates =
                if group.postings.is_empty() { &group.reversed } else { &group.postings };
            match candidates[..] {
                [] => {}
                [posting] if group.lines == 1 && !group.is_contested => {
                    if !self.try_pair(index, &line, posting, Outcome::ByAmount) {
                        let name = self.ours.name(posting).to_owned();
                        self.conflict(index, &line, posting, Some(&name))?;
                    }
                }
                _ => {
                    let message =
                        "it has no reference, and its amount and day fit more than one way";
                    self.ambiguous(index, &line, message, candidates.clone());
                }
            }
        }
        Ok(())
    }
}

/// Lines of one asset, amount, day and account, and the postings that fit them.
#[derive(Default)]
struct Group {
    lines: u32,
    postings: Vec<u32>,
    /// They count only where no posting stands.
    reversed: Vec<u32>,
    /// Whether another group wants one of `postings`.
    is_contested: bool,
}

/// Calls `each` with every run of words that could be a reference.
fn for_each_phrase(text: &str, mut each: impl FnMut(&str)) {
    for run in text.split(|c: char| !c.is_ascii_graphic()) {
        let words = run.split(|c: char| !c.is_ascii_alphanumeric()).scan(0, |start, word| {
            let span = *start..*start + word.len();
            *start = span.end + 1;
            Some(span)
        });
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        for (place, first) in words.iter().enumerate() {
            let phrases =
                words[place..].iter().take(WORDS_MAX).map(|last| &run[first.start..last.end]);
            phrases.filter(|phrase| phrase.len() >= WORD_BYTES_MIN).for_each(&mut each);
        }
    }
}
