//! Leaves a receiver alone while it fails.

use std::time::Duration;

use super::Webhook;
use super::delivery::{LONGEST_RETRY, retry_pause};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::Ledger;

const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// What answers have shown of a receiver as a whole.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Receiver {
    Working,
    Failing,
    /// It has sent `Retry-After`.
    Busy(Duration),
    Gone,
}

/// Unless the webhook has another URL by now. `earlier` is what was last noted since `webhook` was read.
pub async fn note(ledger: &Ledger, webhook: &Webhook, receiver: Receiver, earlier: Option<Receiver>) -> Result<()> {
    let backoffs = if earlier == Some(Receiver::Working) { 0 } else { webhook.backoffs };
    let pause = match receiver {
        Receiver::Working if backoffs == 0 => return Ok(()),
        Receiver::Gone => return super::turn_off(ledger, webhook).await,
        Receiver::Working => None,
        Receiver::Failing => Some(retry_pause(backoffs).min(LONGEST_BACKOFF)),
        Receiver::Busy(asked) => Some(asked.min(LONGEST_RETRY)),
    };
    let update = sqlx::query(sql!(
        "UPDATE webhooks SET backing_off_until = now() + make_interval(secs => $3), backoffs = $4
         WHERE id = $1 AND url = $2"
    ));
    let update = update.bind(webhook.id).bind(&webhook.url);
    let update = update.bind(pause.map(|pause| pause.as_secs_f64())).bind(pause.map_or(0, |_| backoffs + 1));
    Ok(update.execute(ledger.pool()?).await.map(drop)?)
}
