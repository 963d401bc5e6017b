//! From a row of history to its `record`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use model::{Action, Decimal, Details, Operation, Record};
use serde_json::value::{RawValue, to_raw_value};
use tables::{Role, Row, RowError, Signing, SigningRoles, Table};

use super::metadata::OtherColumns;
use super::{Args, files};
use crate::intake::{ACCOUNT_HEADERS, ASSET_HEADERS, Target};

const ID: usize = 0;
const ACCOUNT: usize = 1;
const AT: usize = 2;
const SIGNING: SigningRoles = SigningRoles { amount: 3, credit: 4, debit: 5, direction: 6 };
const ASSET: usize = 7;
const BALANCE: usize = 8;
const COUNTERPARTY: usize = 9;
const KIND: usize = 10;
const MEMO: usize = 11;
const METADATA: usize = 12;
const REVISION: usize = 13;
const DELETED: usize = 14;
pub const ATTACHMENT: usize = 15;

#[rustfmt::skip]
pub const ROLES: &[Role] = &[
    // Not `reference`: on many statements that is the payer's own text, and repeats.
    Role::text("id", &["transaction id", "tx id", "txn id", "交易流水号", "流水号", "交易号"]),
    Role::text("account", ACCOUNT_HEADERS),
    Role::time("at", &[
        "timestamp", "datetime", "date", "booking date", "transaction date", "tx date", "time",
        "交易日期", "记账日期", "日期", "交易时间", "时间",
    ]).required(),
    Role::amount("amount", &["transaction amount", "tx amount", "金额", "交易金额", "发生额"]),
    Signing::CREDIT,
    Signing::DEBIT,
    Signing::DIRECTION,
    Role::text("asset", ASSET_HEADERS),
    Role::amount("balance", &["running balance", "余额", "账户余额"]),
    Role::text("counterparty", &["counterparty account", "payee", "对方账号", "对方账户", "交易对方", "对方户名"]),
    Role::text("kind", &["type", "transaction type", "tx type", "交易类型", "业务类型", "类型"]),
    Role::text("memo", &["description", "text", "narrative", "摘要", "备注"]),
    Role::text("metadata", &[]),
    Role::text("revision", &[]),
    Role::text("deleted", &[]),
    files::ROLE,
];

/// As the kind of a row whose amount is above zero, these suggest that amounts have no sign.
const DEBIT_KINDS: &[&str] = &["debit", "dr", "借", "支出"];

pub struct Reader<'a> {
    args: &'a Args,
    signing: Signing,
    doubts_signs: bool,
    others: OtherColumns,
    /// Only for a table with no ids of its own.
    ids: Option<Ids>,
    metadata: String,
}

impl<'a> Reader<'a> {
    pub fn new(args: &'a Args, table: &Table, target: &Target) -> Result<Self> {
        let signing = Signing::of(table, SIGNING, &args.table).context(
            "no column for amount, or for credit and debit; name it with --column amount=HEADER",
        )?;
        ensure!(
            table.has(ACCOUNT) || args.account.is_some(),
            "no column for account; give --account, or name it with --column account=HEADER"
        );
        ensure!(
            table.has(ID) || !(table.has(REVISION) || table.has(DELETED)),
            "a revision or deletion needs its row's id; name the column with --column id=HEADER"
        );
        target.check_has_asset(table, ASSET)?;
        Ok(Self {
            args,
            doubts_signs: signing.is_by_sign() && !args.table.names("kind"),
            signing,
            others: OtherColumns::of(table, args.drop_other_columns),
            ids: (!table.has(ID)).then(Ids::default),
            metadata: String::new(),
        })
    }

    /// The row's account, and its operation.
    #[inline]
    pub fn record<'r>(
        &'r mut self,
        row: &Row<'r>,
        target: &'r mut Target,
    ) -> Result<(&'r str, Operation<'r>), RowError> {
        let account = row.text(ACCOUNT)?.or(self.args.account.as_deref());
        let account = account.ok_or_else(|| row.missing(ACCOUNT))?;
        let revision = match row.raw(REVISION) {
            "" => 0,
            text => text.parse().map_err(|_| row.error(REVISION, "is not a whole number"))?,
        };
        if is_deleted(row)? {
            let action = Action::Record { account, revision, row: None };
            return Ok((account, Operation::new(row.required_text(ID)?, action)));
        }
        let (at, amount) = (row.required_time(AT)?, self.signing.amount(row)?);
        let kind = row.text(KIND)?;
        if self.doubts_signs && !amount.is_negative() && !amount.is_zero() {
            check_not_debit(row)?;
        }
        let (counterparty, balance) = (row.text(COUNTERPARTY)?, row.amount(BALANCE)?);
        let record = Record { asset: target.asset(row, ASSET)?.0, amount, counterparty, balance };
        self.metadata = metadata(row, &self.others)?;
        let filled = |text: &'r str| Some(text).filter(|text| !text.is_empty());
        let (memo, metadata) = (filled(row.raw(MEMO)), filled(&self.metadata));
        let details = Details { at: Some(at), kind, memo, metadata };
        let id = match &mut self.ids {
            Some(ids) => ids.next(&self.args.label, account, &record, &details),
            None => row.required_text(ID)?,
        };
        let action = Action::Record { account, revision, row: Some(record) };
        Ok((account, Operation { id, action, details }))
    }
}

