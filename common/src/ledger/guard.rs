//! Notices a database that went back in time: restored from a backup, or failed over to a standby
//! that lagged. Settling on it would issue old claims again under new codes.

use std::time::Instant;

use parking_lot::Mutex;
use sqlx::PgConnection;

use crate::connect::kafka::{Kafka, Topic};
use crate::connect::postgres::sql;
use crate::ledger::outbox::Bookmark;
use crate::ledger::record::FactReader;
use crate::{Error, Result, time};

/// Changes whenever the data may have been swapped: a restart, another server, a recreated table.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::Type)]
#[sqlx(transparent)]
pub struct Incarnation(String);

#[derive(Clone)]
struct Verdict {
    incarnation: Incarnation,
    position: i64,
    behind: bool,
}

pub(super) struct Guard {
    pub kafka: Kafka,
    verdict: Mutex<Option<Verdict>>,
    comparing: tokio::sync::Mutex<()>,
}

impl Guard {
    pub fn new(kafka: Kafka) -> Self {
        Self { kafka, verdict: Mutex::default(), comparing: Default::default() }
    }

    pub fn is_behind(&self) -> bool {
        self.verdict.lock().as_ref().is_some_and(|verdict| verdict.behind)
    }

    /// One small query, unless something changed; only then is Kafka asked. It also keeps [`time::now`] right.
    pub async fn check(&self, connection: &mut PgConnection) -> Result<Incarnation> {
        let asked_at = Instant::now();
        let (incarnation, position, its_time): (Incarnation, i64, _) = sqlx::query_as(sql!(
            "SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), pg_relation_filepath(tableoid)),
                    position, clock_timestamp()
             FROM ledger WHERE NOT pg_is_in_recovery()"
        ))
        .fetch_optional(&mut *connection)
        .await?
        .ok_or_else(|| Error::NotReady("PostgreSQL is a standby, or is being restored".into()))?;
        time::follow_ledger(its_time, asked_at);

        let behind = match self.recall(&incarnation, position) {
            Some(behind) => behind,
            None => self.judge(connection, &incarnation, position).await?,
        };
        if behind { Err(Error::Behind) } else { Ok(incarnation) }
    }

    fn recall(&self, incarnation: &Incarnation, position: i64) -> Option<bool> {
        let verdict = self.verdict.lock();
        let verdict = verdict.as_ref().filter(|verdict| verdict.incarnation == *incarnation)?;
        // A ledger that is behind moves only by replay, and may have caught up by now.
        let holds = if verdict.behind { position == verdict.position } else { position >= verdict.position };
        holds.then_some(verdict.behind)
    }

    async fn judge(&self, connection: &mut PgConnection, incarnation: &Incarnation, position: i64) -> Result<bool> {
        let _alone = self.comparing.lock().await;
        if let Some(behind) = self.recall(incarnation, position) {
            return Ok(behind);
        }
        require_whole(connection).await?;
        let behind = self.topic_is_ahead(connection).await?;
        *self.verdict.lock() = Some(Verdict { incarnation: incarnation.clone(), position, behind });
        Ok(behind)
    }

    async fn topic_is_ahead(&self, connection: &mut PgConnection) -> Result<bool> {
        // In this order: an entry gets its position before it is published.
        let extent = self.kafka.extent(Topic::Facts).await?;
        let bookmark = Bookmark::read(connection).await?;

        let Some(unread) = bookmark.unread(&extent) else { return Ok(true) };
        let mut reader = FactReader::new(&self.kafka, unread);
        while let Some(stretch) = reader.next().await? {
            if stretch.entries.iter().any(|entry| entry.position > bookmark.position) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A restore loads the rows first, then the indexes, and the triggers and foreign keys last.
pub(crate) async fn require_whole(connection: &mut PgConnection) -> Result<()> {
    let whole: bool = sqlx::query_scalar(sql!(
        "SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = to_regclass('coupons') AND tgname = 'coupons_count')"
    ))
    .fetch_one(connection)
    .await?;
    if whole { Ok(()) } else { Err(Error::NotReady("the database is being restored".into())) }
}
