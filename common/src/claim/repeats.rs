//! Under leased admission one holder can get several tickets, because a gateway admits without asking the
//! gate. The gate counts the holder once when it hears of them, so all must come to the same end.

use std::collections::{HashMap, HashSet};

use sqlx::PgConnection;

use super::refusal::{Reason, Refusal};
use super::{Ticket, columns};
use crate::Result;
use crate::ids::CampaignId;

/// Leaves each holder's first ticket, unless the holder has a coupon. A holder who was refused in this epoch is
/// refused again: that place may yet go back, and a coupon would then have none.
pub(super) async fn sift(
    connection: &mut PgConnection,
    campaign: &CampaignId,
    epoch: i64,
    tickets: &mut Vec<Ticket>,
) -> Result<Vec<Refusal>> {
    let (sequences, users, keys) = columns(tickets.iter());
    let known: Vec<(i64, Option<Reason>)> = sqlx::query_as(
        "SELECT ticket, reason FROM unnest($3::bigint[], $4::text[], $5::text[]) asked(ticket, owner, key), LATERAL (
             SELECT NULL AS reason FROM coupons WHERE (user_id, campaign, request_key) = (owner, $1, key)
             UNION ALL
             SELECT reason FROM refusals WHERE (user_id, campaign, request_key) = (owner, $1, key) AND epoch + 0 = $2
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

    let (known, mut seen, mut refusals) = (HashMap::<_, _>::from_iter(known), HashSet::new(), Vec::new());
    tickets.retain(|ticket| match known.get(&ticket.sequence) {
        Some(refused) => {
            refusals.extend(refused.map(|reason| Refusal { ticket: ticket.clone(), reason, detail: None }));
            false
        }
        None => seen.insert(ticket.holder.clone()),
    });
    Ok(refusals)
}
