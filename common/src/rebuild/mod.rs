//! Replaces a campaign's gate with one filled from the ledger, without taking back an `accepted`.
//!
//! 1. Commit a new epoch. Gateways that see it stop believing the old gate.
//! 2. Wait out [`EPOCH_LEASE`], so that those that do not see it have stopped saying `accepted`.
//! 3. Settle all that Kafka has of the campaign by then, and close the old epochs.
//! 4. Load the holders, and open the gate.
//!
//! A rebuilder may freeze and wake at any point, so steps 3 and 4 act only while its epoch is the newest.
//! Many campaigns take the first three steps together.

mod amendment;
pub mod archive;
mod arm;
mod backlog;
pub mod diagnose;
pub mod lost_claims;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use sqlx::PgExecutor;

pub(crate) use self::amendment::Amendment;
pub(crate) use self::arm::arm;
use self::backlog::Backlog;
use crate::campaign::{Campaign, store};
use crate::claim::settle::LONGEST_BATCH;
use crate::connect::postgres::sql;
use crate::ids::CampaignId;
use crate::ledger::{Change, job_lease, relay};
use crate::{Error, Result, Stores};

/// A gateway may say `accepted` for this long after it asked the ledger which epoch is the newest.
pub const EPOCH_LEASE: Duration = Duration::from_secs(2);
/// For clocks that run at different rates.
const LEASE_MARGIN: Duration = Duration::from_millis(200);
/// Campaigns with more claims to settle than this go on apart from the others.
const FEW_CLAIMS: usize = 2000;
/// How many campaigns to rebuild together.
pub const BATCH: usize = 250;
const STEP_LIMIT: Duration = Duration::from_secs(60);
const GATES_AT_ONCE: usize = 4;

/// Repeats a step that met the locks of a worker's long batch. One that hangs must end the rebuild, which would
/// otherwise keep its job lease.
pub(crate) async fn step<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let began = Instant::now();
    loop {
        match crate::Server::Postgres.within(STEP_LIMIT, attempt()).await {
            Err(error) if error.is_lock_timeout() && began.elapsed() < LONGEST_BATCH => {}
            outcome => return outcome,
        }
    }
}

/// Rebuilds those that have not changed since they were `seen`, as they would have if another rebuild had begun.
pub async fn unless_overtaken(stores: &Stores, seen: &[Campaign]) -> Result<Vec<Result<Campaign>>> {
    let revisions: HashMap<_, _> = seen.iter().map(|campaign| (&campaign.id, campaign.rules.revision)).collect();
    let mut change = stores.ledger.change().await?;
    let mut campaigns = store::lock_all(&mut change, &Vec::from_iter(revisions.keys().copied())).await?;
    campaigns.retain(|campaign| campaign.rules.revision == revisions[&campaign.id]);
    if campaigns.is_empty() { Ok(Vec::new()) } else { run(stores, change, campaigns, None).await }
}

/// Overtakes any other rebuild.
pub async fn now(stores: &Stores, campaigns: &[Campaign]) -> Result<Vec<Result<Campaign>>> {
    let mut change = stores.ledger.change().await?;
    let campaigns =
        store::lock_all(&mut change, &Vec::from_iter(campaigns.iter().map(|campaign| &campaign.id))).await?;
    run(stores, change, campaigns, None).await
}

/// Like [`now`], and makes the amendment when all that is out is in the ledger. If that is refused, the gate opens
/// without it.
pub(crate) async fn with(stores: &Stores, id: &CampaignId, amendment: &Amendment) -> Result<Campaign> {
    let mut change = stores.ledger.change().await?;
    let campaign = store::lock(&mut change, id).await?;
    run(stores, change, vec![campaign], Some(amendment)).await?.pop().unwrap_or_else(|| Err(store::not_found(id)))
}

