//! Publishes the claims that a gateway admitted and then never got to Kafka.

use futures_util::future::try_join_all;

use super::record::ClaimRecord;
use crate::campaign::Campaign;
use crate::gate::{Call, Ticket};
use crate::{Result, Stores};

/// Publishes the outbox entries up to an epoch's sequence, which the gate had reached a while ago. If their
/// gateway was only slow, the second copy is a redelivery. Returns how many there were.
pub async fn run_once(stores: &Stores, campaign: &Campaign, up_to: (i64, i64)) -> Result<usize> {
    let (mut cursor, mut swept) = (0, 0);
    loop {
        let (epoch, batches) = stores.gates.scan_unpublished(&campaign.id, &mut cursor).await?;
        let is_late = |tickets: &Vec<Ticket>| epoch == up_to.0 && tickets[0].sequence <= up_to.1;
        let publishing = batches.into_iter().filter(is_late).map(|tickets| {
            swept += tickets.len();
            publish(stores, campaign, epoch, Some(tickets[0].sequence), tickets)
        });
        try_join_all(publishing.collect::<Vec<_>>()).await?;
        if cursor == 0 {
            return Ok(swept);
        }
    }
}

/// Queues the claims at once, in the order of the calls. The future clears their outbox `entry` when Kafka has them.
pub(crate) fn publish<'a>(
    stores: &'a Stores,
    Campaign { id, rules, .. }: &'a Campaign,
    epoch: i64,
    entry: Option<i64>,
    tickets: Vec<Ticket>,
) -> impl Future<Output = Result<()>> + use<'a> {
    let publishing = (!tickets.is_empty()).then(|| ClaimRecord::new(id.clone(), epoch, tickets).publish(&stores.kafka));
    async move {
        let Some(publishing) = publishing else { return Ok(()) };
        publishing.await?;
        stores
            .gates
            .admit(id, Call { seen: (epoch, 0), published: entry.as_slice(), ..Call::new(rules) })
            .await
            .map(drop)
    }
}
