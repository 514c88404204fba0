//! Asks the ledger what became of claims.

use std::time::Duration;

use firstcome_common::claim::Holder;
use firstcome_common::claim::outcome::{self, Outcome};
use firstcome_common::gate::Gates;
use firstcome_common::ids::CampaignId;
use firstcome_common::{Server, Stores};

use crate::batcher::Batcher;
use crate::problem::Result;

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Outcomes {
    ledger: Batcher<(CampaignId, Holder), Option<Outcome>>,
    gates: Gates,
}

impl Outcomes {
    pub fn new(stores: &Stores) -> Self {
        let look_up = |ledger, claims: Vec<_>| async move {
            Server::Postgres.within(QUERY_TIMEOUT, outcome::of(&ledger, &claims)).await
        };
        Self { ledger: Batcher::on(stores.ledger.clone(), look_up), gates: stores.gates.clone() }
    }

    pub async fn of(&self, campaign: &CampaignId, holder: &Holder) -> Result<Option<Outcome>> {
        self.ledger.ask((campaign.clone(), holder.clone())).await
    }

    /// Waits, without limit, for the outcome of the place that `holder` has now.
    pub async fn wait_for(&self, campaign: &CampaignId, holder: &Holder) -> Outcome {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            pause = pause.mul_f32(1.3).min(LONGEST_PAUSE);
            match self.of(campaign, holder).await {
                Ok(Some(issued @ Outcome::Issued(_))) => return issued,
                Ok(Some(refused)) if self.has_lost_place(campaign, holder).await => return refused,
                _ => {}
            }
        }
    }

    /// While the holder has a place, a refusal may be that of an earlier try.
    async fn has_lost_place(&self, campaign: &CampaignId, holder: &Holder) -> bool {
        self.gates.have_places(campaign, &[holder]).await.is_ok_and(|has_place| has_place == [false])
    }
}
