//! Publishes the claims that a gateway admitted and then never got to Kafka.

use super::Ticket;
use super::record::ClaimRecord;
use crate::campaign::{Campaign, Rules};
use crate::gate::{Call, MAX_BATCH};
use crate::ids::CampaignId;
use crate::{Result, Stores};

/// Publishes the outbox entries up to `sequence`, which the gate had reached a while ago. If their
/// gateway was only slow, the second copy is a redelivery. Returns how many there were.
pub async fn run_once(stores: &Stores, campaign: &Campaign, sequence: i64) -> Result<usize> {
    let (mut cursor, mut swept) = (0, 0);
    loop {
        let (epoch, mut tickets) = stores.gates.scan_outbox(&campaign.id, &mut cursor).await?;
        tickets.retain(|ticket| epoch == campaign.rules.epoch && ticket.sequence <= sequence);
        for tickets in tickets.chunks(MAX_BATCH) {
            publish(stores, &campaign.id, &campaign.rules, epoch, tickets.to_vec()).await?;
        }
        swept += tickets.len();
        if cursor == 0 {
            return Ok(swept);
        }
    }
}

/// Queues the claims at once, in the order of the calls. The future clears them from the outbox when Kafka has them.
pub(crate) fn publish<'a>(
    stores: &'a Stores,
    campaign: &CampaignId,
    rules: &Rules,
    epoch: i64,
    tickets: Vec<Ticket>,
) -> impl Future<Output = Result<()>> + use<'a> {
    let (record, rules) = (ClaimRecord::new(campaign.clone(), epoch, tickets), *rules);
    let publishing = (!record.tickets.is_empty()).then(|| record.publish(&stores.kafka));
    async move {
        let Some(publishing) = publishing else { return Ok(()) };
        publishing.await?;
        let call = Call { rules: &rules, seen: (epoch, 0), published: &record.tickets, claims: &[] };
        stores.gates.admit(&record.campaign, call).await.map(drop)
    }
}