#[inline]
fn is_deleted(row: &Row<'_>) -> Result<bool, RowError> {
    match &*row.raw(DELETED).to_ascii_lowercase() {
        "" | "false" | "no" | "n" | "f" | "0" | "否" => Ok(false),
        "true" | "yes" | "y" | "t" | "1" | "是" => Ok(true),
        _ => Err(row.error(DELETED, "is neither true nor false")),
    }
}

#[inline]
fn check_not_debit(row: &Row<'_>) -> Result<(), RowError> {
    if !DEBIT_KINDS.iter().any(|word| word.eq_ignore_ascii_case(row.raw(KIND))) {
        return Ok(());
    }
    let reason = "has an amount above zero; give --column direction=HEADER if that column says \
                  which way the money went, or --column kind=HEADER if the amounts are signed";
    Err(RowError { ambiguous: true, ..row.error(KIND, reason) })
}

/// The text of a JSON object, or no text.
#[inline]
fn metadata(row: &Row<'_>, others: &OtherColumns) -> Result<String, RowError> {
    const ENCODES: &str = "text is always JSON";
    let cells = others.read(row);
    let given = match row.raw(METADATA) {
        "" if cells.is_empty() => return Ok(String::new()),
        "" => return Ok(serde_json::to_string(&cells).expect(ENCODES)),
        given => serde_json::from_str::<BTreeMap<String, Box<RawValue>>>(given),
    };
    let mut all = given.map_err(|_| row.error(METADATA, "is not a JSON object"))?;
    for (key, text) in cells {
        if all.insert(key.to_string(), to_raw_value(text).expect(ENCODES)).is_some() {
            return Err(row.error(METADATA, format_args!("has {key:?}, which is a column too")));
        }
    }
    Ok(serde_json::to_string(&all).expect(ENCODES))
}

/// Ids for rows that have none: a hash of the row's values, and a count among rows just like it.
///
/// A line number would not do, since mending or removing one line would rename all below it. The
/// hash is of values and not of text, so the same table saved another way has the same ids.
/// Changing what is hashed would make every file import a second time.
#[derive(Default)]
struct Ids {
    /// By the start of the hash. Rows that share only that are still told apart.
    seen: HashMap<u64, u32, foldhash::fast::RandomState>,
    values: Vec<u8>,
    id: String,
}

impl Ids {
    const DIGITS: usize = 24;

    fn next(
        &mut self,
        label: &str,
        account: &str,
        row: &Record<'_>,
        details: &Details<'_>,
    ) -> &str {
        let Details { at, kind, memo, metadata } = *details;
        self.values.clear();
        self.values.extend(at.unwrap_or_default().0.to_le_bytes());
        for amount in [Some(row.amount), row.balance] {
            let digits = amount.and_then(|it| it.to_amount(it.scale()).ok()).map_or(0, |it| it.0);
            self.values.push(amount.map_or(u8::MAX, Decimal::scale));
            self.values.extend(digits.to_le_bytes());
        }
        let optional = [row.counterparty, kind, memo, metadata].map(Option::unwrap_or_default);
        for text in [label, account, row.asset].into_iter().chain(optional) {
            self.values.extend(text.as_bytes());
            // No UTF-8 has this byte.
            self.values.push(0xff);
        }
        let hash = blake3::hash(&self.values);
        let start = hash.as_bytes().first_chunk().expect("a hash has 32 bytes");
        let count = self.seen.entry(u64::from_le_bytes(*start)).or_default();
        *count += 1;
        self.id.clear();
        self.id.push_str(&hash.to_hex()[..Self::DIGITS]);
        if *count > 1 {
            write!(self.id, "-{count}").expect("a string can always grow");
        }
        &self.id
    }
}
