//! The request that everybody sends at once.

use std::time::Duration;

use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use firstcome_common::access::key::Role;
use firstcome_common::campaign::{self, Rules, Switch};
use firstcome_common::claim::outcome::Outcome;
use firstcome_common::claim::record::Trace;
use firstcome_common::claim::refusal::Reason;
use firstcome_common::coupon::Coupon;
use firstcome_common::gate::{Denial, Holder};
use firstcome_common::ids::{CampaignId, RequestKey, UserId};
use firstcome_common::time;
use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::admission::{self, Placed};
use crate::auth::Caller;
use crate::extract::{Body, IdempotencyKey, Path};
use crate::headers::Headers;
use crate::openapi::{Describe, Operation};
use crate::problem::{Problem, Result};
use crate::reply::Rendered;

pub const PREFER: &str = "prefer";
pub const ROUTE: &str = "POST /v1/campaigns/{id}/claims";
const MAX_WAIT: Duration = Duration::from_secs(30);
/// A repeat is worth a look at the ledger, but not a wait for it.
const REPEAT_LOOK_UP: Duration = Duration::from_millis(500);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimIn {
    /// Required with a key. A token names its own user.
    user_id: Option<UserId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimOut {
    #[schemars(with = "String")]
    id: uuid::fmt::Simple,
    pub campaign: CampaignId,
    user_id: UserId,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub idempotency_key: RequestKey,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    /// It has a place, which may yet be lost.
    Pending,
    /// It will be issued.
    Accepted,
    Issued {
        coupon: Box<Coupon>,
    },
    Refused {
        reason: Reason,
    },
}

impl ClaimOut {
    pub fn new(campaign: CampaignId, holder: Holder, status: Status) -> Self {
        Self {
            id: holder.claim_id(&campaign),
            campaign,
            user_id: holder.user_id,
            idempotency_key: holder.request_key,
            status,
        }
    }
}

impl Status {
    /// The order matters: first Kafka has the claim, and then the view vouches for its epoch.
    pub fn of_place(app: App, campaign: &CampaignId, epoch: i64, published: bool) -> Self {
        let is_vouched_for = || app.view.vouches_for(campaign, epoch) && app.stores.ledger.holds_writer_lease();
        if published && is_vouched_for() { Self::Accepted } else { Self::Pending }
    }
}

/// What a claim's headers ask for.
pub struct Preferences {
    request_key: RequestKey,
    wait: Duration,
    trace: Option<Box<Trace>>,
}

impl Preferences {
    pub fn read<'a>(headers: impl Headers<'a>, trace: Option<Trace>) -> Result<Self> {
        let IdempotencyKey(request_key) = IdempotencyKey::read(headers)?;
        Ok(Self { request_key, wait: preferred_wait(headers)?, trace: trace.map(Box::new) })
    }
}

impl<S: Sync> FromRequestParts<S> for Preferences {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::read(&parts.headers, parts.extensions.remove())
    }
}

impl Describe for Preferences {
    fn describe(operation: &mut Operation) {
        IdempotencyKey::describe(operation);
        operation.header("Prefer", "`wait=5` waits that many seconds, at most 30, for the coupon");
    }
}

/// Other preferences are ignored, as RFC 7240 asks.
fn preferred_wait<'a>(headers: impl Headers<'a>) -> Result<Duration> {
    let preferences = headers.values(PREFER).flat_map(|value| str::from_utf8(value).unwrap_or("").split([',', ';']));
    let mut pairs = preferences.filter_map(|preference| preference.split_once('='));
    let Some((_, seconds)) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait")) else {
        return Ok(Duration::ZERO);
    };
    let seconds =
        seconds.trim().trim_matches('"').parse().map_err(|_| Problem::invalid("`Prefer: wait` takes whole seconds"))?;
    Ok(Duration::from_secs(seconds).min(MAX_WAIT))
}

pub async fn create(
    State(app): State<App>,
    caller: Caller,
    Path(campaign): Path<CampaignId>,
    preferences: Preferences,
    Body(body): Body<ClaimIn>,
) -> Result<Answer> {
    let answer = decide(app, caller, campaign, preferences, body).await;
    app.metrics.count_claim(answer.as_ref().map_or_else(|problem| problem.code, Answer::outcome));
    answer
}