/// One outcome for each campaign, in any order.
async fn run(
    stores: &Stores,
    mut change: Change,
    mut mine: Vec<Campaign>,
    amendment: Option<&Amendment>,
) -> Result<Vec<Result<Campaign>>> {
    mine.retain(|campaign| campaign.has_gate());
    for campaign in &mut mine {
        campaign.rules.archived = false;
        campaign.save_in_new_epoch(&mut change).await?;
    }
    take_job_leases(&mut change, &mine).await?;
    change.commit().await?;

    let steps = async {
        stores.gates.redis().look_again();
        tokio::time::sleep(EPOCH_LEASE + LEASE_MARGIN).await;
        let backlog = Backlog::now(stores).await?;
        let claims = backlog.count().await?;
        let finish = async |group: Vec<&Campaign>| {
            let waiting: HashSet<_> = group.iter().map(|one| &one.id).filter(|id| claims.contains_key(*id)).collect();
            if !waiting.is_empty() {
                backlog.settle(&waiting).await?;
            }
            reopen(stores, group, amendment).await
        };
        let (many, few) = mine.iter().partition(|one| claims.get(&one.id).is_some_and(|count| *count > FEW_CLAIMS));
        let (few, many) = tokio::join!(finish(few), finish(many));
        Ok(few?.into_iter().chain(many?).collect())
    };
    job_lease::keep(|| async { renew_job_leases(stores.ledger.pool()?, &mine).await }, steps).await
}

/// For campaigns whose claims in Kafka are settled.
async fn reopen(stores: &Stores, mine: Vec<&Campaign>, amendment: Option<&Amendment>) -> Result<Vec<Result<Campaign>>> {
    if mine.is_empty() {
        return Ok(Vec::new());
    }
    for campaign in &mine {
        lost_claims::rescue(stores, campaign).await?;
    }
    let closed = step(|| close_old_epochs(stores, &mine, amendment)).await?;
    // Replay must know an epoch before it meets a claim from it.
    step(|| relay::flush(&stores.ledger)).await?;
    let arm = |closed: Result<(Campaign, Result<()>)>| async move {
        let (campaign, edited) = closed?;
        if edited.is_ok() && amendment.is_some_and(|amendment| !amendment.leaves_campaign()) {
            return Ok(campaign);
        }
        let armed = arm(stores, &campaign).await?;
        edited.map(|()| armed)
    };
    Ok(stream::iter(closed).map(arm).buffer_unordered(GATES_AT_ONCE).collect().await)
}

/// Each campaign with the amendment's outcome, unless a newer rebuild has it.
async fn close_old_epochs(
    stores: &Stores,
    mine: &[&Campaign],
    amendment: Option<&Amendment>,
) -> Result<Vec<Result<(Campaign, Result<()>)>>> {
    let epochs: HashMap<_, _> = mine.iter().map(|campaign| (&campaign.id, campaign.rules.epoch)).collect();
    let (mut change, mut closed) = (stores.ledger.change().await?, Vec::new());
    for mut campaign in store::lock_all(&mut change, &Vec::from_iter(epochs.keys().copied())).await? {
        if campaign.rules.epoch != epochs[&campaign.id] {
            closed.push(Err(overtaken(&campaign)));
            continue;
        }
        let edited = match amendment {
            Some(amendment) => amendment.make(stores, &mut change, &mut campaign).await?,
            None => Ok(()),
        };
        if edited.is_err() || amendment.is_none_or(Amendment::leaves_campaign) {
            campaign.oldest_open_epoch = campaign.rules.epoch;
            campaign.save(&mut change).await?;
        }
        closed.push(Ok((campaign, edited)));
    }
    change.commit().await?;
    Ok(closed)
}

fn overtaken(campaign: &Campaign) -> Error {
    Error::NotReady(format!("a newer rebuild of `{}` has taken over", campaign.id))
}

/// The caller holds their locks.
pub(crate) async fn take_job_leases(change: &mut Change, mine: &[Campaign]) -> Result<()> {
    let take = sqlx::query(sql!("UPDATE campaigns SET rebuilding_until = clock_timestamp() + $2 WHERE id = ANY($1)"));
    let ids = Vec::from_iter(mine.iter().map(|campaign| &campaign.id));
    Ok(take.bind(ids).bind(job_lease::DURATION).execute(&mut **change).await.map(drop)?)
}

/// Of those that are not open yet. It locks in the order in which all others do.
async fn renew_job_leases(executor: impl PgExecutor<'_>, mine: &[Campaign]) -> Result<()> {
    let (ids, epochs): (Vec<_>, Vec<_>) = mine.iter().map(|campaign| (&campaign.id, campaign.rules.epoch)).collect();
    let renew = sqlx::query(sql!(
        "UPDATE campaigns SET rebuilding_until = clock_timestamp() + $3 WHERE id IN (
             SELECT id FROM campaigns WHERE id = ANY($1) AND epoch = ANY($2) AND rebuilding_until IS NOT NULL
             ORDER BY id FOR NO KEY UPDATE
         )"
    ));
    Ok(renew.bind(ids).bind(epochs).bind(job_lease::DURATION).execute(executor).await.map(drop)?)
}
