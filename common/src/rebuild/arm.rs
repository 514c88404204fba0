//! Loads a campaign's holders and opens its gate: a rebuild's last step, and all that a new campaign needs.

use std::pin::pin;

use futures_util::TryStreamExt;

use super::{overtaken, step};
use crate::campaign::{Campaign, store};
use crate::connect::postgres::sql;
use crate::gate::{LOAD_BATCH, Loaded};
use crate::{Result, Stores, coupon, page};

pub(crate) async fn arm(stores: &Stores, mine: &Campaign) -> Result<Campaign> {
    let Stores { gates, ledger, .. } = stores;
    gates.reset(&mine.id, &mine.rules).await?;

    let holders =
        |paging: page::Paging| step(move || coupon::read::holders::<Loaded>(ledger, &mine.id, paging.clone()));
    let mut pages = pin!(page::walk(LOAD_BATCH, holders));
    let (mut loaded, mut next) = (0, pages.try_next().await?);
    while let Some(holders) = next.filter(|holders| !holders.is_empty()) {
        (loaded, next) = tokio::try_join!(gates.load(&mine.id, mine.rules.epoch, loaded, &holders), pages.try_next())?;
    }

    step(|| open(stores, mine, loaded)).await
}

/// Under the lock, so that an edit is either in these rules or finds the gate open.
async fn open(stores: &Stores, mine: &Campaign, loaded: i64) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let mut campaign = store::lock(&mut change, &mine.id).await?;
    if campaign.rules.epoch != mine.rules.epoch {
        return Err(overtaken(mine));
    }
    let counted = std::mem::replace(&mut campaign.progress.issued, loaded);
    if counted != loaded {
        tracing::error!(campaign = %mine.id, counted, rows = loaded, "coupons were deleted by hand; going by the rows");
        let recount = sqlx::query(sql!(
            "UPDATE buckets SET issued = (
                 SELECT count(*) FROM coupons WHERE epoch IN (SELECT id FROM epochs WHERE campaign = $1)
                     AND (round, tier) IS NOT DISTINCT FROM (buckets.round, buckets.tier)
             ) WHERE campaign = $1"
        ));
        recount.bind(&mine.id).execute(&mut *change).await?;
    }
    stores.gates.open(&mine.id, &campaign.rules, loaded).await?;
    let finish = sqlx::query(sql!("UPDATE campaigns SET rebuilding_until = NULL, issued = $2 WHERE id = $1"));
    finish.bind(&mine.id).bind(loaded).execute(&mut *change).await?;
    change.commit().await?;
    Ok(campaign)
}
