//! The installation's Kafka topics, and their producers.

mod admin;
mod describe;
mod properties;
mod reader;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext};
use uuid::Uuid;

pub use self::admin::{TopicLayout, TopicWishes};
pub use self::reader::{Reader, Record};
use crate::ids::Namespace;
use crate::{Error, Result, Server, ServerSettings, time};

/// Room for the largest record: a dead letter that wraps another producer's 1 MB of garbage.
pub const MAX_RECORD_BYTES: usize = 4 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Claims,
    Facts,
    DeadLetters,
    Events,
    /// Which database may write the others.
    Writers,
}

impl Topic {
    pub const ALL: [Self; 5] = [Self::Claims, Self::Facts, Self::DeadLetters, Self::Events, Self::Writers];

    pub fn name(self, namespace: &Namespace) -> String {
        let suffix = match self {
            Self::Claims => "claims",
            Self::Facts => "facts",
            Self::DeadLetters => "dead-letters",
            Self::Events => "events",
            Self::Writers => "writers",
        };
        format!("{namespace}.{suffix}")
    }

    /// It has one order, even if somebody adds partitions, and time alone deletes nothing from it.
    pub fn is_permanent(self) -> bool {
        matches!(self, Self::Facts | Self::Writers)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Description {
    /// Kafka draws a new one when a topic is deleted and made again.
    pub id: Uuid,
    pub partitions: i32,
}

/// The offsets that a topic holds, by partition.
#[derive(Debug, Clone)]
pub struct Extent {
    pub id: Uuid,
    pub partitions: Vec<Range<i64>>,
}

/// Keeps librdkafka's last complaint, which says more than the time-out that follows from it.
#[derive(Clone, Default)]
struct Complaints(Arc<Mutex<Option<String>>>);

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

#[derive(Clone)]
pub struct Kafka(Arc<Shared>);

struct Shared {
    config: ClientConfig,
    namespace: Namespace,
    complaints: Complaints,
    producers: RwLock<Producers>,
    renewed_at: Mutex<Instant>,
    topic_ids: Mutex<[Option<Uuid>; Topic::ALL.len()]>,
}

struct Producers {
    plain: FutureProducer<Complaints>,
    /// For facts alone: they are kept for ever, and no program of a user's needs the codec to read them.
    compressing: FutureProducer<Complaints>,
}

impl Producers {
    fn new(config: &ClientConfig, complaints: &Complaints) -> Result<Self> {
        let compressing = new_producer(config.clone().set("compression.type", "lz4"), complaints)?;
        Ok(Self { plain: new_producer(config, complaints)?, compressing })
    }

    fn of(&self, topic: Topic) -> &FutureProducer<Complaints> {
        if topic == Topic::Facts { &self.compressing } else { &self.plain }
    }
}

impl Kafka {
    pub fn new(settings: &ServerSettings) -> Result<Self> {
        let config = properties::client_config(settings)?;
        let complaints = Complaints::default();
        let producers = RwLock::new(Producers::new(&config, &complaints)?);
        Ok(Self(Arc::new(Shared {
            config,
            namespace: settings.namespace.clone(),
            complaints,
            producers,
            renewed_at: Instant::now().into(),
            topic_ids: Mutex::default(),
        })))
    }

    pub fn namespace(&self) -> &Namespace {
        &self.0.namespace
    }

    pub fn name(&self, topic: Topic) -> String {
        topic.name(&self.0.namespace)
    }

    fn group(&self) -> String {
        format!("{}.workers", self.0.namespace)
    }

    /// Whether the consumer group has members.
    pub(crate) async fn has_workers(&self) -> Result<bool> {
        let name = self.group();
        self.blocking(move |producer| {
            let found = producer.client().fetch_group_list(Some(&name), REQUEST_TIMEOUT)?;
            Ok(found.groups().iter().any(|group| !["Empty", "Dead"].contains(&group.state())))
        })
        .await
    }

    /// The options that every consumer shares. Offsets that matter are kept in the ledger.
    pub fn consumer_config(&self) -> ClientConfig {
        let mut config = self.0.config.clone();
        config
            .set("group.id", self.group())
            .set("group.protocol", "classic")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "earliest")
            .set("fetch.max.bytes", MAX_RECORD_BYTES.to_string())
            .set("queued.max.messages.kbytes", "1024")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.error.backoff.ms", "100");
        config
    }

    /// The number of brokers, or an error fit for start-up.
    pub async fn reach(&self) -> Result<usize> {
        let metadata = self.blocking(|producer| Ok(producer.client().fetch_metadata(None, REQUEST_TIMEOUT)?)).await;
        metadata.map(|metadata| metadata.brokers().len()).map_err(|error| {
            Server::Kafka.unusable(self.0.complaints.0.lock().take().unwrap_or_else(|| error.to_string()))
        })
    }

    pub async fn describe(&self, topic: Topic) -> Result<Description> {
        let name = self.name(topic);
        let description =
            self.blocking(move |producer| describe::topic(producer.client(), &name, REQUEST_TIMEOUT)).await?;
        if description.id.is_nil() {
            let needed = "its topics have no ids, by which offsets are kept; that takes Kafka 2.8 or later";
            return Err(Server::Kafka.unusable(needed));
        }
        let known = self.0.topic_ids.lock()[topic as usize].replace(description.id);
        if known.is_some_and(|known| known != description.id) {
            self.renew_producer();
        }
        Ok(description)
    }

    pub async fn extent(&self, topic: Topic) -> Result<Extent> {
        let (name, Description { id, partitions }) = (self.name(topic), self.describe(topic).await?);
        self.blocking(move |producer| {
            let range = |partition| producer.client().fetch_watermarks(&name, partition, REQUEST_TIMEOUT);
            let partitions = (0..partitions).map(|partition| range(partition).map(|(low, high)| low..high));
            Ok(Extent { id, partitions: partitions.collect::<Result<_, _>>()? })
        })
        .await
    }

    /// Queues the record at once. The future gives its offset when every in-sync replica has it.
    /// After an error the record may be in the topic all the same.
    pub fn publish(&self, topic: Topic, key: &str, payload: &[u8]) -> impl Future<Output = Result<i64>> + use<> {
        let name = self.name(topic);
        // Brokers refuse a record from the future, and soon delete one from the past.
        let mut record = FutureRecord::to(&name).key(key).payload(payload).timestamp(time::now().timestamp_millis());
        if topic.is_permanent() {
            record = record.partition(0);
        }
        if topic == Topic::Events {
            // CloudEvents' libraries tell by it how to read the record.
            let value = Some("application/cloudevents+json");
            record = record.headers(OwnedHeaders::new_with_capacity(1).insert(Header { key: "content-type", value }));
        }
        let queued = self.0.producers.read().of(topic).send_result(record).map_err(|(error, _)| error);
        let kafka = self.clone();
        async move {
            let delivered = async { queued?.await.map_err(|_| KafkaError::Canceled)?.map_err(|(error, _)| error) };
            delivered.await.map(|delivery| delivery.offset).map_err(|error| kafka.after_failure(error))
        }
    }

    fn after_failure(&self, error: KafkaError) -> Error {
        if self.0.renewed_at.lock().elapsed() >= DELIVERY_TIMEOUT {
            self.renew_producer();
        }
        error.into()
    }

    /// A producer refuses everything after a fatal error, and never finds the leaders of a recreated topic
    /// whose old leaders had changed. What the old one had queued fails, and its callers send it again.
    fn renew_producer(&self) {
        *self.0.renewed_at.lock() = Instant::now();
        if let Ok(fresh) = Producers::new(&self.0.config, &self.0.complaints) {
            let old = std::mem::replace(&mut *self.0.producers.write(), fresh);
            tokio::task::spawn_blocking(|| drop(old));
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(FutureProducer<Complaints>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let producer = self.0.producers.read().plain.clone();
        tokio::task::spawn_blocking(|| call(producer)).await.map_err(|error| Error::Kafka(error.to_string()))?
    }
}

fn new_producer(config: &ClientConfig, complaints: &Complaints) -> Result<FutureProducer<Complaints>> {
    config
        .clone()
        .set("acks", "all")
        .set("enable.idempotence", "true")
        .set("partitioner", "murmur2_random")
        // Callers batch, so waiting here would only add latency.
        .set("linger.ms", "0")
        .set("message.timeout.ms", DELIVERY_TIMEOUT.as_millis().to_string())
        .set("queue.buffering.max.kbytes", "65536")
        .create_with_context(complaints.clone())
        .map_err(|error| match error {
            // Its own message would repeat the value, which may be a password.
            KafkaError::ClientConfig(_, _, key, _) => Server::Kafka.unusable(format!("librdkafka refuses `{key}`")),
            other => Server::Kafka.unusable(other),
        })
}
