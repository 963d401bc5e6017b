//! What the log carries.

use serde::{Deserialize, Serialize};

use crate::{Code, DOCUMENT_BYTES_MAX, Operation, Problem};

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
    pub fn operation(&self) -> Option<&Operation<'a>> {
        match self {
            Self::Operation(operation) | Self::Retry(operation) => Some(operation),
            Self::Put(_) => None,
        }
    }
}

/// Appends the stored form of `value` to `bytes`.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>) {
    struct Append<'a>(&'a mut Vec<u8>);
    impl postcard::ser_flavors::Flavor for Append<'_> {
        type Output = ();
        #[inline]
        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.0.push(byte);
            Ok(())
        }
        #[inline]
        fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
            match bytes {
                // Most values are one byte, for which a call to `memcpy` costs more than the rest.
                [byte] => self.0.push(*byte),
                _ => self.0.extend_from_slice(bytes),
            }
            Ok(())
        }
        fn finalize(self) -> postcard::Result<()> {
            Ok(())
        }
    }
    postcard::serialize_with_flavor(value, Append(bytes)).expect("stored types always encode");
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
    pub fn id(&self, index: usize) -> &str {
        let (_tag, id): (u8, &str) = postcard::from_bytes(&self.bytes[self.starts[index]..])
            .expect("every command begins with its tag and its id");
        id
    }
}

/// Reads what [`Commands::as_bytes`] returned.
pub fn decode_commands(mut bytes: &[u8]) -> impl Iterator<Item = postcard::Result<Command<'_>>> {
    std::iter::from_fn(move || {
        let all = std::mem::take(&mut bytes);
        (!all.is_empty()).then(|| {
            let command;
            (command, bytes) = postcard::take_from_bytes(all)?;
            Ok(command)
        })
    })
}
