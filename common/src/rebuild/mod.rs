//! Replaces a campaign's gate with one filled from the ledger, without taking back an `accepted`.
//!
//! 1. Commit a new epoch. Gateways that see it stop believing the old gate.
//! 2. Wait out [`EPOCH_LEASE`], so that those that do not see it have stopped saying `accepted`.
//! 3. Settle all that Kafka has by then, and close the old epochs.
//! 4. Load the holders, and open the gate.
//!
//! A rebuilder may freeze and wake at any point, so steps 3 and 4 act only while its epoch is the newest.

pub mod archive;
pub mod catch_up;
pub mod diagnose;
pub mod lost_claims;

use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::PgExecutor;

use crate::campaign::{Campaign, Edit, store};
use crate::connect::kafka::Topic;
use crate::connect::postgres::sql;
use crate::gate::{Holder, LOAD_BATCH};
use crate::ids::CampaignId;
use crate::ledger::{Change, job_lease, relay};
use crate::{Error, Result, Stores, coupon, page};

/// A gateway may say `accepted` for this long after it asked the ledger which epoch is the newest.
pub const EPOCH_LEASE: Duration = Duration::from_secs(2);
/// For clocks that run at different rates.
const LEASE_MARGIN: Duration = Duration::from_millis(200);

/// A step that hangs must end the rebuild, which would otherwise keep its job lease.
async fn step<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    crate::Server::Postgres.within(Duration::from_secs(60), work).await
}

/// Rebuilds unless the campaign has changed since `seen` was read, or another rebuild has begun.
pub async fn unless_overtaken(stores: &Stores, seen: &Campaign) -> Result<Option<Campaign>> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, &seen.id).await?;
    if campaign.rules.revision != seen.rules.revision {
        return Ok(None);
    }
    run(stores, change, campaign, Edit::default()).await.map(Some)
}

/// Rebuilds now, overtaking any other rebuild, and applies `edit` when all that is out is in the ledger.
/// If the edit is refused, the gate opens without it.
pub async fn with_edit(stores: &Stores, id: &CampaignId, edit: Edit) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, id).await?;
    run(stores, change, campaign, edit).await
}

async fn run(stores: &Stores, mut change: Change, mut campaign: Campaign, edit: Edit) -> Result<Campaign> {
    campaign.rules.archived = false;
    campaign.save_in_new_epoch(&mut change).await?;
    renew_job_lease(&mut *change, &campaign).await?;
    change.commit().await?;

    let steps = async {
        stores.gates.redis().look_again();
        tokio::time::sleep(EPOCH_LEASE + LEASE_MARGIN).await;
        catch_up::to(stores, &stores.kafka.extent(Topic::Claims).await?).await?;
        lost_claims::rescue(stores, &campaign).await?;
        let edited = step(close_old_epochs(stores, &campaign, &edit)).await?;
        // Replay must know an epoch before it meets a claim from it.
        step(relay::flush(&stores.ledger)).await?;
        let armed = arm(stores, &campaign).await?;
        edited.map(|()| armed)
    };
    job_lease::keep(|| async { renew_job_lease(stores.ledger.pool()?, &campaign).await }, steps).await
}

/// The inner result is the edit's.
async fn close_old_epochs(stores: &Stores, mine: &Campaign, edit: &Edit) -> Result<Result<()>> {
    let (mut change, current) = lock_if_newest(stores, mine).await?;
    let (mut campaign, edited) = match edit.applied_to(&current, current.progress.issued) {
        Ok(edited) => (edited, Ok(())),
        Err(refusal) => (current, Err(refusal)),
    };
    if edited.is_ok() && *edit != Edit::default() {
        campaign.announce(&mut change, crate::event::EventType::CampaignUpdated).await?;
    }
    campaign.oldest_open_epoch = campaign.rules.epoch;
    campaign.save(&mut change).await?;
    change.commit().await?;
    Ok(edited)
}

/// Step 4, which is all that a new campaign needs.
pub(crate) async fn arm(stores: &Stores, mine: &Campaign) -> Result<Campaign> {
    let Stores { gates, ledger, .. } = stores;
    gates.reset(&mine.id, &mine.rules).await?;

    let mut pages =
        pin!(page::walk(LOAD_BATCH, |paging| step(coupon::read::holders::<Holder>(ledger, &mine.id, paging))));
    let (mut loaded, mut next) = (0, pages.try_next().await?);
    while let Some(holders) = next.filter(|holders| !holders.is_empty()) {
        (loaded, next) = tokio::try_join!(gates.load(&mine.id, mine.rules.epoch, loaded, &holders), pages.try_next())?;
    }

    step(open(stores, mine, loaded)).await
}

/// Under the lock, so that an edit is either in these rules or finds the gate open.
async fn open(stores: &Stores, mine: &Campaign, loaded: i64) -> Result<Campaign> {
    let (mut change, mut campaign) = lock_if_newest(stores, mine).await?;
    let counted = std::mem::replace(&mut campaign.progress.issued, loaded);
    if counted != loaded {
        tracing::error!(campaign = %mine.id, counted, rows = loaded, "coupons were deleted by hand; going by the rows");
    }
    stores.gates.open(&mine.id, &campaign.rules, loaded).await?;
    let finish = sqlx::query(sql!("UPDATE campaigns SET rebuilding_until = NULL, issued = $2 WHERE id = $1"));
    finish.bind(&mine.id).bind(loaded).execute(&mut *change).await?;
    change.commit().await?;
    Ok(campaign)
}

async fn lock_if_newest(stores: &Stores, mine: &Campaign) -> Result<(Change, Campaign)> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, &mine.id).await?;
    if campaign.rules.epoch != mine.rules.epoch {
        return Err(Error::NotReady(format!("a newer rebuild of `{}` has taken over", mine.id)));
    }
    Ok((change, campaign))
}

pub(crate) async fn renew_job_lease(executor: impl PgExecutor<'_>, mine: &Campaign) -> Result<()> {
    sqlx::query(sql!("UPDATE campaigns SET rebuilding_until = clock_timestamp() + $3 WHERE id = $1 AND epoch = $2"))
        .bind(&mine.id)
        .bind(mine.rules.epoch)
        .bind(job_lease::DURATION)
        .execute(executor)
        .await?;
    Ok(())
}
