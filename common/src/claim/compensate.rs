//! Gives the places of refused claims back to the gate.

use crate::connect::postgres::sql;
use crate::gate::{Holder, MAX_BATCH};
use crate::ids::{CampaignId, RequestKey, UserId};
use crate::ledger::{Ledger, relay};
use crate::{Result, Stores};

/// Works from committed refusals, so any number of workers may run it, and stop anywhere.
/// Returns how many places went back.
pub async fn run_once(stores: &Stores) -> Result<usize> {
    let pool = stores.ledger.pool()?;
    let debts: Vec<(CampaignId, i64, bool)> = sqlx::query_as(sql!(
        "SELECT campaign, owing.epoch, archived OR owing.epoch < campaigns.epoch
         FROM (SELECT DISTINCT campaign, epoch FROM refusals WHERE owed) owing JOIN campaigns ON id = campaign"
    ))
    .fetch_all(pool)
    .await?;

    let mut returned = 0;
    for (campaign, epoch, gate_is_gone) in debts {
        let tickets = owed(&stores.ledger, &campaign, epoch).await?;
        if !gate_is_gone {
            // If a restore lost the refusal after someone else took the place, both would be owed a coupon.
            relay::flush(&stores.ledger).await?;
            let Ok(places) = stores.gates.compensate(&campaign, epoch, &tickets).await? else { continue };
            returned += places;
        }
        let mut change = stores.ledger.change().await?;
        sqlx::query(sql!("UPDATE refusals SET owed = false WHERE epoch = $1 AND sequence = ANY($2) AND owed"))
            .bind(epoch)
            .bind(Vec::from_iter(tickets.iter().map(|(sequence, _)| *sequence)))
            .execute(&mut *change)
            .await?;
        change.commit().await?;
    }
    Ok(returned)
}

async fn owed(ledger: &Ledger, campaign: &CampaignId, epoch: i64) -> Result<Vec<(i64, Holder)>> {
    let rows: Vec<(i64, UserId, RequestKey)> = sqlx::query_as(sql!(
        "SELECT sequence, user_id, request_key FROM refusals WHERE owed AND campaign = $1 AND epoch = $2 LIMIT $3"
    ))
    .bind(campaign)
    .bind(epoch)
    .bind(MAX_BATCH as i64)
    .fetch_all(ledger.pool()?)
    .await?;
    Ok(rows.into_iter().map(|(sequence, user_id, request_key)| (sequence, Holder { user_id, request_key })).collect())
}

/// How many of the campaign's places are still to go back.
pub(crate) async fn debt(ledger: &Ledger, campaign: &CampaignId) -> Result<i64> {
    let count = sqlx::query_scalar(sql!("SELECT count(*) FROM refusals WHERE owed AND campaign = $1")).bind(campaign);
    Ok(count.fetch_one(ledger.pool()?).await?)
}
