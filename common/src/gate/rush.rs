//! A flag that busy gateways keep up, so that work which can wait gives way to a drop.
//! It is a hint: a Redis that fails has no rush.

use std::time::{Duration, Instant};

use super::Gates;

const RUSH_OVER_AFTER: Duration = Duration::from_millis(700);
const POLL: Duration = Duration::from_millis(100);

impl Gates {
    fn rush_key(&self) -> String {
        format!("{}:rush", self.namespace)
    }

    pub async fn note_rush(&self) {
        let mut set = redis::cmd("SET");
        set.arg(self.rush_key()).arg("").arg("PX").arg(RUSH_OVER_AFTER.as_millis() as u64);
        let _ = self.redis.query::<()>(&set).await;
    }

    pub async fn is_rushed(&self) -> bool {
        self.redis.query(redis::cmd("EXISTS").arg(self.rush_key())).await.unwrap_or(false)
    }

    /// Waits for the rush to end, but no longer than `limit`, so that nothing starves.
    pub async fn give_way(&self, limit: Duration) {
        let began = Instant::now();
        while self.is_rushed().await && began.elapsed() < limit {
            tokio::time::sleep(POLL).await;
        }
    }
}
