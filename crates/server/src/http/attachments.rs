//! Attaching files, listing them and fetching one.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use service::attachments::{
    self, ATTACHMENT_BYTES_MAX, AttachmentError, Permit, Subject, Subjects,
};
use service::blobs::BlobWriter;
use service::{Grant, Service};
use utoipa::{IntoParams, ToSchema};

use super::error::Error;
use super::extract::{Name, Parameters, page_size, query};
use super::{blobs, body};
use crate::{Backend, Context};

/// What a file is attached to: an operation, an account, a customer, or a record of an account.
#[derive(Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub(super) struct AttachedTo {
    /// An operation's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<String>,
    /// A record's id, together with its `account`.
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    customer: Option<String>,
}

impl AttachedTo {
    fn subject(self) -> Result<Subject, Error> {
        match (self.operation, self.account, self.record, self.customer) {
            (Some(id), None, None, None) => Ok(Subject::Operation(id)),
            (None, Some(account), None, None) => Ok(Subject::Account(account)),
            (None, Some(account), Some(id), None) => Ok(Subject::Record { account, id }),
            (None, None, None, Some(customer)) => Ok(Subject::Customer(customer)),
            _ => Err(Error::parameter(
                "give just one of operation, account, customer, or account with record",
            )),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Attachment {
    id: String,
    #[serde(flatten)]
    to: AttachedTo,
    name: String,
    bytes: u64,
    /// The content's hash, in hexadecimal.
    blake3: String,
    #[schema(value_type = String, format = DateTime)]
    attached_at: Timestamp,
    /// The name of the token that first sent it.
    attached_by: String,
}

impl From<attachments::Attachment> for Attachment {
    fn from(stored: attachments::Attachment) -> Self {
        let attachments::Attachment { id, subject, name, blob, attached_at, attached_by } = stored;
        let mut to = AttachedTo::default();
        match subject {
            Subject::Operation(id) => to.operation = Some(id),
            Subject::Record { account, id } => (to.account, to.record) = (Some(account), Some(id)),
            Subject::Account(account) => to.account = Some(account),
            Subject::Customer(customer) => to.customer = Some(customer),
        }
        let (bytes, blake3) = (blob.bytes, blob.blake3.to_string());
        Self { id, to, name, bytes, blake3, attached_at, attached_by }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Upload {
    /// The file's name.
    name: String,
    /// The file is refused unless it has this hash, in hexadecimal.
    blake3: Option<String>,
}

/// Attach a file of up to 256 MiB, which is the request's body.
#[utoipa::path(
    post,
    path = "/v1/attachments",
    tag = "attachments",
    params(AttachedTo, Upload),
    request_body(content = String, content_type = "application/octet-stream"),
    responses(
        (status = 201, description = "It is on disk", body = Attachment),
        (status = 200, description = "It was attached before, under this name", body = Attachment),
    )
)]
pub(super) async fn attach(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    request: Request,
) -> Result<Response, Error> {
    let ask = |service: &Service, by, to, name| Ok(service.attachments().permit(by, to, name)?);
    let (permit, writer) = receive(&context, &grant, request, ask).await?;
    let store = move |service: &Service| service.attachments().attach(permit, writer.finish()?);
    Ok(attached(context.blocking(store).await?))
}

/// Has `ask`, which may block, permit the file. Then takes its content, and checks it.
pub(super) async fn receive<B: Backend>(
    context: &Context<B>,
    grant: &Grant,
    request: Request,
    ask: fn(&B, Grant, Subject, String) -> Result<Permit, Error>,
) -> Result<(Permit, BlobWriter), Error> {
    let receive = async {
        let subject = query::<AttachedTo>(request.uri())?.subject()?;
        let Upload { name, blake3 } = query(request.uri())?;
        let by = grant.clone();
        let permit = context.blocking(move |service| ask(service, by, subject, name)).await?;
        let writer = blobs::receive(context, request.into_body(), ATTACHMENT_BYTES_MAX).await?;
        Ok((permit, writer, blake3))
    };
    let (permit, writer, expected) = receive.await.map_err(Error::closing)?;
    if grant.is_revoked() {
        return Err(Error::bad_token());
    }
    let hash = writer.hash().to_string();
    if expected.is_some_and(|expected| !expected.eq_ignore_ascii_case(&hash)) {
        let message = format!("what arrived has the hash {hash}, so it was not stored");
        return Err(Error::new(StatusCode::BAD_REQUEST, "checksum_mismatch", message));
    }
    Ok((permit, writer))
}

pub(super) fn attached((attachment, is_new): (attachments::Attachment, bool)) -> Response {
    let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
    (status, body::json(&Attachment::from(attachment))).into_response()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AttachmentsQuery {
    /// The last page's `next`.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 10000, default = 1000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Attachments {
    attachments: Vec<Attachment>,
    /// Null on the last page.
    #[schema(required)]
    next: Option<String>,
}

/// List what is attached to one operation, record, account or customer.
#[utoipa::path(
    get,
    path = "/v1/attachments",
    tag = "attachments",
    params(AttachedTo, AttachmentsQuery),
    responses((status = 200, description = "One page", body = Attachments))
)]
pub(super) async fn list_attachments(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Parameters(to): Parameters<AttachedTo>,
    Parameters(page): Parameters<AttachmentsQuery>,
) -> Result<Response, Error> {
    let list = move |service: &Service| {
        page.list(to, |to, after, limit| {
            Ok(service.attachments().list(&grant, to, after, limit)?)
        })
    };
    context.blocking(list).await
}

impl AttachmentsQuery {
    /// `find` gives up to so many of a subject's attachments whose ids sort after an id.
    pub fn list(
        self,
        to: AttachedTo,
        find: impl FnOnce(&Subject, &str, usize) -> Result<Vec<attachments::Attachment>, Error>,
    ) -> Result<Response, Error> {
        let (subject, limit) = (to.subject()?, page_size(self.limit)?);
        let found = find(&subject, &self.cursor.unwrap_or_default(), limit + 1)?;
        let next = found.get(limit).map(|_| found[limit - 1].id.clone());
        let attachments = found.into_iter().take(limit).map(Attachment::from).collect();
        Ok(body::json(&Attachments { attachments, next }))
    }
}

/// Fetch an attachment's content.
#[utoipa::path(
    get,
    path = "/v1/attachments/{id}",
    tag = "attachments",
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The file", body = String, content_type = "application/octet-stream"),
    )
)]
pub(super) async fn attachment(
    State(context): State<Context>,
    Extension(grant): Extension<Grant>,
    Name(id): Name,
) -> Result<Response, Error> {
    let found = context.blocking(move |service| service.attachments().get(&grant, &id)).await?;
    blobs::send(&context, found.blob, &found.name).await
}

impl From<AttachmentError> for Error {
    fn from(error: AttachmentError) -> Self {
        match error {
            AttachmentError::Refused(problem) => problem.into(),
            AttachmentError::Unknown { .. } => Self::not_found("not_found", error.to_string()),
            AttachmentError::Damaged(_) => Self::fault(&error),
            AttachmentError::Blob(error) => error.into(),
            AttachmentError::Query(error) => error.into(),
        }
    }
}
