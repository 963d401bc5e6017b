//! Reads and writes that belong together: those of one query, or of one transaction.

use std::cell::{Cell, RefCell};
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use connect::dialect::mongodb::{INSERT, UPDATE, Write, send};
use mongodb::bson::{Bson, Document, doc, serialize_to_document};
use mongodb::error::ErrorKind;
use mongodb::options::{AggregateOptions, FindOptions, Hint, ReadConcern};
use mongodb::{ClientSession, SessionCursor};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::archive::ANSWER_TIMEOUT;
use crate::error::{Result, damaged};
use crate::layout::{HEAD, Head};
use crate::{Archive, ArchiveError};

/// How long a query keeps to its snapshot. MongoDB keeps one for five minutes by default.
const SNAPSHOT_TIME: Duration = Duration::from_secs(60);
/// The longest wait between two tries of a transaction.
const RETRY_PAUSE_MAX: Duration = Duration::from_millis(30);
/// MongoDB keeps no queue for a document, so after each transaction a writer leaves the head free
/// for this fraction of the time that it took. Otherwise an import would starve a sink.
const YIELD_DIVISOR: u32 = 12;
const UNAUTHORIZED: i32 = 13;

pub(crate) struct Session {
    pub archive: Archive,
    /// In a transaction, or causally consistent: it sees at least what its earlier reads saw, on
    /// every shard, and waits for a transaction that has committed on only some of them.
    causal: RefCell<ClientSession>,
    is_transaction: bool,
    /// Takes the place of `causal` for a while.
    snapshot: RefCell<Option<ClientSession>>,
    snapshot_ends: Cell<Option<Instant>>,
}

pub(crate) fn encode(value: &impl Serialize) -> Document {
    serialize_to_document(value).expect("the archive's own types are documents")
}

/// A statement that writes the whole document of this `_id`.
pub(crate) fn replacement(id: impl Into<Bson>, value: &impl Serialize) -> Document {
    doc! { "q": { "_id": id.into() }, "u": encode(value), "upsert": true }
}

impl Archive {
    pub(crate) fn session(&self) -> Result<Session> {
        let client = self.connection().database.client();
        Ok(Session {
            archive: self.clone(),
            causal: self.wait(async { Ok(client.start_session().await?) })?.into(),
            is_transaction: false,
            snapshot: None.into(),
            snapshot_ends: None.into(),
        })
    }

    /// Runs `work` with the head to itself, and commits it with the head as `work` left it.
    ///
    /// After an outage it tries again, for up to `patience`. A commit whose reply was lost may have
    /// been kept, so `work` must find out from the database what is still to be done.
    pub(crate) fn transact<T>(
        &self,
        patience: Duration,
        mut work: impl FnMut(&Session, &mut Head) -> Result<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + patience;
        let mut next_turn = self.next_turn().lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            std::thread::sleep(next_turn.saturating_duration_since(Instant::now()));
            let began = Instant::now();
            let outcome = self.try_once(&mut work);
            *next_turn = Instant::now() + began.elapsed() / YIELD_DIVISOR;
            match outcome {
                Err(ArchiveError::Outage(why))
                    if Instant::now() < deadline && !self.is_closed() =>
                {
                    tracing::debug!(why, "a transaction is tried again");
                    *next_turn = Instant::now() + RETRY_PAUSE_MAX.mul_f64(fastrand::f64());
                }
                outcome => return outcome,
            }
        }
    }

    /// Dropping the session aborts a transaction that is still open.
    fn try_once<T>(&self, work: impl FnOnce(&Session, &mut Head) -> Result<T>) -> Result<T> {
        let mut session = Session { is_transaction: true, ..self.session()? };
        let heads = self.collection(HEAD).clone_with_type::<Head>();
        let taken = self.wait(async {
            session.causal.get_mut().start_transaction().await?;
            let take =
                heads.find_one_and_update(Head::filter(), doc! { "$inc": { "turn": 1_i64 } });
            let take = take.return_document(mongodb::options::ReturnDocument::After);
            take.session(session.causal.get_mut()).await.map_err(|error| match &*error.kind {
                ErrorKind::Command(said) if said.code == UNAUTHORIZED => {
                    ArchiveError::Unfit(format!("MongoDB's user may not write to {}", self.name()))
                }
                _ => error.into(),
            })
        });
        let mut head = Head::usable(taken?)?;
        let done = work(&session, &mut head)?;
        session.update(HEAD, [doc! { "q": Head::filter(), "u": encode(&head) }])?;
        self.wait(async { Ok(session.causal.get_mut().commit_transaction().await?) })?;
        Ok(done)
    }
}

