//! The ledger as one would write it with no thought of speed, to check the real one against.
//!
//! It shares the vocabulary of `model` and none of the logic. It keeps every hold for ever, finds
//! an id by reading its whole history, and undoes a refusal by throwing a copy of its state away.

mod holds;
mod money;
mod setup;

use std::collections::{BTreeMap, BTreeSet};

use model::{
    Action, Applied, Code, Command, Decimal, HoldRecord, HoldState, Movement, Operation, Put,
    Sequence, Status, Time, WORLD,
};

pub type Name = &'static str;
type Decided<T = ()> = Result<T, Code>;

#[derive(Clone, Default)]
pub struct State {
    pub scales: BTreeMap<Name, u8>,
    pub accounts: BTreeMap<Name, Account>,
    /// Each customer's metadata.
    pub customers: BTreeMap<Name, Name>,
    /// By account and asset.
    pub balances: BTreeMap<(Name, Name), Balance>,
    /// Open and ended, oldest first.
    pub holds: Vec<Hold>,
    cancelled_unseen: BTreeSet<Name>,
}

#[derive(Clone)]
pub struct Account {
    pub status: Status,
    pub channel: bool,
    pub open_on_deposit: bool,
    pub customers: BTreeSet<Name>,
    pub metadata: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Balance {
    pub available: i128,
    pub frozen: i128,
    pub overdraft: i128,
    pub version: u64,
}

#[derive(Clone, Copy)]
pub struct Hold {
    pub account: Name,
    pub asset: Name,
    pub record: HoldRecord<'static>,
}

/// What an event must say.
#[derive(Clone, Debug)]
pub struct Entry {
    pub sequence: Sequence,
    pub booked_at: Time,
    pub sender: Name,
    pub command: Option<Command<'static>>,
    pub outcome: Decided<Applied>,
    pub movements: Vec<Movement<'static>>,
}

/// What a receipt must say.
#[derive(Debug, PartialEq)]
pub struct Answer<'a> {
    pub outcome: Decided<Applied>,
    pub duplicate: bool,
    pub reversed_by: Option<&'a str>,
}

#[derive(Clone)]
pub struct Naive {
    pub state: State,
    /// Each document's version and body.
    pub documents: BTreeMap<Name, (u64, Name)>,
    pub entries: Vec<Entry>,
}

/// One command at work on a copy of the state.
struct Draft<'a> {
    before: &'a Naive,
    state: State,
    now: Time,
    step: u16,
    movements: Vec<Movement<'static>>,
    hold_unknown: bool,
}

impl Account {
    fn new(channel: bool) -> Self {
        let (status, customers) = (Status::Open, BTreeSet::new());
        Self { status, channel, open_on_deposit: false, customers, metadata: None }
    }
}

impl State {
    pub fn hold(&self, id: &str) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.record.id == id)
    }

    pub fn open_holds(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(|hold| hold.record.state == HoldState::Open)
    }

    pub fn balance(&self, account: Name, asset: Name) -> Balance {
        self.balances.get(&(account, asset)).copied().unwrap_or_default()
    }

    pub fn minor_units(&self, value: Decimal, asset: Name) -> Decided<i128> {
        let scale = usize::from(*self.scales.get(asset).ok_or(Code::UnknownAsset)?);
        let text = value.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        require(fraction.len() <= scale, Code::TooPrecise)?;
        let units = format!("{whole}{fraction:0<scale$}").parse().or(Err(Code::Overflow))?;
        require(fits(units), Code::Overflow)?;
        Ok(units)
    }

    fn is_reserved(&self, id: &str) -> bool {
        let account = id.split_once(':').and_then(|(prefix, _)| self.accounts.get(prefix));
        account.is_some_and(|account| account.channel)
    }
}

impl Entry {
    pub fn operation(&self) -> Option<&Operation<'static>> {
        self.command.as_ref()?.operation()
    }
}

impl Naive {
    pub fn new() -> Self {
        let state = State { accounts: [(WORLD, Account::new(true))].into(), ..State::default() };
        Self { state, documents: BTreeMap::new(), entries: Vec::new() }
    }

    pub fn sequence(&self) -> Sequence {
        Sequence(self.entries.len() as u64)
    }

