//! Asking whether the ledger can take each balance, and sending those that it can.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, ensure};
use model::{Action, Decimal, Operation};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use ureq::http::StatusCode;

use super::Args;
use super::plan::{Balance, Mark};
use crate::client::{Client, ClientError, escape};
use crate::intake::{Batch, Outcome, Report, Target, send_each};
use crate::progress;

#[derive(Deserialize)]
struct Account {
    status: String,
    channel: bool,
    balances: BTreeMap<String, Figures>,
}

#[derive(Deserialize)]
struct Figures {
    overdraft: String,
    version: u64,
}

/// A balance that may be sent.
struct Admitted {
    overdraft: Decimal,
    /// An earlier run began it, and may have been interrupted.
    was_begun: bool,
}

struct Ledger<'a> {
    client: &'a Client,
    /// Whether any money had moved when this run began. If not, no id can be in the way.
    was_used: bool,
    /// The accounts that this run opened.
    opened: HashSet<&'a str>,
    /// For each text before a `:` in an id, whether that is an open channel.
    channels: BTreeMap<&'a str, bool>,
}

pub fn send(
    args: &Args,
    client: &Client,
    target: &mut Target,
    balances: &[Balance],
    report: &mut Report,
) -> Result<()> {
    let mut ledger = Ledger::survey(client, balances)?;
    if !args.check {
        target.define_assets(client)?;
        ledger.open_accounts(balances)?;
    }
    let mut outbox = Outbox { client, batch: Batch::default(), outcome: None };
    for balance in progress::bar(balances.len() as u64).wrap_iter(balances.iter()) {
        match ledger.admit(balance)? {
            Err(reason) => report.reject(None, balance.line, reason)?,
            Ok(Admitted { was_begun, .. }) if args.check => {
                report
                    .count(balance.line, if was_begun { Outcome::Before } else { Outcome::New })?;
            }
            Ok(Admitted { overdraft, .. }) => outbox.push(balance, overdraft, report)?,
        }
    }
    outbox.flush(report)
}

impl<'a> Ledger<'a> {
    fn survey(client: &'a Client, balances: &'a [Balance]) -> Result<Self> {
        let first: Value = client.get("/v1/balances?limit=1")?;
        let was_used = !(first["balances"][0].is_null() && first["next"].is_null());
        let mut ledger =
            Self { client, was_used, opened: HashSet::new(), channels: BTreeMap::new() };
        let holds = balances.iter().flat_map(|balance| &balance.holds);
        let prefixes = holds.filter_map(|hold| Some(hold.id.split_once(':')?.0));
        let payments = balances.iter().flat_map(|balance| &balance.payments);
        let needed: BTreeSet<_> = payments.map(|payment| &*payment.channel).collect();
        for name in BTreeSet::from_iter(prefixes).union(&needed).filter(|name| !name.is_empty()) {
            let channel =
                ledger.find::<Account>("accounts", name)?.filter(|account| account.channel);
            // Not opened here, since whether it has `open_on_deposit` is settled when it opens.
            ensure!(
                !needed.contains(name) || channel.as_ref().is_some_and(|it| it.status == "open"),
                "nothing was loaded: {name:?} is not an open channel; open it with \"channel\": true"
            );
            ledger.channels.insert(name, channel.is_some());
        }
        Ok(ledger)
    }

    fn open_accounts(&mut self, balances: &'a [Balance]) -> Result<()> {
        send_each(
            self.client,
            BTreeSet::from_iter(balances.iter().map(|balance| &*balance.account)),
            |batch, account| {
                let (customers, channel, open_on_deposit) = (Vec::new(), false, false);
                let action = Action::OpenAccount { account, customers, channel, open_on_deposit };
                batch.push(account, &Operation::new("", action))
            },
            |account, outcome| {
                match outcome {
                    Outcome::New => drop(self.opened.insert(account)),
                    // It was opened with details of its own, which stay.
                    _ if outcome.is_conflict() => {}
                    Outcome::Before => {}
                    Outcome::Refused { message, .. } => anyhow::bail!("{message}"),
                }
                Ok(())
            },
        )
    }