impl Session {
    /// For a while, reads see the moment of the last one. That spares a query the roll-ups that
    /// have moved on since it read the head, whose months it would have to add up from their rows.
    pub fn hold_still(&self) -> Result<()> {
        let Some(time) = self.causal.borrow().operation_time() else { return Ok(()) };
        let start = self.archive.connection().database.client().start_session();
        let snapshot =
            self.archive.wait(async { Ok(start.snapshot(true).snapshot_time(time).await?) })?;
        self.snapshot.replace(Some(snapshot));
        self.snapshot_ends.set(Some(Instant::now() + SNAPSHOT_TIME));
        Ok(())
    }

    /// Gives `open` the session to read in, and the level to read at if the session sets none.
    fn read<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        open: impl AsyncFnOnce(
            &mut ClientSession,
            Option<ReadConcern>,
        ) -> Result<SessionCursor<Document>>,
    ) -> Result<Vec<T>> {
        let (mut causal, mut snapshot) = (self.causal.borrow_mut(), self.snapshot.borrow_mut());
        let is_fresh = self.snapshot_ends.get().is_some_and(|end| Instant::now() < end);
        let (session, concern) = match snapshot.as_mut().filter(|_| is_fresh) {
            Some(snapshot) => (snapshot, None),
            None => (&mut *causal, (!self.is_transaction).then(ReadConcern::majority)),
        };
        self.archive.wait(async {
            let (mut cursor, mut all) =
                (open(session, concern).await?.with_type::<T>(), Vec::new());
            while cursor.advance(session).await? {
                all.push(cursor.deserialize_current().map_err(|it| damaged(collection, it.kind))?);
            }
            Ok(all)
        })
    }

    pub fn find_with<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        filter: Document,
        mut options: FindOptions,
    ) -> Result<Vec<T>> {
        self.read(collection, async |session, concern| {
            (options.read_concern, options.max_time) = (concern, Some(ANSWER_TIMEOUT));
            // In one round trip, if they fit.
            options.batch_size = Some(i32::MAX.cast_unsigned());
            let collection = self.archive.collection(collection);
            Ok(collection.find(filter).with_options(options).session(session).await?)
        })
    }

    pub fn find<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        filter: Document,
    ) -> Result<Vec<T>> {
        self.find_with(collection, filter, FindOptions::default())
    }

    pub fn find_one<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        filter: Document,
    ) -> Result<Option<T>> {
        Ok(self.find_with(collection, filter, FindOptions::builder().limit(1).build())?.pop())
    }

    /// The first `limit` documents in the order of `field`.
    pub fn find_first<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        filter: Document,
        field: &str,
        limit: usize,
    ) -> Result<Vec<T>> {
        let options = FindOptions::builder().sort(doc! { field: 1 }).limit(limit as i64);
        self.find_with(collection, filter, options.build())
    }

    pub fn aggregate<T: DeserializeOwned>(
        &self,
        collection: &'static str,
        pipeline: Vec<Document>,
        index: Option<Document>,
    ) -> Result<Vec<T>> {
        self.read(collection, async |session, concern| {
            let options = AggregateOptions::builder()
                .read_concern(concern)
                .hint(index.map(Hint::Keys))
                .allow_disk_use(true)
                .batch_size(i32::MAX.cast_unsigned())
                .max_time(ANSWER_TIMEOUT);
            let collection = self.archive.collection(collection);
            Ok(collection
                .aggregate(pipeline)
                .with_options(options.build())
                .session(session)
                .await?)
        })
    }

    pub fn insert(
        &self,
        collection: &str,
        documents: impl IntoIterator<Item = Document>,
    ) -> Result<()> {
        self.write(INSERT, collection, documents).map(drop)
    }

    /// Gives how many documents matched or were made.
    pub fn update(
        &self,
        collection: &str,
        statements: impl IntoIterator<Item = Document>,
    ) -> Result<usize> {
        self.write(UPDATE, collection, statements)
    }

    fn write(
        &self,
        verb: Write,
        collection: &str,
        statements: impl IntoIterator<Item = Document>,
    ) -> Result<usize> {
        assert!(self.is_transaction, "every write holds the head");
        let (database, session) =
            (&self.archive.connection().database, &mut *self.causal.borrow_mut());
        self.archive.wait(async {
            Ok(send(database, session, verb, collection, statements.into_iter()).await?)
        })
    }
}
