//! A transaction that tells Kafka what it did.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use sqlx::{Executor, PgConnection, Postgres, Transaction};

use super::{Fact, Incarnation, Rejection, outbox};
use crate::Result;
use crate::connect::postgres::sql;
use crate::text::json;

/// Writes go through [`Change::record`], which both applies a fact and queues it, so that live
/// traffic and replay run the same code. Dropping a change rolls it back.
pub struct Change {
    transaction: Transaction<'static, Postgres>,
    facts: Vec<String>,
    /// `None` only for a relay that is being stopped.
    pub(crate) incarnation: Option<Incarnation>,
    pub(crate) actor: Option<std::sync::Arc<str>>,
}

impl Change {
    pub(super) fn new(transaction: Transaction<'static, Postgres>) -> Self {
        Self { transaction, facts: Vec::new(), incarnation: None, actor: None }
    }

    pub(crate) async fn record(&mut self, fact: &impl Fact) -> Result<()> {
        self.apply(fact).await?;
        // A long transaction must not gather its facts in memory.
        if self.facts.iter().map(String::len).sum::<usize>() >= outbox::ENTRY_BYTES {
            outbox::enqueue(&mut self.transaction, &std::mem::take(&mut self.facts)).await?;
        }
        Ok(())
    }

    async fn apply<F: Fact>(&mut self, fact: &F) -> Result<()> {
        fact.apply(&mut self.transaction).await?;
        self.facts.push(json(&HashMap::from([(F::KIND, fact)])));
        Ok(())
    }

    /// Like [`Change::record`], but a fact that the database refuses leaves the transaction usable.
    pub(crate) async fn attempt(&mut self, fact: &impl Fact) -> Result<Result<(), Rejection>> {
        self.transaction.execute("SAVEPOINT attempt").await?;
        let (outcome, ending) = match self.apply(fact).await {
            Ok(()) => (Ok(()), "RELEASE attempt"),
            Err(error) => (Err(Rejection::of(error)?), "ROLLBACK TO attempt; RELEASE attempt"),
        };
        self.transaction.execute(ending).await?;
        Ok(outcome)
    }

    /// Holds a lock that all edits share until the commit, so take it after any other lock.
    pub async fn next_revision(&mut self) -> Result<i64> {
        Ok(sqlx::query_scalar(sql!("SELECT next_revision()")).fetch_one(&mut *self.transaction).await?)
    }

    /// Until the commit, keeps out others who name any of the same `names` in `table`, which need have no rows yet.
    /// Names share 256 locks, which bounds PostgreSQL's lock table.
    pub(crate) async fn lock_names(&mut self, table: &str, names: &[&str]) -> Result<()> {
        if !names.is_empty() {
            let lock = sqlx::query(sql!(
                "SELECT count(pg_advisory_xact_lock($1::text::regclass::oid::int, turn))
                 FROM (SELECT DISTINCT hashtext(name) & 255 AS turn FROM unnest($2::text[]) name ORDER BY 1) turns"
            ));
            lock.bind(table).bind(names).execute(&mut *self.transaction).await?;
        }
        Ok(())
    }

    /// After an error the transaction may have committed all the same.
    pub async fn commit(mut self) -> Result<()> {
        outbox::enqueue(&mut self.transaction, &self.facts).await?;
        Ok(self.transaction.commit().await?)
    }
}

impl Deref for Change {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.transaction
    }
}

impl DerefMut for Change {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.transaction
    }
}
