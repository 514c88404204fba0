//! Shares jobs out among workers. A campaign runs one at a time, oldest first, so that two grants never
//! both count the same coupon as theirs.

use std::time::Duration;

use super::Grant;
use crate::Result;
use crate::ledger::Ledger;

const TURN: Duration = Duration::from_secs(3);
pub const RENEW_EVERY: Duration = Duration::from_secs(1);

/// A job that no worker has given a sign of running, unless it waits for its campaign to open or resume.
/// Near `valid_until` it is taken all the same, as only the campaign's rules know that instant.
pub async fn take(ledger: &Ledger) -> Result<Option<Grant>> {
    let taken = sqlx::query_as(
        "UPDATE grants SET taken_until = now() + $1
         WHERE coalesce(taken_until < now(), true) AND (campaign, id) = (
             SELECT campaign, id FROM (
                 SELECT DISTINCT ON (campaign) * FROM grants WHERE finished_at IS NULL ORDER BY campaign, created_at, id
             ) next, LATERAL (SELECT switch, opens_at, closes_at, created_at, terms FROM campaigns WHERE id = next.campaign) rules
             WHERE coalesce(taken_until < now(), true)
                 AND (cancelled OR closes_at <= now() OR switch IN ('closed', 'cancelled')
                      OR left(terms->>'valid_until', 10)::date <= current_date + 1
                      OR (switch = 'running' AND opens_at <= greatest(now(), rules.created_at)))
             ORDER BY taken_until NULLS FIRST LIMIT 1
         ) RETURNING *",
    );
    Ok(taken.bind(TURN).fetch_optional(ledger.reader()?).await?)
}

pub async fn renew(ledger: &Ledger, grant: &Grant) -> Result<()> {
    let renew = sqlx::query("UPDATE grants SET taken_until = now() + $1 WHERE campaign = $2 AND id = $3");
    renew.bind(TURN).bind(&grant.campaign).bind(&grant.id).execute(ledger.reader()?).await?;
    Ok(())
}