    pub fn apply(
        &mut self,
        now: Time,
        sender: Name,
        command: &Command<'static>,
    ) -> Answer<'static> {
        let mut draft = self.draft(now);
        let (decided, remember_refusal) = match command {
            Command::Put(put) => (self.check_version(put), false),
            Command::Operation(operation) | Command::Retry(operation) => {
                let retry = matches!(command, Command::Retry(_));
                if let Some(answer) = self.answer_from_the_past(operation, retry) {
                    return answer;
                }
                let forgotten = ["deposit", "record", "open_account"];
                (draft.run(operation), !forgotten.contains(&operation.action.name()))
            }
        };
        let Draft { state, mut movements, hold_unknown, .. } = draft;
        let sequence = self.sequence().next();
        let outcome = decided.map(|()| Applied { sequence, hold_unknown });
        match (outcome, command) {
            (Err(_), _) => movements.clear(),
            (Ok(_), &Command::Put(Put { key, body: Some(body), .. })) => {
                self.documents.insert(key, (sequence.0, body));
            }
            (Ok(_), Command::Put(put)) => _ = self.documents.remove(put.key),
            (Ok(_), _) => self.state = state,
        }
        if outcome.is_ok() || remember_refusal {
            let command = Some(command.clone());
            self.entries.push(Entry {
                sequence,
                booked_at: now,
                sender,
                command,
                outcome,
                movements,
            });
        }
        Answer { outcome, duplicate: false, reversed_by: None }
    }

    /// Releases the holds that are due: the earliest deadline first, then the oldest.
    pub fn expire(&mut self, now: Time) {
        let deadline = |hold: &Hold| Some((hold.record.expires_at?, hold.record.id));
        let mut due = Vec::from_iter(self.state.open_holds().filter_map(deadline));
        due.retain(|&(deadline, _)| deadline <= now);
        due.sort_by_key(|&(deadline, _)| deadline);
        for (_, id) in due {
            let mut draft = self.draft(now);
            draft.release(id, i128::MAX);
            let (Draft { state, movements, .. }, sequence) = (draft, self.sequence().next());
            let outcome = Ok(Applied { sequence, hold_unknown: false });
            self.state = state;
            self.entries.push(Entry {
                sequence,
                booked_at: now,
                sender: "",
                command: None,
                outcome,
                movements,
            });
        }
    }

    fn draft(&self, now: Time) -> Draft<'_> {
        let state = self.state.clone();
        Draft { before: self, state, now, step: 0, movements: Vec::new(), hold_unknown: false }
    }

    fn check_version(&self, put: &Put<'_>) -> Decided {
        let version = self.documents.get(put.key).map_or(0, |&(version, _)| version);
        require(put.if_version.unwrap_or(version) == version, Code::VersionMismatch)
    }

    fn latest(&self, matches: impl Fn(&Operation<'_>) -> bool) -> Option<&Entry> {
        self.entries.iter().rev().find(|entry| entry.operation().is_some_and(&matches))
    }

    /// A payment and an operation from before its channel was opened can share an id.
    fn with_id(&self, id: &str, payment: bool) -> Option<&Entry> {
        self.latest(|other| {
            other.id == id && other.payment().is_some() == payment && record_key(other).is_none()
        })
    }

    /// The operation that an id means.
    pub fn owner(&self, id: &str) -> Option<&Entry> {
        self.with_id(id, true).or_else(|| self.with_id(id, false))
    }

    pub fn reversed_by(&self, entry: &Entry) -> Option<Name> {
        let id = entry.operation()?.id;
        self.owner(id).filter(|owner| owner.sequence == entry.sequence)?;
        let later = self.entries[entry.sequence.0 as usize..].iter();
        let mut applied = later.filter(|later| later.outcome.is_ok()).filter_map(Entry::operation);
        applied.find(|later| later.action == Action::Reverse { of: id }).map(|reversal| reversal.id)
    }

    fn answer_from_the_past(
        &self,
        operation: &Operation<'_>,
        retry: bool,
    ) -> Option<Answer<'static>> {
        let refuse = |code| Answer { outcome: Err(code), duplicate: false, reversed_by: None };
        let duplicate = |first: &Entry| Answer {
            outcome: first.outcome,
            duplicate: true,
            reversed_by: self.reversed_by(first),
        };
        let repeat = |first: &Entry| match first.operation().map(essence) {
            Some(same) if same == essence(operation) => duplicate(first),
            _ => refuse(Code::IdConflict),
        };
        if let Some((key, revision)) = record_key(operation) {
            let standing =
                self.latest(|other| record_key(other).is_some_and(|other| other.0 == key))?;
            let (_, standing_revision) = record_key(standing.operation()?)?;
            return (revision <= standing_revision).then(|| {
                if revision == standing_revision { repeat(standing) } else { duplicate(standing) }
            });
        }
        let (id, payment) = (operation.id, operation.payment().is_some());
        if !id.is_empty() {
            let names_a_hold = !payment && self.state.hold(id).is_some();
            match self.with_id(id, payment).or_else(|| self.with_id(id, true)) {
                Some(first) if retry && first.outcome.is_err() && !names_a_hold => {}
                Some(first) => return Some(repeat(first)),
                None if names_a_hold => return Some(refuse(Code::IdConflict)),
                None => {}
            }
            if !payment && self.state.is_reserved(id) {
                return Some(refuse(Code::ReservedId));
            }
        }
        let name = defined_name(operation)?;
        self.latest(|other| defined_name(other) == Some(name)).map(repeat)
    }
}

/// A record's account and id, and its revision.
pub fn record_key<'a>(operation: &Operation<'a>) -> Option<((&'a str, &'a str), u64)> {
    let Action::Record { account, revision, .. } = operation.action else { return None };
    Some(((account, operation.id), revision))
}

/// The `op` and the name of what it brings into being.
fn defined_name<'a>(operation: &Operation<'a>) -> Option<(Name, &'a str)> {
    match operation.action {
        Action::DefineAsset { asset: name, .. } | Action::OpenAccount { account: name, .. } => {
            Some((operation.action.name(), name))
        }
        _ => None,
    }
}

/// An operation without all that may differ when it is sent again.
fn essence<'a>(operation: &Operation<'a>) -> Operation<'a> {
    let mut essence = operation.clone();
    match &mut essence.action {
        Action::Freeze { deadline, .. } | Action::Extend { deadline, .. } => *deadline = None,
        Action::Atomic { steps } => *steps = steps.iter().map(self::essence).collect(),
        Action::OpenAccount { customers, .. }
        | Action::UpdateAccount { customers: Some(customers), .. } => {
            *customers = BTreeSet::from_iter(customers.drain(..)).into_iter().collect();
        }
        _ => {}
    }
    if essence.action.moves_money() {
        essence.details = Default::default();
    }
    essence
}

fn require(condition: bool, otherwise: Code) -> Decided {
    if condition { Ok(()) } else { Err(otherwise) }
}

fn fits(minor_units: i128) -> bool {
    minor_units.abs() < 10_i128.pow(34)
}
