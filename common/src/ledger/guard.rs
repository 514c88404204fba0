//! Keeps a database from being used unless it is the namespace's writer and has all of its facts. One that went
//! back in time, by a restore or a failover to a standby that lagged, would issue old claims again under new codes.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sqlx::{PgConnection, PgPool};

use super::outbox::Bookmark;
use super::record;
use super::writer::{Database, Election, LEASE, LOOK_EVERY, POLL, Takeover};
use crate::connect::kafka::{Kafka, Topic};
use crate::connect::postgres::{address, sql};
use crate::{Error, Fence, Result, time};

macro_rules! identity {
    () => {
        "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), current_database(), current_schema())"
    };
}

/// Changes whenever the data may have been swapped: a restart, another server, a recreated table.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(transparent, no_pg_array)]
pub struct Incarnation(Arc<str>);

#[derive(Clone)]
struct LastCheck {
    database: Database,
    incarnation: Incarnation,
    position: i64,
    /// The writer's term.
    outcome: Result<i64, Fence>,
    /// When the look at the writers topic began that it rests on.
    confirmed_at: Instant,
    /// When the last look ended, whatever came of it. `None` during one.
    looked_at: Option<Instant>,
}

pub(super) struct Guard {
    pub kafka: Kafka,
    pool: PgPool,
    last_check: Mutex<Option<LastCheck>>,
    /// Of a writer that has been told to stop, with the start of the lease that it had then.
    last_term: Mutex<Option<(i64, Instant)>>,
    /// Whoever changes the last check holds this.
    election: tokio::sync::Mutex<Election>,
}

impl Guard {
    pub fn new(kafka: Kafka, pool: PgPool) -> Self {
        Self {
            election: Election::new(kafka.clone()).into(),
            kafka,
            pool,
            last_check: Mutex::default(),
            last_term: Mutex::default(),
        }
    }

    pub fn fence(&self) -> Option<Fence> {
        self.last_check.lock().as_ref()?.outcome.as_ref().err().cloned()
    }

    /// The writer's term, while its lease lasts.
    pub fn leased_term(&self) -> Option<i64> {
        let last_check = self.last_check.lock();
        last_check
            .as_ref()
            .filter(|last_check| last_check.confirmed_at.elapsed() < LEASE)?
            .outcome
            .as_ref()
            .ok()
            .copied()
    }

    /// Its term, if it has been told to stop and nobody can have taken over yet.
    pub fn last_term(&self) -> Option<i64> {
        self.last_term.lock().filter(|(_, confirmed_at)| confirmed_at.elapsed() < LEASE).map(|(term, _)| term)
    }

    /// Like [`Guard::leased_term`], and renews a lease that has lapsed. Call it after a check.
    pub async fn term(&self) -> Result<i64> {
        if self.leased_term().is_none() {
            self.renew_lease().await?;
        }
        let lapsed = || Error::NotReady("Kafka is slow to confirm that this database may write".into());
        self.leased_term().ok_or_else(|| self.fence().map_or_else(lapsed, Error::Fenced))
    }

    /// One small query, unless something changed; only then is Kafka waited for.
    pub async fn check(self: &Arc<Self>, connection: &mut PgConnection) -> Result<Incarnation> {
        let (database, incarnation, position) = self.identify(connection).await?;
        let outcome = match self.recall(&incarnation, position) {
            Some(outcome) => outcome,
            None => {
                let mut election = self.election.lock().await;
                match self.recall(&incarnation, position) {
                    Some(outcome) => outcome,
                    None => {
                        let confirmed_at = Instant::now();
                        let outcome = self.judge(&mut election, connection, &database).await?;
                        let (incarnation, looked_at) = (incarnation.clone(), Some(Instant::now()));
                        let last_check =
                            LastCheck { database, incarnation, position, outcome, confirmed_at, looked_at };
                        self.last_check.lock().insert(last_check).outcome.clone()
                    }
                }
            }
        };
        outcome.map_err(Error::Fenced)?;
        self.renew_lease_if_due();
        Ok(incarnation)
    }

    /// Makes it the writer, whatever it lacks of the facts. What the last one still sends is void.
    pub async fn take_over(&self, how: Takeover) -> Result<()> {
        let mut election = self.election.lock().await;
        loop {
            let (database, ..) = self.identify(&mut *self.pool.acquire().await?).await?;
            match election.take_over(&database, how, 0).await? {
                Ok(term) => {
                    *self.last_check.lock() = None;
                    return record::mark_term(&self.kafka, term).await.map(drop);
                }
                Err(Fence::TakingOver) => tokio::time::sleep(POLL).await,
                Err(fence) => return Err(Error::Fenced(fence)),
            }
        }
    }

