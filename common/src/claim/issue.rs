//! Inserts coupons, and finds the few rows of a batch that the database will not take.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::campaign::codes::{Codes, Source};
use crate::campaign::{Campaign, store};
use crate::claim::columns;
use crate::claim::refusal::{Reason, Refusal};
use crate::connect::postgres::sql;
use crate::coupon::by_user::{from_coupons_of, generation};
use crate::coupon::{check_all_inserted, pool};
use crate::gate::Ticket;
use crate::ids::{CampaignId, UserId};
use crate::ledger::{Change, Fact, Groups};
use crate::time::{self, Time};

/// Keeps the largest such fact well inside a Kafka record.
const COUPONS_PER_FACT: usize = 2000;
/// After this many draws of a code that is taken, the coupon gets a long one, so that it is issued anyway.
const MAX_COLLISIONS: usize = 8;
/// No gate counts this far.
const SPARE_SEQUENCES: i64 = 1 << 48;

#[derive(Debug, Serialize, Deserialize)]
pub struct Issued {
    pub campaign: CampaignId,
    pub epoch: i64,
    pub at: Time,
    /// Each with its slot and its code.
    pub coupons: Vec<(Ticket, i32, String)>,
}

impl Fact for Issued {
    const KIND: &str = "issued";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (sequences, users, keys) = columns(self.coupons.iter().map(|(ticket, ..)| ticket));
        let (slots, codes): (Vec<_>, Vec<_>) = self.coupons.iter().map(|(_, slot, code)| (*slot, &**code)).collect();
        // Left empty, the arrays cost nothing and read as NULL.
        let buckets = self.coupons.iter().map(|(ticket, ..)| &ticket.bucket);
        let has_buckets = buckets.clone().any(|bucket| !bucket.is_whole());
        let (rounds, tiers): (Vec<_>, Vec<_>) =
            buckets.filter(|_| has_buckets).map(|bucket| (bucket.round, bucket.tier.as_deref())).collect();
        let inserted = sqlx::query(sql!(
            "INSERT INTO coupons (campaign, epoch, issued_at, sequence, user_id, request_key, slot, code, round, tier,
                                  generation)
             SELECT $1, $2, $3, unnest($4::bigint[]), unnest($5::text[]), unnest($6::text[]), unnest($7::int[]),
                    unnest($8::text[]), unnest($9::timestamptz[]), unnest($10::text[]), ",
            generation!()
        ))
        .bind(&self.campaign)
        .bind(self.epoch)
        .bind(self.at)
        .bind(sequences)
        .bind(users)
        .bind(keys)
        .bind(slots)
        .bind(codes)
        .bind(rounds)
        .bind(tiers)
        .execute(connection)
        .await?;
        check_all_inserted(inserted, self.coupons.len())
    }
}

/// Issues a coupon for each ticket, and returns those that were refused. The caller holds the campaign's lock.
///
/// The limits are left to the constraints.
pub(crate) async fn issue(
    change: &mut Change,
    campaign: &Campaign,
    epoch: i64,
    tickets: Vec<Ticket>,
) -> Result<Vec<Refusal>> {
    let mut groups = Groups::of(&tickets, COUPONS_PER_FACT);
    let (mut refusals, mut collisions, mut spare) = (Vec::new(), 0, None);
    while let Some(group) = groups.next() {
        let slots = slots(change, campaign, group).await?;
        let source = if collisions < MAX_COLLISIONS { &campaign.codes } else { &Codes::default() };
        let pooled = if source.source == Source::Pool {
            pool::next(change, &campaign.id, group.len()).await?
        } else {
            Vec::new()
        };
        // Past the end of a pool the ledger's cap refuses the row, whatever its code.
        let codes = pooled.into_iter().chain(source.generate());
        let coupons =
            group.iter().zip(slots).zip(codes).map(|((ticket, slot), code)| (ticket.clone(), slot, code)).collect();
        let mut issued = Issued { campaign: campaign.id.clone(), epoch, at: time::now(), coupons };
        issued.coupons[0].0.sequence = spare.take().unwrap_or(group[0].sequence);
        let earlier_collisions = std::mem::take(&mut collisions);
        let Err(rejection) = change.attempt(&issued).await? else { continue };

        let Some(ticket) = groups.halve(group) else { continue };
        let reason = match rejection.constraint.as_deref() {
            Some("coupons_one_per_code") => {
                groups.try_again(group);
                collisions = earlier_collisions + 1;
                continue;
            }
            // A gate that was rolled back gives a sequence twice. That is no reason to take a claim back.
            Some("coupons_one_per_ticket") => {
                store::doubt_gate(change, &campaign.id).await?;
                let last =
                    sqlx::query_scalar(sql!("SELECT greatest(max(sequence), $2) + 1 FROM coupons WHERE epoch = $1"));
                spare = Some(last.bind(epoch).bind(SPARE_SEQUENCES).fetch_one(&mut **change).await?);
                groups.try_again(group);
                collisions = earlier_collisions;
                continue;
            }
            Some("coupons_one_per_holder") if has_spare_sequence(change, campaign, epoch, ticket).await? => continue,
            Some(
                "campaigns_within_quantity"
                | "buckets_within_quantity"
                | "coupons_within_user_limit"
                | "coupons_one_per_holder"
                | "coupons_one_per_slot",
            ) => Reason::OverLimit,
            _ => Reason::Rejected,
        };
        refusals.push(Refusal { ticket: ticket.clone(), reason, detail: Some(rejection.message) });
    }
    Ok(refusals)
}

/// Then the ticket is a redelivery, which its own sequence did not show.
async fn has_spare_sequence(change: &mut Change, campaign: &Campaign, epoch: i64, ticket: &Ticket) -> Result<bool> {
    let found = sqlx::query(sql!(
        "SELECT",
        from_coupons_of!("$1", "$2"),
        " AND request_key = $3 AND epoch + 0 = $4 AND sequence > $5"
    ));
    let found = found.bind(&ticket.holder.user_id).bind(&campaign.id).bind(&ticket.holder.request_key).bind(epoch);
    Ok(found.bind(SPARE_SEQUENCES).fetch_optional(&mut **change).await?.is_some())
}

/// Which of its user's coupons each ticket would be.
pub(crate) async fn slots(connection: &mut PgConnection, campaign: &Campaign, tickets: &[Ticket]) -> Result<Vec<i32>> {
    if !campaign.rules.is_keyed() {
        return Ok(vec![1; tickets.len()]);
    }
    let users: Vec<_> = tickets.iter().map(|ticket| &ticket.holder.user_id).collect();
    let taken: Vec<(UserId, i32)> = sqlx::query_as(sql!(
        "SELECT asked, slot FROM unnest($2::text[]) asked, LATERAL (SELECT slot",
        from_coupons_of!("asked", "$1"),
        " AND request_key <> '' ORDER BY slot DESC LIMIT 1) last"
    ))
    .bind(&campaign.id)
    .bind(&users)
    .fetch_all(connection)
    .await?;

    let mut taken: HashMap<_, _> = taken.into_iter().collect();
    Ok(users.into_iter().map(|user| *taken.entry(user.clone()).and_modify(|slot| *slot += 1).or_insert(1)).collect())
}
