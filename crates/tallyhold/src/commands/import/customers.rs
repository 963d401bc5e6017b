//! Importing customers and their accounts.
//!
//! The whole table is read first, because a customer has a row for each account, and a joint account
//! a row for each owner.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::ProgressBar;
use model::{Action, Details, Operation, check_name};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use service::documents::digest;
use tables::{Role, Row, RowError};

use super::Args;
use super::files::{self, Folder, Wanted};
use super::metadata::OtherColumns;
use crate::Output;
use crate::client::{Client, escape};
use crate::intake::{ACCOUNT_HEADERS, Batch, Outcome, Report, Target, send_each};
use crate::progress;

const CUSTOMER: usize = 0;
const ACCOUNT: usize = 1;
const ATTACHMENT: usize = 2;

#[rustfmt::skip]
const ROLES: &[Role] = &[
    Role::text("customer", &[
        "customer id", "customer no", "customer number", "client id", "客户号", "客户编号", "客户ID", "客户",
    ]).required(),
    Role::text("account", ACCOUNT_HEADERS),
    files::ROLE,
];

/// A `meta.KEY` that begins so describes the account and not the customer.
const OF_ACCOUNT: &str = "account.";

type Cells = BTreeMap<String, String>;

/// A customer or an account, as all its rows together describe it.
#[derive(Default)]
struct Described {
    /// Its first row.
    line: u64,
    cells: Cells,
    /// An account's customers.
    owners: Vec<String>,
}

#[derive(Default)]
struct Book {
    customers: BTreeMap<String, Described>,
    accounts: BTreeMap<String, Described>,
    files: Vec<Wanted>,
}

pub fn import(args: &Args, client: &Client, target: &Target, output: Output) -> Result<ExitCode> {
    let mut table = target.open(&args.file, ROLES, &args.table)?;
    let others = OtherColumns::of(&table, args.drop_other_columns);
    let (mut book, mut report) = (Book::default(), Report::with_limit(args.max_bad));
    let read = report.read(None, &mut table, None, |row| book.add(row, &others));
    let ending = read.and_then(|_| book.send(args, client, &mut report));
    report.finish(ending, "customers and accounts", output)
}

impl Book {
    fn add(&mut self, row: &Row<'_>, others: &OtherColumns) -> Result<(), RowError> {
        let (line, customer, account) =
            (row.line(), row.required_text(CUSTOMER)?, row.text(ACCOUNT)?);
        let names = check_name("customer", customer)
            .and(account.map_or(Ok(()), |it| check_name("account", it)));
        names.map_err(|problem| RowError::new(line, problem.message))?;
        let (mut of_customer, mut of_account) = (Cells::new(), Cells::new());
        for (key, text) in others.read(row) {
            match key.strip_prefix(OF_ACCOUNT) {
                Some(key) => of_account.insert(key.into(), text.into()),
                None => of_customer.insert(key.into_owned(), text.into()),
            };
        }
        let hint = "; if that column describes the account, give --column meta.account.KEY=HEADER";
        check_agrees(self.customers.get(customer), &of_customer, line, hint)?;
        check_agrees(account.and_then(|name| self.accounts.get(name)), &of_account, line, "")?;

        let new = || Described { line, ..Described::default() };
        self.customers.entry(customer.into()).or_insert_with(new).cells.extend(of_customer);
        if let Some(account) = account {
            let account = self.accounts.entry(account.into()).or_insert_with(new);
            account.cells.extend(of_account);
            // One past the limit is enough for the ledger to refuse the account.
            if account.owners.len() <= model::CUSTOMERS_MAX
                && let Err(place) = account.owners.binary_search_by(|it| it.as_str().cmp(customer))
            {
                account.owners.insert(place, customer.into());
            }
        }
        if !row.raw(ATTACHMENT).is_empty() {
            let subject = format!("customer={}", escape(customer));
            self.files.push(Wanted { line, subject, paths: row.raw(ATTACHMENT).into() });
        }
        Ok(())
    }

