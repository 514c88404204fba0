//! Reads the facts topic, publishes its events and queues them for webhooks: at least once, in order.

mod events;

use std::time::{Duration, Instant};

use uuid::Uuid;

use self::events::events_of;
use crate::claim::dead_letter::DeadLetter;
use crate::claim::offsets::{self, Settled};
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;
use crate::event::Event;
use crate::facts::AnyFact;
use crate::ledger::record::{FactReader, Stretch};
use crate::ledger::{Change, Fact};
use crate::webhook::delivery;
use crate::{Error, Result, Server, Stores};

/// Below the time for which a transaction may sit idle, as this one waits for Kafka under a lock.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(4);
const EVENTS_AT_ONCE: usize = 1000;
/// A long backlog takes several calls, so that none looks stuck.
const STINT: Duration = Duration::from_secs(10);

/// Works through what has been relayed. Returns how many events there were.
pub async fn run_once(stores: &Stores) -> Result<usize> {
    let waiting: Option<(Uuid, i64, i64)> = sqlx::query_as(sql!(
        "SELECT facts_topic, coalesce(next, 0), facts_offset
         FROM ledger LEFT JOIN offsets ON topic = facts_topic WHERE coalesce(next, 0) < facts_offset"
    ))
    .fetch_optional(stores.ledger.pool()?)
    .await?;
    let Some((topic, mut next, end)) = waiting else { return Ok(0) };
    if stores.kafka.describe(Topic::Facts).await?.id != topic {
        return Ok(0);
    }

    let (mut reader, mut announced) = (FactReader::new(&stores.kafka, next..end, 0), 0);
    let began = Instant::now();
    while began.elapsed() < STINT
        && let Some(stretch) = reader.next().await?
    {
        let Some(events) = announce(stores, topic, &mut next, stretch).await? else { break };
        announced += events;
    }
    Ok(announced)
}

/// `None` if another worker has got there first.
async fn announce(stores: &Stores, topic: Uuid, next: &mut i64, stretch: Stretch) -> Result<Option<usize>> {
    let mut change = stores.ledger.change().await?;
    if offsets::lock(&mut change, topic, 0).await? != *next {
        return Ok(None);
    }
    let (source, mut announced) = (format!("urn:firstcome:{}", stores.kafka.namespace()), 0);
    let mut events = Vec::new();
    for entry in &stretch.entries {
        for (more, fact) in events_of(entry, &source)? {
            events.extend(more);
            if events.len() >= EVENTS_AT_ONCE || matches!(fact, AnyFact::Erased(_)) {
                announced += send(stores, &mut change, std::mem::take(&mut events)).await?;
            }
            if let AnyFact::Erased(erased) = fact {
                erased.rename_in_deliveries(&mut change).await?;
            }
        }
    }
    announced += send(stores, &mut change, events).await?;
    for (record, why) in &stretch.strays {
        tracing::error!(offset = record.offset, "setting aside a record of the facts topic: {why}");
        change.record(&DeadLetter::new((topic, 0), record, why)).await?;
    }
    *next = stretch.resume_at;
    // As a fact, so that a replay need not send every event again. That fact has no events, which ends the chain.
    let settled = Settled { topic, partition: 0, next: *next };
    match announced {
        0 => settled.apply(&mut change).await?,
        _ => change.record(&settled).await?,
    }
    change.commit().await?;
    Ok(Some(announced))
}

async fn send(stores: &Stores, change: &mut Change, events: Vec<Event>) -> Result<usize> {
    if !events.is_empty() {
        // All are queued before any is waited for.
        let publish = |event: &Event| stores.kafka.publish(Topic::Events, &event.subject, event.json.as_bytes());
        let queued: Vec<_> = events.iter().map(publish).collect();
        let acknowledged = async {
            for publishing in queued {
                publishing.await?;
            }
            Ok::<_, Error>(events.len())
        };
        Server::Kafka.within(PUBLISH_TIMEOUT, acknowledged).await?;
        delivery::queue(change, &events).await?;
    }
    Ok(events.len())
}
