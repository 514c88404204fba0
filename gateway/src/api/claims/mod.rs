//! The request that everybody sends at once.

mod answer;
mod entry;
mod preferences;

use std::time::Duration;

use axum::extract::State;
use firstcome_common::access::key::Role;
use firstcome_common::campaign::codes::Source;
use firstcome_common::campaign::{Bucket, Summary, Switch};
use firstcome_common::claim::outcome::Outcome;
use firstcome_common::claim::refusal::Reason;
use firstcome_common::gate::{Denial, Holder};
use firstcome_common::ids::{CampaignId, RequestKey, TierId, UserId};
use firstcome_common::time;
use firstcome_common::time::{GivenTime, Time};
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::answer::{Answer, ClaimOut, Status};
pub use self::entry::{DrawEntries, draw_entries};
pub use self::preferences::{PREFER, Preferences};
use crate::App;
use crate::admission::{self, Claim, Decision, Placed};
use crate::auth::{Caller, Pass};
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result};

pub const ROUTE: &str = "POST /v1/campaigns/{id}/claims";
/// A repeat is worth a look at the ledger, but not a wait for it.
const REPEAT_LOOK_UP: Duration = Duration::from_millis(500);
/// Each further one follows a new round or a new definition.
const MAX_TRIES: usize = 3;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimIn {
    /// Required with a key. A token names its own user.
    pub user_id: Option<UserId>,
    /// Required where there are tiers.
    pub tier: Option<TierId>,
    /// When it opened. By default it is the one that is on, but only a claim that names it is safe to repeat.
    pub round: Option<GivenTime>,
}

pub async fn create(
    State(app): State<App>,
    caller: Caller,
    Path(campaign): Path<CampaignId>,
    preferences: Preferences,
    Body(body): Body<ClaimIn>,
) -> Result<Answer> {
    let answer = decide(app, caller, campaign, preferences, body).await;
    counted(app, answer)
}

pub fn counted(app: App, answer: Result<Answer>) -> Result<Answer> {
    app.metrics.count_claim(answer.as_ref().map_or_else(|problem| problem.code, Answer::outcome));
    answer
}

pub async fn decide(
    app: App,
    caller: Caller,
    id: CampaignId,
    preferences: Preferences,
    body: ClaimIn,
) -> Result<Answer> {
    let user_id = caller.acting_for(body.user_id.clone(), Role::Server)?;
    // A database that is fenced touches no gate.
    app.stores.ledger.pool()?;
    let mut gate_time = None;
    for _ in 0..MAX_TRIES {
        let campaign = app.view.rules(&id).await?;
        caller.check_access(campaign.policy.access)?;
        let claim = claim_on(&campaign, &user_id, &body, &preferences, || {
            gate_time.unwrap_or_else(|| app.admissions.gate_time())
        })?;
        let is_blocked = app.view.is_blocked(&user_id).await;
        let bar = is_blocked.then(Problem::blocked).or_else(|| bar_by_token(app, &caller, &campaign, &preferences));
        if campaign.policy.is_draw() {
            return entry::enter(app, &campaign, claim.holder, bar).boxed().await;
        }
        if is_blocked || campaign.archived {
            return ask_ledger(app, &campaign, claim, bar).boxed().await;
        }
        // One who has won gets the same again, whatever the token and the pass say by now.
        if let Some(bar) = bar
            && !app.outcomes.has_place(&id, &claim.holder).boxed().await?
        {
            return Err(bar);
        }
        let Decision { outcome, at } = admission::claim(app, &id, &claim, preferences.trace.clone()).await?;
        gate_time = at;
        match outcome {
            Err(Denial::Outdated) => app.view.refresh().boxed().await?,
            // The gate's clock picks the round. It gives no place in one that is not on.
            _ if body.round.is_none() && at.is_some_and(|at| campaign.round_at(at) != claim.round) => {}
            // The gate may have been replaced by one in which this holder has won.
            Err(_) if !app.view.vouches_for(&id, campaign.epoch) => {
                return Err(Problem::unavailable("PostgreSQL cannot confirm the gate's answer; repeat the request"));
            }
            Err(denial) => return Err(denial.into()),
            Ok((placed, bucket)) => {
                let status = status_of(app, &campaign, &claim.holder, placed, preferences.wait).await?;
                return Ok(Answer {
                    repeat: placed.repeat,
                    claim: ClaimOut::new(&campaign, claim.holder, bucket, status),
                });
            }
        }
    }
    Err(Denial::Outdated.into())
}

