//! Keeps an answer back until Kafka has its facts, so that not even a restore takes back a place in line.

use firstcome_common::ledger::{Incarnation, Ledger, relay};

use crate::App;
use crate::batcher::Batcher;
use crate::problem::{Problem, Result};

pub struct Flushes(Batcher<(), Incarnation>);

impl Flushes {
    pub fn new(ledger: &Ledger) -> Self {
        Self(Batcher::on(ledger.clone(), |ledger, waiters: Vec<()>| async move {
            relay::flush(&ledger).await?;
            Ok(vec![ledger.check().await?; waiters.len()])
        }))
    }
}

pub async fn durably<T>(app: App, work: impl Future<Output = Result<T>>) -> Result<T> {
    let before = app.view.incarnation();
    let answer = work.await?;
    // Another database has an empty outbox too.
    if Some(app.flushes.0.ask(()).await?) != before {
        return Err(Problem::unavailable("PostgreSQL has restarted or failed over; repeat the request"));
    }
    Ok(answer)
}
