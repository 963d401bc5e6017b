//! Reading the three tables, and checking that they add up.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use model::{Decimal, WORLD, check_name};
use tables::{Role, Row, RowError, Signing, SigningRoles, Table, TableOptions};

use super::Args;
use super::plan::{Balance, Hold, Payment};
use crate::intake::{ASSET_HEADERS, Report, Target};

// Every table begins with these roles.
const ACCOUNT: usize = 0;
const ASSET: usize = 1;
#[rustfmt::skip]
const OWNER: Role = Role::text("account", &[
    "account no", "account number", "account id", "user", "user id", "uid", "person id",
    "账号", "帐号", "账户", "用户", "用户ID", "人员ID",
]).required();
const OF_ASSET: Role = Role::text("asset", ASSET_HEADERS);

const TOTAL: usize = 2;
const AVAILABLE: usize = 3;
const FROZEN: usize = 4;
const OVERDRAFT: usize = 5;
const BALANCE_ROLES: &[Role] = &[
    OWNER,
    OF_ASSET,
    Role::amount("total", &["total balance", "balance", "总额", "总余额", "余额"]),
    Role::amount("available", &["available balance", "free", "可用", "可用余额"]),
    Role::amount("frozen", &["frozen balance", "locked", "冻结", "冻结余额", "冻结金额"]),
    Role::amount("overdraft", &["overdraft limit", "透支额度"]),
];

const NAME: usize = 2;
const AMOUNT: usize = 3;
const TIME: usize = 4;
const HOLD_ROLES: &[Role] = &[
    OWNER,
    OF_ASSET,
    Role::text("hold", &["order id", "order no", "order", "id", "订单号", "订单ID"]).required(),
    Role::amount("remaining", &["frozen", "amount", "剩余金额", "冻结金额", "金额"]).required(),
    Role::time("expires_at", &["expires", "过期时间"]),
];

const CHANNEL: usize = 5;
const SIGNING: SigningRoles = SigningRoles { amount: AMOUNT, credit: 6, debit: 7, direction: 8 };
const PAYMENT_ROLES: &[Role] = &[
    OWNER,
    OF_ASSET,
    Role::text("reference", &["transaction id", "txn no", "交易号", "交易流水号", "流水号"])
        .required(),
    Role::amount("amount", &["金额", "交易金额"]),
    Role::time("date", &["at", "time", "日期", "交易日期", "交易时间"]),
    Role::text("channel", &["bank", "渠道", "银行"]),
    Signing::CREDIT,
    Signing::DEBIT,
    Signing::DIRECTION,
];

/// An account and an asset.
type Key = (String, String);

/// What the tables say of one balance.
#[derive(Default)]
struct Draft {
    line: u64,
    /// Total, available, frozen and overdraft.
    figures: [Option<Decimal>; 4],
    holds: Vec<Hold>,
    payments: Vec<Payment>,
    /// Its own row is bad, and has been reported.
    is_bad: bool,
    /// Why another row keeps it from being loaded.
    spoilt_by: Option<String>,
}

struct Drafts<'a> {
    args: &'a Args,
    target: &'a mut Target,
    report: &'a mut Report,
    all: BTreeMap<Key, Draft>,
}

/// The balances that add up. All others are in the report.
pub fn balances(args: &Args, target: &mut Target, report: &mut Report) -> Result<Vec<Balance>> {
    let mut drafts = Drafts { args, target, report, all: BTreeMap::new() };
    drafts.read_balances()?;
    // Holds and payments share the ledger's one space of ids.
    let mut ids = HashMap::new();
    if let Some(path) = &args.holds {
        let (table, _) = drafts.open(path, HOLD_ROLES, &args.hold_column)?;
        drafts.read_parts(path, table, &mut ids, |row, scale, draft| {
            let id = name(row, NAME)?;
            let amount = within(row, AMOUNT, row.required_amount(AMOUNT)?, scale)?;
            if amount.is_negative() {
                return Err(row.error(AMOUNT, "is below zero"));
            }
            if !amount.is_zero() {
                draft.holds.push(Hold { id: id.into(), amount, expires_at: row.time(TIME)? });
            }
            Ok(id.into())
        })?;
    }
    if let Some(path) = &args.payments {
        let (table, options) = drafts.open(path, PAYMENT_ROLES, &args.payment_column)?;
        let no_amount =
            "the payments have no column for amount; give --payment-column amount=HEADER";
        let mut signing = Signing::of(&table, SIGNING, &options).context(no_amount)?;
        let has_channel = table.has(CHANNEL) || args.channel.is_some();
        ensure!(has_channel, "the payments have no column for channel; give --channel");
        drafts.read_parts(path, table, &mut ids, |row, scale, draft| {
            let channel = row.text(CHANNEL)?.or(args.channel.as_deref());
            let channel = channel.ok_or_else(|| row.missing(CHANNEL))?.to_owned();
            let id = format!("{channel}:{}", name(row, NAME)?);
            let amount = within(row, AMOUNT, signing.amount(row)?, scale)?;
            if !amount.is_zero() {
                draft.payments.push(Payment {
                    id: id.clone(),
                    channel,
                    amount,
                    at: row.time(TIME)?,
                });
            }
            Ok(id)
        })?;
    }

    let mut balances = Vec::new();
    for (key, draft) in drafts.all.into_iter().filter(|(_, draft)| !draft.is_bad) {
        let line = draft.line;
        match draft.add_up(key) {
            Ok(balance) => balances.push(balance),
            Err(reason) => report.reject(None, line, reason)?,
        }
    }
    Ok(balances)
}

