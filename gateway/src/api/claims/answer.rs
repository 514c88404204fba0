//! A claim as it is answered.

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use firstcome_common::campaign::{Bucket, Summary};
use firstcome_common::claim::refusal::Reason;
use firstcome_common::coupon::Coupon;
use firstcome_common::gate::Holder;
use firstcome_common::ids::{CampaignId, RequestKey, UserId};
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::openapi::{Describe, Operation};
use crate::rendered::Rendered;

/// `pending` has a place that may yet be lost, and `accepted` will be issued. `issued` has its `coupon`, `refused` its
/// `reason`, and `entered`, in a draw, its `entry_id`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimOut {
    #[schemars(with = "String")]
    id: uuid::fmt::Simple,
    pub campaign: CampaignId,
    user_id: UserId,
    #[serde(skip)]
    pub request_key: RequestKey,
    #[serde(skip_serializing_if = "str::is_empty")]
    idempotency_key: RequestKey,
    #[serde(flatten)]
    bucket: Bucket,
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
    /// It is in the draw.
    Entered {
        entry_id: uuid::Uuid,
    },
    Issued {
        coupon: Box<Coupon>,
    },
    Refused {
        reason: Reason,
    },
}

impl ClaimOut {
    /// An issued one has its coupon's bucket.
    pub fn new(campaign: &Summary, holder: Holder, bucket: Bucket, status: Status) -> Self {
        let has_own_key = campaign.policy.rounds.is_none() && campaign.codes.source.has_gate();
        Self {
            id: holder.claim_id(&campaign.id),
            campaign: campaign.id.clone(),
            user_id: holder.user_id,
            idempotency_key: if has_own_key { holder.request_key.clone() } else { RequestKey::default() },
            request_key: holder.request_key,
            bucket: if let Status::Issued { coupon } = &status { coupon.bucket.clone() } else { bucket },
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

pub struct Answer {
    pub repeat: bool,
    pub claim: ClaimOut,
}

impl Answer {
    pub fn outcome(&self) -> &'static str {
        match self.claim.status {
            Status::Pending => "pending",
            Status::Entered { .. } => "entered",
            _ if self.repeat => "repeated",
            _ => "accepted",
        }
    }
}

impl From<Answer> for Rendered {
    fn from(Answer { repeat, claim }: Answer) -> Self {
        let (status, header) = match claim.status {
            Status::Pending => (StatusCode::ACCEPTED, Some((RETRY_AFTER, 1.into()))),
            Status::Entered { .. } => (StatusCode::ACCEPTED, None),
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
        let about = "`accepted`: won, and durable. `entered`: in the draw. `pending`: not a win yet; repeat the request after Retry-After";
        operation.answer::<ClaimOut>(202, about)["headers"]["Retry-After"]["schema"]["type"] = "integer".into();
    }
}