async fn decide(
    app: App,
    caller: Caller,
    campaign: CampaignId,
    preferences: Preferences,
    body: ClaimIn,
) -> Result<Answer> {
    let Preferences { request_key, wait, trace } = preferences;
    let user_id = caller.acting_for(body.user_id, Role::Server)?;
    // A database that is fenced touches no gate.
    app.stores.ledger.pool()?;
    let rules = app.view.rules(&campaign).await?;
    caller.check_access(rules.policy.access)?;
    if rules.is_keyed() && request_key.is_empty() {
        return Err(Problem::invalid("Idempotency-Key is required, because this campaign's per_user_limit is not 1"));
    }
    let holder = Holder { user_id, request_key: if rules.is_keyed() { request_key } else { RequestKey::default() } };

    let is_blocked = app.view.is_blocked(&holder.user_id).await;
    if is_blocked || rules.archived {
        let status = ask_ledger(app, &campaign, &rules, &holder, is_blocked).boxed().await?;
        return Ok(Answer { repeat: true, claim: ClaimOut::new(campaign, holder, status) });
    }
    let placed @ Placed { epoch, repeat, published, .. } = match admission::claim(app, &campaign, &holder, trace).await
    {
        // The gate may have been replaced by one in which this holder has won.
        Err(denial) if denial.status == StatusCode::CONFLICT && !app.view.vouches_for(&campaign, rules.epoch) => {
            return Err(Problem::unavailable("PostgreSQL cannot confirm the gate's answer; repeat the request"));
        }
        answer => answer?,
    };
    let mut status = Status::of_place(app, &campaign, epoch, published);
    if repeat || !wait.is_zero() {
        status = match look_for_outcome(app, &campaign, &holder, placed, wait).boxed().await {
            Some(Outcome::Issued(coupon)) => Status::Issued { coupon },
            Some(Outcome::Refused(Reason::Superseded)) => {
                return Err(Problem::unavailable("the gate was rebuilt meanwhile; repeat the request"));
            }
            Some(Outcome::Refused(reason)) => {
                admission::note_refused(app, &campaign, placed);
                return Err(Problem::refusal("refused", format!("the ledger refused the claim: {reason}")));
            }
            None if rules.switch == Switch::Cancelled => return Err(Denial::Cancelled.into()),
            None => status,
        };
    }
    Ok(Answer { repeat, claim: ClaimOut::new(campaign, holder, status) })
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

/// A blocked user gets nothing new, and an archived campaign has nothing left, but a winner still gets the same again.
async fn ask_ledger(
    app: App,
    campaign: &CampaignId,
    rules: &Rules,
    holder: &Holder,
    is_blocked: bool,
) -> Result<Status> {
    match (app.outcomes.of(campaign, holder).await?, rules.state(rules.policy.quantity, time::now())) {
        (Some(Outcome::Issued(coupon)), _) => Ok(Status::Issued { coupon }),
        _ if is_blocked => Err(Problem::blocked("this user is blocked")),
        (_, campaign::State::Cancelled) => Err(Denial::Cancelled.into()),
        (_, campaign::State::Closed) => Err(Denial::Closed.into()),
        (_, campaign::State::Paused) => Err(Denial::Paused.into()),
        (_, campaign::State::Scheduled) => Err(Denial::NotOpen.into()),
        (_, campaign::State::SoldOut | campaign::State::Open) => Err(Denial::SoldOut.into()),
    }
}

pub struct Answer {
    repeat: bool,
    claim: ClaimOut,
}

impl Answer {
    fn outcome(&self) -> &'static str {
        match self.claim.status {
            Status::Pending => "pending",
            _ if self.repeat => "repeated",
            _ => "accepted",
        }
    }
}

impl From<Answer> for Rendered {
    fn from(Answer { repeat, claim }: Answer) -> Self {
        let (status, header) = match claim.status {
            Status::Pending => (StatusCode::ACCEPTED, Some((RETRY_AFTER, 1.into()))),
            _ if repeat => (StatusCode::OK, None),
            Status::Accepted => (StatusCode::ACCEPTED, None),
            _ => (StatusCode::CREATED, None),
        };
        Self::new(status, "application/json", header, &claim)
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        Rendered::from(self).into_response()
    }
}

impl Describe for Answer {
    fn describe(operation: &mut Operation) {
        operation
            .answer::<ClaimOut>(200, "`accepted` or `issued`: the user had won before, and nothing more was taken");
        operation.answer::<ClaimOut>(201, "`issued`: won, and the caller waited for the coupon");
        let about = "`accepted`: won, and durable. `pending`: not a win yet; repeat the request after Retry-After";
        operation.answer::<ClaimOut>(202, about)["headers"]["Retry-After"]["schema"]["type"] = "integer".into();
    }
}
