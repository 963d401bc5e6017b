//! One case for each message that was not booked, and for each gap in a partition.
//!
//! A case holds its whole message, so it can be retried long after the broker has deleted that.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use kafka::{Booking, Message, Partition, Reader, Retried, Source, Standing, Trouble};
use model::{Action, Commands, Operation, Problem};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Sources;
use crate::blobs::Blob;
use crate::cases::{ACKNOWLEDGE, Case, CaseId, Outcome, Step, Unfinished};

/// The kind of a message's case.
pub const KIND: &str = "source";
const GAP_KIND: &str = "source_gap";
const SKIP: &str = "skip";
/// Cases are kept in memory, so a larger key or payload goes to a file.
const INLINE_BYTES_MAX: usize = 8 << 10;
/// A case lists this many of its message's problems, and of its operations' ids.
const LISTED_MAX: usize = 20;

/// Where a source's operations are booked, as a retry of a case needs it.
pub trait Venue {
    fn standing(&self) -> &dyn Standing;

    /// A message that was too large for its case.
    fn read(&self, file: Blob) -> Result<Vec<u8>, Unfinished>;

    fn push_retry(
        &self,
        operation: &Operation<'_>,
        commands: &mut Commands,
    ) -> Result<(), Problem> {
        commands.push_retry(operation)
    }

    fn book(&self, by: &str, operations: Commands) -> Booking;
}

#[derive(Serialize, Deserialize)]
struct Detail {
    source: String,
    topic: String,
    partition: i32,
    offset: i64,
    timestamp_ms: Option<i64>,
    key: Option<Content>,
    payload: Option<Content>,
    /// Of the operations that could be read.
    ids: Vec<String>,
    problems: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Bytes { base64: String },
    Large { start: String, file: Blob },
}

#[derive(Serialize, Deserialize)]
struct Listed {
    code: String,
    message: String,
}

impl Content {
    fn keep<E>(bytes: &[u8], put: impl Fn(&[u8]) -> Result<Blob, E>) -> Result<Self, E> {
        Ok(match std::str::from_utf8(bytes) {
            _ if bytes.len() > INLINE_BYTES_MAX => {
                let start = String::from_utf8_lossy(&bytes[..1024]).into();
                Self::Large { start, file: put(bytes)? }
            }
            // Some databases that cases are copied to cannot hold a NUL.
            Ok(text) if !text.contains('\0') => Self::Text(text.into()),
            _ => Self::Bytes { base64: BASE64_STANDARD.encode(bytes) },
        })
    }

    fn bytes(self, venue: &dyn Venue) -> Result<Vec<u8>, Unfinished> {
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Bytes { base64 } => BASE64_STANDARD.decode(base64)?,
            Self::Large { file, .. } => venue.read(file)?,
        })
    }
}

pub fn case_id(source: &Source, message: &Message<'_>) -> CaseId {
    CaseId::of(KIND, &[source.name(), &message.id()])
}

/// `put` keeps a key or a payload that is too large for the case.
pub fn case_of<E>(
    source: &Source,
    reader: &mut Reader,
    trouble: &Trouble<'_>,
    put: impl Fn(&[u8]) -> Result<Blob, E>,
) -> Result<Case, E> {
    let name = source.name();
    let gap = |Partition { topic, number }: &Partition, cause: String, what: String| {
        let detail = json!({"source": name, "topic": topic, "partition": number});
        let summary = format!("The source {name} found that {topic} [{number}] {what}");
        Case::new(GAP_KIND, &[name, topic, &number.to_string(), &cause], &summary, &detail)
            .offer(ACKNOWLEDGE, "Whatever was missing has been sent again, or does not matter")
    };
    Ok(match trouble {
        Trouble::Message { message, problems } => {
            of_message(source, reader, message, problems, put)?
        }
        Trouble::Lost { partition, offsets } => {
            let (first, last) = (offsets.start, offsets.end - 1);
            let what = format!("lost the offsets {first} to {last} before they were read");
            gap(partition, format!("lost {first} {last}"), what)
        }
        Trouble::Replaced { partition, position } => {
            let (next, last) = (position.next, position.last.map_or(0, |last| last.fingerprint));
            let what = format!(
                "no longer has what was read from it up to offset {next}, as when a topic is made \
                 anew. It is being read from its start; what the old one still held is lost"
            );
            gap(partition, format!("replaced {next} {last}"), what)
        }
    })
}