    fn send(&self, args: &Args, client: &Client, report: &mut Report) -> Result<()> {
        let steps = self.customers.len() + self.accounts.len() + self.files.len();
        let bar = progress::bar(steps as u64);
        // A customer with neither details nor an account has to be made by something, but one that
        // has only accounts here must keep the details that the ledger has.
        let owners: HashSet<_> = self.accounts.values().flat_map(|it| &it.owners).collect();
        let customers = bar.wrap_iter(self.customers.iter());
        let customers =
            customers.filter(|(name, it)| !it.cells.is_empty() || !owners.contains(name));
        send_each(
            client,
            customers,
            |batch, entry @ (customer, described)| {
                let metadata = json(&described.cells);
                let id = described.id(&args.label, "customer", customer);
                batch.push(
                    entry,
                    &operation(&id, Action::UpdateCustomer { customer }, Some(&metadata)),
                )
            },
            |(_, described), outcome| report.count(described.line, outcome).map(drop),
        )?;
        self.open_accounts(&args.label, client, &bar, report)?;
        let folder = Folder::new(args)?;
        let mut files = bar.wrap_iter(self.files.iter());
        files.try_for_each(|wanted| folder.attach(client, wanted)?.count_in(report))
    }

    fn open_accounts(
        &self,
        label: &str,
        client: &Client,
        bar: &ProgressBar,
        report: &mut Report,
    ) -> Result<()> {
        let mut opened_otherwise = Vec::new();
        send_each(
            client,
            bar.wrap_iter(self.accounts.iter()),
            |batch, entry @ (account, described)| {
                let customers = described.owners.iter().map(String::as_str).collect();
                let action = Action::OpenAccount {
                    account,
                    customers,
                    channel: false,
                    open_on_deposit: false,
                };
                let metadata = (!described.cells.is_empty()).then(|| json(&described.cells));
                batch.push(entry, &operation("", action, metadata.as_deref()))
            },
            |entry @ (_, described), outcome| {
                if outcome.is_conflict() {
                    opened_otherwise.push(entry);
                    return Ok(());
                }
                report.count(described.line, outcome).map(drop)
            },
        )?;
        bar.inc_length(opened_otherwise.len() as u64);
        for (account, described) in bar.wrap_iter(opened_otherwise.into_iter()) {
            report.count(described.line, add_to_account(client, label, account, described)?)?;
        }
        Ok(())
    }
}

impl Described {
    /// The same for the same description, so that a second run cannot undo what was changed since.
    fn id(&self, label: &str, what: &str, name: &str) -> String {
        format!("import-{}", digest(&[label, what, name, &json(&(&self.cells, &self.owners))]))
    }
}

/// Gives an account that is already open the table's owners and details, besides those it has.
fn add_to_account(client: &Client, label: &str, account: &str, new: &Described) -> Result<Outcome> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Owners {
        One(String),
        Several(Vec<String>),
    }
    #[derive(Deserialize)]
    struct Account {
        customer: Option<Owners>,
        metadata: Option<BTreeMap<String, Box<RawValue>>>,
    }

    let old: Account = client.get(&format!("/v1/accounts/{}", escape(account)))?;
    let old_owners = match &old.customer {
        Some(Owners::One(only)) => std::slice::from_ref(only),
        Some(Owners::Several(all)) => all,
        None => &[],
    };
    let customers: BTreeSet<_> = old_owners.iter().chain(&new.owners).map(String::as_str).collect();
    let mut metadata = old.metadata.unwrap_or_default();
    for (key, text) in &new.cells {
        metadata.insert(key.clone(), to_raw_value(text)?);
    }
    let metadata = (!new.cells.is_empty()).then(|| json(&metadata));
    let action =
        Action::UpdateAccount { account, status: None, customers: Some(Vec::from_iter(customers)) };
    let mut batch = Batch::default();
    batch.push((), &operation(&new.id(label, "account", account), action, metadata.as_deref()))?;
    let (_, outcome) = batch.send(client)?.next().expect("each operation has an outcome");
    // The id is this description's alone: it was added before, and the account has changed since.
    Ok(if outcome.is_conflict() { Outcome::Before } else { outcome })
}

fn check_agrees(
    known: Option<&Described>,
    cells: &Cells,
    line: u64,
    hint: &str,
) -> Result<(), RowError> {
    let differs = |(key, text): (&String, &String)| {
        let other = known?.cells.get(key).filter(|other| *other != text)?;
        Some(format!("{key} is {text:?} here, and {other:?} in an earlier row{hint}"))
    };
    cells.iter().find_map(differs).map_or(Ok(()), |reason| Err(RowError::new(line, reason)))
}

fn operation<'a>(id: &'a str, action: Action<'a>, metadata: Option<&'a str>) -> Operation<'a> {
    Operation { id, action, details: Details { metadata, ..Details::default() } }
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("text is always JSON")
}
