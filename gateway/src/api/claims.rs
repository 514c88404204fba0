//! The request that everybody sends at once.

use std::time::Duration;

use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::Response;
use firstcome_common::Error;
use firstcome_common::access::key::Role;
use firstcome_common::campaign::{self, Rules, Switch};
use firstcome_common::claim::outcome::Outcome;
use firstcome_common::claim::refusal::Reason;
use firstcome_common::claim::{Denial, Holder};
use firstcome_common::coupon::Coupon;
use firstcome_common::ids::{CampaignId, RequestKey, UserId};
use firstcome_common::time;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::admission::{self, Placed};
use crate::auth::Caller;
use crate::extract::{Body, Path};
use crate::problem::{Problem, Result, json_response};

pub const PREFER: HeaderName = HeaderName::from_static("prefer");
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const MAX_WAIT: Duration = Duration::from_secs(30);
/// A repeat is worth a look at the ledger, but not a wait for it.
const REPEAT_LOOK_UP: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimIn {
    user_id: Option<UserId>,
}

#[derive(Serialize)]
pub struct ClaimOut {
    id: String,
    pub campaign: CampaignId,
    user_id: UserId,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub idempotency_key: RequestKey,
    #[serde(flatten)]
    status: Status,
}

#[derive(Serialize)]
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
        if published && app.view.vouches_for(campaign, epoch) { Self::Accepted } else { Self::Pending }
    }
}

/// What a claim's headers ask for.
pub struct Preferences {
    request_key: RequestKey,
    wait: Duration,
}

impl<S: Sync> axum::extract::FromRequestParts<S> for Preferences {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut axum::http::request::Parts, _: &S) -> Result<Self> {
        Ok(Self { request_key: request_key(&parts.headers)?, wait: preferred_wait(&parts.headers)? })
    }
}

pub fn request_key(headers: &HeaderMap) -> Result<RequestKey> {
    let text = headers.get(IDEMPOTENCY_KEY).map_or(Ok(""), |value| str::from_utf8(value.as_bytes()));
    Ok(text.map_err(|_| Problem::invalid("Idempotency-Key is not UTF-8"))?.parse()?)
}

/// Other preferences are ignored, as RFC 7240 asks.
fn preferred_wait(headers: &HeaderMap) -> Result<Duration> {
    let preferences = headers.get_all(PREFER).iter().flat_map(|value| value.to_str().unwrap_or("").split([',', ';']));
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
    Preferences { request_key, wait }: Preferences,
    Body(body): Body<ClaimIn>,
) -> Result<Response> {
    let user_id = caller.acting_for(body.user_id, Role::Server)?;
    if app.stores.ledger.is_behind() {
        return Err(Error::Behind.into());
    }
    let rules = app.view.rules(&campaign).await?;
    caller.check_access(rules.access)?;
    if rules.is_keyed() && request_key.is_empty() {
        return Err(Problem::invalid("Idempotency-Key is required, because this campaign's per_user_limit is not 1"));
    }
    if app.view.is_blocked(&user_id).await {
        return Err(Problem::blocked("this user is blocked"));
    }
    let holder = Holder { user_id, request_key: if rules.is_keyed() { request_key } else { RequestKey::default() } };

    if rules.archived {
        let status = Box::pin(ask_ledger(app, &campaign, &rules, &holder)).await?;
        return Ok(respond(true, ClaimOut::new(campaign, holder, status)));
    }
    let Placed { epoch, repeat, published } = admission::claim(app, &campaign, holder.clone()).await?;
    let mut status = Status::of_place(app, &campaign, epoch, published);
    if repeat || !wait.is_zero() {
        status = match Box::pin(look_for_outcome(app, &campaign, &holder, repeat, wait)).await {
            Some(Outcome::Issued(coupon)) => Status::Issued { coupon },
            Some(Outcome::Refused(Reason::Superseded)) => {
                return Err(Problem::unavailable("the gate was rebuilt meanwhile; repeat the request"));
            }
            Some(Outcome::Refused(reason)) => {
                return Err(Problem::refusal("refused", format!("the ledger refused the claim: {reason}")));
            }
            None if rules.switch == Switch::Cancelled => return Err(Denial::Cancelled.into()),
            None => status,
        };
    }
    Ok(respond(repeat, ClaimOut::new(campaign, holder, status)))
}

async fn look_for_outcome(
    app: App,
    campaign: &CampaignId,
    holder: &Holder,
    repeat: bool,
    wait: Duration,
) -> Option<Outcome> {
    if repeat && app.view.is_fresh() {
        let known = tokio::time::timeout(REPEAT_LOOK_UP, app.outcomes.of(campaign, holder)).await;
        if let Ok(Ok(issued @ Some(Outcome::Issued(_)))) = known {
            return issued;
        }
    }
    if wait.is_zero() {
        return None;
    }
    let waiting = app.stopping.run_until_cancelled(app.outcomes.wait_for(campaign, holder));
    tokio::time::timeout(wait, waiting).await.ok().flatten()
}

/// An archived campaign has no gate and nothing left to give.
async fn ask_ledger(app: App, campaign: &CampaignId, rules: &Rules, holder: &Holder) -> Result<Status> {
    match (app.outcomes.of(campaign, holder).await?, rules.state(rules.quantity, time::now())) {
        (Some(Outcome::Issued(coupon)), _) => Ok(Status::Issued { coupon }),
        (_, campaign::State::Cancelled) => Err(Denial::Cancelled.into()),
        (_, campaign::State::Closed) => Err(Denial::Closed.into()),
        (_, campaign::State::Paused) => Err(Denial::Paused.into()),
        _ => Err(Denial::SoldOut.into()),
    }
}

fn respond(repeat: bool, claim: ClaimOut) -> Response {
    let code = match claim.status {
        Status::Pending => StatusCode::ACCEPTED,
        _ if repeat => StatusCode::OK,
        Status::Accepted => StatusCode::ACCEPTED,
        _ => StatusCode::CREATED,
    };
    let mut response = json_response(code, "application/json", &claim);
    if matches!(claim.status, Status::Pending) {
        response.headers_mut().insert(RETRY_AFTER, 1.into());
    }
    response
}
