//! Under leased admission one holder can get several tickets, because a gateway admits without asking the
//! gate. The gate counts the holder once when it hears of them, so all must come to the same end.

use std::collections::{HashMap, HashSet};

use sqlx::PgConnection;

use super::refusal::{Reason, Refusal};
use super::{Ticket, columns};
use crate::Result;
use crate::ids::CampaignId;

/// Tickets that were taken out of a batch.
#[derive(Default)]
pub(super) struct Repeats {
    refused: Vec<Refusal>,
    /// Their holders have an earlier ticket in the batch.
    twins: Vec<Ticket>,
}

impl Repeats {
    /// Those that are refused, given the refusals of the batch.
    pub fn refusals(mut self, of_batch: &[Refusal]) -> Vec<Refusal> {
        let by_holder: HashMap<_, _> =
            of_batch.iter().map(|refusal| (&refusal.ticket.holder, refusal.reason)).collect();
        let refuse = |ticket: Ticket| Some(Refusal { reason: *by_holder.get(&ticket.holder)?, ticket, detail: None });
        self.refused.extend(self.twins.into_iter().filter_map(refuse));
        self.refused
    }
}

/// Leaves each holder's first ticket, unless the holder has a coupon. A ticket that was given before the place
/// of a refused one went back is refused too, because that one place was both of theirs.
pub(super) async fn sift(
    connection: &mut PgConnection,
    campaign: &CampaignId,
    epoch: i64,
    tickets: &mut Vec<Ticket>,
) -> Result<Repeats> {
    let (sequences, users, keys) = columns(tickets.iter());
    let known: Vec<(i64, Option<Reason>)> = sqlx::query_as(
        "SELECT ticket, reason FROM unnest($3::bigint[], $4::text[], $5::text[]) asked(ticket, owner, key), LATERAL (
             SELECT NULL AS reason FROM coupons WHERE (user_id, campaign, request_key) = (owner, $1, key)
             UNION ALL
             SELECT reason FROM refusals WHERE (user_id, campaign, request_key) = (owner, $1, key) AND epoch + 0 = $2
                 AND (owed OR ticket <= returned_at)
             LIMIT 1
         ) outcome",
    )
    .bind(campaign)
    .bind(epoch)
    .bind(sequences)
    .bind(users)
    .bind(keys)
    .fetch_all(connection)
    .await?;

    let (known, mut seen, mut repeats) = (HashMap::<_, _>::from_iter(known), HashSet::new(), Repeats::default());
    for ticket in std::mem::take(tickets) {
        match known.get(&ticket.sequence) {
            Some(refused) => repeats.refused.extend(refused.map(|reason| Refusal { ticket, reason, detail: None })),
            None if seen.insert(ticket.holder.clone()) => tickets.push(ticket),
            None => repeats.twins.push(ticket),
        }
    }
    Ok(repeats)
}
