//! Checking a map against the ledger that is started with it.
//!
//! The ledger keeps the map that it last ran with. Its accounts are only gone through when the map
//! has changed, since the edge has let no stranger in meanwhile.

use std::sync::Arc;

use engine::{Engine, Unavailable};
use ledger::Ledger;
use model::{Action, Commands, LEDGER_PREFIX, Operation, Put};
use serde::{Deserialize, Serialize};

use super::{CLEARING, Map};
use crate::documents;

const KEY: &str = "split/map";
const SENDER: &str = "split:map";
/// How many accounts an error names.
const EXAMPLES_MAX: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum EnrolError {
    #[error("this is the ledger {0} of a split, and the configuration has no [split]")]
    Unconfigured(String),
    #[error("this data is the ledger {kept}'s, and the configuration says that it is {given}")]
    Renamed { kept: String, given: String },
    #[error("money has passed between this ledger and {0}, which [split] no longer lists")]
    Dropped(String),
    #[error(
        "[split] would disown {count} of this ledger's accounts: {examples}. Give it their \
         partitions, or list in `local` those that every ledger has; accounts cannot move"
    )]
    Disowned { count: u64, examples: String },
    #[error("this ledger has an account {CLEARING} that is no channel, and a split needs the name")]
    ClearingTaken,
    #[error("the document {KEY} is not a map")]
    Damaged,
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Kept {
    ledger: String,
    others: Vec<String>,
    layout: String,
    local: Vec<String>,
}

/// A paused copy may be looked at without its configuration.
pub(super) fn enrol(
    engine: &Engine,
    map: Option<&Arc<Map>>,
    is_paused: bool,
) -> Result<(), EnrolError> {
    let kept = documents::get(engine, KEY.into())?.map(|it| serde_json::from_str::<Kept>(&it.body));
    let kept = kept.transpose().map_err(|_| EnrolError::Damaged)?;
    let Some(map) = map else {
        let needed = kept.filter(|kept| !is_paused && !kept.others.is_empty());
        return needed.map_or(Ok(()), |kept| Err(EnrolError::Unconfigured(kept.ledger)));
    };
    let given = Kept {
        ledger: map.own().name.clone(),
        others: map.others().map(|other| other.name.clone()).collect(),
        layout: map.layout().into(),
        local: map.local().into_iter().map(String::from).collect(),
    };
    match kept {
        Some(kept) if kept == given => return Ok(()),
        Some(kept) => check_names(engine, kept, &given)?,
        None => {}
    }
    check_accounts(engine, map)?;

    let (mut commands, body) = (Commands::new(), serde_json::to_string(&given));
    let clearing = Action::OpenAccount {
        account: CLEARING,
        customers: Vec::new(),
        channel: true,
        open_on_deposit: false,
    };
    let put = Put { key: KEY, if_version: None, body: Some(&body.expect("a map encodes")) };
    // A channel that is open already is left as it is.
    (given.others.iter().try_for_each(|other| commands.push_ledger_channel(other)))
        .and_then(|()| commands.push(&Operation::new("", clearing)))
        .and_then(|()| commands.push_put(put))
        .expect("the map has been checked");
    engine.submit(&SENDER.into(), commands)?;
    Ok(())
}

fn check_names(engine: &Engine, kept: Kept, given: &Kept) -> Result<(), EnrolError> {
    if kept.ledger != given.ledger {
        return Err(EnrolError::Renamed { kept: kept.ledger, given: given.ledger.clone() });
    }
    for name in kept.others.into_iter().filter(|name| !given.others.contains(name)) {
        let channel = format!("{LEDGER_PREFIX}{name}");
        let view = engine.read(move |ledger| ledger.account(&channel)).wait()?;
        if view.is_some_and(|view| !view.balances.is_empty()) {
            return Err(EnrolError::Dropped(name));
        }
    }
    Ok(())
}

fn check_accounts(engine: &Engine, map: &Arc<Map>) -> Result<(), EnrolError> {
    let is_taken = |ledger: &Ledger| ledger.account(CLEARING).is_some_and(|it| !it.channel);
    if engine.read(is_taken).wait()? {
        return Err(EnrolError::ClearingTaken);
    }
    let (mut next, mut count, mut examples) = (Some(0), 0, Vec::new());
    while let Some(start) = next {
        let map = map.clone();
        let page = engine.read(move |ledger| {
            let (names, next) = ledger.account_names(start);
            let strays = names.into_iter().filter_map(|name| stray(&map, ledger, name));
            (strays.collect::<Vec<_>>(), next)
        });
        let strays;
        (strays, next) = page.wait()?;
        count += strays.len() as u64;
        examples.extend(strays.into_iter().take(EXAMPLES_MAX - examples.len()));
    }
    match count {
        0 => Ok(()),
        _ => Err(EnrolError::Disowned { count, examples: examples.join(", ") }),
    }
}

/// The account with the reason, if it may not be here.
fn stray(map: &Map, ledger: &Ledger, name: &str) -> Option<String> {
    match (ledger.is_channel(name), name.starts_with(LEDGER_PREFIX)) {
        (false, true) => Some(format!("{name} (a name that is kept for ledgers)")),
        (true, _) => (!map.is_local(name)).then(|| format!("{name} (a channel)")),
        (false, false) => map.elsewhere(name).map(|owner| format!("{name} (to {})", owner.name)),
    }
}
