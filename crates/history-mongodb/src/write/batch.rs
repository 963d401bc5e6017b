//! What one transaction makes of its events.

use foldhash::HashMap;
use history::Entry;
use kafka::RecordName;
use model::{Action, Command, Event, Operation};
use mongodb::bson::doc;
use mongodb::options::{FindOptions, Hint};
use service::Token;

use super::profiles::Profiles;
use crate::error::{Result, damaged};
use crate::layout::{Head, MONTHS, ROWS, by_key};
use crate::month::Changes;
use crate::row::{Row, record_key};
use crate::session::{Session, encode};

impl Session {
    /// The rows that stand for these accounts' records, deleted or not.
    pub(crate) fn records<'n>(
        &self,
        names: impl Iterator<Item = (&'n str, &'n str)>,
    ) -> Result<HashMap<RecordName, Row>> {
        let (accounts, keys): (Vec<_>, Vec<_>) =
            names.map(|(account, id)| (account, record_key(account, id))).unzip();
        if keys.is_empty() {
            return Ok(HashMap::default());
        }
        let filter = doc! { "key": { "$in": keys }, "account": { "$in": accounts }, "revision": { "$exists": true } };
        let options = FindOptions::builder().hint(Hint::Keys(by_key())).build();
        let rows: Vec<Row> = self.find_with(ROWS, filter, options)?;
        Ok(rows.into_iter().map(|row| ((row.account.clone(), row.id.clone()), row)).collect())
    }
}

pub struct Batch<'s> {
    session: &'s Session,
    pub profiles: Profiles,
    /// The standing row of each record that the batch names, as the database has it.
    pub stored: HashMap<RecordName, Row>,
    /// The same for those that the batch has written, as places in `rows`.
    written: HashMap<RecordName, usize>,
    rows: Vec<Row>,
    /// Stored rows that no longer stand.
    ended: Vec<Row>,
    months: Changes,
    tokens: Vec<(Token, i64)>,
}

impl<'s> Batch<'s> {
    /// Reads what the database has of all that `operations` name, and of the accounts `opened`.
    pub fn new(
        session: &'s Session,
        operations: &[&Operation<'_>],
        opened: &[&str],
    ) -> Result<Self> {
        let records = operations.iter().filter_map(|operation| match operation.action {
            Action::Record { account, .. } => Some((account, operation.id)),
            _ => None,
        });
        Ok(Self {
            session,
            stored: session.records(records)?,
            profiles: Profiles::read(session, operations, opened)?,
            written: HashMap::default(),
            rows: Vec::new(),
            ended: Vec::new(),
            months: Changes::default(),
            tokens: Vec::new(),
        })
    }

    pub fn add(&mut self, event: &Event<'_>, tick: i64) -> Result<()> {
        self.profiles.add(event)?;
        match &event.command {
            _ if event.refusal.is_some() => Ok(()),
            Some(Command::Put(put)) => {
                self.tokens.extend(Token::written_by(*put).map(|token| (token, tick)));
                Ok(())
            }
            _ => match event.operation().map(|operation| (operation.id, &operation.action)) {
                Some((id, &Action::Record { account, revision, .. })) => {
                    let row = match Entry::all_of(event).pop() {
                        Some((leg, entry)) => Row::new(entry, tick, leg),
                        None => Row::deleted(account, id, event.booked_at, event.sequence, tick),
                    };
                    self.record(Row { revision: Some(revision.cast_signed()), ..row })
                }
                _ => Entry::all_of(event)
                    .into_iter()
                    .try_for_each(|(leg, entry)| self.push(Row::new(entry, tick, leg))),
            },
        }
    }

    fn record(&mut self, row: Row) -> Result<()> {
        let name = (row.account.clone(), row.id.clone());
        let standing = match self.written.get(&name) {
            Some(&index) => Some(&mut self.rows[index]),
            None => self.stored.get_mut(&name),
        };
        if let Some(standing) = standing {
            // A ledger does not know what was written here directly.
            if standing.revision() >= row.revision() {
                return Ok(());
            }
            (standing.until, standing.key) = (Some(row.tick), None);
            self.months.remove(standing, row.tick)?;
            self.ended.extend(self.stored.remove(&name));
        }
        self.written.insert(name, self.rows.len());
        self.push(row)
    }

    fn push(&mut self, row: Row) -> Result<()> {
        self.months.add(&row)?;
        self.rows.push(row);
        Ok(())
    }

    pub fn write(self, head: &mut Head) -> Result<()> {
        let Self { session, ended, .. } = self;
        session.insert(ROWS, self.rows.iter().map(encode))?;
        let endings = ended.iter().map(|row| {
            let end = doc! { "$set": { "until": row.until }, "$unset": { "key": true } };
            doc! { "q": { "account": &row.account, "at": row.at, "_id": row.place }, "u": end, "hint": "_id_" }
        });
        if session.update(ROWS, endings)? != ended.len() {
            return Err(damaged(ROWS, "a row that was just read could not be replaced"));
        }
        session.update(MONTHS, self.months.statements(session.archive.connection().is_sharded))?;
        self.profiles.write(session)?;
        self.tokens.iter().try_for_each(|(token, tick)| session.put_token(head, token, *tick))
    }
}
