//! Pages, totals, past balances and statements.

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{MethodRouter, get};
use history::{HistoryError, Query, Report, Subject};
use history_mongodb::{ArchiveError, Reader};
use model::{Code, Problem};
use service::Grant;

use super::Context;
use crate::http::body;
use crate::http::error::Error;
use crate::http::extract::{Name, Parameters};
use crate::http::history::{download, parse};

pub(super) fn report(report: Report, subject: fn(String) -> Subject) -> MethodRouter<Context> {
    get(
        async move |State(context): State<Context>,
                    Extension(grant): Extension<Grant>,
                    Name(name): Name,
                    Parameters(pairs): Parameters<Vec<(String, String)>>| {
            let query = parse(&context, report, subject(name), &pairs)?;
            serve(context, grant, query).await
        },
    )
}

async fn serve(context: Context, grant: Grant, query: Query) -> Result<Response, Error> {
    let (report, format, by) = (query.report, query.format, grant.clone());
    let reader =
        context.blocking(move |desk| desk.archive.read(&by, query)).await.map_err(failure)?;
    let answer: fn(&Reader) -> Result<Response, HistoryError> = match report {
        Report::Entries => |reader| Ok(body::json(&reader.page()?)),
        Report::Totals => |reader| Ok(body::json(&reader.groups()?)),
        Report::Balance => |reader| Ok(body::json(&reader.balances()?)),
        Report::Statement | Report::Export => {
            return download::start(&context, grant, report, format, move |out| {
                if report == Report::Export { reader.export(out) } else { reader.statement(out) }
                    .map(drop)
            })
            .await;
        }
    };
    // A few long queries at a time, so that they leave MongoDB and this server room for short ones.
    let answered = match reader.is_heavy() {
        true => context
            .scans
            .start(move || answer(&reader))
            .await?
            .await
            .map_err(|it| Error::fault(&it))?,
        false => context.blocking(move |_| answer(&reader)).await,
    };
    answered.map_err(failure)
}

fn failure(error: HistoryError) -> Error {
    match error {
        HistoryError::Database(cause) => match cause.downcast::<ArchiveError>() {
            Ok(cause) => (*cause).into(),
            Err(other) => Error::fault(&*other),
        },
        HistoryError::Invalid(refusal @ Problem { code: Code::Forbidden, .. }) => refusal.into(),
        other => other.into(),
    }
}
