//! Sends accepted claims again that Kafka lost before they were settled, to its retention or with its topic.
//! The gate is then the only one who knows the winners.

use std::collections::HashSet;

use crate::claim::outcome;
use crate::gate::{MAX_BATCH, OpenGate};
use crate::ids::CampaignId;
use crate::{Result, Stores};

/// For a gate that strands places. Returns how many claims were lost; with none, the gate itself is wrong.
pub async fn requeue(stores: &Stores, campaign: &CampaignId, gate: OpenGate) -> Result<usize> {
    let settled = sqlx::query_scalar(
        "SELECT (SELECT count(*) FROM coupons WHERE epoch = $1) + (SELECT count(*) FROM refusals WHERE epoch = $1)",
    );
    let settled: i64 = settled.bind(gate.epoch).fetch_one(stores.ledger.reader()?).await?;
    if settled >= gate.sequence {
        return Ok(0);
    }
    let (mut lost, mut cursor) = (HashSet::new(), 0);
    loop {
        let holders = stores.gates.scan_holders(campaign, &mut cursor).await?;
        lost.extend(outcome::without_coupon(&stores.ledger, campaign, holders).await?.into_iter().map(|found| found.0));
        if cursor == 0 {
            break;
        }
    }

    let (lost, mut sequence) = (Vec::from_iter(lost), gate.sequence);
    for holders in lost.chunks(MAX_BATCH) {
        // Otherwise another worker is at it, or a claim is on its way. The next look finds what is left.
        let Some(next) = stores.gates.requeue(campaign, (gate.epoch, sequence), holders).await? else { break };
        sequence = next;
    }
    Ok(lost.len())
}