    /// The inner error says why the balance cannot be loaded.
    fn admit(&self, balance: &Balance) -> Result<Result<Admitted, String>> {
        let refuse = |reason: &str| Ok(Err(format!("not loaded, because {reason}")));
        let is_reserved = |id: &str| {
            id.split_once(':').is_some_and(|(it, _)| self.channels.get(it) == Some(&true))
        };
        if let Some(hold) = balance.holds.iter().find(|hold| is_reserved(&hold.id)) {
            return refuse(&format!(
                "the order's id {:?} is kept for a channel's payment",
                hold.id
            ));
        }
        let mut overdraft = Decimal::ZERO;
        if self.was_used || !self.opened.contains(&*balance.account) {
            if let Some(mut first) = self.find::<Value>("operations", &balance.id())? {
                let mark = serde_json::from_value::<Mark>(first["operation"]["metadata"].take());
                return match mark.ok().filter(|mark| mark.figures == balance.figures()) {
                    Some(mark) => {
                        Ok(Ok(Admitted { overdraft: mark.overdraft.parse()?, was_begun: true }))
                    }
                    None => refuse("it was loaded before, with other figures, orders or payments"),
                };
            }
            if let Some(account) = self.find::<Account>("accounts", &balance.account)? {
                match account.balances.get(&balance.asset) {
                    _ if account.channel => return refuse("the account is a channel"),
                    _ if account.status != "open" => {
                        return refuse(&format!("the account is {}", account.status));
                    }
                    Some(figures) if figures.version > 0 => {
                        return refuse("the ledger has already moved money in this balance");
                    }
                    Some(figures) => overdraft = figures.overdraft.parse()?,
                    None => {}
                }
            }
        }
        let holds = balance.holds.iter().map(|hold| ("holds", &hold.id));
        let ids = holds.clone().map(|(_, id)| id).chain(balance.payments.iter().map(|it| &it.id));
        for (what, id) in ids.map(|id| ("operations", id)).chain(holds).filter(|_| self.was_used) {
            if self.find::<IgnoredAny>(what, id)?.is_some() {
                return refuse(&format!("the ledger already has the id {id:?}"));
            }
        }
        Ok(Ok(Admitted { overdraft: balance.overdraft.unwrap_or(overdraft), was_begun: false }))
    }

    fn find<T: DeserializeOwned>(&self, what: &str, name: &str) -> Result<Option<T>> {
        match self.client.get(&format!("/v1/{what}/{}", escape(name))) {
            Err(ClientError::Refused {
                status: StatusCode::NOT_FOUND | StatusCode::MISDIRECTED_REQUEST,
                ..
            }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }
}

/// A request is logged whole or not at all, so a balance that fits in one is never seen in part.
struct Outbox<'a> {
    client: &'a Client,
    /// Tagged with the balance's line, and whether the operation is its last.
    batch: Batch<(u64, bool)>,
    /// What has come so far of the balance whose results are being read.
    outcome: Option<Outcome>,
}

impl Outbox<'_> {
    fn push(&mut self, balance: &Balance, overdraft: Decimal, report: &mut Report) -> Result<()> {
        let mut left = 0;
        balance.each_operation(overdraft, |_| {
            left += 1;
            anyhow::Ok(())
        })?;
        if self.batch.is_full() || self.batch.len() + left > server::BATCH_MAX {
            self.flush(report)?;
        }
        balance.each_operation(overdraft, |operation| {
            if self.batch.len() == server::BATCH_MAX {
                self.flush(report)?;
            }
            left -= 1;
            Ok(self.batch.push((balance.line, left == 0), operation)?)
        })
    }

    fn flush(&mut self, report: &mut Report) -> Result<()> {
        for ((line, is_last), outcome) in self.batch.send(self.client)? {
            let so_far = match (self.outcome.take(), outcome) {
                (Some(refused @ Outcome::Refused { .. }), _) => refused,
                (_, Outcome::Refused { code, message }) => {
                    let message =
                        format!("loaded only in part, and must be put right by hand: {message}");
                    Outcome::Refused { code, message }
                }
                (Some(Outcome::New), _) => Outcome::New,
                (_, outcome) => outcome,
            };
            if is_last {
                report.count(line, so_far)?;
            } else {
                self.outcome = Some(so_far);
            }
        }
        Ok(())
    }
}
