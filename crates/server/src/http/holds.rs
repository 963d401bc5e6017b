//! Holds: one by its id, or all that are open.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use jiff::Timestamp;
use ledger::{HoldView, Ledger};
use model::{Code, Money, Problem, Time};
use serde::{Deserialize, Serialize};
use service::{Grant, Need};
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters, instant, page_size};
use super::{body, schema};
use crate::Context;

#[derive(Serialize, ToSchema)]
pub(super) struct Hold {
    id: String,
    account: String,
    asset: String,
    /// All that was ever frozen under it: `remaining` plus `settled` plus `released`.
    #[schema(value_type = schema::Money)]
    amount: Money,
    #[schema(value_type = schema::Money)]
    remaining: Money,
    #[schema(value_type = schema::Money)]
    settled: Money,
    #[schema(value_type = schema::Money)]
    released: Money,
    /// `open`, `closed` or `expired`.
    state: &'static str,
    #[schema(required, value_type = Option<String>, format = DateTime)]
    expires_at: Option<Timestamp>,
}

impl From<HoldView> for Hold {
    fn from(view: HoldView) -> Self {
        Self {
            id: view.id.into(),
            account: view.account.into(),
            asset: view.asset.into(),
            amount: view.amount,
            remaining: view.remaining,
            settled: view.settled,
            released: view.released,
            state: view.state.name(),
            expires_at: view.expires_at.map(Time::to_timestamp),
        }
    }
}

/// Read a hold, open or not.
#[utoipa::path(
    get,
    path = "/v1/holds/{id}",
    tag = "holds",
    params(("id" = String, Path, description = "The id of its `freeze`")),
    responses((status = 200, description = "The hold", body = Hold))
)]
pub(super) async fn hold(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(id): Name,
) -> Result<Response, Error> {
    let wanted = id.clone();
    let view = context.blocking(move |service| service.engine().hold(&wanted)).await?;
    if grant.require(Need::Read).is_err() {
        // No account has the empty name, so a missing hold is refused just as another's is.
        let account = view.as_ref().map(|view| view.account.clone()).unwrap_or_default();
        let check = move |ledger: &Ledger| grant.check_account(ledger, &account);
        context.service.engine().read(check).await??;
    }
    let unknown = || Problem::new(Code::UnknownHold, format!("there is no hold {id}"));
    Ok(body::json(&Hold::from(view.ok_or_else(unknown)?)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct HoldsQuery {
    /// Only this account's, oldest first. Without it, everyone's, in no order.
    account: Option<String>,
    /// Only those made before this time, or before this day began.
    #[param(pattern = "^[0-9]{4}-[0-9]{2}-[0-9]{2}", example = "2026-01-31")]
    before: Option<String>,
    /// The time zone of a bare date; by default the server's.
    #[param(min_length = 1, example = "Asia/Shanghai")]
    tz: Option<String>,
    /// The last page's `next`.
    #[param(value_type = Option<String>, pattern = "^[0-9]+$")]
    cursor: Option<u64>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Holds {
    holds: Vec<Hold>,
    /// Null on the last page, and only there: an earlier page may be short or empty.
    #[schema(required)]
    next: Option<String>,
}

/// List open holds.
#[utoipa::path(
    get,
    path = "/v1/holds",
    tag = "holds",
    params(HoldsQuery),
    responses(
        (status = 200, description = "One page", body = Holds),
        (status = 404, description = "The account has not been opened", body = Error),
    )
)]
pub(super) async fn open_holds(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(query): Parameters<HoldsQuery>,
) -> Result<Response, Error> {
    let limit = page_size(query.limit)?;
    let before = instant("before", query.before.as_deref(), query.tz.as_deref(), &context)?;
    let read = move |ledger: &Ledger| {
        let account = query.account.as_deref();
        match account {
            Some(account) => grant.check_account(ledger, account)?,
            None => grant.require(Need::Read)?,
        }
        ledger.open_holds(account, before, query.cursor.unwrap_or(0), limit)
    };
    let page = context.service.engine().read(read).await??;
    Ok(body::json(&Holds {
        holds: page.holds.into_iter().map(Hold::from).collect(),
        next: page.next.map(|next| next.to_string()),
    }))
}
