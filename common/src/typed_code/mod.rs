//! Codes that users type to get a coupon: a campaign's shared one, or a bearer code that is nobody's until then.

pub mod bearer;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::{CampaignId, Code, UserId};
use crate::ledger::Ledger;
use crate::text::trim;

#[derive(Debug, Clone)]
pub struct Meaning {
    pub campaign: CampaignId,
    /// As it is stored, if it is a bearer code.
    pub bearer_code: Option<Code>,
    /// Who has taken that.
    pub owner: Option<UserId>,
}

/// What each means, whatever typing has done to it. One that could be several bearer codes means none. A running
/// campaign's shared code outranks a bearer code, unless that is typed exactly.
pub async fn look_up(ledger: &Ledger, typed: &[Code]) -> Result<Vec<Option<Meaning>>> {
    let found = sqlx::query_as(sql!(
        r#"SELECT coalesce(shared.id, pooled.campaign), CASE WHEN shared.id IS NULL THEN pooled.code END,
                  (SELECT user_id FROM coupons WHERE upper(code) = upper(pooled.code) AND shared.id IS NULL)
           FROM unnest($1::text[]) WITH ORDINALITY AS asked(trimmed, place) CROSS JOIN loose_code(trimmed) loose
           LEFT JOIN LATERAL (
               SELECT campaign, code FROM pool_codes
               WHERE (SELECT codes ->> 'source' FROM campaigns WHERE id = campaign) = 'bearer' AND upper(code) = coalesce(
                   (SELECT upper(code) FROM pool_codes WHERE upper(code) = upper(trimmed COLLATE "C")),
                   (SELECT upper(min(code)) FROM (
                        (SELECT code FROM pool_codes WHERE upper(code) = loose)
                        UNION (SELECT code FROM pool_codes WHERE loose_code(code) = loose AND code ~ '[^0-9A-Za-z]' LIMIT 2)
                    ) alike HAVING count(*) = 1))
               LIMIT 1
           ) pooled ON true
           LEFT JOIN LATERAL (
               SELECT id FROM campaigns WHERE loose_code(codes ->> 'code') = loose AND codes ? 'code'
                   AND (pooled.code IS NULL OR switch IN ('running', 'paused') AND upper(pooled.code) <> upper(trimmed COLLATE "C"))
               ORDER BY switch IN ('running', 'paused') DESC, created_at DESC LIMIT 1
           ) shared ON true
           ORDER BY place"#
    ));
    let found: Vec<(Option<CampaignId>, _, _)> =
        found.bind(Vec::from_iter(typed.iter().map(|code| trim(code)))).fetch_all(ledger.pool()?).await?;
    Ok(found
        .into_iter()
        .map(|(campaign, bearer_code, owner)| Some(Meaning { campaign: campaign?, bearer_code, owner }))
        .collect())
}
