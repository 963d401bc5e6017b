//! Random commands, drawn from so few names that they keep running into one another.

use std::collections::BTreeSet;
use std::sync::Mutex;

use fastrand::Rng;
use model::{
    Action, Command, Deadline, Decimal, Details, Operation, Put, Record, Release, Status, Time,
    WORLD,
};

use crate::naive::{Naive, Name};

pub const ACCOUNTS: &[Name] = &["ada", "bo", "cy", "钱", "stranger", "bank", "late", WORLD];
pub const ASSETS: &[Name] = &["USD", "ETH", "SHARE"];
pub const CUSTOMERS: &[Name] = &["c1", "c2", "c3"];
pub const DOCUMENTS: &[Name] = &["case/1", "case/2", "token/a"];
/// `late` becomes a channel only by chance, perhaps after ids have used it as a prefix.
const CHANNELS: &[Name] = &["bank", "bank", "bank", "late", WORLD, "ada"];
const METADATA: &[Name] = &["{}", r#"{"tier":1}"#, r#"{"tier":2,"tags":["a"]}"#];

pub struct Workload {
    rng: Rng,
    sent: Vec<Operation<'static>>,
    /// How often each sort of command comes. Every seed leaves some out, to go deeper in the rest.
    weights: [u32; 10],
    /// In how many of a hundred choices something unusual is picked.
    mischief: u32,
}

/// What a command is made to fit, so that most of them get past the first refusal.
struct Maker<'a> {
    rng: &'a mut Rng,
    sent: &'a [Operation<'static>],
    naive: &'a Naive,
    now: Time,
    mischief: u32,
    /// The hold that the atomic being made has opened.
    new_hold: Option<Name>,
}

/// Ids repeat from seed to seed, so each is leaked once and the model can do without lifetimes.
fn intern(text: String) -> Name {
    static NAMES: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap();
    let name = names.get(text.as_str()).copied().unwrap_or_else(|| text.leak());
    names.insert(name);
    name
}

impl Workload {
    pub fn new(mut rng: Rng) -> Self {
        let weights = [6, 6, 3, 2, 3, 2, 1, 3, 1, 1].map(|usual| usual * rng.u32(0..4));
        let mischief = rng.u32(1..20);
        Self { rng, sent: Vec::new(), weights, mischief }
    }

    /// Assets, accounts and some money to begin with.
    pub fn opening(&mut self) -> Vec<Command<'static>> {
        let define = |asset, scale| Operation::new("", Action::DefineAsset { asset, scale });
        let open = |account| {
            let (customers, channel) = (Vec::new(), account == "bank");
            Operation::new(
                "",
                Action::OpenAccount { account, customers, channel, open_on_deposit: channel },
            )
        };
        let fund = |account| {
            let (asset, amount) = ("USD", Decimal::from(100));
            Operation::new(account, Action::Deposit { account, asset, amount, channel: None })
        };
        self.sent.clear();
        self.sent.extend([define("USD", 2), define("ETH", 18)]);
        self.sent.extend(["ada", "bo", "cy", "钱", "bank"].map(open));
        self.sent.extend(["ada", "bo", "cy"].map(fund));
        self.sent.iter().cloned().map(Command::Operation).collect()
    }

    pub fn command(&mut self, naive: &Naive, now: Time) -> Command<'static> {
        let mut ticket = self.rng.u32(0..=self.weights.iter().sum());
        let sort = self.weights.iter().position(|&weight| {
            ticket.checked_sub(weight).inspect(|&rest| ticket = rest).is_none()
        });
        let Self { rng, sent, mischief, .. } = self;
        let mut maker = Maker { rng, sent, naive, now, mischief: *mischief, new_hold: None };
        let operation = match sort {
            Some(0) | None => maker.alone(Maker::payment),
            Some(1) => maker.alone(Maker::on_a_hold),
            Some(2) => maker.alone(Maker::atomic),
            Some(3) => maker.alone(|maker| Action::Reverse { of: maker.old_id() }),
            Some(4) => maker.record(),
            Some(5) => maker.set_up(),
            Some(6) => return Command::Put(maker.put()),
            Some(7) => maker.again(),
            Some(8) => return Command::Retry(maker.refused()),
            Some(_) => return Command::Retry(maker.again()),
        };
        self.sent.push(operation.clone());
        Command::Operation(operation)
    }
}

