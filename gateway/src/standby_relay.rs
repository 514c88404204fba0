//! Relays facts that no worker has. Until Kafka has one, a restore would undo what its caller was told.

use std::time::Duration;

use firstcome_common::alarm::warn_once_a_second;
use firstcome_common::ledger::{Ledger, relay};
use firstcome_common::{Error, Server};

const LOOK_EVERY: Duration = Duration::from_millis(300);
/// A worker takes less.
const OVERDUE_AFTER: Duration = Duration::from_millis(500);
const STEP_LIMIT: Duration = Duration::from_secs(30);

pub async fn run(ledger: &Ledger) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let step = async {
            if relay::delay(ledger).await? >= OVERDUE_AFTER {
                relay::flush(ledger).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = Server::Postgres.within(STEP_LIMIT, step).await {
            warn_once_a_second("relaying facts", &error);
        }
    }
}
