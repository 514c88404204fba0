//! Firstcome's worker: it settles claims into the ledger, and keeps the three stores together.
//! Any number may run, and any may be killed at any point.

mod backlog;
mod consumer;
mod draws;
mod gates;
mod grants;
mod metrics;
mod periodic;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use crate::draws::Draws;
use firstcome_common::claim::{compensate, dead_letter};
use firstcome_common::inventory::trade;
use firstcome_common::ledger::{heartbeat, relay};
use firstcome_common::queue;
use firstcome_common::recovery::compact;
use firstcome_common::webhook::delivery;
use firstcome_common::webhook::destination::Destinations;
use firstcome_common::{Stores, announce, erasure};
use tokio_util::sync::CancellationToken;

use crate::backlog::Backlog;
use crate::gates::GateWatch;
use crate::grants::Granter;
pub use crate::metrics::register as register_metrics;
use crate::periodic::{every, every_within};
use crate::webhooks::Dispatcher;

const RELAY_EVERY: Duration = Duration::from_millis(200);
const COMPENSATE_EVERY: Duration = Duration::from_millis(200);
const WATCH_GATES_EVERY: Duration = Duration::from_millis(400);
const COPY_DEAD_LETTERS_EVERY: Duration = Duration::from_secs(1);
const ANNOUNCE_EVERY: Duration = Duration::from_millis(500);
/// At most, for a backlog of claims.
const EVENTS_WAIT: Duration = Duration::from_secs(10);
const DISPATCH_EVERY: Duration = Duration::from_millis(250);
const EXPIRE_EVERY: Duration = Duration::from_secs(1);
const MOVE_QUEUES_EVERY: Duration = Duration::from_millis(500);
const DRAW_EVERY: Duration = Duration::from_millis(500);
const TAKE_GRANTS_EVERY: Duration = Duration::from_millis(250);
const ERASE_EVERY: Duration = Duration::from_secs(2);
const MEASURE_EVERY: Duration = Duration::from_secs(5);
const CHECK_COMPACTION_EVERY: Duration = Duration::from_secs(10);
const PRUNE_EVERY: Duration = Duration::from_secs(10);
/// Inside the 10 s that Docker allows between SIGTERM and SIGKILL.
const DRAIN_LIMIT: Duration = Duration::from_secs(8);

/// Runs until `stopping` is cancelled, then finishes its batch and leaves the consumer group.
pub async fn run(stores: Stores, destinations: Destinations, stopping: CancellationToken) -> anyhow::Result<()> {
    let dispatcher = Dispatcher::new(stores.ledger.clone(), destinations);
    let backlog = Arc::<Backlog>::default();
    let granter = Granter::new(stores.clone(), backlog.clone());
    let consuming = consumer::spawn(stores.clone(), stopping.clone());
    let watch = GateWatch::new(stores.clone(), backlog.clone());
    let draws = Draws::default();
    let upkeep = async {
        tokio::join!(
            every(RELAY_EVERY, "relaying facts", || relay::flush(&stores.ledger)),
            every(COMPENSATE_EVERY, "compensating", || compensate::run_once(&stores)),
            every(WATCH_GATES_EVERY, "watching the gates", || watch.run_once()),
            every(COPY_DEAD_LETTERS_EVERY, "copying dead letters", || dead_letter::copy_new(&stores)),
            every(ANNOUNCE_EVERY, "publishing events", || async {
                backlog.wait(EVENTS_WAIT).await;
                announce::run_once(&stores).await
            }),
            every(heartbeat::BEAT_EVERY, "giving a sign of life", || heartbeat::beat(&stores.ledger)),
            every(DISPATCH_EVERY, "dispatching webhooks", || dispatcher.run_once()),
            every(PRUNE_EVERY, "pruning deliveries", || delivery::prune(&stores.ledger)),
            every(EXPIRE_EVERY, "expiring holds", || trade::catch_up_everywhere(&stores.ledger)),
            every(MOVE_QUEUES_EVERY, "moving queues", || queue::advance_all(&stores.ledger)),
            every(DRAW_EVERY, "drawing", || draws.run_once(&stores.ledger)),
            every(TAKE_GRANTS_EVERY, "taking grants", || granter.run_once()),
            every(ERASE_EVERY, "finishing erasures", || erasure::finish_abandoned(&stores)),
            every_within(compact::TIME_TO_COMPACT, CHECK_COMPACTION_EVERY, "compacting", || compact::if_due(
                &stores.ledger,
                &stores.kafka
            )),
            every(MEASURE_EVERY, "measuring backlogs", || metrics::measure_backlogs(&stores)),
        )
    };
    let drained = async {
        let outcome = consuming.await;
        // Whatever stays in the outbox, the next worker relays.
        let _ = relay::flush(&stores.ledger).await;
        outcome
    };
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(DRAIN_LIMIT).await;
    };
    tokio::select! {
        outcome = drained => outcome.map_err(|_| anyhow::anyhow!("the consumer's thread died")),
        () = out_of_time => Ok(()),
        _ = upkeep => unreachable!("upkeep never ends"),
    }
}
