//! Accounts, customers and balances.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use engine::{BalancesCursor, QueryError};
use ledger::{AccountView, BalanceView, CustomerView, Ledger};
use model::{Code, Money, Problem};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use service::Grant;
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters, page_size};
use super::{body, schema};
use crate::Context;

/// What an account has of one asset.
#[derive(Serialize, ToSchema)]
struct Balance {
    /// Always `available` plus `frozen`.
    #[schema(value_type = schema::Money)]
    total: Money,
    #[schema(value_type = schema::Money)]
    available: Money,
    /// What remains of the open holds.
    #[schema(value_type = schema::Money)]
    frozen: Money,
    /// How far `available` may fall below zero.
    #[schema(value_type = schema::Money)]
    overdraft: Money,
    /// How many operations have changed it; what `if_version` is compared with.
    version: u64,
}

impl From<&BalanceView> for Balance {
    fn from(view: &BalanceView) -> Self {
        let BalanceView { total, available, frozen, overdraft, version, .. } = *view;
        Self { total, available, frozen, overdraft, version }
    }
}

#[derive(Serialize, ToSchema)]
struct Account<'a> {
    account: &'a str,
    /// `open`, `blocked` or `closed`.
    status: &'static str,
    channel: bool,
    open_on_deposit: bool,
    #[schema(required, inline)]
    customer: Option<Owners<'a>>,
    #[schema(required, value_type = Option<Object>)]
    metadata: Option<&'a RawValue>,
    /// By asset.
    balances: BTreeMap<&'a str, Balance>,
}

/// One customer, or a list for a joint account.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Owners<'a> {
    One(&'a str),
    Several(Vec<&'a str>),
}

/// Read an account and its balances.
#[utoipa::path(
    get,
    path = "/v1/accounts/{account}",
    tag = "accounts",
    params(("account" = String, Path)),
    responses((status = 200, description = "The account", body = Account))
)]
pub(super) async fn account(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    let (reader, wanted) = (grant.clone(), name.clone());
    let read = move |ledger: &Ledger| {
        reader.check_account(ledger, &wanted)?;
        Ok::<_, Problem>(ledger.account(&wanted))
    };
    show_account(&grant, &name, context.service.engine().read(read).await??)
}

pub(super) fn show_account(
    grant: &Grant,
    name: &str,
    view: Option<AccountView>,
) -> Result<Response, Error> {
    let unopened =
        || Problem::new(Code::UnknownAccount, format!("account {name} has not been opened"));
    let view = view.ok_or_else(unopened)?;
    // The other owners of a joint account are not this customer's to know.
    let owners = view.customers.iter().map(|owner| owner.as_str());
    let owners: Vec<_> = owners.filter(|owner| grant.check_customer(owner).is_ok()).collect();
    Ok(body::json(&Account {
        account: name,
        status: view.status.name(),
        channel: view.channel,
        open_on_deposit: view.open_on_deposit,
        customer: match owners[..] {
            [] => None,
            [only] => Some(Owners::One(only)),
            _ => Some(Owners::Several(owners)),
        },
        metadata: view.metadata.as_deref().map(raw),
        balances: view.balances.iter().map(|it| (it.asset.as_str(), it.into())).collect(),
    }))
}

fn raw(metadata: &str) -> &RawValue {
    serde_json::from_str(metadata).expect("metadata is checked before it is stored")
}

#[derive(Serialize, ToSchema)]
struct Customer<'a> {
    customer: &'a str,
    #[schema(required, value_type = Option<Object>)]
    metadata: Option<&'a RawValue>,
    accounts: Vec<&'a str>,
}

/// Read a customer's details and the names of their accounts.
#[utoipa::path(
    get,
    path = "/v1/customers/{customer}",
    tag = "accounts",
    params(("customer" = String, Path)),
    responses((status = 200, description = "The customer", body = Customer))
)]
pub(super) async fn customer(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(name): Name,
) -> Result<Response, Error> {
    grant.check_customer(&name)?;
    let wanted = name.clone();
    let view = context.service.engine().read(move |ledger| ledger.customer(&wanted)).await?;
    show_customer(&name, view)
}

pub(super) fn show_customer(name: &str, view: Option<CustomerView>) -> Result<Response, Error> {
    let unknown = || Error::not_found("unknown_customer", format!("there is no customer {name}"));
    let view = view.ok_or_else(unknown)?;
    Ok(body::json(&Customer {
        customer: name,
        metadata: view.metadata.as_deref().map(raw),
        accounts: view.accounts.iter().map(|account| account.as_str()).collect(),
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct BalancesQuery {
    /// The last page's `next`.
    #[param(pattern = "^[0-9]+-[0-9]+$")]
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Balances<'a> {
    /// The point in the ledger that this page, and every page after it, shows.
    sequence: u64,
    #[schema(inline)]
    balances: Vec<BalanceRow<'a>>,
    /// Null on the last page, and only there: an earlier page may be short.
    #[schema(required)]
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct BalanceRow<'a> {
    account: &'a str,
    asset: &'a str,
    #[serde(flatten)]
    balance: Balance,
}

/// List all balances as they stood at one sequence.
#[utoipa::path(
    get,
    path = "/v1/balances",
    tag = "accounts",
    params(BalancesQuery),
    responses((status = 200, description = "One page", body = Balances))
)]
pub(super) async fn balances(
    State(context): State<Context>,
    Parameters(query): Parameters<BalancesQuery>,
) -> Result<Response, Error> {
    let limit = page_size(query.limit)?;
    let cursor = query.cursor.map(|cursor| cursor.parse::<BalancesCursor>());
    let cursor = cursor.transpose().map_err(QueryError::from)?;
    let list = move |service: &service::Service| {
        let page = service.engine().balances(cursor, limit)?;
        let rows = page.balances.iter().map(|view| BalanceRow {
            account: &view.account,
            asset: &view.asset,
            balance: view.into(),
        });
        let next = page.next.map(|next| next.to_string());
        Ok(body::json(&Balances { sequence: page.sequence.0, balances: rows.collect(), next }))
    };
    context.blocking(list).await
}