impl Maker<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn odd(&mut self) -> bool {
        self.rng.u32(..100) < self.mischief
    }

    fn maybe<T>(&mut self, one_in: u32, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u32(..one_in) == 0).then(|| make(self))
    }

    fn account(&mut self) -> Name {
        let choices = if self.odd() { ACCOUNTS } else { &ACCOUNTS[..4] };
        self.pick(choices)
    }

    fn asset(&mut self) -> Name {
        if self.odd() { self.pick(ASSETS) } else { "USD" }
    }

    fn amount(&mut self) -> Decimal {
        let (digits, scale) = match self.odd().then(|| self.rng.u8(..4)) {
            None => (self.pick(&[1, 2, 5, 5, 10, 10, 20, 50]), 0),
            Some(0) => (self.rng.i128(1..100_000), self.pick(&[2, 3, 18])),
            // Around the limit of 10^34 minor units, at the scales 2 and 18.
            Some(1) => (self.rng.i128(4..12) * 10_i128.pow(self.pick(&[15, 31])), 0),
            Some(_) => (self.rng.i128(1..200), 0),
        };
        Decimal::new(digits, scale).unwrap()
    }

    fn step_amount(&mut self, is_step: bool) -> Decimal {
        if is_step && self.odd() { Decimal::ZERO } else { self.amount() }
    }

    /// Often the same few instants, so that rows tie; else near now or years back.
    fn time(&mut self) -> Time {
        match self.rng.u8(..3) {
            0 => Time(self.rng.i64(-1..3) * 86_400_000_000),
            1 => Time(self.rng.i64(0..self.now.0)),
            _ => Time(self.now.0 + self.rng.i64(-2_000_000..20_000_000)),
        }
    }

    fn deadline(&mut self) -> Deadline {
        match self.odd() {
            true => Deadline::At(self.time()),
            false => Deadline::AfterSeconds(self.pick(&[1, 1, 2, 5, 30, 100_000])),
        }
    }

    fn details(&mut self) -> Details<'static> {
        Details {
            at: self.maybe(4, Self::time),
            kind: self.maybe(3, |maker| maker.pick(&["fee", "fill", "ada"])),
            memo: self.maybe(5, |maker| maker.pick(&["", "rent", "房租"])),
            metadata: self.maybe(5, |maker| maker.pick(METADATA)),
        }
    }

    fn if_version(&mut self, account: Name, asset: Name) -> Option<u64> {
        let version = self.naive.state.balance(account, asset).version;
        self.maybe(8, |maker| version + maker.rng.u64(..3) / 2)
    }

    /// An id that is most likely new. Some are those of operations soon to come, or of payments.
    fn id(&mut self) -> Name {
        match self.odd().then(|| self.rng.u8(..3)) {
            None => intern(format!("op-{}", self.sent.len())),
            Some(0) => self.old_id(),
            Some(1) => intern(format!("op-{}", self.sent.len() + self.rng.usize(..4))),
            Some(_) => {
                let channel = self.pick(CHANNELS);
                self.payment_id(channel)
            }
        }
    }

    fn payment_id(&mut self, channel: Name) -> Name {
        intern(format!("{channel}:{}", self.rng.u8(..if channel == "bank" { 30 } else { 3 })))
    }

    fn old_id(&mut self) -> Name {
        let old = &self.sent[self.rng.usize(..self.sent.len())];
        let step = &old.steps()[self.rng.usize(..old.steps().len())];
        [step.id, old.id].into_iter().find(|id| !id.is_empty()).unwrap_or("op-20")
    }

    fn alone(&mut self, make: impl FnOnce(&mut Self) -> Action<'static>) -> Operation<'static> {
        let (mut action, mut id) = (make(self), self.id());
        if let Some(through) = self.maybe(3, |maker| maker.pick(CHANNELS)) {
            match &mut action {
                Action::Deposit { channel, .. } | Action::Withdraw { channel, .. } => {
                    (*channel, id) = (Some(through), self.payment_id(through));
                }
                Action::Settle { to, payment, .. } => {
                    (*to, *payment, id) = (through, true, self.payment_id(through));
                }
                _ => {}
            }
        }
        Operation { id, action, details: self.details() }
    }

    fn payment(&mut self) -> Action<'static> {
        self.payment_step(false)
    }

    fn payment_step(&mut self, is_step: bool) -> Action<'static> {
        let (account, asset, amount) = (self.account(), self.asset(), self.step_amount(is_step));
        let if_version = self.if_version(account, asset);
        let channel = self.maybe(4, |maker| maker.pick(CHANNELS)).filter(|_| is_step);
        match self.rng.u8(..5) {
            0 | 1 => Action::Deposit { account, asset, amount, channel },
            2 => Action::Withdraw { account, asset, amount, channel, if_version },
            _ => Action::Transfer { from: account, to: self.account(), asset, amount, if_version },
        }
    }

    fn on_a_hold(&mut self) -> Action<'static> {
        self.hold_step(false)
    }

    fn hold_step(&mut self, is_step: bool) -> Action<'static> {
        let open = Vec::from_iter(self.naive.state.open_holds().map(|hold| hold.record.id));
        let amount = self.step_amount(is_step);
        let hold = match self.rng.choice(open).or(self.new_hold) {
            _ if self.odd() => self.id(),
            _ if self.odd() => self.old_id(),
            Some(hold) if self.rng.u8(..3) > 0 => self.new_hold.unwrap_or(hold),
            _ => {
                let (account, asset) = (self.account(), self.asset());
                let (deadline, if_version) =
                    (self.maybe(2, Self::deadline), self.if_version(account, asset));
                return Action::Freeze { account, asset, amount, deadline, if_version };
            }
        };
        match self.rng.u8(..9) {
            0 => Action::Extend {
                hold,
                amount: Some(amount),
                deadline: self.maybe(3, Self::deadline),
            },
            1 => Action::Extend { hold, amount: None, deadline: Some(self.deadline()) },
            2 => Action::Unfreeze { hold, release: Release::All },
            3 => Action::Unfreeze { hold, release: Release::Amount(amount) },
            4 => Action::Unfreeze { hold, release: Release::AboveSpent(amount) },
            _ => {
                let (last, spent) = (self.rng.u8(..4) == 0, self.maybe(5, Self::amount));
                Action::Settle { hold, to: self.account(), amount, payment: false, last, spent }
            }
        }
    }

    fn atomic(&mut self) -> Action<'static> {
        let steps = (0..self.rng.u8(1..5)).map(|index| {
            let action =
                if self.rng.bool() { self.payment_step(true) } else { self.hold_step(true) };
            let mut id = "";
            if matches!(action, Action::Freeze { .. }) {
                id = if self.odd() {
                    self.id()
                } else {
                    intern(format!("hold-{}-{index}", self.sent.len()))
                };
                self.new_hold = Some(id);
            }
            Operation { id, action, details: self.details() }
        });
        Action::Atomic { steps: steps.collect() }
    }

    fn record(&mut self) -> Operation<'static> {
        let amount = if self.rng.bool() { self.amount() } else { -self.step_amount(true) };
        let counterparty = self.maybe(2, |maker| maker.pick(&["bo", "shop"]));
        let row = Record {
            asset: self.asset(),
            amount,
            counterparty,
            balance: self.maybe(3, Self::amount),
        };
        let row = Some(row).filter(|_| self.rng.u8(..6) > 0);
        let details = row.map(|_| Details { at: Some(self.time()), ..self.details() });
        let id = if self.odd() { self.id() } else { self.pick(&["r1", "r2", "r3"]) };
        let revision = self.rng.u64(..3 + self.sent.len() as u64 / 16);
        let action = Action::Record { account: self.account(), revision, row };
        Operation { id, action, details: details.unwrap_or_default() }
    }

    fn set_up(&mut self) -> Operation<'static> {
        let (mut id, account) = (self.id(), self.pick(ACCOUNTS));
        let customers = Vec::from_iter((0..self.rng.u8(..3)).map(|_| self.pick(CUSTOMERS)));
        let mut metadata = self.maybe(2, |maker| maker.pick(METADATA));
        let action = match self.rng.u8(..9) {
            0 => {
                (id, metadata) = ("", None);
                Action::DefineAsset { asset: self.pick(ASSETS), scale: self.pick(&[0, 2]) }
            }
            1 | 2 => {
                let account = self.pick(&[account, "late", "stranger"]);
                let channel = account == "late" || self.odd();
                id = "";
                Action::OpenAccount {
                    account,
                    customers,
                    channel,
                    open_on_deposit: channel && self.rng.bool(),
                }
            }
            3 => {
                metadata = Some(self.pick(METADATA));
                Action::UpdateCustomer { customer: self.pick(CUSTOMERS) }
            }
            4 | 5 => {
                metadata = None;
                Action::SetOverdraft { account, asset: self.asset(), limit: self.step_amount(true) }
            }
            _ => {
                let status = self.pick(&[
                    None,
                    Some(Status::Open),
                    Some(Status::Blocked),
                    Some(Status::Closed),
                ]);
                Action::UpdateAccount { account, status, customers: self.maybe(2, |_| customers) }
            }
        };
        Operation { id, action, details: Details { metadata, ..Details::default() } }
    }

    fn put(&mut self) -> Put<'static> {
        let key = self.pick(DOCUMENTS);
        let version = self.naive.documents.get(key).map_or(0, |&(version, _)| version);
        let if_version = self.pick(&[None, Some(version), Some(version), Some(1)]);
        Put { key, if_version, body: self.pick(&[None, Some("one"), Some("two"), Some("")]) }
    }

    /// Something sent before, perhaps long ago and perhaps lost in a crash, with new details or not.
    fn again(&mut self) -> Operation<'static> {
        let mut operation = self.sent[self.rng.usize(..self.sent.len())].clone();
        if operation.action.moves_money() && self.rng.bool() {
            operation.details = self.details();
        }
        if let Action::Deposit { amount, .. } | Action::Transfer { amount, .. } =
            &mut operation.action
            && self.odd()
        {
            *amount = self.amount();
        }
        operation
    }

    fn refused(&mut self) -> Operation<'static> {
        let refused =
            Vec::from_iter(self.naive.entries.iter().filter(|entry| entry.outcome.is_err()));
        let operation = self.rng.choice(refused).and_then(|entry| entry.operation().cloned());
        operation.unwrap_or_else(|| self.again())
    }
}
