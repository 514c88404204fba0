//! Starts the draws that are due. Each runs by itself, as a large one takes longer than an upkeep step may.

use std::collections::HashMap;

use firstcome_common::draw::Subject;
use firstcome_common::inventory::waiting;
use firstcome_common::ledger::Ledger;
use firstcome_common::{Result, Server, claim};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::metrics::note_failure;

/// Longer, and it waits on a connection that leads nowhere. It goes on from its last step.
const LIMIT: std::time::Duration = std::time::Duration::from_secs(600);

#[derive(Default)]
pub struct Draws(Mutex<HashMap<String, AbortOnDropHandle<()>>>);

impl Draws {
    pub async fn run_once(&self, ledger: &Ledger) -> Result<()> {
        let mut running = self.0.lock().await;
        running.retain(|_, task| !task.is_finished());
        let of_campaigns = claim::drawn::due(ledger).await?.into_iter().map(Subject::Campaign);
        for subject in of_campaigns.chain(waiting::drawn::due(ledger).await?.into_iter().map(Subject::Inventory)) {
            running
                .entry(subject.path())
                .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(draw(ledger.clone(), subject))));
        }
        Ok(())
    }
}

async fn draw(ledger: Ledger, subject: Subject) {
    let outcome = match &subject {
        Subject::Campaign(id) => Server::Postgres.within(LIMIT, claim::drawn::advance(&ledger, id)).await,
        Subject::Inventory(id) => Server::Postgres.within(LIMIT, waiting::drawn::advance(&ledger, id)).await,
    };
    outcome.unwrap_or_else(|error| note_failure("drawing", &error));
}
