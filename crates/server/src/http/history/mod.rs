//! History: pages, totals, past balances and statements, for an account or for a customer.
//!
//! Only the snapshot needs the ledger. A short query then runs like any other read of the disk,
//! and a long one waits its turn for a thread that gives way to writes.

pub(super) mod download;
mod parameters;

use std::io::Write;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use engine::Machine;
use history::{Balances, Groups, History, HistoryError, Page, Query, Report, Snapshot, Subject};
use model::{Code, Problem};
use service::Grant;

use super::body;
use super::error::Error;
use super::extract::{Name, Parameters};
use crate::background::give_way;
use crate::{Backend, Context};

/// The route of one report for an account, and the same for a customer.
macro_rules! report {
    ($report:ident, $summary:literal, $account:ident at $account_path:literal,
     $customer:ident at $customer_path:literal, $($reply:tt)*) => {
        report!(@route $report, $summary, $account, $account_path, "account", Account, $($reply)*);
        report!(@route $report, $summary, $customer, $customer_path, "customer", Customer, $($reply)*);
    };
    (@route $report:ident, $summary:literal, $handler:ident, $path:literal, $name:literal,
     $subject:ident, $($reply:tt)*) => {
        #[utoipa::path(
            get,
            path = $path,
            tag = "history",
            summary = $summary,
            params(($name = String, Path), parameters::$report),
            responses((status = 200, $($reply)*))
        )]
        pub(super) async fn $handler(
            State(context): State<Context>,
            Extension(grant): Extension<Grant>,
            Name(name): Name,
            Parameters(pairs): Parameters<Vec<(String, String)>>,
        ) -> Result<Response, Error> {
            serve(context, grant, Report::$report, Subject::$subject(name), pairs).await
        }
    };
}

report!(
    Entries, "List history, with the totals of the whole query.",
    account_history at "/v1/accounts/{account}/history",
    customer_history at "/v1/customers/{customer}/history",
    description = "One page", body = Page
);
report!(
    Totals, "Total history by day, month, kind or counterparty.",
    account_totals at "/v1/accounts/{account}/history/totals",
    customer_totals at "/v1/customers/{customer}/history/totals",
    description = "The totals", body = Groups
);
report!(
    Balance, "Read the balances at a past time.",
    account_balance at "/v1/accounts/{account}/history/balance",
    customer_balance at "/v1/customers/{customer}/history/balance",
    description = "The balances", body = Balances
);
report!(
    Statement, "Download a period's statement.",
    account_statement at "/v1/accounts/{account}/history/statement",
    customer_statement at "/v1/customers/{customer}/history/statement",
    description = "The statement, streamed",
    content(
        (String = "text/csv"),
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")
    )
);

report!(
    Export, "Download every entry that passes the filters.",
    account_export at "/v1/accounts/{account}/history/export",
    customer_export at "/v1/customers/{customer}/history/export",
    description = "The entries, streamed",
    content(
        (String = "text/csv"),
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")
    )
);

pub(super) fn parse(
    context: &Context<impl Backend>,
    report: Report,
    subject: Subject,
    pairs: &[(String, String)],
) -> Result<Query, HistoryError> {
    let pairs = pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Ok(Query::parse(report, subject, pairs, context.service.timezone())?)
}

async fn serve(
    context: Context,
    grant: Grant,
    report: Report,
    subject: Subject,
    pairs: Vec<(String, String)>,
) -> Result<Response, Error> {
    let (query, reader) = (parse(&context, report, subject, &pairs)?, grant.clone());
    // Checked at the same moment as the snapshot, so an account that changes hands shows nothing new.
    let take = move |machine: &Machine| -> Result<Snapshot, Error> {
        match &query.subject {
            Subject::Account(account) => reader.check_account(machine.ledger(), account)?,
            Subject::Customer(customer) => reader.check_customer(customer)?,
        }
        Ok(Snapshot::take(machine, query)?)
    };
    let snapshot = context.service.engine().glance(take).await??;
    let answer: fn(&History) -> Result<Response, HistoryError> = match report {
        Report::Entries => |history| Ok(body::json(&history.page()?)),
        Report::Totals => |history| Ok(body::json(&history.groups()?)),
        Report::Balance => |history| Ok(body::json(&history.balances()?)),
        Report::Statement | Report::Export => return file(&context, grant, snapshot).await,
    };
    let begin = move |_: &_| {
        let history = snapshot.open()?;
        match history.is_heavy() {
            true => Ok(Begun::Heavy(Box::new(history))),
            false => answer(&history).map(Begun::Answered),
        }
    };
    let history = match context.blocking(begin).await? {
        Begun::Answered(response) => return Ok(response),
        Begun::Heavy(history) => history,
    };
    let scan = context.scans.start(move || {
        give_way();
        answer(&history)
    });
    Ok(scan.await?.await.map_err(|gone| Error::fault(&gone))??)
}

async fn file(context: &Context, grant: Grant, snapshot: Snapshot) -> Result<Response, Error> {
    let history = context.blocking(|_| snapshot.open()).await?;
    let Query { report, format, .. } = *history.query();
    let write = move |out: &mut dyn Write| {
        if history.is_heavy() {
            give_way();
        }
        if report == Report::Export { history.export(out) } else { history.statement(out) }
            .map(drop)
    };
    download::start(context, grant, report, format, write).await
}

enum Begun {
    Answered(Response),
    Heavy(Box<History>),
}

impl From<HistoryError> for Error {
    fn from(error: HistoryError) -> Self {
        let message = error.to_string();
        match error {
            HistoryError::Invalid(Problem { code: code @ Code::TooLarge, .. }) => {
                Self::new(StatusCode::BAD_REQUEST, code.name(), message)
            }
            HistoryError::Invalid(_) => Self::parameter(message),
            HistoryError::UnknownAccount(_) => {
                Self::not_found(Code::UnknownAccount.name(), message)
            }
            HistoryError::UnknownCustomer(_) => Self::not_found("unknown_customer", message),
            HistoryError::Unavailable(cause) => cause.into(),
            HistoryError::Store(_) | HistoryError::Write(_) | HistoryError::Database(_) => {
                Self::fault(&error)
            }
        }
    }
}
