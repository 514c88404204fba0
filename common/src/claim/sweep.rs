//! Publishes the claims that a gateway admitted and then never got to Kafka.

use super::record::ClaimRecord;
use crate::campaign::Campaign;
use crate::gate::MAX_BATCH;
use crate::{Result, Stores};

/// Publishes the outbox entries up to `sequence`, which the gate had reached a while ago. If their
/// gateway was only slow, the second copy is a redelivery. Returns how many there were.
pub async fn run_once(stores: &Stores, campaign: &Campaign, sequence: i64) -> Result<usize> {
    let (mut cursor, mut swept) = (0, 0);
    loop {
        let (epoch, mut tickets) = stores.gates.scan_outbox(&campaign.id, &mut cursor).await?;
        tickets.retain(|ticket| epoch == campaign.rules.epoch && ticket.sequence <= sequence);
        for tickets in tickets.chunks(MAX_BATCH) {
            ClaimRecord::new(campaign.id.clone(), epoch, tickets.to_vec()).publish(&stores.kafka).await?;
            stores.gates.update(&campaign.id, &campaign.rules, tickets).await?;
        }
        swept += tickets.len();
        if cursor == 0 {
            return Ok(swept);
        }
    }
}
