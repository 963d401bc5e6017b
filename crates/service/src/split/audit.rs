//! Showing that no money has been made or lost between the ledgers.
//!
//! Two ledgers' channels for each other add up to what has left one and not reached the other. No
//! moment is common to both, and none is needed. Each gives a *position*: its channels and its
//! cursors as they stood at one sequence. What is on its way from A to B is then exactly A's parcels
//! between B's cursor and A's sequence, whenever each was read. If B's cursor is the later of the
//! two, those parcels have arrived without having left yet, and count against the sum.
//!
//! The channels come from balances and the parcels from events, so each side checks the other.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use jiff::Timestamp;
use ledger::Ledger;
use model::{Decimal, Problem, Sequence};
use serde::{Deserialize, Serialize};

use super::calls::Call;
use super::cursor::{Cursor, Inbox};
use super::parcels::{self, Found, Parcel};
use super::{CLEARING, Member, PaymentState, Split, SplitError, cases};

/// A report lists this many payments. Its sums cover them all.
const LISTED_MAX: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
pub struct Audit {
    /// Whether every `difference` is zero.
    pub balanced: bool,
    /// Whether, besides, nothing is on its way and every trade has both its sides.
    pub settled: bool,
    /// The sequence at which each ledger was read.
    pub sequences: BTreeMap<String, Sequence>,
    pub channels: Vec<Pair>,
    /// For each asset, the sum of every ledger's channel `clearing`.
    pub trades: BTreeMap<String, String>,
    /// How many payments are on their way, and the oldest of them.
    pub count: u64,
    pub payments: Vec<Underway>,
}

/// Two ledgers' channels for each other, in one asset.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub ledgers: [String; 2],
    pub asset: String,
    /// Each one's channel for the other.
    pub balances: [String; 2],
    pub on_the_way: String,
    /// The balances less what is on its way.
    pub difference: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Underway {
    /// The ledger that has it now, and the id of its operation there.
    pub ledger: String,
    pub id: String,
    pub booked_at: Timestamp,
    pub state: PaymentState,
    pub from: String,
    pub to: String,
    pub asset: String,
    pub amount: String,
}

/// Amounts by asset. Ledgers need not agree on scales, so these are not minor units.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Sums(BTreeMap<String, Sum>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct Sum(Decimal);

#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    sequence: Sequence,
    scales: BTreeMap<String, u8>,
    clearing: Sums,
    /// These two by the other ledger's name.
    channels: BTreeMap<String, Sums>,
    cursors: BTreeMap<String, Option<Cursor>>,
}

/// One ledger's sequence, with the cursor that each other had on it.
#[derive(Serialize, Deserialize)]
pub(super) struct Cut {
    sequence: Sequence,
    cursors: BTreeMap<String, Option<Cursor>>,
}

/// What one ledger has for the others at a cut.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transit {
    sums: BTreeMap<String, Sums>,
    count: u64,
    payments: Vec<Underway>,
}

impl From<Sum> for String {
    fn from(sum: Sum) -> Self {
        sum.0.to_string()
    }
}

impl TryFrom<String> for Sum {
    type Error = model::DecimalError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl Sums {
    fn of(ledger: &Ledger, account: &str) -> Self {
        let balances = ledger.account(account).into_iter().flat_map(|view| view.balances);
        let sum = |total: model::Money| Decimal::new(total.amount.0, total.scale).map(Sum);
        Self(balances.map(|it| (it.asset.into(), sum(it.total).expect("a balance fits"))).collect())
    }

    fn get(&self, asset: &str) -> Decimal {
        self.0.get(asset).map_or(Decimal::ZERO, |sum| sum.0)
    }

    fn add(&mut self, asset: &str, amount: Decimal) -> Result<(), Problem> {
        self.0.insert(asset.into(), Sum(add(self.get(asset), amount)?));
        Ok(())
    }

    fn total<'a>(all: impl IntoIterator<Item = &'a Self>) -> Result<Self, Problem> {
        let (mut total, mut all) = (Self::default(), all.into_iter().flat_map(|sums| &sums.0));
        all.try_for_each(|(asset, sum)| total.add(asset, sum.0)).map(|()| total)
    }
}

fn add(one: Decimal, other: Decimal) -> Result<Decimal, Problem> {
    one.checked_add(other).map_err(|error| Problem::of_amount("a sum with", other, error))
}

impl Transit {
    fn list(&mut self, payment: impl FnOnce() -> Underway) {
        self.count += 1;
        self.payments.extend((self.payments.len() < LISTED_MAX).then(payment));
    }
}

impl Split {
    /// Asks every ledger, all of which must answer. It blocks.
    pub fn audit(&self) -> Result<Audit, SplitError> {
        let members = self.map().members();
        let positions = members.iter().map(|member| self.ask(member, Call::Position));
        let positions: Vec<Position> = positions.collect::<Result<_, _>>()?;
        let mut transits = Vec::<Transit>::new();
        for (member, Position { sequence, .. }) in members.iter().zip(&positions) {
            let cursor = |(other, it): (&Member, &Position)| {
                Some((other.name.clone(), *it.cursors.get(&member.name)?))
            };
            let cursors = members.iter().zip(&positions).filter_map(cursor).collect();
            transits.push(self.ask(member, Call::Transit(Cut { sequence: *sequence, cursors }))?);
        }
        report(members, &positions, transits)
    }

