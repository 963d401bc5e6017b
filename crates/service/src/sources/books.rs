//! The ledger as a source's destination. Each partition's position is a document.

use std::sync::Arc;

use connect::Fault;
use engine::{Engine, Series};
use kafka::{
    Booking, Destination, Message, Partition, Position, Positions, Source, Standing, Trouble,
};
use model::{Code, Commands, Operation, Problem, Put};
use serde::{Deserialize, Serialize};

use super::cases::{KIND, Venue, case_id, case_of};
use crate::blobs::{Blob, Blobs};
use crate::cases::{Filter, Unfinished};
use crate::split::{self, Map};
use crate::{Service, documents};

/// A batch takes no operation once it has this much, which leaves room for the largest atomic.
const BATCH_BYTES_FULL: usize = Engine::SUBMISSION_BYTES_MAX / 8 * 3;

pub(super) struct Books {
    service: Service,
    source: Source,
    sender: Arc<str>,
    /// Of its documents' keys.
    prefix: String,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    partition: Partition,
    position: Position,
}

fn fault(error: impl std::error::Error) -> Fault {
    Fault::Outage(error.to_string())
}

/// Hands operations to the ledger.
fn book(
    engine: &Engine,
    series: Option<&Series>,
    sender: &Arc<str>,
    operations: Commands,
) -> Booking {
    if operations.is_empty() {
        return Box::new(|| Ok(Vec::new()));
    } else if operations.as_bytes().len() > Engine::SUBMISSION_BYTES_MAX {
        let why = "the rules make more of these messages than the ledger takes at once";
        return Box::new(|| Err(Fault::Outage(why.into())));
    }
    let pending = pollster::block_on(engine.enqueue_in(series, sender, operations));
    Box::new(|| Ok(pending.wait().map_err(fault)?.receipts))
}

/// The ledger, as a retry of a case needs it.
pub(super) struct Ledger {
    pub engine: Engine,
    pub blobs: Blobs,
    pub map: Option<Arc<Map>>,
}

impl Venue for Ledger {
    fn standing(&self) -> &dyn Standing {
        &self.engine
    }

    fn read(&self, file: Blob) -> Result<Vec<u8>, Unfinished> {
        Ok(self.blobs.read(file)?)
    }

    fn push_retry(
        &self,
        operation: &Operation<'_>,
        commands: &mut Commands,
    ) -> Result<(), Problem> {
        split::route(self.map.as_deref(), operation, |it| commands.push_retry(it))
    }

    fn book(&self, by: &str, operations: Commands) -> Booking {
        book(&self.engine, None, &by.into(), operations)
    }
}

impl Books {
    pub fn new(service: &Service, source: &Source) -> Self {
        let sender = format!("source:{}", source.name()).into();
        let prefix = format!("source/{}/", documents::digest(&[source.name()]));
        Self { service: service.clone(), source: source.clone(), sender, prefix }
    }

    fn map(&self) -> Option<&Map> {
        self.service.split().map(|split| &**split.map())
    }
}

impl Destination for Books {
    fn positions(&self) -> Result<Positions, Fault> {
        let read = documents::scan(self.service.engine(), &self.prefix).map(|found| {
            let (key, document) = found.map_err(fault)?;
            let kept = serde_json::from_str(&document.body);
            let Kept { partition, position } = kept.map_err(|error| fault(error).within(&key))?;
            Ok((partition, position))
        });
        read.collect()
    }

    fn reads(&self, partition: i32, count: usize) -> Result<bool, String> {
        let map = self.map().filter(|_| !self.source.config().all_partitions);
        map.map_or(Ok(true), |map| map.has_partition(partition.unsigned_abs(), count))
    }

    fn push(&self, operation: &Operation<'_>, commands: &mut Commands) -> Result<(), Problem> {
        // A batch that the ledger cannot take would be read again, and refused, for ever.
        if commands.as_bytes().len() >= BATCH_BYTES_FULL {
            let why = "the rules made too much of the messages read with this one; retry it";
            return Err(Problem::new(Code::TooLarge, why));
        }
        split::route(self.map(), operation, |it| commands.push(it))
    }

    fn book(&self, series: &Series, operations: Commands) -> Booking {
        book(self.service.engine(), Some(series), &self.sender, operations)
    }

    fn log(&self, moved: &Positions, troubles: &[Trouble<'_>]) -> Result<(), Fault> {
        let mut commands = Commands::new();
        for (partition, &position) in moved {
            let key = format!("{}{}/{}", self.prefix, partition.topic, partition.number);
            let body = serde_json::to_string(&Kept { partition: partition.clone(), position });
            let body = body.expect("a position always encodes");
            commands
                .push_put(Put { key: &key, if_version: None, body: Some(&body) })
                .map_err(fault)?;
        }
        let mut reader = self.source.reader();
        let case = |trouble| {
            case_of(&self.source, &mut reader, trouble, |it| self.service.blobs().put(it))
        };
        let cases = troubles.iter().map(case).collect::<Result<_, _>>().map_err(fault)?;
        self.service.cases().open_with(&self.sender, commands, cases).map(drop).map_err(fault)
    }

    fn have_cases(&self, messages: &[Message<'_>]) -> Result<Vec<bool>, Fault> {
        let ids: Vec<_> = messages.iter().map(|it| case_id(&self.source, it)).collect();
        self.service.cases().exist(&ids).map_err(fault)
    }

    fn standing(&self) -> &dyn Standing {
        self.service.engine()
    }

    fn open_cases(&self) -> usize {
        self.service.cases().count(Filter { kind: Some(KIND), ..Filter::OPEN })
    }
}
