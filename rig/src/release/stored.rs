//! An installation's database, topics and gates as text, and the way back onto fresh servers.

use std::collections::BTreeMap;
use std::time::Duration;

use firstcome_common::connect::kafka::{Topic, TopicWishes};
use firstcome_common::time;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use crate::deployment::Deployment;
use crate::servers::Servers;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub namespace: String,
    /// In seconds since 1970.
    pub stopped_at: i64,
    /// The lines of a plain `pg_dump`.
    database: Vec<String>,
    topics: BTreeMap<String, StoredTopic>,
    /// The commands that make the keys.
    redis: Vec<Vec<String>>,
    redis_history: String,
}

#[derive(Serialize, Deserialize)]
struct StoredTopic {
    id: String,
    /// Each partition's keys and values, from offset 0.
    partitions: Vec<Vec<(String, String)>>,
}

impl Stored {
    pub(super) async fn read(servers: &Servers, deployment: &Deployment) -> Self {
        let dump = servers.run_tool("pg_dump", &deployment.settings, &["--no-owner"]);
        // Only some versions of psql know these two commands.
        let database = dump.lines().filter(|line| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict"));
        let mut topics = BTreeMap::new();
        for topic in Topic::ALL {
            // An older release has fewer.
            if deployment.kafka().describe(topic).await.is_ok() {
                topics.insert(deployment.kafka().name(topic), read_topic(deployment, topic).await);
            }
        }
        let mut redis = Vec::new();
        for key in deployment.redis::<Vec<String>>(&["KEYS", "*:{*"]).await {
            redis.push(command_that_makes(deployment, &key).await);
        }
        Self {
            namespace: deployment.settings.namespace.to_string(),
            stopped_at: time::now().timestamp(),
            database: database.map(Into::into).collect(),
            topics,
            redis,
            redis_history: redis_history(deployment).await,
        }
    }

    /// The values of a topic's records.
    pub fn values(&self, topic: Topic) -> impl Iterator<Item = serde_json::Value> {
        let records = self.topics[&topic.name(&self.namespace.parse().unwrap())].partitions.iter().flatten();
        records.map(|(_, value)| serde_json::from_str(value).unwrap())
    }

    /// The new servers draw their own topic ids and replication id. Nothing else is changed.
    pub async fn put_back(&self, servers: &Servers, deployment: &Deployment) {
        let kafka = deployment.kafka();
        let claims = &self.topics[&kafka.name(Topic::Claims)];
        kafka
            .create_topics(TopicWishes { partitions: Some(claims.partitions.len() as i32), replicas: None })
            .await
            .unwrap();
        let mut ids = vec![(&self.redis_history, redis_history(deployment).await)];
        for topic in Topic::ALL {
            let Some(stored) = self.topics.get(&kafka.name(topic)) else { continue };
            ids.push((&stored.id, kafka.describe(topic).await.unwrap().id.to_string()));
        }
        let renamed = |text: &String| ids.iter().fold(text.clone(), |text, (old, new)| text.replace(*old, new));

        let dump = servers.folder.path().join("released.sql");
        std::fs::write(&dump, renamed(&self.database.join("\n"))).unwrap();
        servers.run_tool("psql", &deployment.settings, &["--set=ON_ERROR_STOP=1", "--file", dump.to_str().unwrap()]);

        let mut config = rdkafka::ClientConfig::new();
        config.set("bootstrap.servers", &deployment.settings.kafka_brokers).set("enable.idempotence", "true");
        let producer: FutureProducer = config.set("linger.ms", "0").create().unwrap();
        for (name, topic) in &self.topics {
            for (partition, records) in (0..).zip(&topic.partitions) {
                for (offset, (key, value)) in (0..).zip(records) {
                    let value = renamed(value);
                    let record = FutureRecord::to(name).partition(partition).key(key).payload(&value);
                    assert_eq!(producer.send(record, PATIENCE).await.unwrap().offset, offset);
                }
            }
        }
        for command in &self.redis {
            let words: Vec<_> = command.iter().map(renamed).collect();
            deployment.redis::<()>(&words.iter().map(String::as_str).collect::<Vec<_>>()).await;
        }
    }
}

async fn read_topic(deployment: &Deployment, topic: Topic) -> StoredTopic {
    let kafka = deployment.kafka();
    let extent = kafka.extent(topic).await.unwrap();
    let consumer: BaseConsumer = kafka.consumer_config().set("enable.auto.commit", "false").create().unwrap();
    let mut assignment = TopicPartitionList::new();
    assignment.add_partition_range(&kafka.name(topic), 0, extent.partitions.len() as i32 - 1);
    assignment.set_all_offsets(Offset::Beginning).unwrap();
    consumer.assign(&assignment).unwrap();

    let mut partitions = vec![Vec::new(); extent.partitions.len()];
    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap_or_default().into()).unwrap();
    for _ in extent.partitions.iter().flat_map(Clone::clone) {
        let record = consumer.poll(PATIENCE).unwrap().unwrap();
        partitions[record.partition() as usize].push((text(record.key()), text(record.payload())));
    }
    StoredTopic { id: extent.id.to_string(), partitions }
}

async fn command_that_makes(deployment: &Deployment, key: &str) -> Vec<String> {
    let (command, values): (_, Vec<String>) = match &*deployment.redis::<String>(&["TYPE", key]).await {
        "string" => ("SET", deployment.redis(&["MGET", key]).await),
        "hash" => ("HSET", deployment.redis(&["HGETALL", key]).await),
        "set" => ("SADD", deployment.redis(&["SMEMBERS", key]).await),
        _ => {
            let members: Vec<(String, String)> = deployment.redis(&["ZRANGE", key, "0", "-1", "WITHSCORES"]).await;
            ("ZADD", members.into_iter().flat_map(|(member, score)| [score, member]).collect())
        }
    };
    [command.into(), key.into()].into_iter().chain(values).collect()
}

async fn redis_history(deployment: &Deployment) -> String {
    deployment.redis::<redis::InfoDict>(&["INFO", "replication"]).await.get("master_replid").unwrap()
}
