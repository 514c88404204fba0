//! Asks the ledger, and the gates, what became of claims.

use std::collections::HashMap;
use std::time::Duration;

use firstcome_common::claim::outcome::{self, Outcome};
use firstcome_common::claim::refusal::Reason;
use firstcome_common::gate::{Gates, Holder};
use firstcome_common::ids::{CampaignId, UserId};
use firstcome_common::{Server, Stores};

use crate::admission::Placed;
use crate::batcher::Batcher;
use crate::problem::{Problem, Result};

const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Outcomes {
    ledger: Batcher<(CampaignId, Holder), Option<Outcome>>,
    refusals: Batcher<(i64, i64, UserId), Option<Reason>>,
    places: Batcher<(CampaignId, Holder), Result<bool, String>>,
}

impl Outcomes {
    pub fn new(stores: &Stores) -> Self {
        let look_up = |ledger, claims: Vec<_>| async move {
            Server::Postgres.within(QUERY_TIMEOUT, outcome::of(&ledger, &claims)).await
        };
        let refusals = Batcher::on(stores.ledger.clone(), |ledger, tickets| async move {
            Server::Postgres.within(QUERY_TIMEOUT, outcome::refusals(&ledger, tickets)).await
        });
        Self {
            ledger: Batcher::on(stores.ledger.clone(), look_up),
            refusals,
            places: Batcher::on(stores.gates.clone(), have_places),
        }
    }

    pub async fn of(&self, campaign: &CampaignId, holder: &Holder) -> Result<Option<Outcome>> {
        self.ledger.ask((campaign.clone(), holder.clone())).await
    }

    pub async fn has_place(&self, campaign: &CampaignId, holder: &Holder) -> Result<bool> {
        self.places.ask((campaign.clone(), holder.clone())).await?.map_err(Problem::unavailable)
    }

    /// A refusal belongs to its ticket, so one of an earlier try does not count. It is told once the place has
    /// gone back, so that a repeat is a new try.
    pub async fn of_place(&self, campaign: &CampaignId, holder: &Holder, placed: Placed) -> Result<Option<Outcome>> {
        Ok(match (self.of(campaign, holder).await?, placed.sequence) {
            (Some(Outcome::Refused(_)), Some(sequence)) => {
                self.refusals.ask((placed.epoch, sequence, holder.user_id.clone())).await?.map(Outcome::Refused)
            }
            (Some(Outcome::Refused(_)), None) if self.has_place(campaign, holder).await? => None,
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

/// One call for each gate, so that one which is closed fails no other's.
async fn have_places(
    gates: Gates,
    asked: Vec<(CampaignId, Holder)>,
) -> firstcome_common::Result<Vec<Result<bool, String>>> {
    let mut by_gate = HashMap::<_, Vec<_>>::new();
    asked.iter().for_each(|(campaign, holder)| by_gate.entry(campaign).or_default().push(holder));
    let mut answers = HashMap::new();
    for (campaign, holders) in by_gate {
        let found = gates.have_places(campaign, &holders).await;
        answers.insert(campaign, found.map(Vec::into_iter).map_err(|error| error.in_public()));
    }
    let next = |(campaign, _): &(CampaignId, Holder)| match answers.get_mut(campaign).expect("each was asked") {
        Ok(found) => Ok(found.next() == Some(true)),
        Err(why) => Err(why.clone()),
    };
    Ok(asked.iter().map(next).collect())
}
