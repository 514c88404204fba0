//! Waits on conditions.

use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(25);

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    for_some(what, async || condition().await.then_some(())).await;
}

pub async fn for_some<T>(what: &str, look: impl AsyncFnMut() -> Option<T>) -> T {
    within(LIMIT, what, look).await
}

pub async fn within<T>(limit: Duration, what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + limit;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "waited {limit:?} for: {what}");
        tokio::time::sleep(POLL).await;
    }
}
