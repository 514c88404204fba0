//! Lets grants and events wait while accepted claims pile up. Traffic alone holds nothing back.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Above what a grant has under way, so that it does not wait for itself.
const CLAIMS: i64 = 20_000;
/// Above the time between two looks at a gate.
const OVER_AFTER: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);

/// When one was last seen.
#[derive(Default)]
pub struct Backlog(Mutex<Option<Instant>>);

impl Backlog {
    /// For each campaign that is looked at.
    pub fn note(&self, unsettled_claims: i64) {
        if unsettled_claims > CLAIMS {
            *self.0.lock() = Some(Instant::now());
        }
    }

    /// Waits for its end, but no longer than `limit`, so that nothing starves.
    pub async fn wait(&self, limit: Duration) {
        let began = Instant::now();
        while self.0.lock().is_some_and(|seen| seen.elapsed() < OVER_AFTER) && began.elapsed() < limit {
            tokio::time::sleep(POLL).await;
        }
    }
}
