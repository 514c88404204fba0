//! The gates that may have places which the ledger lacks, so that a list of a user's claims need not ask them all.
//!
//! It is a sorted set by time. Whoever admits adds a gate, and workers drop it after they have seen it at rest.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use parking_lot::Mutex;

use super::Gates;
use crate::Result;
use crate::ids::CampaignId;
use crate::time::{self, Time};

const NOTE_EVERY: Duration = Duration::from_secs(1);
/// Above that, and the lifetime of a block.
const STAYS_FOR: TimeDelta = TimeDelta::seconds(3);
/// A member once a worker has looked at every gate. Without it, Redis may have lost the others.
const COMPLETE: &str = "";

/// When this process last added each.
pub(super) type Noted = Mutex<HashMap<CampaignId, Instant>>;

impl Gates {
    /// After an admission, and before its answer. If it fails, the workers' next scan makes up for it.
    pub(super) async fn note_busy(&self, campaign: &CampaignId) {
        let began = Instant::now();
        if self.noted.lock().get(campaign).is_some_and(|at| at.elapsed() < NOTE_EVERY) {
            return;
        }
        let mut add = redis::cmd("ZADD");
        add.arg(self.busy_key()).arg("GT").arg(time::now().timestamp_millis()).arg(&**campaign);
        if self.redis.query::<()>(&add).await.is_ok() {
            let mut noted = self.noted.lock();
            noted.retain(|_, at| at.elapsed() < NOTE_EVERY);
            noted.insert(campaign.clone(), began);
        }
    }

    /// After a look at every gate since `began`, which found these ahead of the ledger or closed.
    pub async fn note_scan(&self, began: Time, busy: &[CampaignId]) -> Result<()> {
        let mut add = redis::cmd("ZADD");
        add.arg(self.busy_key()).arg("GT").arg("+inf").arg(COMPLETE);
        busy.iter().for_each(|campaign| _ = add.arg(time::now().timestamp_millis()).arg(&**campaign));
        self.redis.query::<()>(&add).await?;
        let mut forget = redis::cmd("ZREMRANGEBYSCORE");
        self.redis.query(forget.arg(self.busy_key()).arg("-inf").arg((began - STAYS_FOR).timestamp_millis())).await
    }

    /// `None` if any gate may be.
    pub async fn busy(&self) -> Result<Option<Vec<CampaignId>>> {
        let members: Vec<String> = self.redis.query(redis::cmd("ZRANGE").arg(self.busy_key()).arg(0).arg(-1)).await?;
        let is_complete = members.last().is_some_and(|last| last == COMPLETE);
        Ok(is_complete.then(|| members.iter().filter_map(|id| id.parse().ok()).collect()))
    }

    fn busy_key(&self) -> String {
        format!("{}:busy", self.namespace)
    }
}
