//! A campaign's rounds, past and coming.

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use firstcome_common::campaign::{Bucket, Round, Switch, store};
use firstcome_common::ids::{CampaignId, TierId};
use firstcome_common::page::Page;
use firstcome_common::time::{self, GivenTime, Time};
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::Reader;
use crate::extract::{Paged, Path};
use crate::problem::Result;

/// Of a campaign that has no end.
const LISTED_AHEAD: TimeDelta = TimeDelta::days(31);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Round")]
pub struct RoundOut {
    opens_at: Time,
    ends_at: Time,
    quantity: i64,
    issued: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tiers: Vec<TierInRound>,
}

#[derive(Serialize, JsonSchema)]
struct TierInRound {
    id: TierId,
    quantity: i64,
    issued: i64,
}

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(id): Path<CampaignId>,
    Paged(paging): Paged,
) -> Result<Json<Page<RoundOut>>> {
    let (rules, now) = (store::get(&app.stores.ledger, &id).await?.rules, time::now());
    let end = rules.ends_at().unwrap_or(now.max(rules.starts_at()) + LISTED_AHEAD);
    let end = if rules.switch >= Switch::Closed { end.min(now) } else { end };
    let after = paging.after::<GivenTime>()?.map(GivenTime::get);
    let rounds = rules.schedule().into_iter().flat_map(|schedule| {
        schedule.starting_with(after.map_or_else(|| schedule.first(), |after| schedule.current(after)))
    });
    let rounds = rounds.filter(|round| Some(round.opens_at) > after).take_while(|round| round.opens_at < end);
    let rounds = Vec::from_iter(rounds.take(paging.fetch() as usize));

    let [first, last] = [rounds.first(), rounds.last()].map(|round| round.map_or(now, |round| round.opens_at));
    let issued = store::issued_by_bucket(&app.stores.ledger, &id, first..=last).await?;
    let present = |Round { opens_at, ends_at, .. }| {
        let buckets = rules.policy.buckets(Some(opens_at));
        let issued_in = |bucket: &Bucket| issued.get(bucket).copied().unwrap_or(0);
        let tier = |(bucket, quantity): &(Bucket, i64)| {
            Some(TierInRound { id: bucket.tier.clone()?, quantity: *quantity, issued: issued_in(bucket) })
        };
        RoundOut {
            opens_at,
            ends_at: ends_at.min(rules.ends_at().unwrap_or(ends_at)),
            quantity: buckets.iter().map(|(_, quantity)| quantity).sum(),
            issued: buckets.iter().map(|(bucket, _)| issued_in(bucket)).sum(),
            tiers: buckets.iter().filter_map(tier).collect(),
        }
    };
    Ok(Json(paging.page(rounds, |round| round.opens_at).map(present)))
}
