//! What a client must know of the ledger to read a file as the ledger would.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::Response;
use jiff::fmt::temporal::DateTimePrinter;
use serde::Serialize;
use utoipa::ToSchema;

use super::body;
use super::error::Error;
use crate::{Backend, Context};

#[derive(Serialize, ToSchema)]
struct Ledger {
    /// Where a bare date begins and ends.
    timezone: String,
    /// Each asset's scale.
    assets: BTreeMap<String, u8>,
}

/// Read the ledger's time zone and assets.
#[utoipa::path(
    get,
    path = "/v1/ledger",
    tag = "accounts",
    responses((status = 200, description = "The ledger's settings", body = Ledger))
)]
pub(super) async fn settings(State(context): State<Context>) -> Result<Response, Error> {
    let assets = context
        .service
        .engine()
        .read(|ledger| ledger.assets().map(|(asset, scale)| (asset.to_owned(), scale)).collect());
    show(&context, assets.await?)
}

pub(super) fn show(
    context: &Context<impl Backend>,
    assets: BTreeMap<String, u8>,
) -> Result<Response, Error> {
    Ok(body::json(&Ledger { timezone: timezone(context)?, assets }))
}

pub(super) fn timezone(context: &Context<impl Backend>) -> Result<String, Error> {
    let name = DateTimePrinter::new().time_zone_to_string(context.service.timezone());
    name.map_err(|error| Error::fault(&error))
}
