//! The cases of sources that write here: messages that could not be booked, and gaps.
//!
//! They are the ledger's cases in form and in their actions. An action, the operations that it
//! books and its result are one transaction, so none is ever left under way.

use std::cell::RefCell;

use connect::Fault;
use connect::dialect::mongodb::gridfs;
use kafka::{Booking, RecordName, Standing};
use model::{Action, Commands, Sequence, decode_commands};
use mongodb::bson::{Document, doc, serialize_to_bson};
use serde::{Deserialize, Serialize};
use service::blobs::Blob;
use service::cases::{
    ACKNOWLEDGE, Case, CaseError, CaseId, Decision, Filter, Outcome, Page, State, Unfinished,
};
use service::sources::{Sources, Venue};

use crate::attachments::Content;
use crate::error::{Result, damaged};
use crate::layout::{CASES, Head};
use crate::session::{Session, replacement};
use crate::write::{PATIENCE, decide};
use crate::{Archive, ArchiveError};

#[derive(Serialize, Deserialize)]
struct Stored {
    kind: String,
    state: State,
    /// The tick that opened it, and the one that last wrote it.
    sequence: i64,
    version: i64,
    /// The JSON of a [`Case`].
    body: String,
}

impl Stored {
    fn case(self) -> Result<Case> {
        let case = serde_json::from_str(&self.body).map_err(|error| damaged(CASES, error))?;
        Ok(Case { version: self.version.cast_unsigned(), ..case })
    }
}

fn conditions(Filter { state, kind }: Filter<'_>) -> Document {
    let state =
        state.map(|state| ("state".into(), serialize_to_bson(&state).expect("it is a name")));
    state.into_iter().chain(kind.map(|kind| ("kind".to_owned(), kind.into()))).collect()
}

impl Session {
    fn case(&self, id: CaseId) -> Result<Case> {
        let found = self.find_one::<Stored>(CASES, doc! { "_id": id.to_string() })?;
        found.ok_or_else(|| CaseError::Unknown(id.to_string()))?.case()
    }

    /// For each id, whether it has ever had a case.
    pub fn have_cases(&self, ids: &[CaseId]) -> Result<Vec<bool>> {
        let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
        let found = self.ids_among(CASES, &ids)?;
        Ok(ids.iter().map(|id| found.contains(id)).collect())
    }

    /// Writes cases, each at a tick of its own.
    pub fn put_cases(&self, head: &mut Head, cases: &mut [Case]) -> Result<()> {
        let statements = cases.iter_mut().map(|case| {
            head.tick += 1;
            case.version = head.last().0;
            if case.sequence == Sequence(0) {
                case.sequence = head.last();
            }
            let body = serde_json::to_string(case).expect("a case always encodes");
            let (kind, state, sequence) =
                (case.kind.clone(), case.state, case.sequence.0.cast_signed());
            replacement(
                case.id.to_string(),
                &Stored { kind, state, sequence, version: head.tick, body },
            )
        });
        self.update(CASES, statements).map(drop)
    }
}

impl Archive {
    pub fn case(&self, id: CaseId) -> Result<Case> {
        self.session()?.case(id)
    }

    /// Up to `limit` cases that were opened after `after`, oldest first.
    pub fn cases(&self, filter: Filter<'_>, after: Sequence, limit: usize) -> Result<Page> {
        let mut conditions = conditions(filter);
        conditions.insert("sequence", doc! { "$gt": i64::try_from(after.0).unwrap_or(i64::MAX) });
        let found =
            self.session()?.find_first::<Stored>(CASES, conditions, "sequence", limit + 1)?;
        let mut cases = found.into_iter().map(Stored::case).collect::<Result<Vec<_>>>()?;
        let next = (cases.len() > limit).then(|| cases[limit - 1].sequence);
        cases.truncate(limit);
        Ok(Page { cases, next })
    }

    pub fn count_cases(&self, filter: Filter<'_>) -> Result<usize> {
        #[derive(Deserialize)]
        struct Counted {
            cases: usize,
        }
        let count = vec![doc! { "$match": conditions(filter) }, doc! { "$count": "cases" }];
        Ok(self.session()?.aggregate::<Counted>(CASES, count, None)?.pop().map_or(0, |it| it.cases))
    }

    /// Acts on a case, and returns it with the step last in its history.
    pub fn act(
        &self,
        sources: &Sources,
        by: &str,
        id: CaseId,
        decision: &Decision,
    ) -> Result<Case> {
        self.transact(PATIENCE, |session, head| {
            let mut case = session.case(id)?;
            case.start(by, decision.clone())?;
            let step = case.under_way().expect("it was just started");
            let outcome = match decision.action == ACKNOWLEDGE {
                true => Ok(Outcome::resolved("acknowledged")),
                false => sources.act(&Acting { session, head: RefCell::new(head) }, &case, step),
            };
            case.conclude(&outcome.map_err(|error| ArchiveError::Outage(error.to_string()))?);
            session.put_cases(head, std::slice::from_mut(&mut case))?;
            Ok(case)
        })
    }

    /// Keeps a message that is too large for its case.
    pub(crate) fn keep_message(&self, bytes: &[u8]) -> Result<Blob> {
        let (blob, bytes) =
            (Blob { blake3: blake3::hash(bytes), bytes: bytes.len() as u64 }, bytes.to_vec());
        let file = connect::File {
            id: message_id(blob),
            name: "message".into(),
            attached_at: jiff::Timestamp::now().into(),
            labels: Vec::new(),
            content: Box::new(move || Ok(Box::new(std::io::Cursor::new(bytes.clone())))),
        };
        self.wait(async { Ok(gridfs::store(self.connection(), &file).await?) }).map(|()| blob)
    }
}

/// No attachment's id is like it.
fn message_id(blob: Blob) -> String {
    format!("message-{}", blob.blake3)
}

/// The transaction of an action.
struct Acting<'a> {
    session: &'a Session,
    head: RefCell<&'a mut Head>,
}

impl Venue for Acting<'_> {
    fn standing(&self) -> &dyn Standing {
        self.session
    }

    fn read(&self, file: Blob) -> Result<Vec<u8>, Unfinished> {
        let (mut content, mut bytes) =
            (Content::new(self.session.archive.session()?, message_id(file), file), Vec::new());
        while (bytes.len() as u64) < file.bytes {
            bytes.extend(content.next_part()?);
        }
        Ok(bytes)
    }

    fn book(&self, by: &str, operations: Commands) -> Booking {
        let commands: Vec<_> =
            decode_commands(operations.as_bytes()).map(|it| it.expect("commands decode")).collect();
        let receipts = decide(self.session, &mut self.head.borrow_mut(), by, &commands);
        Box::new(|| receipts.map_err(Fault::from))
    }
}

impl Standing for Session {
    fn details(&self, of: &Action<'_>) -> Result<Option<Box<str>>, Fault> {
        let metadata = match *of {
            Action::UpdateAccount { account, .. } => {
                self.account(account)?.and_then(|it| it.metadata)
            }
            Action::UpdateCustomer { customer } => {
                self.customer(customer)?.and_then(|it| it.metadata)
            }
            _ => None,
        };
        Ok(metadata.map(Into::into))
    }

    fn revisions(&self, records: &[RecordName]) -> Result<Vec<Option<u64>>, Fault> {
        let rows = self.records(records.iter().map(|(account, id)| (&**account, &**id)))?;
        Ok(records.iter().map(|record| Some(rows.get(record)?.revision())).collect())
    }
}
