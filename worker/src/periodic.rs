//! The loop around each upkeep step: its timing, and what is logged when it fails.

use std::time::Duration;

use firstcome_common::Result;
use firstcome_common::alarm::warn_once_a_second;

/// A step that takes longer is waiting on a connection that leads nowhere. Each is safe to abandon.
const STEP_LIMIT: Duration = Duration::from_secs(30);

pub async fn every<T, F: Future<Output = Result<T>>>(pause: Duration, what: &'static str, step: impl Fn() -> F) {
    loop {
        match tokio::time::timeout(STEP_LIMIT, step()).await {
            Ok(Ok(_)) => {}
            Ok(Err(error)) => warn_once_a_second(what, &error),
            Err(_) => tracing::warn!("{what}: starting over after {STEP_LIMIT:?}"),
        }
        tokio::time::sleep(pause).await;
    }
}
