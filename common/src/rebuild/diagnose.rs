//! Judges a gate by its counts, which is cheap enough to do all the time. The audit goes by name.

use crate::campaign::{Campaign, store};
use crate::claim::compensate;
use crate::claim::offsets::Offsets;
use crate::connect::kafka::Topic;
use crate::gate::{Health, OpenGate};
use crate::{Result, Stores};

/// The gate if it can be believed, or why it must be rebuilt. Read `campaign` before `health`, so that
/// the gate can only be ahead. It may also be ahead by an edit or a rebuild: see
/// [`super::unless_overtaken`].
pub fn at_a_glance(campaign: &Campaign, health: Health) -> Result<OpenGate, String> {
    let gate = match health {
        Health::Open(gate) => gate,
        Health::Closed(closed) => return Err(format!("the gate is closed ({closed})")),
    };
    let Campaign { rules, progress, .. } = campaign;
    let problem = if gate.epoch != rules.epoch {
        "the gate's epoch is not the ledger's"
    } else if progress.gate_doubted {
        "the gate admitted a claim beyond the ledger's limits, or gave a sequence twice"
    } else if gate.admitted + gate.leased < progress.issued {
        "the gate counts fewer places than the ledger has coupons"
    } else if gate.revision > rules.revision || (gate.revision == rules.revision && gate.quantity != rules.stock()) {
        "the gate has rules that the ledger does not"
    } else {
        return Ok(gate);
    };
    Err(problem.into())
}

/// Whether the gate counts places that will never be coupons: nothing is on its way, yet the counts differ.
/// Looks in the order in which a claim moves, so that none can slip between two looks.
pub async fn strands_places(stores: &Stores, campaign: &Campaign, gate: OpenGate) -> Result<bool> {
    if !gate.is_drained() || gate.admitted == campaign.progress.issued {
        return Ok(false);
    }
    let extent = stores.kafka.extent(Topic::Claims).await?;
    // With traffic on other campaigns the ledger is never level with the present, only with a moment ago.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    Ok(Offsets::read(&stores.ledger, extent.id).await?.waiting(&extent) == 0
        && compensate::debt(&stores.ledger, &campaign.id).await? == 0
        && store::get(&stores.ledger, &campaign.id).await?.progress.issued != gate.admitted
        && matches!(stores.gates.inspect(&campaign.id).await?, Health::Open(now) if now.is_unmoved_since(&gate)))
}
