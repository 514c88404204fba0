//! The three servers, together.

use std::time::Duration;

use crate::connect::kafka::{Kafka, Topic};
use crate::gate::Gates;
use crate::ids::Namespace;
use crate::ledger::Ledger;
use crate::{Result, Server};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Servers")]
pub struct ServerSettings {
    /// PostgreSQL, as postgres://user:password@host:5432/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: String,

    /// Redis or Valkey, as redis://host:6379 (a server or a Cluster) or redis+sentinel://host:26379,host:26379/service
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    pub redis_url: String,

    /// Kafka, as host:9092,host:9092
    #[arg(long, env = "KAFKA_BROKERS")]
    pub kafka_brokers: String,

    /// librdkafka properties for TLS and SASL, as key=value pairs separated by commas or new lines
    #[arg(long, env = "KAFKA_PROPERTIES", hide_env_values = true, default_value = "", hide_default_value = true)]
    pub kafka_properties: String,

    /// Prefix of the Redis keys, Kafka topics and consumer group
    #[arg(long, env = "FIRSTCOME_NAMESPACE", default_value = "firstcome")]
    pub namespace: Namespace,
}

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
        Ok(Self { ledger, gates, kafka })
    }

    /// What keeps the servers from being used right now, in words that name no host.
    pub async fn faults(&self) -> Vec<String> {
        const LIMIT: Duration = Duration::from_secs(2);
        let ping = redis::cmd("PING");
        let (postgres, redis, kafka) = tokio::join!(
            Server::Postgres.within(LIMIT, self.ledger.check()),
            Server::Redis.within(LIMIT, self.gates.redis().query::<redis::Value>(&ping)),
            Server::Kafka.within(LIMIT, self.kafka.describe(Topic::Claims)),
        );
        [postgres.err(), redis.err(), kafka.err()].into_iter().flatten().map(|error| error.in_public()).collect()
    }
}