fn of_message<E>(
    source: &Source,
    reader: &mut Reader,
    message: &Message<'_>,
    problems: &[Problem],
    put: impl Fn(&[u8]) -> Result<Blob, E>,
) -> Result<Case, E> {
    let (mut ids, mut accounts) = (Vec::new(), Vec::new());
    reader.read(message, &mut |operation| {
        operation.check()?;
        if !operation.id.is_empty() && ids.len() < LISTED_MAX {
            ids.push(operation.id.to_owned());
        }
        accounts.extend(operation.steps().iter().flat_map(named).flatten().map(String::from));
        Ok(())
    });
    let listed = |Problem { code, message }: &Problem| Listed {
        code: code.name().into(),
        message: message[..message.floor_char_boundary(1024)].into(),
    };
    let Message { topic, partition, offset, timestamp_ms, key, payload } = *message;
    let detail = Detail {
        source: source.name().into(),
        topic: topic.into(),
        partition,
        offset,
        timestamp_ms,
        key: key.map(|key| Content::keep(key, &put)).transpose()?,
        payload: payload.map(|payload| Content::keep(payload, &put)).transpose()?,
        ids,
        problems: problems.iter().take(LISTED_MAX).map(listed).collect(),
    };
    let summary = format!("Cannot book {topic} [{partition}] offset {offset}: {}", tell(problems));
    Ok(Case { id: case_id(source, message), ..Case::new(KIND, &[], &summary, &detail) }
        .accounts(accounts)
        .offer("retry", "Read the message again by today's rules, and book it")
        .offer(SKIP, "Never book it, not even in a replay"))
}

/// The accounts that a step names.
fn named<'a>(step: &Operation<'a>) -> [Option<&'a str>; 2] {
    match step.action {
        Action::Transfer { from, to, .. } => [Some(from), Some(to)],
        Action::Settle { to: account, .. }
        | Action::Deposit { account, .. }
        | Action::Withdraw { account, .. }
        | Action::Freeze { account, .. }
        | Action::SetOverdraft { account, .. }
        | Action::OpenAccount { account, .. }
        | Action::UpdateAccount { account, .. }
        | Action::Record { account, .. } => [Some(account), None],
        _ => [None, None],
    }
}

fn tell(problems: &[Problem]) -> String {
    match problems {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} (and {} more)", rest.len()),
        _ => problems.iter().map(Problem::to_string).collect(),
    }
}

impl Sources {
    /// Carries out an action on the case of a message.
    pub fn act(&self, venue: &dyn Venue, case: &Case, step: &Step) -> Result<Outcome, Unfinished> {
        if step.action == SKIP {
            return Ok(Outcome::resolved("skipped"));
        }
        let Detail { source, topic, partition, offset, timestamp_ms, key, payload, .. } =
            case.detail()?;
        let Some(source) = self.get(&source) else {
            return Ok(Outcome::failed(format!("the source {source} is no longer configured")));
        };
        let [key, payload] = [key, payload].map(|it| it.map(|it| it.bytes(venue)).transpose());
        let (key, payload) = match (key, payload) {
            (Ok(key), Ok(payload)) => (key, payload),
            (Err(error), _) | (_, Err(error)) => return Ok(Outcome::failed(error.to_string())),
        };
        let (key, payload) = (key.as_deref(), payload.as_deref());
        let message = Message { topic: &topic, partition, offset, timestamp_ms, key, payload };
        let Retried { problems, gave_way } = source.retry(
            &message,
            venue.standing(),
            |it, commands| venue.push_retry(it, commands),
            |commands| venue.book(&step.by, commands),
        )?;
        Ok(match gave_way {
            _ if !problems.is_empty() => Outcome::failed(tell(&problems)),
            true => Outcome::resolved("a later change of the row stands"),
            false => Outcome::resolved("booked"),
        })
    }
}