pub fn bar_by_token(app: App, caller: &Caller, campaign: &Summary, preferences: &Preferences) -> Option<Problem> {
    if !caller.is_eligible(&campaign.policy) {
        return Some(Problem::not_eligible("by the user's token, this campaign is not for this user"));
    }
    (!preferences.pass.admits(app, caller, campaign.policy.queue.as_ref())).then(Pass::missing)
}

fn claim_on(
    campaign: &Summary,
    user: &UserId,
    body: &ClaimIn,
    preferences: &Preferences,
    now: impl Fn() -> Time,
) -> Result<Claim> {
    match campaign.codes.source {
        Source::Bearer => {
            return Err(Problem::conflict("this campaign's coupons are claimed by their codes, at /v1/codes"));
        }
        Source::Import => return Err(Problem::conflict("this campaign has imported coupons, and takes no claims")),
        Source::Generated | Source::Pool | Source::Shared => {}
    }
    let round = match body.round {
        Some(named) => Some(campaign.round_named(named.get())?),
        None => campaign.policy.rounds.as_ref().and_then(|_| campaign.round_at(now())),
    };
    let request_key = match &round {
        Some(round) => round.key.clone(),
        None if !campaign.is_keyed() => RequestKey::default(),
        None if preferences.request_key.is_empty() => {
            return Err(Problem::invalid(
                "Idempotency-Key is required, because this campaign's per_user_limit is not 1",
            ));
        }
        None => preferences.request_key.clone(),
    };
    let (holder, tier) =
        (Holder { user_id: user.clone(), request_key }, campaign.policy.tier_number(body.tier.as_ref())?);
    Ok(Claim { holder, tier, round, epoch: campaign.epoch })
}

async fn status_of(app: App, campaign: &Summary, holder: &Holder, placed: Placed, wait: Duration) -> Result<Status> {
    let status = Status::of_place(app, &campaign.id, placed.epoch, placed.published);
    if !placed.repeat && wait.is_zero() {
        return Ok(status);
    }
    match look_for_outcome(app, &campaign.id, holder, placed, wait).boxed().await {
        Some(Outcome::Issued(coupon)) => Ok(Status::Issued { coupon }),
        Some(Outcome::Refused(Reason::Superseded)) => {
            Err(Problem::unavailable("the gate was rebuilt meanwhile; repeat the request"))
        }
        Some(Outcome::Refused(reason)) => {
            admission::note_refused(app, &campaign.id, placed);
            Err(Problem::conflict_with("refused", format!("the ledger refused the claim: {reason}")))
        }
        None if campaign.switch == Switch::Cancelled => Err(Denial::Cancelled.into()),
        None => Ok(status),
    }
}

async fn look_for_outcome(
    app: App,
    campaign: &CampaignId,
    holder: &Holder,
    placed: Placed,
    wait: Duration,
) -> Option<Outcome> {
    if placed.repeat && app.view.is_fresh() {
        let known = tokio::time::timeout(REPEAT_LOOK_UP, app.outcomes.of_place(campaign, holder, placed)).await;
        if let Ok(Ok(Some(outcome))) = known {
            return Some(outcome);
        }
    }
    if wait.is_zero() {
        return None;
    }
    let waiting = app.stopping.run_until_cancelled(app.outcomes.wait_for(campaign, holder, placed));
    tokio::time::timeout(wait, waiting).await.ok().flatten()
}

/// A user who is barred gets nothing new, and an archived campaign has nothing left, but a winner still gets the same again.
async fn ask_ledger(
    app: App,
    campaign: &Summary,
    Claim { holder, round, .. }: Claim,
    bar: Option<Problem>,
) -> Result<Answer> {
    if let Some(Outcome::Issued(coupon)) = app.outcomes.of(&campaign.id, &holder).await? {
        let claim = ClaimOut::new(campaign, holder, Bucket::default(), Status::Issued { coupon });
        return Ok(Answer { repeat: true, claim });
    }
    let denial = match Denial::of(campaign.state(campaign.policy.quantity, time::now())) {
        ended @ (Denial::Cancelled | Denial::Closed) => ended,
        _ if round.is_some_and(|round| round.ends_at <= time::now()) => Denial::RoundOver,
        other => other,
    };
    Err(bar.unwrap_or_else(|| denial.into()))
}
