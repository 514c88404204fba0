//! Shares jobs out among workers. A campaign runs one at a time, oldest first, so that two grants never
//! both count the same coupon as theirs.

use super::Grant;
use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::{Ledger, job_lease};

/// A job that no worker has given a sign of running, unless it waits for its campaign to open or resume.
/// Near `valid_until` it is taken all the same, as only the campaign's rules know that instant.
pub async fn take(ledger: &Ledger) -> Result<Option<Grant>> {
    let taken = sqlx::query_as(sql!(
        "UPDATE grants SET taken_until = now() + $1
         WHERE coalesce(taken_until < now(), true) AND (campaign, id) = (
             SELECT campaign, id FROM (
                 SELECT DISTINCT ON (campaign) * FROM grants WHERE finished_at IS NULL ORDER BY campaign, created_at, id
             ) next, LATERAL (
                 SELECT switch, created_at, terms, (policy ->> 'opens_at')::timestamptz AS opens_at,
                        (policy ->> 'closes_at')::timestamptz AS closes_at
                 FROM campaigns WHERE id = next.campaign
             ) rules
             WHERE coalesce(taken_until < now(), true)
                 AND (cancelled OR closes_at <= now() OR switch IN ('closed', 'cancelled')
                      OR left(terms->>'valid_until', 10)::date <= current_date + 1
                      OR (switch = 'running' AND opens_at <= greatest(now(), rules.created_at)))
             ORDER BY taken_until NULLS FIRST LIMIT 1
         ) RETURNING *"
    ));
    Ok(taken.bind(job_lease::DURATION).fetch_optional(ledger.pool()?).await?)
}

pub async fn renew_job_lease(ledger: &Ledger, grant: &Grant) -> Result<()> {
    let renew = sqlx::query(sql!("UPDATE grants SET taken_until = now() + $1 WHERE campaign = $2 AND id = $3"));
    renew.bind(job_lease::DURATION).bind(&grant.campaign).bind(&grant.id).execute(ledger.pool()?).await?;
    Ok(())
}
