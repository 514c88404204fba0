//! Creates and cuts the topics, and reads how they are set up.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use super::{Kafka, MAX_RECORD_BYTES, REQUEST_TIMEOUT, Topic};
use crate::{Error, Result, Server};

const ADMIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A campaign's claims share a partition, so this many workers can settle different campaigns at once.
const DEFAULT_PARTITIONS: i32 = 6;
const SAFE_REPLICAS: usize = 3;

/// What the operator asks for, if anything.
#[derive(Default, Clone, Copy)]
pub struct TopicWishes {
    /// Of the claims topic, which grows to them.
    pub partitions: Option<i32>,
    /// Of topics that are created.
    pub replicas: Option<usize>,
}

pub struct TopicLayout {
    pub replicas: usize,
    pub settings: HashMap<String, String>,
}

impl Kafka {
    /// Creates the topics that are missing, and waits until they can be used.
    pub async fn create_topics(&self, TopicWishes { partitions, replicas }: TopicWishes) -> Result<()> {
        let brokers = self.reach().await?;
        for topic in Topic::ALL {
            let wanted = partitions.filter(|_| topic == Topic::Claims);
            match self.describe(topic).await {
                Err(Error::NotReady(_)) => {
                    let replicas = replicas.map_or_else(|| self.safe_replicas(brokers), Ok)?;
                    self.create(topic, wanted.unwrap_or(DEFAULT_PARTITIONS), replicas).await?;
                }
                Ok(found) if wanted > Some(found.partitions) => self.grow(topic, wanted.unwrap_or(0)).await?,
                described => drop(described?),
            }
            let led = async {
                while !self.extent(topic).await.is_ok_and(|now| Some(now.partitions.len() as i32) >= wanted) {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                Ok::<_, Error>(())
            };
            Server::Kafka.within(ADMIN_TIMEOUT, led).await?;
        }
        Ok(())
    }

    /// A topic keeps its replicas for good, so a broker that happens to be down must not decide them.
    fn safe_replicas(&self, brokers: usize) -> Result<usize> {
        let listed = self.0.config.get("bootstrap.servers").map_or(0, |list| list.split(',').count());
        if brokers >= SAFE_REPLICAS || (brokers == 1 && listed < SAFE_REPLICAS) {
            return Ok(brokers.min(SAFE_REPLICAS));
        }
        let advice = format!("start the others or, if there are no more, pass --replicas {brokers}");
        Err(Error::NotReady(format!("only {brokers} of Kafka's brokers are up; {advice}")))
    }

    async fn grow(&self, topic: Topic, partitions: i32) -> Result<()> {
        let name = self.name(topic);
        match self
            .admin()?
            .create_partitions([&NewPartitions::new(&name, partitions as usize)], &options())
            .await?
            .pop()
        {
            // Another `migrate` was first.
            Some(Err((_, code))) if code != RDKafkaErrorCode::InvalidPartitions => {
                Err(Error::Kafka(format!("growing `{name}`: {code}")))
            }
            _ => Ok(()),
        }
    }

    async fn create(&self, topic: Topic, partitions: i32, replicas: usize) -> Result<()> {
        let (name, max_bytes) = (self.name(topic), MAX_RECORD_BYTES.to_string());
        let partitions = if topic == Topic::Claims { partitions } else { 1 };
        let mut new = NewTopic::new(&name, partitions, TopicReplication::Fixed(replicas as i32))
            .set("cleanup.policy", "delete")
            .set("unclean.leader.election.enable", "false")
            .set("max.message.bytes", &max_bytes)
            .set("min.insync.replicas", if replicas >= SAFE_REPLICAS { "2" } else { "1" });
        if topic.is_permanent() {
            new = new.set("retention.ms", "-1");
        }
        match self.admin()?.create_topics([&new], &options()).await?.pop() {
            Some(Err((_, code))) if code != RDKafkaErrorCode::TopicAlreadyExists => {
                Err(Error::Kafka(format!("creating `{name}`: {code}")))
            }
            _ => Ok(()),
        }
    }

    /// Deletes each partition's records before its offset.
    pub(crate) async fn cut(&self, topic: Topic, offsets: &[(i32, i64)]) -> Result<()> {
        let (name, mut list) = (self.name(topic), TopicPartitionList::new());
        for (partition, offset) in offsets {
            list.add_partition_offset(&name, *partition, Offset::Offset(*offset))?;
        }
        let outcomes = self.admin()?.delete_records(&list, &options()).await?;
        let failure = outcomes.elements().iter().find_map(|partition| partition.error().err());
        failure.map_or(Ok(()), |cause| Err(Error::Kafka(format!("cutting `{name}`: {cause}"))))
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
