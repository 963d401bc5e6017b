//! What can be done with a node's folder while the node is stopped.

use std::path::Path;

use engine::replica::Place;
use engine::{EngineError, Head};

use crate::error::at;
use crate::node::open_replica;
use crate::{ClusterError, log};

/// Checks the cluster's log, if the folder has one, and gives the file in which it ends torn.
pub fn check_log(data: &Path) -> Result<Option<std::path::PathBuf>, ClusterError> {
    Ok(log::read(data)?.and_then(|(_, recovery)| Some(recovery.torn_tail?.file)))
}

/// Makes the folder of a node whose cluster is lost a ledger that stands alone, paused as a restored
/// backup is. It applies all of the node's log: what was never committed was never answered either,
/// so its callers take it for unknown.
pub fn recover(data: &Path) -> Result<Head, ClusterError> {
    let folder = data.join(log::FOLDER);
    if !folder.exists() {
        return Err(ClusterError::NotANode(data.into()));
    }
    let (replica, mut position) = open_replica(data, engine::Options::default())?;
    let outcome = (|| {
        // Without a position this was cut short after its checkpoint, or the node never joined.
        if let Some(applied) = position.applied {
            let (memory, _) =
                log::read(data)?.ok_or_else(|| ClusterError::Forgotten(folder.clone()))?;
            if memory.purged > Some(applied) {
                return Err(ClusterError::Forgotten(data.join("store")));
            }
            let entries = memory.entries(applied.index + 1..);
            replica.apply(entries.map(|entry| position.advance(entry)).collect()).wait()?;
            replica.checkpoint(Place::default()).wait()?;
        }
        std::fs::remove_dir_all(&folder).map_err(at(&folder))?;
        Ok(Head::of(&replica.view().wait()?).map_err(EngineError::from)?)
    })();
    replica.close()?;
    outcome
}
