//! From JSON to commands, and from receipts to JSON: the path that every operation takes.
//!
//! Neither direction builds a tree of values, or allocates for an operation that is applied.

use engine::{Answer, Engine};
use model::wire::{Arena, Shape, read_json};
use model::{Applied, Code, Commands, NAME_BYTES_MAX, Operation, Problem, Receipt};
use service::Grant;

use crate::BATCH_MAX;

/// What the result of an applied operation takes, with an id of the usual length.
const RESULT_BYTES_USUAL: usize = 88;

/// A request without its valid operations, which have gone to the engine.
#[derive(Debug)]
pub struct Outline {
    pub shape: Shape,
    pub invalid: Vec<Invalid>,
}

/// An operation that was malformed, or that the token may not send.
#[derive(Debug)]
pub struct Invalid {
    /// How many valid operations came before it.
    position: usize,
    id: Box<str>,
    pub problem: Problem,
}

/// Reads one operation or a list of them. An error means that the text as a whole is bad.
pub fn read_operations(json: &str, grant: &Grant) -> Result<(Commands, Outline), Problem> {
    read_operations_if(json, grant, |_| Ok(()))
}

/// The same, where `check` says which of the token's operations may be sent.
pub(crate) fn read_operations_if(
    json: &str,
    grant: &Grant,
    check: impl Fn(&Operation<'_>) -> Result<(), Problem>,
) -> Result<(Commands, Outline), Problem> {
    let (mut commands, mut invalid) = (Commands::new(), Vec::new());
    let mut arena = Arena::new();
    let shape = read_json(json, BATCH_MAX, |fields| {
        let pushed = fields.operation(&arena).and_then(|operation| {
            grant.admit(&operation, |it| check(it).and_then(|()| commands.push(it)))
        });
        if let Err(problem) = pushed {
            let id = fields.id(&arena).filter(|id| id.len() <= NAME_BYTES_MAX).unwrap_or_default();
            invalid.push(Invalid { position: commands.len(), id: id.into(), problem });
        }
        arena.reset();
    })?;
    if commands.as_bytes().len() > Engine::SUBMISSION_BYTES_MAX {
        let limit = Engine::SUBMISSION_BYTES_MAX;
        let message = format!("the operations take over {limit} bytes together; split the list");
        return Err(Problem::new(Code::TooLarge, message));
    }
    Ok((commands, Outline { shape, invalid }))
}

impl Outline {
    /// Appends the result of each operation in the order sent, as `grant` may see it.
    pub fn write_results(&self, answer: Answer, grant: &Grant, out: &mut Vec<u8>) {
        out.reserve((answer.receipts.len() + self.invalid.len()) * RESULT_BYTES_USUAL + 2);
        let is_list = self.shape == Shape::List;
        if is_list {
            out.push(b'[');
        }
        let start = out.len();
        let mut invalid = self.invalid.iter().peekable();
        let mut write_invalid_before = |position, out: &mut Vec<u8>| {
            while let Some(next) = invalid.next_if(|next| next.position <= position) {
                write_invalid(out, &next.id, &next.problem);
                out.push(b',');
            }
        };
        for (position, receipt) in answer.receipts.into_iter().enumerate() {
            write_invalid_before(position, out);
            write_result(out, answer.commands.id(position), &grant.redact(receipt));
            out.push(b',');
        }
        write_invalid_before(usize::MAX, out);
        if out.len() > start {
            out.pop();
        }
        if is_list {
            out.push(b']');
        }
    }
}

/// Appends the result of a valid operation. An empty `id` is left out.
#[inline]
pub fn write_result(out: &mut Vec<u8>, id: &str, receipt: &Receipt) {
    open(out, id);
    match &receipt.outcome {
        Ok(Applied { sequence, hold_unknown }) => {
            out.extend_from_slice(br#""status":"applied","sequence":"#);
            out.extend_from_slice(itoa::Buffer::new().format(sequence.0).as_bytes());
            if *hold_unknown {
                out.extend_from_slice(br#","hold_unknown":true"#);
            }
        }
        Err(problem) => write_problem(out, "refused", problem),
    }
    if receipt.duplicate {
        out.extend_from_slice(br#","duplicate":true"#);
    }
    if let Some(id) = &receipt.reversed_by {
        out.extend_from_slice(br#","reversed_by":"#);
        write_string(out, id);
    }
    out.push(b'}');
}

/// Appends the result of an invalid operation. An empty `id` is left out.
pub fn write_invalid(out: &mut Vec<u8>, id: &str, problem: &Problem) {
    open(out, id);
    write_problem(out, "invalid", problem);
    out.push(b'}');
}

#[inline]
fn open(out: &mut Vec<u8>, id: &str) {
    if id.is_empty() {
        return out.push(b'{');
    }
    out.extend_from_slice(br#"{"id":"#);
    write_string(out, id);
    out.push(b',');
}

fn write_problem(out: &mut Vec<u8>, status: &str, problem: &Problem) {
    for part in [r#""status":""#, status, r#"","code":""#, problem.code.name(), r#"","message":"#] {
        out.extend_from_slice(part.as_bytes());
    }
    write_string(out, &problem.message);
}

#[inline]
fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}