    /// Who the writer of `kafka`'s namespace is: nobody, this database, or another.
    pub async fn writer_of(&self, kafka: Kafka) -> Result<Option<Result<(), Fence>>> {
        let identity = sqlx::query_scalar(sql!("SELECT ", identity!())).fetch_one(&self.pool);
        let (identity, writer): (String, _) = (identity.await?, Election::new(kafka).writer().await?);
        Ok(writer.map(|(writer, fence)| if writer == identity { Ok(()) } else { Err(fence) }))
    }

    /// It also keeps [`time::now`] right.
    async fn identify(&self, connection: &mut PgConnection) -> Result<(Database, Incarnation, i64)> {
        let asked_at = Instant::now();
        let (identity, file, position, its_time): (String, String, i64, _) = sqlx::query_as(sql!(
            "SELECT ",
            identity!(),
            ", pg_relation_filepath(tableoid), last_position, clock_timestamp()
             FROM ledger WHERE NOT pg_is_in_recovery() AND namespace = $1"
        ))
        .bind(self.kafka.namespace())
        .fetch_optional(connection)
        .await?
        .ok_or_else(|| Error::NotReady("PostgreSQL is a standby, is being restored, or was forked".into()))?;
        time::follow_ledger(its_time, asked_at);
        let incarnation = Incarnation(format!("{identity} {file}").into());
        Ok((Database { identity, address: address(&self.pool) }, incarnation, position))
    }

    fn recall(&self, incarnation: &Incarnation, position: i64) -> Option<Result<i64, Fence>> {
        let last_check = self.last_check.lock();
        let last_check = last_check.as_ref().filter(|last_check| last_check.incarnation == *incarnation)?;
        let holds = match last_check.outcome {
            Ok(_) => position >= last_check.position,
            Err(_) => {
                position == last_check.position && last_check.looked_at.is_some_and(|at| at.elapsed() < LOOK_EVERY)
            }
        };
        holds.then(|| last_check.outcome.clone())
    }

    async fn judge(
        &self,
        election: &mut Election,
        connection: &mut PgConnection,
        database: &Database,
    ) -> Result<Result<i64, Fence>> {
        require_whole(connection).await?;
        if let Some(fence) = election.bar_to(database).await?
            && election.confirm(database, 0).await?.is_none()
        {
            return Ok(Err(fence));
        }
        loop {
            // In this order: an entry gets its position before it is published.
            let extent = self.kafka.extent(Topic::Facts).await?;
            let bookmark = Bookmark::read(connection).await?;
            let Some(newest_term) = bookmark.term_if_level(&self.kafka, &extent).await? else {
                return Ok(Err(Fence::Behind));
            };
            let term = match election.take_over(database, Takeover::Unasked, newest_term).await? {
                Ok(term) => term,
                fenced => return Ok(fenced),
            };
            if newest_term < term {
                // The last writer may have got an entry in before this.
                record::mark_term(&self.kafka, term).await?;
                continue;
            }
            if bookmark.facts_term < term {
                // It only spares later checks the reading, and a database that is read-only must still be judged.
                let _ = Bookmark::begin_term(&self.pool, &extent, term).await;
            }
            return Ok(Ok(term));
        }
    }

    /// Apart from the caller, because checkout and holds go on while Kafka is down.
    fn renew_lease_if_due(self: &Arc<Self>) {
        let mut last_check = self.last_check.lock();
        if last_check
            .as_mut()
            .and_then(|last_check| last_check.looked_at.take_if(|at| at.elapsed() >= LOOK_EVERY))
            .is_some()
        {
            let guard = self.clone();
            tokio::spawn(async move {
                let _ = guard.renew_lease().await;
                guard.last_check.lock().iter_mut().for_each(|last_check| last_check.looked_at = Some(Instant::now()));
            });
        }
    }

    async fn renew_lease(&self) -> Result<()> {
        let mut election = self.election.lock().await;
        let Some(mut last_check @ LastCheck { outcome: Ok(term), .. }) = self.last_check.lock().clone() else {
            return Ok(());
        };
        let earlier = std::mem::replace(&mut last_check.confirmed_at, Instant::now());
        if election.confirm(&last_check.database, 0).await? != Some(term) {
            *self.last_term.lock() = Some((term, earlier));
            last_check.outcome = Err(election.writer().await?.map_or(Fence::TakingOver, |(_, fence)| fence));
        }
        let mut known = self.last_check.lock();
        known.iter_mut().for_each(|known| *known = LastCheck { looked_at: known.looked_at, ..last_check.clone() });
        Ok(())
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
