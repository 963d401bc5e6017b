//! The collections, their indexes and their shard keys, and the head that orders all writes.

use connect::dialect::mongodb::create_indexes;
use model::Sequence;
use mongodb::bson::{Document, doc};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::session::{Session, encode};
use crate::{Archive, ArchiveError};

pub const ROWS: &str = "tallyhold_history";
pub const MONTHS: &str = "tallyhold_history_months";
pub const HEAD: &str = "tallyhold_history_head";
pub const ASSETS: &str = "tallyhold_history_assets";
pub const ACCOUNTS: &str = "tallyhold_history_accounts";
pub const CUSTOMERS: &str = "tallyhold_history_customers";
/// The events of operations that set something up, by which their repeats are known.
pub const IDS: &str = "tallyhold_history_ids";
pub const TOKENS: &str = "tallyhold_history_tokens";
pub const CASES: &str = "tallyhold_history_cases";
/// How far each source has read each partition.
pub const POSITIONS: &str = "tallyhold_history_positions";
/// Which server reads each source.
pub const LEASES: &str = "tallyhold_history_leases";

/// Rises whenever a version could not read, or must not write, what another wrote.
const FORMAT: i32 = 1;
const HEAD_ID: &str = "head";

/// The index that gives an account's rows in order.
pub fn by_place() -> Document {
    doc! { "account": 1, "_id": 1 }
}

/// The index that finds the rows of a record or an operation.
pub fn by_key() -> Document {
    doc! { "key": 1 }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    format: i32,
    /// Random, so that a history which was dropped and made again is told from the old one.
    pub birth: i64,
    /// The last tick given out.
    pub tick: i64,
    /// The tick of the last change to a token.
    pub tokens_tick: i64,
    /// Every transaction raises it first, which keeps all others out until it ends.
    turn: i64,
    pub ledger: Option<LedgerPlace>,
}

/// How far a ledger's events have been copied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerPlace {
    pub id: String,
    pub sequence: i64,
    /// The ledger's chain hash at `sequence`.
    pub chain: String,
}

impl Head {
    pub fn filter() -> Document {
        doc! { "_id": HEAD_ID }
    }

    pub fn last(&self) -> Sequence {
        Sequence(self.tick.cast_unsigned())
    }

    /// The head as it was found, if this version can use it.
    pub fn usable(found: Option<Self>) -> Result<Self> {
        match found {
            Some(head) if head.format == FORMAT => Ok(head),
            Some(Self { format, .. }) => Err(ArchiveError::Unfit(format!(
                "the history has the format {format}, and this version of Tallyhold knows {FORMAT}"
            ))),
            None => Err(ArchiveError::Outage(format!("{HEAD} is empty; has it been dropped?"))),
        }
    }
}

impl Session {
    pub fn find_head(&self) -> Result<Option<Head>> {
        self.find_one(HEAD, Head::filter())
    }

    pub fn head(&self) -> Result<Head> {
        Head::usable(self.find_head()?)
    }
}

impl Archive {
    /// Makes whatever is missing. The head comes last, so a history that has one is whole.
    pub(crate) fn lay_out(&self) -> Result<()> {
        let session = self.session()?;
        if session.find_head()?.is_none() {
            self.check_no_orphans(&session)?;
        }
        let index = |key: Document| doc! { "key": key };
        let by_id = || Some(doc! { "_id": "hashed" });
        // Hashing spreads accounts over the shards from the first row on. One account's rows stay
        // together, and if they outgrow a chunk, `at` lets them be split by time.
        let collections = [
            (
                ROWS,
                vec![index(by_place()), doc! { "key": by_key(), "sparse": true }],
                Some(doc! { "account": "hashed", "at": 1 }),
            ),
            (MONTHS, vec![index(doc! { "account": "hashed" })], Some(doc! { "account": "hashed" })),
            (ACCOUNTS, vec![index(doc! { "customers": 1 })], by_id()),
            (CUSTOMERS, Vec::new(), by_id()),
            (IDS, Vec::new(), by_id()),
            (TOKENS, vec![index(doc! { "tick": 1 })], None),
            (ASSETS, Vec::new(), None),
            (
                CASES,
                vec![index(doc! { "sequence": 1 }), index(doc! { "state": 1, "sequence": 1 })],
                None,
            ),
            (POSITIONS, Vec::new(), None),
            (LEASES, Vec::new(), None),
            (HEAD, Vec::new(), None),
        ];
        for (name, indexes, shard_key) in collections {
            self.wait(async {
                if let Some(key) = shard_key {
                    self.connection().shard(name, key).await?;
                }
                Ok(create_indexes(&self.connection().database, name, indexes).await?)
            })?;
        }
        if session.find_head()?.is_none() {
            let birth = fastrand::i64(..);
            let head =
                Head { format: FORMAT, birth, tick: 0, tokens_tick: 0, turn: 0, ledger: None };
            let unless_there = doc! { "$setOnInsert": encode(&head) };
            let heads = self.collection(HEAD);
            self.wait(async {
                Ok(heads.update_one(Head::filter(), unless_there).upsert(true).await?)
            })?;
        }
        Ok(())
    }

    /// With a new head, ticks would be given out a second time and every sum would be wrong.
    fn check_no_orphans(&self, session: &Session) -> Result<()> {
        for name in [ROWS, MONTHS, IDS, TOKENS, POSITIONS] {
            // Another server may have made the head, and written, since it was looked for.
            if session.find_one::<Document>(name, doc! {})?.is_some()
                && session.find_head()?.is_none()
            {
                return Err(ArchiveError::Unfit(format!(
                    "{name} has documents, and {HEAD} has none; restore it, or drop every \
                     collection whose name begins with {ROWS} to fill them afresh"
                )));
            }
        }
        Ok(())
    }
}
