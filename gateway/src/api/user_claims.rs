//! A user's claims, from the ledger and the gates together, so that the list is true while workers lag.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use firstcome_common::access::Scope;
use firstcome_common::campaign::{Bucket, Switch};
use firstcome_common::claim::drawn;
use firstcome_common::claim::outcome::{self, Outcome};
use firstcome_common::claim::record::ClaimRecord;
use firstcome_common::gate::{Holder, Ticket};
use firstcome_common::ids::{CampaignId, RequestKey, UserId};
use firstcome_common::page::{Page, Paging};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::claims::{ClaimOut, Status};
use crate::App;
use crate::auth::Caller;
use crate::extract::{Path, Query, list_query};
use crate::problem::Result;

const GATES_AT_ONCE: usize = 64;
const PUBLISH_WAIT: Duration = Duration::from_secs(1);

type ClaimKey = (CampaignId, RequestKey);

list_query!(UsersQuery { campaign: CampaignId });

/// Those of a user's things that the caller may see.
pub async fn scope(app: App, caller: &Caller, named: UserId, campaign: Option<CampaignId>) -> Result<Scope> {
    let user = caller.reading(named)?;
    if let Some(campaign) = &campaign {
        caller.check_access(app.view.rules(campaign).await?.policy.access)?;
    }
    Ok(Scope { user, campaign, as_user: caller.is_user() })
}

pub async fn list(
    State(app): State<App>,
    caller: Caller,
    Path(named): Path<UserId>,
    Query(UsersQuery { campaign, cursor, limit }): Query<UsersQuery>,
) -> Result<Json<Page<ClaimOut>>> {
    let (scope, paging) = (scope(app, &caller, named, campaign).await?, Paging::new(cursor, limit)?);
    let after = paging.after::<ClaimKey>()?;
    // The gates first: a claim reaches the ledger before it can leave them.
    let mut claims = places(app, &scope, after.as_ref(), paging.fetch()).await?;
    for (campaign, entry_id) in drawn::entries_of(&app.stores.ledger, &scope).await? {
        let key = Some((campaign, RequestKey::default())).filter(|key| Some(key) > after.as_ref());
        claims.extend(key.map(|key| (key, Some((Status::Entered { entry_id }, Bucket::default())))));
    }
    for settled in outcome::claims_of_user(&app.stores.ledger, &scope, after.as_ref(), paging.fetch()).await? {
        claims.entry(settled).or_default();
    }

    let holder = |request_key| Holder { user_id: scope.user.clone(), request_key };
    let first = claims.into_iter().take(paging.fetch() as usize);
    let (asked, places): (Vec<_>, Vec<_>) =
        first.map(|((campaign, key), place)| ((campaign, holder(key)), place)).unzip();
    let outcomes = outcome::of(&app.stores.ledger, &asked).await?;
    let claims = asked.into_iter().zip(outcomes).zip(places).filter_map(|(((campaign, holder), outcome), place)| {
        let (status, bucket) = match outcome {
            Some(Outcome::Issued(coupon)) => (Status::Issued { coupon }, Bucket::default()),
            Some(Outcome::Refused(reason)) => place.unwrap_or((Status::Refused { reason }, Bucket::default())),
            None => place?,
        };
        Some(ClaimOut::new(&*app.view.known_rules(&campaign)?, holder, bucket, status))
    });
    Ok(Json(paging.page(claims.collect(), |claim| (claim.campaign.clone(), claim.request_key.clone()))))
}

async fn places(
    app: App,
    scope: &Scope,
    after: Option<&ClaimKey>,
    most: i64,
) -> Result<BTreeMap<ClaimKey, Option<(Status, Bucket)>>> {
    let ids = match &scope.campaign {
        Some(id) => vec![id.clone()],
        None => {
            app.view.refresh().await?;
            app.stores.gates.busy().await?.unwrap_or_else(|| app.view.campaigns())
        }
    };
    let mut campaigns =
        Vec::from_iter(ids.into_iter().filter_map(|id| app.view.known_rules(&id).map(|rules| (id, rules))));
    campaigns.retain(|(id, rules)| {
        let visible = !scope.as_user || rules.policy.access == firstcome_common::access::Access::Users;
        visible && !rules.archived && rules.switch != Switch::Cancelled && after.is_none_or(|(last, _)| id >= last)
    });
    let lookups = campaigns.into_iter().map(|(campaign, _)| {
        let last_key = after.filter(|(last, _)| *last == campaign).map(|(_, key)| key.clone());
        places_in(app, campaign, scope.user.clone(), last_key, most)
    });
    let found = stream::iter(lookups.collect::<Vec<_>>()).buffer_unordered(GATES_AT_ONCE).try_concat().await?;
    Ok(found.into_iter().map(|(key, status)| (key, Some(status))).collect())
}

async fn places_in(
    app: App,
    campaign: CampaignId,
    user_id: UserId,
    after: Option<RequestKey>,
    most: i64,
) -> Result<Vec<(ClaimKey, (Status, Bucket))>> {
    let after = after.map(|request_key| Holder { user_id: user_id.clone(), request_key });
    let (epoch, places) = app.stores.gates.places(&campaign, &user_id, after.as_ref(), most).await?;

    // As for a repeated claim: what is still in the outbox is published again before it is called accepted.
    let ticket = |place: &firstcome_common::gate::Place| {
        Some(Ticket { sequence: place.unpublished?, holder: place.holder.clone(), bucket: place.bucket.clone() })
    };
    let record = ClaimRecord::new(campaign.clone(), epoch, places.iter().filter_map(ticket).collect());
    let all_published = record.tickets.is_empty()
        || matches!(tokio::time::timeout(PUBLISH_WAIT, record.publish(&app.stores.kafka)).await, Ok(Ok(_)));

    let claims = places.into_iter().map(|place| {
        let status = Status::of_place(app, &campaign, epoch, all_published || place.unpublished.is_none());
        ((campaign.clone(), place.holder.request_key), (status, place.bucket))
    });
    Ok(claims.collect())
}
