//! The closed gates that claims are waiting for, which workers rebuild before all others.

use super::Gates;
use crate::Result;
use crate::ids::CampaignId;

impl Gates {
    /// A claim has met a closed gate. Only speed depends on it.
    pub(super) async fn note_closed(&self, campaign: &CampaignId) {
        self.redis.look_again();
        let _ = self.redis.query::<()>(redis::cmd("SADD").arg(self.asked_key()).arg(&**campaign)).await;
    }

    pub async fn take_asked(&self, most: i64) -> Result<Vec<CampaignId>> {
        let ids: Vec<String> = self.redis.query(redis::cmd("SPOP").arg(self.asked_key()).arg(most)).await?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }

    fn asked_key(&self) -> String {
        format!("{}:asked", self.namespace)
    }
}
