//! What the log carries.

use serde::{Deserialize, Serialize};

use crate::{
    Action, Code, DOCUMENT_BYTES_MAX, LEDGER_PREFIX, Operation, Problem, check_name, encode,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command<'a> {
    Operation(#[serde(borrow)] Operation<'a>),
    /// Runs the operation afresh if its id's latest result is a refusal, as a person retrying a
    /// case does. Otherwise it is the same as [`Command::Operation`].
    Retry(#[serde(borrow)] Operation<'a>),
    Put(#[serde(borrow)] Put<'a>),
}

/// Writes a small versioned document. Tokens, cases and cursors are documents, typed by the module
/// that owns them, so the ledger need not know any of those features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Put<'a> {
    pub key: &'a str,
    /// A document's version is the sequence that last wrote it, and 0 while it does not exist.
    pub if_version: Option<u64>,
    /// `None` removes the document.
    pub body: Option<&'a str>,
}

impl<'a> Command<'a> {
    #[inline]
    pub fn operation(&self) -> Option<&Operation<'a>> {
        match self {
            Self::Operation(operation) | Self::Retry(operation) => Some(operation),
            Self::Put(_) => None,
        }
    }
}

/// Valid commands in their stored form, ready for the log. They are logged together or not at all,
/// then applied in order, each standing or falling alone.
#[derive(Clone, Debug, Default)]
pub struct Commands {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Commands {
    const OPERATION_TAG: u8 = 0;
    const RETRY_TAG: u8 = 1;
    const KEY_BYTES_MAX: usize = 2048;

    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an operation, unless it is invalid.
    pub fn push(&mut self, operation: &Operation<'_>) -> Result<(), Problem> {
        self.push_tagged(Self::OPERATION_TAG, operation)
    }

    /// Adds a [`Command::Retry`], unless the operation is invalid.
    pub fn push_retry(&mut self, operation: &Operation<'_>) -> Result<(), Problem> {
        self.push_tagged(Self::RETRY_TAG, operation)
    }

    /// Opens the channel that stands for the ledger `name`. What passes through it cannot be reversed.
    pub fn push_ledger_channel(&mut self, name: &str) -> Result<(), Problem> {
        let account = &format!("{LEDGER_PREFIX}{name}");
        check_name("account", account)?;
        let action = Action::OpenAccount {
            account,
            customers: Vec::new(),
            channel: true,
            open_on_deposit: false,
        };
        self.starts.push(self.bytes.len());
        encode(&Command::Operation(Operation::new("", action)), &mut self.bytes);
        Ok(())
    }

    fn push_tagged(&mut self, tag: u8, operation: &Operation<'_>) -> Result<(), Problem> {
        operation.check()?;
        self.starts.push(self.bytes.len());
        encode(&(tag, operation), &mut self.bytes);
        Ok(())
    }

    pub fn push_put(&mut self, put: Put<'_>) -> Result<(), Problem> {
        if put.key.len() > Self::KEY_BYTES_MAX || put.body.map_or(0, str::len) > DOCUMENT_BYTES_MAX
        {
            let limits =
                format!("{} bytes of key, {DOCUMENT_BYTES_MAX} of body", Self::KEY_BYTES_MAX);
            return Err(Problem::new(Code::TooLarge, format!("a document has at most {limits}")));
        }
        self.starts.push(self.bytes.len());
        encode(&Command::Put(put), &mut self.bytes);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.starts.clear();
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The id of the operation at `index`, or the key of the document.
    #[inline]
    pub fn id(&self, index: usize) -> &str {
        let (_tag, id): (u8, &str) = postcard::from_bytes(&self.bytes[self.starts[index]..])
            .expect("every command begins with its tag and its id");
        id
    }
}

/// Reads what [`Commands::as_bytes`] returned.
pub fn decode_commands(mut bytes: &[u8]) -> impl Iterator<Item = postcard::Result<Command<'_>>> {
    std::iter::from_fn(move || {
        let mut one = Vec::with_capacity(1);
        decode_some(&mut bytes, 1, &mut one).map(|()| one.pop()).transpose()
    })
}

/// Moves up to `count` commands from the start of `bytes` to `commands`.
pub fn decode_some<'a>(
    bytes: &mut &'a [u8],
    count: usize,
    commands: &mut Vec<Command<'a>>,
) -> postcard::Result<()> {
    let mut rest = std::mem::take(bytes);
    for _ in 0..count {
        if rest.is_empty() {
            break;
        }
        let mut reader = postcard::Deserializer::from_bytes(rest);
        commands.push(Command::deserialize(&mut reader)?);
        rest = reader.finalize()?;
    }
    *bytes = rest;
    Ok(())
}
