//! Reads coupons by code, and changes many in one transaction. Money follows these answers, so
//! PostgreSQL alone decides them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::life::{Action, Cart, Denial, Price, Step, StepKind};
use super::{Campaigns, Coupon, Row, row_columns, typed};
use crate::Result;
use crate::access::Access;
use crate::campaign::Cancellation;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, Code, OrderId, UserId};
use crate::ledger::{Fact, Ledger, apart_from_culprits};
use crate::text::json;

/// Keeps the largest such fact well inside a Kafka record.
pub(crate) const STEPS_PER_FACT: usize = 500;

pub struct Request {
    pub code: Code,
    pub action: Action,
    pub by: String,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stepped {
    pub code: String,
    pub campaign: CampaignId,
    pub user_id: UserId,
    pub number: i32,
    pub step: Step,
}

#[derive(Serialize, Deserialize)]
pub struct Steps(pub Vec<Stepped>);

impl Fact for Steps {
    const KIND: &str = "steps";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (codes, numbers, steps): (Vec<_>, Vec<_>, Vec<_>) =
            self.0.iter().map(|new| (&*new.code, new.number, json(&new.step))).collect();
        let apply = sqlx::query(sql!(
            "WITH added AS (
                 INSERT INTO coupon_steps SELECT unnest($1::text[]), unnest($2::int[]), unnest($3::text[])::jsonb RETURNING *
             )
             UPDATE coupons SET last_step = coalesce(latest.step, last_step), expires_at = coalesce(expiry, expires_at)
             FROM (
                 SELECT code, (array_agg(step ORDER BY number DESC) FILTER (WHERE step ->> 'action' <> 'extended'))[1] AS step,
                        max((step ->> 'expires_at')::timestamptz) AS expiry
                 FROM added GROUP BY code
             ) latest
             WHERE upper(coupons.code) = upper(latest.code)"
        ));
        apply.bind(codes).bind(numbers).bind(steps).execute(connection).await?;
        Ok(())
    }
}

/// Coupons with their whole histories, by their codes in upper case.
struct CouponHistories {
    by_code: HashMap<String, (Row, Vec<Step>)>,
    campaigns: Campaigns,
}

macro_rules! by_code {
    ($locking:literal) => {
        sql!("SELECT ", row_columns!(), " FROM coupons WHERE upper(code) = ANY($1) ORDER BY upper(code)", $locking)
    };
}

impl CouponHistories {
    async fn load(connection: &mut PgConnection, query: &'static str, codes: Vec<String>) -> Result<Self> {
        let rows: Vec<Row> = sqlx::query_as(query).bind(codes).fetch_all(&mut *connection).await?;
        let campaigns = Campaigns::of(connection, rows.iter()).await?;
        let used: Vec<_> = rows
            .iter()
            .filter(|row| row.last_step.is_some() || row.expires_at.is_some())
            .map(|row| row.code.clone())
            .collect();
        let mut by_code: HashMap<_, _> =
            rows.into_iter().map(|row| (row.code.to_ascii_uppercase(), (row, Vec::new()))).collect();
        if !used.is_empty() {
            let steps = sqlx::query_as(sql!(
                "SELECT upper(code), step FROM coupon_steps WHERE code = ANY($1) ORDER BY code, number"
            ));
            for (code, Json(step)) in steps.bind(used).fetch_all(connection).await? {
                by_code.entry(code).and_modify(|(_, steps)| steps.push(step));
            }
        }
        Ok(Self { by_code, campaigns })
    }
}

/// The coupon after a request, or why not, or `None` if there is no such code.
pub type Outcome = Option<Result<Coupon, Denial>>;

/// Decides the requests in turn, and then those whose codes were typed otherwise than they are stored.
pub async fn act(ledger: &Ledger, requests: &[Request]) -> Result<Vec<Outcome>> {
    let exact: Vec<_> = requests.iter().map(|request| (&*request.code, request)).collect();
    let mut outcomes = act_on_stored(ledger, &exact).await?;
    let (missed, requests): (Vec<_>, Vec<_>) =
        outcomes.iter_mut().zip(requests).filter(|(outcome, _)| outcome.is_none()).collect();
    if !missed.is_empty() {
        let codes = typed::resolve(ledger, &Vec::from_iter(requests.iter().map(|request| &request.code))).await?;
        let again: Vec<_> = codes.iter().map(|code| code.as_deref().unwrap_or_default()).zip(requests).collect();
        missed.into_iter().zip(act_on_stored(ledger, &again).await?).for_each(|(missed, outcome)| *missed = outcome);
    }
    Ok(outcomes)
}

async fn act_on_stored(ledger: &Ledger, requests: &[(&str, &Request)]) -> Result<Vec<Outcome>> {
    apart_from_culprits(requests, |group| act_together(ledger, group), || Some(Err(Denial::Refused))).await
}