    pub(super) fn position(&self) -> Result<Position, SplitError> {
        let map = self.0.map.clone();
        let read = self.0.engine.read(move |ledger| {
            let (mut channels, mut cursors) = (BTreeMap::new(), BTreeMap::new());
            for Member { name, channel, .. } in map.others() {
                channels.insert(name.clone(), Sums::of(ledger, channel));
                cursors.insert(name.clone(), Inbox::read(ledger, name)?.cursor);
            }
            let scales = ledger.assets().map(|(asset, scale)| (asset.into(), scale)).collect();
            let (sequence, clearing) = (ledger.sequence(), Sums::of(ledger, CLEARING));
            Ok(Position { sequence, scales, clearing, channels, cursors })
        });
        read.wait()?
    }

    pub(super) fn transit(&self, cut: &Cut) -> Result<Transit, SplitError> {
        let (engine, own) = (&self.0.engine, &self.map().own().name);
        // A return that was refused before a cursor has its case by now. The scans find the rest.
        let with_cases = cases::all_stranded(&self.0.cases)?.into_iter();
        let mut stranded: BTreeMap<_, _> = with_cases.map(|it| (it.sequence, it)).collect();
        let (view, mut transit) = (engine.view()?, Transit::default());
        let underway = |id: &str, booked_at, state, parcel: Parcel| {
            let (Parcel { from, to, asset, amount, .. }, ledger) = (parcel, own.clone());
            Underway { ledger, id: id.into(), booked_at, state, from, to, asset, amount }
        };
        for (name, cursor) in &cut.cursors {
            let (other, mut sums) = (self.link(name)?.0, Sums::default());
            let booked = cursor.map_or(Ok(Sequence(0)), |it| it.place_in(&view, own, name))?;
            let between = booked.min(cut.sequence).next()..=booked.max(cut.sequence);
            let rewound_at = self.inbox(other)?.rewound_at;
            parcels::scan((engine, &view), other, between, rewound_at, |event, found| {
                match found {
                    Found::Stranded(it) => drop(stranded.insert(it.sequence, it)),
                    Found::Owed(it) if booked > cut.sequence => {
                        sums.add(&it.asset, -it.amount()?)?
                    }
                    Found::Owed(it) => {
                        sums.add(&it.asset, it.amount()?)?;
                        let id = event.operation().map_or("", |operation| operation.id);
                        let state = match it.is_return() {
                            true => PaymentState::Returning,
                            false => PaymentState::OnItsWay,
                        };
                        transit.list(|| underway(id, event.booked_at.to_timestamp(), state, it));
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
            transit.sums.insert(name.clone(), sums);
        }
        for it in stranded.into_values().filter(|it| it.sequence <= cut.sequence) {
            let Ok((other, _)) = self.link(&it.ledger) else { continue };
            let id = other.id_of(&it.payment.key);
            let placed = engine.operation(&id)?.and_then(|found| found.receipt.outcome.ok());
            if placed.is_none_or(|placed| placed.sequence > cut.sequence) {
                let sums = transit.sums.entry(it.ledger).or_default();
                sums.add(&it.payment.asset, it.payment.amount()?)?;
                transit.list(|| underway(&id, it.booked_at, PaymentState::Stranded, it.payment));
            }
        }
        Ok(transit)
    }
}

fn report(
    members: &[Member],
    positions: &[Position],
    transits: Vec<Transit>,
) -> Result<Audit, SplitError> {
    let show = |asset: &str, amount: Decimal| {
        let scale = positions.iter().filter_map(|it| it.scales.get(asset)).max();
        let money = scale.and_then(|&scale| Some(amount.to_amount(scale).ok()?.at_scale(scale)));
        money.map_or_else(|| amount.to_string(), |money| money.to_string())
    };
    let (mut channels, mut balanced, mut is_quiet, none) =
        (Vec::new(), true, true, Sums::default());
    for (a, b) in (0..members.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let sides = [(a, &members[b].name), (b, &members[a].name)];
        let balances = sides.map(|(at, other)| positions[at].channels.get(other).unwrap_or(&none));
        let sent = sides.map(|(at, other)| transits[at].sums.get(other).unwrap_or(&none));
        let (net, on_the_way) = (Sums::total(balances)?, Sums::total(sent)?);
        let assets: BTreeSet<_> = net.0.keys().chain(on_the_way.0.keys()).collect();
        for asset in assets {
            let difference = add(net.get(asset), -on_the_way.get(asset))?;
            balanced &= difference.is_zero();
            is_quiet &= net.get(asset).is_zero();
            channels.push(Pair {
                ledgers: [a, b].map(|at| members[at].name.clone()),
                asset: asset.clone(),
                balances: balances.map(|sums| show(asset, sums.get(asset))),
                on_the_way: show(asset, on_the_way.get(asset)),
                difference: show(asset, difference),
            });
        }
    }
    let trades = Sums::total(positions.iter().map(|position| &position.clearing))?.0;
    let count = transits.iter().map(|transit| transit.count).sum();
    let mut payments: Vec<_> = transits.into_iter().flat_map(|transit| transit.payments).collect();
    payments.sort_by_key(|payment| payment.booked_at);
    payments.truncate(LISTED_MAX);
    let sequences = members.iter().zip(positions);
    Ok(Audit {
        balanced,
        settled: balanced && is_quiet && count == 0 && trades.values().all(|sum| sum.0.is_zero()),
        sequences: sequences.map(|(member, it)| (member.name.clone(), it.sequence)).collect(),
        channels,
        trades: trades.iter().map(|(asset, sum)| (asset.clone(), show(asset, sum.0))).collect(),
        count,
        payments,
    })
}
