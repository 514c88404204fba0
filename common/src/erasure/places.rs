//! Takes users out of the gates, which go on admitting meanwhile.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Erasure, ids_and_aliases};
use crate::claim::outcome;
use crate::connect::postgres::sql;
use crate::gate::{ABANDONED_AFTER, Holder};
use crate::ids::CampaignId;
use crate::{Error, Result, Stores};

const GATES_AT_ONCE: usize = 16;

/// By campaign, each holder with what it becomes.
pub(super) type Places = Vec<(CampaignId, Vec<(Holder, Holder)>)>;

/// A gate hears of a block's winners only when the block comes back.
pub(super) async fn wait_for_blocks(stores: &Stores) -> Result<()> {
    let leased = sqlx::query_as(sql!(
        "SELECT id, epoch FROM campaigns WHERE NOT archived AND policy ->> 'admission' = 'leased'"
    ));
    for (id, epoch) in leased.fetch_all(stores.ledger.pool()?).await? {
        if stores.gates.current(&id, epoch).await.is_some_and(|gate| gate.leased > 0) {
            tokio::time::sleep(ABANDONED_AFTER).await;
            break;
        }
    }
    Ok(())
}

/// The users' places, once each is a coupon.
pub(super) async fn settled(stores: &Stores, users: &[Erasure]) -> Result<Places> {
    let live = sqlx::query_scalar(sql!("SELECT id FROM campaigns WHERE NOT archived"))
        .fetch_all(stores.ledger.pool()?)
        .await?;
    stream::iter(live).map(|id| settled_in(stores, id, users)).buffer_unordered(GATES_AT_ONCE).try_collect().await
}

async fn settled_in(stores: &Stores, id: CampaignId, users: &[Erasure]) -> Result<(CampaignId, Vec<(Holder, Holder)>)> {
    let (holders, is_any_unpublished) = stores.gates.holders_among(&id, &ids_and_aliases(users).0).await?;
    if holders.is_empty() {
        return Ok((id, Vec::new()));
    }
    let by_id = HashMap::<_, _>::from_iter(users.iter().map(|user| (&user.user_id, user)));
    let renamed = |holder: &Holder| by_id[&holder.user_id].renamed(holder);
    // An earlier try may have renamed the coupon, and not the place.
    let open = outcome::without_coupon(&stores.ledger, &id, holders.clone()).await?;
    let open = open.iter().map(|(holder, _)| renamed(holder)).collect::<Result<_>>()?;
    if is_any_unpublished || !outcome::without_coupon(&stores.ledger, &id, open).await?.is_empty() {
        return Err(Error::NotReady(format!("a claim of `{id}` is not settled yet")));
    }
    Ok((id, holders.into_iter().map(|holder| renamed(&holder).map(|new| (holder, new))).collect::<Result<_>>()?))
}

pub(super) async fn rename(stores: &Stores, places: Places) -> Result<()> {
    for (id, holders) in places {
        for holders in holders.chunks(crate::gate::MAX_BATCH) {
            stores.gates.rename(&id, holders).await?;
        }
    }
    Ok(())
}
