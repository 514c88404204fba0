//! Gives a copy of a database a namespace of its own. It only ever reads the original's.

use sqlx::Executor;

use super::compact;
use crate::connect::kafka::{Kafka, Topic, TopicWishes};
use crate::connect::postgres::{connect_once, sql};
use crate::ids::Namespace;
use crate::ledger::writer::first_release;
use crate::ledger::{Ledger, require_whole, schema};
use crate::{Error, Result, ServerSettings};

pub struct Fork<'a> {
    settings: &'a ServerSettings,
    ledger: Ledger,
    kafka: Kafka,
    /// The namespace that it leaves. `None` if it has the new one already, as after a fork that was stopped.
    pub from: Option<Namespace>,
}

impl<'a> Fork<'a> {
    /// Refuses the original, and a namespace that is in use.
    pub async fn plan(settings: &'a ServerSettings) -> Result<Self> {
        let (mut connection, kafka) = (connect_once(settings).await?, Kafka::new(settings)?);
        require_whole(&mut connection).await.map_err(|_| {
            Error::NotReady("this database is empty or is being restored; `fork` needs a whole copy".into())
        })?;
        let old: Namespace =
            sqlx::query_scalar(sql!("SELECT namespace FROM ledger")).fetch_one(&mut connection).await?;
        if first_release::uses(&mut connection).await? {
            return Err(Error::Conflict(
                "processes of version 0.1.0 are using this database; if it is a copy, stop them".into(),
            ));
        }
        let (ledger, new) = (Ledger::open(settings, kafka.clone()).await?, &settings.namespace);
        kafka.reach().await?;

        let original = Kafka::new(&ServerSettings { namespace: old.clone(), ..settings.clone() })?;
        if matches!(unless_missing(ledger.writer_of(&original).await)?, Some(Ok(()))) {
            return match old == *new {
                true => Ok(Self { settings, ledger, kafka, from: None }),
                false => Err(Error::Conflict(format!("this database is the one that writes `{old}`, and no copy"))),
            };
        }
        if unless_missing(ledger.writer_of(&kafka).await)?.is_some() || unless_missing(has_facts(&kafka).await)? {
            return Err(Error::Conflict(format!(
                "the namespace `{new}` is in use; set FIRSTCOME_NAMESPACE to a new one for this copy"
            )));
        }
        Ok(Self { settings, ledger, kafka, from: Some(old) })
    }

    pub fn address(&self) -> String {
        self.ledger.address()
    }

    pub async fn run(&self, topics: TopicWishes, on_bytes: impl Fn(u64)) -> Result<()> {
        schema::upgrade(self.settings).await?;
        self.kafka.create_topics(topics).await?;
        if self.from.is_some() {
            let mut transaction = self.ledger.begin_unguarded().await?;
            transaction.execute("UPDATE webhooks SET enabled = false; TRUNCATE deliveries, offsets, heartbeat").await?;
            let leave = sqlx::query(sql!("UPDATE ledger SET namespace = $1, facts_topic = NULL, facts_offset = 0"));
            leave.bind(&self.settings.namespace).execute(&mut *transaction).await?;
            transaction.commit().await?;
        }
        compact::run(&self.ledger, &self.kafka, on_bytes).await.map(drop)
    }
}

async fn has_facts(kafka: &Kafka) -> Result<bool> {
    Ok(kafka.extent(Topic::Facts).await?.partitions[0].end > 0)
}

/// A topic that does not exist holds nothing.
fn unless_missing<T: Default>(found: Result<T>) -> Result<T> {
    if matches!(found, Err(Error::NotReady(_))) { Ok(T::default()) } else { found }
}
