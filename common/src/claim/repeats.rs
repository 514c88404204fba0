//! Under leased admission one holder can get several tickets, because a gateway admits without asking the gate.
//! The first that can be issued is, and the gate keeps the holder's one place until all are refused.

use std::collections::{HashMap, HashSet};

use sqlx::PgConnection;

use super::columns;
use super::refusal::Refusal;
use crate::Result;
use crate::connect::postgres::sql;
use crate::coupon::by_user::from_coupons_of;
use crate::gate::Ticket;
use crate::ids::CampaignId;

/// Tickets whose holders have an earlier one in the same batch.
#[derive(Default)]
pub(super) struct Twins(Vec<Ticket>);

impl Twins {
    /// They come to the same end as that one.
    pub fn refusals(self, of_batch: &[Refusal]) -> Vec<Refusal> {
        let by_holder: HashMap<_, _> =
            of_batch.iter().map(|refusal| (&refusal.ticket.holder, refusal.reason)).collect();
        let refuse = |ticket: Ticket| Some(Refusal { reason: *by_holder.get(&ticket.holder)?, ticket, detail: None });
        self.0.into_iter().filter_map(refuse).collect()
    }
}

/// Leaves each holder's first ticket, unless the holder has a coupon.
pub(super) async fn sift(
    connection: &mut PgConnection,
    campaign: &CampaignId,
    tickets: &mut Vec<Ticket>,
) -> Result<Twins> {
    let (sequences, users, keys) = columns(tickets.iter());
    let issued: Vec<i64> = sqlx::query_scalar(sql!(
        "SELECT ticket FROM unnest($2::bigint[], $3::text[], $4::text[]) asked(ticket, owner, key), LATERAL (SELECT",
        from_coupons_of!("owner", "$1"),
        " AND request_key = key LIMIT 1) coupon"
    ))
    .bind(campaign)
    .bind(sequences)
    .bind(users)
    .bind(keys)
    .fetch_all(connection)
    .await?;

    let (issued, mut seen) = (HashSet::<_>::from_iter(issued), HashSet::new());
    tickets.retain(|ticket| !issued.contains(&ticket.sequence));
    Ok(Twins(tickets.extract_if(.., |ticket| !seen.insert(ticket.holder.clone())).collect()))
}
