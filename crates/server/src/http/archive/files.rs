//! Attachments, in GridFS.

use axum::Extension;
use axum::extract::{Request, State};
use axum::response::Response;
use service::Grant;
use service::blobs::Blob;

use super::{Context, Desk};
use crate::http::attachments::{self, AttachedTo, AttachmentsQuery};
use crate::http::blobs;
use crate::http::error::Error;
use crate::http::extract::{Name, Parameters};

pub(super) async fn attach(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    request: Request,
) -> Result<Response, Error> {
    let ask = |desk: &Desk, by, subject, name| Ok(desk.archive.permit(by, subject, name)?);
    let (permit, writer) = attachments::receive(&context, &grant, request, ask).await?;
    // The writer is never finished, so the file is gone from this disk when it is dropped.
    let store = move |desk: &Desk| -> Result<_, Error> {
        let bytes = writer.reopen()?.metadata().map_err(|error| Error::fault(&error))?.len();
        let blob = Blob { blake3: writer.hash(), bytes };
        let content = move || Ok(Box::new(writer.reopen().map_err(std::io::Error::other)?) as _);
        Ok(desk.archive.attach(permit, blob, Box::new(content))?)
    };
    Ok(attachments::attached(context.service.write(store).await?))
}

pub(super) async fn list(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(to): Parameters<AttachedTo>,
    Parameters(page): Parameters<AttachmentsQuery>,
) -> Result<Response, Error> {
    let list = move |desk: &Desk| {
        page.list(to, |subject, after, limit| {
            Ok(desk.archive.attachments(&grant, subject, after, limit)?)
        })
    };
    context.blocking(list).await
}

pub(super) async fn fetch(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(id): Name,
) -> Result<Response, Error> {
    let (found, mut content) =
        context.blocking(move |desk| desk.archive.attachment(&grant, &id)).await?;
    blobs::send_parts(&context, found.blob, &found.name, move || content.next_part()).await
}
