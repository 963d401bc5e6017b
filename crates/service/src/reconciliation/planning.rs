//! From a file to a plan: both sides are read at once, and the plan's questions are answered.

use std::cell::RefCell;

use engine::Engine;
use foldhash::HashMap;
use jiff::civil::Date;
use model::{Action, EventBytes, Key, Status};
use reconcile::plan::{
    Days, Ledger, LedgerError, Memory, Name, Past, Plan, PlanError, Questions, Reversal, Run,
    Theirs, plan,
};
use reconcile::{Profile, Source};

use super::{ReconcileError, postings};

/// All that a plan depends on, besides the ledger.
pub(super) struct Planner<'a> {
    pub engine: &'a Engine,
    pub channel: &'a str,
    pub profile: &'a Profile,
    pub memory: &'a Memory,
    /// The first and the last day, where the user has named them.
    pub from: Option<Date>,
    pub date: Option<Date>,
    /// The day of a file that names none, as an empty one does.
    pub otherwise: Option<Date>,
}

impl Planner<'_> {
    pub fn plan(&self, source: &Source) -> Result<Plan, ReconcileError> {
        let read_ours = |day| -> Result<_, PlanError> {
            let scope = self.run(day).scope(self.memory)?;
            Ok(postings::read(self.engine, self.channel, &scope)?)
        };
        let (theirs, early) = std::thread::scope(|scope| {
            let start = |day| (day, scope.spawn(move || read_ours(day)));
            let mut early = self.date.map(start);
            let theirs = Theirs::read_guessing(source, self.profile, |day| {
                early.get_or_insert_with(|| start(day));
            });
            (theirs, early.map(|(day, ours)| (day, ours.join().expect("reading does not panic"))))
        });
        let theirs = theirs?;
        let day = self.date.or(theirs.day(self.profile)?).or(self.otherwise);
        let day = day.ok_or(ReconcileError::NoDay)?;
        let ours = match early.filter(|(guessed, _)| *guessed == day) {
            Some((_, ours)) => ours?,
            None => read_ours(day)?,
        };
        let ledger = Lookups::new(self.engine, self.channel)?;
        Ok(plan(ours, theirs, self.memory, &ledger, &self.run(day))?)
    }

    fn run(&self, last: Date) -> Run<'_> {
        let Self { channel, profile, .. } = *self;
        let days = self.from.map_or(profile.rules.days_ending(last), |first| Days { first, last });
        Run { channel, days, profile }
    }
}

/// Each question waits for a turn on the writer's thread, so they are asked many at a time.
pub(super) struct Lookups<'a> {
    engine: &'a Engine,
    channel: &'a str,
    opens_accounts: bool,
    scales: HashMap<String, u8>,
    moved: Vec<String>,
    answers: RefCell<Answers>,
}

#[derive(Default)]
struct Answers {
    pasts: HashMap<String, Vec<EventBytes>>,
    statuses: HashMap<String, Option<Status>>,
}

impl<'a> Lookups<'a> {
    pub fn new(engine: &'a Engine, channel: &'a str) -> Result<Self, engine::Unavailable> {
        let name = channel.to_owned();
        let facts = engine.read(move |ledger| {
            let scales = ledger.assets().map(|(asset, scale)| (asset.to_owned(), scale));
            (ledger.account(&name), scales.collect())
        });
        let (account, scales) = facts.wait()?;
        let balances = account.iter().flat_map(|account| &account.balances);
        let moved = balances.filter(|it| it.version > 0).map(|it| it.asset.to_string()).collect();
        let opens_accounts = account.is_some_and(|account| account.open_on_deposit);
        Ok(Self { engine, channel, opens_accounts, scales, moved, answers: RefCell::default() })
    }

    fn ask(&self, questions: Questions) -> Result<Answers, LedgerError> {
        let asked = self.engine.inspect(move |machine| {
            let lookup = |id: String| (machine.store().lookup(Key::Id(&id)), id);
            let status = |account: String| (account.clone(), machine.ledger().status(&account));
            let lookups: Vec<_> = questions.ids.into_iter().map(lookup).collect();
            (
                machine.store().view([]),
                lookups,
                questions.accounts.into_iter().map(status).collect(),
            )
        });
        let (view, lookups, statuses) = asked.wait()?;
        let recall = |(lookup, id): (_, String)| Ok((view.recall(lookup, Key::Id(&id))?, id));
        let pasts =
            lookups.into_iter().map(recall).map(|past| past.map(|(events, id)| (id, events)));
        Ok(Answers { pasts: pasts.collect::<Result<_, LedgerError>>()?, statuses })
    }

    fn past<'id>(&self, id: &'id str) -> Result<ledger::Past<'id>, LedgerError> {
        match self.answers.borrow().pasts.get(id) {
            Some(events) => Ok(ledger::Past::new(id, events.clone())),
            None => Ok(self.engine.past(id)?),
        }
    }
}

impl Ledger for Lookups<'_> {
    fn look_ahead(&self, questions: Questions) -> Result<(), LedgerError> {
        if !(questions.ids.is_empty() && questions.accounts.is_empty()) {
            self.answers.replace(self.ask(questions)?);
        }
        Ok(())
    }

    fn reference(&self, reference: &str) -> Result<Past, LedgerError> {
        let id = Name::Reference(reference).id(self.channel);
        let past = self.past(&id)?;
        let Some(event) = past.owner() else { return Ok(Past::Unknown) };
        let operation = event.operation().expect("an id's owner is an operation");
        Ok(match event.refusal {
            _ if operation.payment().is_none() => Past::Unknown,
            // A refused deposit uses up nothing.
            Some(_) if matches!(operation.action, Action::Deposit { .. }) => Past::Unknown,
            Some(refusal) => Past::Refused(refusal.message.into()),
            None => {
                postings::of_event(&event, self.channel).next().map_or(Past::Unknown, |mut it| {
                    it.reversed = past.reversal_of(&event).is_some();
                    Past::Booked(it.into_owned())
                })
            }
        })
    }

    fn reversal(&self, of: &str, reversal_id: &str) -> Result<Reversal, LedgerError> {
        let past = self.past(of)?;
        if past.owner().is_some_and(|owner| past.reversal_of(&owner).is_some()) {
            return Ok(Reversal::Done);
        }
        let tried = self.past(reversal_id)?;
        let refusal = tried.owner().and_then(|event| event.refusal);
        Ok(refusal.map_or(Reversal::NotTried, |refusal| Reversal::Refused(refusal.message.into())))
    }

    fn accepts(&self, account: &str, money_in: bool) -> Result<bool, LedgerError> {
        let known = self.answers.borrow().statuses.get(account).copied();
        let name = || account.to_owned();
        let status = match known {
            Some(status) => status,
            None => {
                self.ask(Questions { ids: Vec::new(), accounts: vec![name()] })?.statuses[account]
            }
        };
        let would_open = || self.opens_accounts && model::check_name("account", account).is_ok();
        Ok(account != self.channel && (status.is_some() || (money_in && would_open())))
    }

    fn scale(&self, asset: &str) -> Result<Option<u8>, LedgerError> {
        Ok(self.scales.get(asset).copied())
    }

    fn only_asset(&self) -> Result<Option<String>, LedgerError> {
        Ok(match &self.moved[..] {
            [only] => Some(only.clone()),
            [] if self.scales.len() == 1 => self.scales.keys().next().cloned(),
            _ => None,
        })
    }
}
