//! The loop around each upkeep step: its timing, and what is logged when it fails.

use std::time::Duration;

use firstcome_common::Result;

use crate::metrics::note_failure;

/// A step that takes longer is waiting on a connection that leads nowhere. Each is safe to abandon.
const STEP_LIMIT: Duration = Duration::from_secs(30);

pub async fn every<T, F: Future<Output = Result<T>>>(pause: Duration, what: &'static str, step: impl Fn() -> F) {
    every_within(STEP_LIMIT, pause, what, step).await;
}

pub async fn every_within<T, F: Future<Output = Result<T>>>(
    limit: Duration,
    pause: Duration,
    what: &'static str,
    step: impl Fn() -> F,
) {
    loop {
        match tokio::time::timeout(limit, step()).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => note_failure(what, &error),
            Err(_) => note_failure(what, &format!("starting over after {limit:?}")),
        }
        tokio::time::sleep(pause).await;
    }
}
