//! The three servers, together.

use std::time::Duration;

use futures_util::future::try_join;

use crate::connect::kafka::{Kafka, Topic};
use crate::gate::Gates;
use crate::ledger::Ledger;
use crate::{Result, Server, ServerSettings};

const LOOK_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Stores {
    pub ledger: Ledger,
    pub gates: Gates,
    pub kafka: Kafka,
}

impl Stores {
    /// Fails, naming the server and its setting, unless all three are there and migrated.
    pub async fn connect(settings: &ServerSettings) -> Result<Self> {
        let kafka = Kafka::new(settings)?;
        let ledger = Ledger::connect(settings, kafka.clone()).await?;
        let gates = Gates::connect(settings).await?;
        kafka.reach().await?;
        for topic in Topic::ALL {
            kafka.describe(topic).await?;
        }
        // A database that is fenced can still be replayed, and a service waits for that.
        let _ = ledger.check_patiently().await;
        Ok(Self { ledger, gates, kafka })
    }

    /// What keeps the servers from being used right now, in words that name no host.
    pub async fn faults(&self) -> Vec<String> {
        let (mut faults, kafka) = tokio::join!(self.faults_but_kafkas(), self.kafka_fault());
        faults.extend(kafka);
        faults
    }

    pub async fn faults_but_kafkas(&self) -> Vec<String> {
        let (postgres, redis) = tokio::join!(
            Server::Postgres.within(LOOK_LIMIT, self.ledger.check_writable()),
            Server::Redis.within(LOOK_LIMIT, self.gates.check_writable()),
        );
        [postgres.err(), redis.err()].into_iter().flatten().map(|error| error.in_public()).collect()
    }

    pub async fn kafka_fault(&self) -> Option<String> {
        let look = try_join(self.kafka.describe(Topic::Claims), self.kafka.extent(Topic::Writers));
        Server::Kafka.within(LOOK_LIMIT, look).await.err().map(|error| error.in_public())
    }
}
