//! Asks the ledger what became of claims.

use std::time::Duration;

use firstcome_common::claim::outcome::{self, Outcome};
use firstcome_common::claim::refusal::Reason;
use firstcome_common::gate::{Gates, Holder};
use firstcome_common::ids::{CampaignId, UserId};
use firstcome_common::{Server, Stores};

use crate::admission::Placed;
use crate::batcher::Batcher;
use crate::problem::Result;

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Outcomes {
    ledger: Batcher<(CampaignId, Holder), Option<Outcome>>,
    refusals: Batcher<(i64, i64, UserId), Option<Reason>>,
    gates: Gates,
}

impl Outcomes {
    pub fn new(stores: &Stores) -> Self {
        let look_up = |ledger, claims: Vec<_>| async move {
            Server::Postgres.within(QUERY_TIMEOUT, outcome::of(&ledger, &claims)).await
        };
        let refusals = Batcher::on(stores.ledger.clone(), |ledger, tickets| async move {
            Server::Postgres.within(QUERY_TIMEOUT, outcome::refusals(&ledger, tickets)).await
        });
        Self { ledger: Batcher::on(stores.ledger.clone(), look_up), refusals, gates: stores.gates.clone() }
    }

    pub async fn of(&self, campaign: &CampaignId, holder: &Holder) -> Result<Option<Outcome>> {
        self.ledger.ask((campaign.clone(), holder.clone())).await
    }

    /// A refusal belongs to its ticket, so one of an earlier try does not count. It is told once the place has
    /// gone back, so that a repeat is a new try.
    pub async fn of_place(&self, campaign: &CampaignId, holder: &Holder, placed: Placed) -> Result<Option<Outcome>> {
        Ok(match (self.of(campaign, holder).await?, placed.sequence) {
            (Some(Outcome::Refused(_)), Some(sequence)) => {
                self.refusals.ask((placed.epoch, sequence, holder.user_id.clone())).await?.map(Outcome::Refused)
            }
            (Some(Outcome::Refused(_)), None) if self.gates.have_places(campaign, &[holder]).await? == [true] => None,
            (outcome, _) => outcome,
        })
    }

    /// Without limit.
    pub async fn wait_for(&self, campaign: &CampaignId, holder: &Holder, placed: Placed) -> Outcome {
        let mut pause = FIRST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            pause = pause.mul_f32(1.3).min(LONGEST_PAUSE);
            if let Ok(Some(outcome)) = self.of_place(campaign, holder, placed).await {
                return outcome;
            }
        }
    }
}
