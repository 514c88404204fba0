//! Settles the claims topic up to a fixed end, with or without workers.

use std::ops::Range;
use std::time::Duration;

use crate::claim::offsets::{Offsets, require_same_topic};
use crate::claim::settle::{Span, Tally, settle};
use crate::connect::kafka::{Extent, Topic};
use crate::rebuild::step;
use crate::{Error, Result, Stores};

/// How long the workers may make no progress before the caller does their work.
const PATIENCE: Duration = Duration::from_millis(150);

/// Returns once the ledger has settled all of `extent`, with what this call settled itself.
pub async fn to(stores: &Stores, extent: &Extent) -> Result<Tally> {
    let (mut tally, mut left_before) = (Tally::default(), Vec::new());
    loop {
        let left = step(|| Offsets::read(&stores.ledger, extent.id)).await?.unsettled(extent);
        let Some((partition, offsets)) = left.first().cloned() else { return Ok(tally) };
        if left != left_before {
            left_before = left;
            tokio::time::sleep(PATIENCE).await;
            continue;
        }
        settle_range(stores, extent, (partition, offsets), &mut tally).await?;
    }
}

async fn settle_range(
    stores: &Stores,
    extent: &Extent,
    (partition, mut offsets): (i32, Range<i64>),
    tally: &mut Tally,
) -> Result<()> {
    let oldest_held = extent.partitions[partition as usize].start;
    let mut reader = stores.kafka.read(Topic::Claims, partition, offsets.start.max(oldest_held)..offsets.end);
    while !offsets.is_empty() {
        let records = reader.next().await?.unwrap_or_default();
        require_same_topic(&stores.kafka, extent.id).await?;
        let end = records.last().map_or(offsets.end, |record| record.offset + 1);
        let span = Span { topic: extent.id, partition, offsets: offsets.start..end, records };
        let settlement = step(|| settle(&stores.ledger, &span)).await?;
        if let Some(version) = settlement.stopped_at_version {
            return Err(Error::Unreadable(format!("partition {partition} has a version {version} record: upgrade")));
        }
        *tally += settlement.tally;
        offsets.start = end;
    }
    Ok(())
}
