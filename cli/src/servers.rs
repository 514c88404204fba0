//! The arguments that say where the three servers are, how topics are made, and where webhooks may go.

use firstcome_common::connect::kafka::TopicWishes;
use firstcome_common::ids::Namespace;
use firstcome_common::webhook::destination::Destinations;
use firstcome_common::{Result, ServerSettings, Stores};
use ipnet::IpNet;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Servers")]
pub struct Servers {
    /// PostgreSQL, as postgres://user:password@host:5432/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database_url: String,

    /// Redis or Valkey, as redis://host:6379 (a server or a Cluster) or redis+sentinel://host:26379,host:26379/service
    #[arg(long, env = "REDIS_URL", hide_env_values = true)]
    redis_url: String,

    /// Kafka, as host:9092,host:9092
    #[arg(long, env = "KAFKA_BROKERS")]
    kafka_brokers: String,

    /// librdkafka properties for TLS and SASL, as key=value pairs separated by commas or new lines
    #[arg(long, env = "KAFKA_PROPERTIES", hide_env_values = true, default_value = "", hide_default_value = true)]
    kafka_properties: String,

    /// Prefix of the Redis keys, Kafka topics and consumer group
    #[arg(long, env = "FIRSTCOME_NAMESPACE", default_value = "firstcome")]
    namespace: Namespace,
}

impl Servers {
    pub fn settings(self) -> ServerSettings {
        let Self { database_url, redis_url, kafka_brokers, kafka_properties, namespace } = self;
        ServerSettings { database_url, redis_url, kafka_brokers, kafka_properties, namespace }
    }

    pub async fn connect(self) -> Result<Stores> {
        Stores::connect(&self.settings()).await
    }
}

#[derive(clap::Args)]
pub struct Topics {
    /// Partitions of the claims topic, which grows to them [default for a new one: 6]
    #[arg(long, env = "FIRSTCOME_PARTITIONS", value_parser = clap::value_parser!(i32).range(1..=1000))]
    partitions: Option<i32>,

    /// Replicas of topics that are created [default: 3, or 1 on a lone broker]
    #[arg(long, env = "FIRSTCOME_REPLICAS", value_parser = clap::value_parser!(u8).range(1..))]
    replicas: Option<u8>,
}

impl Topics {
    pub fn wishes(&self) -> TopicWishes {
        TopicWishes { partitions: self.partitions, replicas: self.replicas.map(Into::into) }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Webhooks")]
pub struct WebhookRanges {
    /// Private address ranges that webhooks may reach, as CIDRs separated by commas [default: none]
    #[arg(long, env = "FIRSTCOME_WEBHOOK_ALLOW", value_delimiter = ',', value_parser = range)]
    webhook_allow: Vec<Option<IpNet>>,
}

impl WebhookRanges {
    pub fn destinations(&self) -> Destinations {
        Destinations { allowed: self.webhook_allow.iter().flatten().copied().collect() }
    }
}

/// `None` for an empty setting.
fn range(text: &str) -> Result<Option<IpNet>, &'static str> {
    let range = Some(text.trim()).filter(|text| !text.is_empty());
    range.map(str::parse).transpose().map_err(|_| "give a range such as 10.0.0.0/8")
}