async fn act_together(ledger: &Ledger, requests: &[(&str, &Request)]) -> Result<Vec<Outcome>> {
    let mut change = ledger.change().await?;
    let (answers, taken) = decide(&mut change, requests).await?;
    for steps in taken.chunks(STEPS_PER_FACT) {
        change.record(&Steps(steps.to_vec())).await?;
    }
    change.commit().await?;
    Ok(answers)
}

/// Locks the coupons, each named by its code as it is stored. Returns the answers, and the steps to record.
pub(crate) async fn decide(
    connection: &mut PgConnection,
    requests: &[(&str, &Request)],
) -> Result<(Vec<Outcome>, Vec<Stepped>)> {
    let codes = requests.iter().map(|(code, _)| code.to_ascii_uppercase()).collect();
    let CouponHistories { mut by_code, campaigns } =
        CouponHistories::load(connection, by_code!(" FOR NO KEY UPDATE"), codes).await?;

    let mut taken = Vec::new();
    let decide = |(code, Request { action, by, reason, .. }): &(&str, &Request)| {
        let (row, steps) = by_code.get_mut(&code.to_ascii_uppercase())?;
        Some(campaigns.life(row, steps).act(action, by).map(|new| {
            if let Some(step) = new.map(|step| Step { reason: reason.clone(), ..step }) {
                row.expires_at = step.expires_at.or(row.expires_at);
                steps.push(step.clone());
                let (code, campaign, user_id) = (row.code.clone(), row.campaign.clone(), row.user_id.clone());
                taken.push(Stepped { code, campaign, user_id, number: steps.len() as i32, step });
            }
            campaigns.coupon(row, steps)
        }))
    };
    Ok((requests.iter().map(decide).collect(), taken))
}

/// One coupon, to read.
pub struct CouponHistory {
    row: Row,
    steps: Vec<Step>,
    campaigns: Campaigns,
}

impl CouponHistory {
    pub async fn find(ledger: &Ledger, code: &Code) -> Result<Option<Self>> {
        if let found @ Some(_) = Self::find_stored(ledger, code).await? {
            return Ok(found);
        }
        match typed::resolve(ledger, &[code]).await?.pop().flatten() {
            Some(stored) => Self::find_stored(ledger, &stored).await,
            None => Ok(None),
        }
    }

    async fn find_stored(ledger: &Ledger, code: &str) -> Result<Option<Self>> {
        let mut connection = ledger.pool()?.acquire().await?;
        let CouponHistories { by_code, campaigns } =
            CouponHistories::load(&mut connection, by_code!(""), vec![code.to_ascii_uppercase()]).await?;
        Ok(by_code.into_values().next().map(|(row, steps)| Self { row, steps, campaigns }))
    }

    /// With the user's own token.
    pub fn is_visible_to(&self, user: &UserId) -> bool {
        self.row.user_id == *user && self.campaigns.0[&self.row.campaign].access == Access::Users
    }

    pub fn coupon(&self) -> Coupon {
        self.campaigns.coupon(&self.row, &self.steps)
    }

    pub fn history(self, for_user: bool) -> Vec<Step> {
        let mut history = vec![Step::new(StepKind::Issued, self.row.issued_at, "firstcome")];
        let cancelled = self.cancelled();
        history.extend(self.steps.into_iter().map(|step| if for_user { step.for_user() } else { step }));
        if let Some(step) = cancelled {
            let place = history.iter().rposition(|earlier| earlier.at <= step.at).unwrap_or(0) + 1;
            let step = if for_user { step.for_user() } else { step };
            history.insert(place, Step { reason: Some("the campaign was cancelled".into()), ..step });
        }
        history
    }

    /// The step that no row has: its campaign's cancellation revoked it, or did once a refund brought it back.
    fn cancelled(&self) -> Option<Step> {
        let campaign = &self.campaigns.0[&self.row.campaign];
        let has_ended =
            self.steps.last().is_some_and(|last| [StepKind::Redeemed, StepKind::Revoked].contains(&last.action));
        let Cancellation { at, by } =
            campaign.cancellation.clone().unwrap_or(Cancellation::at_revision(campaign.revision));
        let refunds = self.steps.iter().filter(|step| step.action == StepKind::Refunded).map(|step| step.at);
        let at = refunds.fold(at.max(self.row.issued_at), Ord::max);
        (campaign.cancelled && !has_ended).then(|| Step::new(StepKind::Revoked, at, &by))
    }

    pub fn quote(&self, cart: &Cart, order: Option<&OrderId>) -> Result<Price, Denial> {
        self.campaigns.life(&self.row, &self.steps).quote(cart, order)
    }
}
