//! Creates the topics, and reads how they are set up.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::Producer;

use super::{Kafka, MAX_RECORD_BYTES, REQUEST_TIMEOUT, Topic};
use crate::{Error, Result, Server};

const ADMIN_TIMEOUT: Duration = Duration::from_secs(20);
const SAFE_REPLICAS: usize = 3;

pub struct TopicLayout {
    pub replicas: usize,
    pub settings: HashMap<String, String>,
}

impl Kafka {
    /// Creates the topics that are missing, and waits until they can be used.
    pub async fn create_topics(&self, partitions: i32) -> Result<()> {
        let replicas = self.reach().await?.min(SAFE_REPLICAS);
        for topic in Topic::ALL {
            match self.describe(topic).await {
                Err(Error::NotReady(_)) => self.create(topic, partitions, replicas).await?,
                described => drop(described?),
            }
            let led = async {
                while self.extent(topic).await.is_err() {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                Ok::<_, Error>(())
            };
            Server::Kafka.within(ADMIN_TIMEOUT, led).await?;
        }
        Ok(())
    }

    async fn create(&self, topic: Topic, partitions: i32, replicas: usize) -> Result<()> {
        let (name, max_bytes) = (self.name(topic), MAX_RECORD_BYTES.to_string());
        let partitions = if topic == Topic::Claims { partitions } else { 1 };
        let mut new = NewTopic::new(&name, partitions, TopicReplication::Fixed(replicas as i32))
            .set("cleanup.policy", "delete")
            .set("max.message.bytes", &max_bytes)
            .set("min.insync.replicas", if replicas == SAFE_REPLICAS { "2" } else { "1" });
        if topic == Topic::Facts {
            // All of the facts are the whole ledger, whatever became of the backups.
            new = new.set("retention.ms", "-1");
        }
        match self.admin()?.create_topics([&new], &options()).await?.pop() {
            Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                Err(Error::Kafka(format!("creating `{name}`: {code}")))
            }
            _ => Ok(()),
        }
    }

    pub async fn layout(&self, topic: Topic) -> Result<TopicLayout> {
        let name = self.name(topic);
        let described = self.admin()?.describe_configs([&ResourceSpecifier::Topic(&name)], &options()).await?;
        let entries = described.into_iter().flatten().flat_map(|resource| resource.entries);
        let settings = entries.filter_map(|entry| Some((entry.name, entry.value?))).collect();

        let replicas = self.blocking(move |producer| {
            let metadata = producer.client().fetch_metadata(Some(&name), REQUEST_TIMEOUT)?;
            let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            Ok(partitions.map(|partition| partition.replicas().len()).min().unwrap_or(0))
        });
        Ok(TopicLayout { replicas: replicas.await?, settings })
    }

    fn admin(&self) -> Result<AdminClient<DefaultClientContext>> {
        Ok(self.0.config.create()?)
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(ADMIN_TIMEOUT)).operation_timeout(Some(ADMIN_TIMEOUT))
}
