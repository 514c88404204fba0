//! Whether any worker runs.

use std::time::Duration;

use super::Ledger;
use crate::Result;
use crate::connect::postgres::sql;

pub const BEAT_EVERY: Duration = Duration::from_secs(2);
pub const ABSENT_AFTER: Duration = Duration::from_secs(10);

pub async fn beat(ledger: &Ledger) -> Result<()> {
    let beat =
        sqlx::query(sql!("INSERT INTO heartbeat (at) VALUES (now()) ON CONFLICT (only_row) DO UPDATE SET at = now()"));
    Ok(beat.execute(ledger.pool()?).await.map(drop)?)
}

/// `None` if none ever has.
pub async fn is_any_worker_running(ledger: &Ledger) -> Result<Option<bool>> {
    let recent = sqlx::query_scalar(sql!("SELECT at > now() - $1::interval FROM heartbeat")).bind(ABSENT_AFTER);
    Ok(recent.fetch_optional(ledger.pool()?).await?)
}
