//! What the ledger has decided about claims.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row};

use super::refusal::Reason;
use crate::Result;
use crate::access::{Scope, within_scope};
use crate::connect::postgres::sql;
use crate::coupon::by_user::{from_coupons_of, select_within_scope};
use crate::coupon::{self, Coupon, row_columns};
use crate::gate::Holder;
use crate::ids::{CampaignId, RequestKey, UserId};
use crate::ledger::Ledger;

#[derive(Debug, Clone)]
pub enum Outcome {
    Issued(Box<Coupon>),
    /// The holder's latest refusal. The holder may have won a new place since.
    Refused(Reason),
}

/// One answer for each claim, in order.
pub async fn of(ledger: &Ledger, claims: &[(CampaignId, Holder)]) -> Result<Vec<Option<Outcome>>> {
    let (campaigns, users, keys): (Vec<_>, Vec<_>, Vec<_>) =
        claims.iter().map(|(campaign, holder)| (campaign, &holder.user_id, &holder.request_key)).collect();
    let mut connection = ledger.pool()?.acquire().await?;
    let rows = sqlx::query(sql!(
        "SELECT coupon.*, refusal.reason
         FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY AS asked(campaign, user_id, request_key, place)
         LEFT JOIN LATERAL (
             SELECT ",
        row_columns!(),
        from_coupons_of!("asked.user_id", "asked.campaign"),
        " AND request_key = asked.request_key LIMIT 1
         ) coupon ON true
         LEFT JOIN LATERAL (
             SELECT reason FROM refusals
             WHERE (user_id, campaign, request_key) = (asked.user_id, asked.campaign, asked.request_key)
             ORDER BY refused_at DESC LIMIT 1
         ) refusal ON true
         ORDER BY place"
    ))
    .bind(campaigns)
    .bind(users)
    .bind(keys)
    .fetch_all(&mut *connection)
    .await?;

    let has_coupon = |row: &PgRow| row.get::<Option<&str>, _>("code").is_some();
    let issued = rows.iter().filter(|row| has_coupon(row)).map(coupon::Row::from_row).collect::<sqlx::Result<_>>()?;
    let mut coupons = coupon::present(&mut connection, issued).await?.into_iter().map(Box::new);
    let outcome = |row| match has_coupon(row) {
        true => Ok(coupons.next().map(Outcome::Issued)),
        false => Ok(row.try_get::<Option<Reason>, _>("reason")?.map(Outcome::Refused)),
    };
    rows.iter().map(outcome).collect()
}

/// Each with whether it has been refused.
pub(crate) async fn without_coupon(
    ledger: &Ledger,
    campaign: &CampaignId,
    holders: Vec<Holder>,
) -> Result<Vec<(Holder, bool)>> {
    let claims: Vec<_> = holders.into_iter().map(|holder| (campaign.clone(), holder)).collect();
    let outcomes = of(ledger, &claims).await?;
    let open = claims.into_iter().zip(outcomes).filter(|(_, outcome)| !matches!(outcome, Some(Outcome::Issued(_))));
    Ok(open.map(|((_, holder), outcome)| (holder, outcome.is_some())).collect())
}

/// For each ticket, named by epoch, sequence and user: why it was refused, once its place has gone back.
pub async fn refusals(ledger: &Ledger, tickets: Vec<(i64, i64, UserId)>) -> Result<Vec<Option<Reason>>> {
    let (epochs, sequences, users): (Vec<_>, Vec<_>, Vec<_>) = tickets.into_iter().collect();
    let reasons = sqlx::query_scalar(sql!(
        "SELECT (SELECT reason FROM refusals
                 WHERE (epoch, sequence, user_id) = (asked.epoch, asked.sequence, asked.user_id) AND NOT owed)
         FROM unnest($1::bigint[], $2::bigint[], $3::text[]) WITH ORDINALITY AS asked(epoch, sequence, user_id, place)
         ORDER BY place"
    ));
    Ok(reasons.bind(epochs).bind(sequences).bind(users).fetch_all(ledger.pool()?).await?)
}

/// The claims of one user that have an outcome, in order.
pub async fn claims_of_user(
    ledger: &Ledger,
    Scope { user, campaign, as_user }: &Scope,
    after: Option<&(CampaignId, RequestKey)>,
    most: i64,
) -> Result<Vec<(CampaignId, RequestKey)>> {
    let claims = sqlx::query_as(sql!(
        "(",
        select_within_scope!("campaign, request_key"),
        ") UNION (SELECT DISTINCT campaign, request_key FROM refusals",
        within_scope!(),
        " ORDER BY 1, 2 LIMIT $5) ORDER BY 1, 2 LIMIT $5"
    ))
    .bind(user)
    .bind(campaign)
    .bind(after.map(|(campaign, _)| campaign))
    .bind(after.map(|(_, key)| key))
    .bind(most)
    .bind(as_user);
    Ok(claims.fetch_all(ledger.pool()?).await?)
}
