//! The time from which a new leader books.
//!
//! A leader that believed a wrong clock would expire holds, and booking time never goes back. So it
//! asks the other voters and takes the middle one of all the clocks, or the earlier of the middle two.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use model::Time;
use tokio::time::{sleep, timeout};

use crate::leading::LOOK_EVERY;
use crate::link::Call;
use crate::members::is_majority;
use crate::network::Network;
use crate::types::Member;
use crate::{Node, NodeId};

/// Once a majority's clocks are this close, the rest cannot change much, and nobody waits for them.
const CLOSE_ENOUGH: Duration = Duration::from_secs(2);

/// Each node's time, and when it was heard.
#[derive(Default)]
struct Heard(BTreeMap<NodeId, (Time, Instant)>);

impl Heard {
    /// Earliest first.
    fn times_now(&self) -> Vec<Time> {
        let mut times: Vec<_> =
            self.0.values().map(|(time, at)| time.after(at.elapsed())).collect();
        times.sort_unstable();
        times
    }
}

/// Waits for a majority's clocks. There is nothing to agree on if this node is one by itself.
pub(crate) async fn agree(own: &Node, network: &Network) -> Option<Time> {
    let (membership, mut heard) = (own.membership(), Heard::default());
    let has_majority = |heard: &Heard| is_majority(&membership, &heard.0.keys().copied().collect());
    heard.0.insert(own.id(), (own.0.machine.replica.standing().time(), Instant::now()));
    if has_majority(&heard) {
        return None;
    }
    let ask = async |id: NodeId, member: &Member| loop {
        match network.client(id, member).call(Call::Time).await {
            Ok(time) => break (id, (time, Instant::now())),
            Err(_) => sleep(LOOK_EVERY).await,
        }
    };
    let others = membership.voter_ids().filter(|id| *id != own.id());
    let mut answers: FuturesUnordered<_> =
        others.filter_map(|id| Some(ask(id, membership.get_node(&id)?))).collect();
    while !has_majority(&heard)
        && let Some(answer) = answers.next().await
    {
        heard.0.extend([answer]);
    }
    let times = heard.times_now();
    if times[times.len() - 1] > times[0].after(CLOSE_ENOUGH) {
        let rest = answers.for_each(|answer| {
            heard.0.extend([answer]);
            std::future::ready(())
        });
        // The leader that was lost is among them, and will not answer.
        drop(timeout(own.0.config.election_timeout, rest).await);
        let times: Vec<_> = heard.times_now().iter().map(ToString::to_string).collect();
        tracing::warn!(?times, "the nodes' clocks differ; booking follows the middle one");
    }
    let times = heard.times_now();
    Some(times[(times.len() - 1) / 2])
}
