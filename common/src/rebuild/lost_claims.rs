//! Sends accepted claims again that Kafka lost before they were settled, to its retention or with its topic.
//! The gate is then the only one who knows the winners.

use std::collections::HashSet;

use super::backlog::Backlog;
use crate::campaign::{Campaign, store};
use crate::claim::{outcome, sweep};
use crate::connect::postgres::sql;
use crate::gate::{MAX_BATCH, OpenGate};
use crate::ids::CampaignId;
use crate::{Result, Stores};

/// For a gate at rest that strands places. Returns how many claims were lost; with none, the gate itself is wrong.
pub async fn requeue(stores: &Stores, campaign: &CampaignId, gate: OpenGate) -> Result<usize> {
    requeue_holders(stores, campaign, gate, true).await
}

/// Before a rebuild empties a gate that can still be believed. Its refused places no longer go back, so holders
/// with a refusal are left out.
pub(super) async fn rescue(stores: &Stores, campaign: &Campaign) -> Result<()> {
    let Campaign { id, oldest_open_epoch, .. } = campaign;
    let old_gate = stores.gates.current(id, *oldest_open_epoch).await;
    let Some(gate) = old_gate.filter(|gate| gate.epoch < campaign.rules.epoch) else { return Ok(()) };
    if gate.admitted <= store::get(&stores.ledger, id).await?.progress.issued {
        return Ok(());
    }
    let settle_outbox = async || {
        sweep::run_once(stores, campaign, (gate.epoch, i64::MAX)).await?;
        Backlog::now(stores).await?.settle(&[id].into()).await
    };
    // Otherwise a claim that is only unpublished would get a second ticket.
    if gate.unpublished > 0 {
        settle_outbox().await?;
    }
    if requeue_holders(stores, id, gate, false).await? > 0 {
        settle_outbox().await?;
    }
    Ok(())
}

async fn requeue_holders(stores: &Stores, campaign: &CampaignId, gate: OpenGate, also_refused: bool) -> Result<usize> {
    let settled = sqlx::query_scalar(sql!(
        "SELECT (SELECT count(*) FROM coupons WHERE epoch = $1) + (SELECT count(*) FROM refusals WHERE epoch = $1)"
    ));
    let settled: i64 = settled.bind(gate.epoch).fetch_one(stores.ledger.pool()?).await?;
    if settled >= gate.sequence {
        return Ok(0);
    }
    let (mut lost, mut cursor) = (HashSet::new(), 0);
    loop {
        let holders = stores.gates.scan_holders(campaign, &mut cursor).await?;
        let open = outcome::without_coupon(&stores.ledger, campaign, holders).await?;
        lost.extend(open.into_iter().filter(|(_, refused)| also_refused || !refused).map(|(holder, _)| holder));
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
