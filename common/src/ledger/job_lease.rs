//! Keeps other workers off a job for as long as its own gives signs of life. Safety does not rest on it.

use std::time::Duration;

use crate::Result;

/// From the last sign of life.
pub const DURATION: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_secs(1);

/// Does `job`, renewing its lease meanwhile. If a renewal fails, at worst another worker takes over.
pub async fn keep<T, F: Future<Output = Result<()>>>(renew: impl Fn() -> F, job: impl Future<Output = T>) -> T {
    let renewing = async {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            let _ = renew().await;
        }
    };
    tokio::select! {
        done = job => done,
        never = renewing => never,
    }
}