impl Drafts<'_> {
    fn open(
        &self,
        path: &Path,
        roles: &[Role],
        columns: &[String],
    ) -> Result<(Table, TableOptions)> {
        let mut options = TableOptions { columns: columns.into(), ..self.args.table.clone() };
        if path != self.args.file {
            (options.sheet, options.skip_lines) = (None, None);
        }
        let table = self.target.open(path, roles, &options)?;
        self.target.check_has_asset(&table, ASSET).with_context(|| path.display().to_string())?;
        Ok((table, options))
    }

    fn read_balances(&mut self) -> Result<()> {
        let (mut table, _) = self.open(&self.args.file, BALANCE_ROLES, &self.args.table.columns)?;
        ensure!(
            table.has(TOTAL) || table.has(AVAILABLE),
            "no column for total or available; name one with --column total=HEADER"
        );
        self.report.read(None, &mut table, Some(ASSET), |row| {
            let (key, scale) = key(row, self.target)?;
            let draft = self.all.entry(key).or_default();
            if draft.line > 0 {
                draft.spoilt_by =
                    Some(format!("line {} has the same account and asset", row.line()));
                return Err(
                    row.error(ACCOUNT, format_args!("has this asset on line {} too", draft.line))
                );
            }
            (draft.line, draft.is_bad) = (row.line(), true);
            for (figure, role) in
                draft.figures.iter_mut().zip([TOTAL, AVAILABLE, FROZEN, OVERDRAFT])
            {
                *figure = row.amount(role)?.map(|it| within(row, role, it, scale)).transpose()?;
            }
            draft.is_bad = false;
            Ok(())
        })?;
        Ok(())
    }

    /// Reads holds or payments. `add` puts a row in its balance, and returns the id that it takes.
    fn read_parts(
        &mut self,
        path: &Path,
        mut table: Table,
        ids: &mut HashMap<String, Key>,
        mut add: impl FnMut(&Row<'_>, u8, &mut Draft) -> Result<String, RowError>,
    ) -> Result<()> {
        let mut placed = 0;
        let bad = self.report.read(Some(path), &mut table, None, |row| {
            let (key, scale) = key(row, self.target)?;
            let mut spoilt = vec![key.clone()];
            let added = match self.all.get_mut(&key) {
                Some(draft) => add(row, scale, draft),
                None => Err(row.error(ACCOUNT, format_args!("has no balance in {}", key.1))),
            };
            let error = match added.map(|id| ids.entry(id)) {
                Ok(Entry::Vacant(free)) => {
                    free.insert(key);
                    return Ok(());
                }
                Ok(Entry::Occupied(first)) => {
                    spoilt.push(first.get().clone());
                    row.error(NAME, "is in an earlier row too")
                }
                Err(error) => error,
            };
            for key in spoilt {
                self.all.entry(key).and_modify(|draft| {
                    draft.spoilt_by =
                        Some(format!("line {} of {} is bad", row.line(), path.display()));
                });
            }
            placed += 1;
            Err(error)
        })?;
        // A balance is loaded once, so one that went in without this row could never be given it.
        let path = path.display();
        ensure!(bad == placed, "nothing was loaded: {path} has a bad row that could be anyone's");
        Ok(())
    }
}

impl Draft {
    fn add_up(self, (account, asset): Key) -> Result<Balance, String> {
        let Self { line, figures: [total, available, frozen, overdraft], holds, payments, .. } =
            self;
        if let Some(cause) = self.spoilt_by {
            return Err(format!("not loaded, because {cause}"));
        }
        let add = |one: Decimal, other| one.checked_add(other).map_err(|it| format!("a sum {it}"));
        let held = holds.iter().try_fold(Decimal::ZERO, |sum, hold| add(sum, hold.amount))?;
        let (total, frozen) = match (total, available, frozen) {
            (None, None, _) => return Err("total and available are both empty".into()),
            (Some(total), Some(available), Some(frozen)) if add(available, frozen)? != total => {
                return Err(format!(
                    "total {total} is not available {available} plus frozen {frozen}"
                ));
            }
            (Some(total), Some(available), None) => (total, add(total, -available)?),
            (Some(total), _, frozen) => (total, frozen.unwrap_or(held)),
            (None, Some(available), frozen) => {
                (add(available, frozen.unwrap_or(held))?, frozen.unwrap_or(held))
            }
        };
        if frozen != held {
            return Err(format!(
                "frozen is {frozen}, but the open orders in --holds add up to {held}"
            ));
        }
        if overdraft.is_some_and(Decimal::is_negative) {
            return Err("overdraft is below zero; give how far available may fall, as 100".into());
        }
        let opening =
            payments.iter().try_fold(total, |rest, payment| add(rest, -payment.amount))?;
        let available = add(total, -frozen)?;
        Ok(Balance { line, account, asset, opening, available, overdraft, holds, payments })
    }
}

fn key(row: &Row<'_>, target: &mut Target) -> Result<(Key, u8), RowError> {
    let account = name(row, ACCOUNT)?;
    if account == WORLD {
        return Err(row.error(ACCOUNT, "is the name of the ledger's own channel"));
    }
    let (asset, scale) = target.asset(row, ASSET)?;
    Ok(((account.into(), asset.into()), scale))
}

fn name<'a>(row: &Row<'a>, role: usize) -> Result<&'a str, RowError> {
    let text = row.required_text(role)?;
    check_name("it", text)
        .map_err(|problem| row.error(role, format_args!("will not do: {problem}")))?;
    Ok(text)
}

/// `amount`, if its asset can hold it.
fn within(row: &Row<'_>, role: usize, amount: Decimal, scale: u8) -> Result<Decimal, RowError> {
    let refuse = |error| row.error(role, format_args!("{error}; the asset has {scale} decimals"));
    amount.to_amount(scale).map(|_| amount).map_err(refuse)
}
