//! Queue rows.

use sqlx::{PgConnection, PgExecutor};

use super::{Cursor, Edit, NewQueue, Queue};
use crate::changes;
use crate::connect::postgres::sql;
use crate::digest::fingerprint;
use crate::event::{self, EventType};
use crate::ids::QueueId;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::{self, Time};
use crate::{Error, Result, random_secret};

impl Fact for Queue {
    const KIND: &str = "queue";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let store = sqlx::query(sql!(
            "INSERT INTO queues SELECT * FROM jsonb_populate_record(NULL::queues, $1) ON CONFLICT (id) DO UPDATE
             SET settings = excluded.settings, paused = excluded.paused, revision = excluded.revision, cursor = excluded.cursor"
        ));
        Ok(store.bind(sqlx::types::Json(self)).execute(connection).await.map(drop)?)
    }
}

pub(super) async fn find(executor: impl PgExecutor<'_>, id: &QueueId) -> Result<Option<Queue>> {
    Ok(sqlx::query_as(sql!("SELECT * FROM queues WHERE id = $1")).bind(id).fetch_optional(executor).await?)
}

#[derive(sqlx::FromRow)]
pub(crate) struct Locked {
    #[sqlx(flatten)]
    pub queue: Queue,
    pub now: Time,
}

pub(crate) async fn lock(change: &mut Change, id: &QueueId) -> Result<Locked> {
    let locked = sqlx::query_as(sql!(
        "SELECT *, date_trunc('milliseconds', clock_timestamp()) AS now
         FROM (SELECT * FROM queues WHERE id = $1 FOR NO KEY UPDATE) locked"
    ));
    locked.bind(id).fetch_optional(&mut **change).await?.ok_or_else(|| Queue::not_found(id))
}

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<Queue>> {
    let list = sqlx::query_as(sql!("SELECT * FROM queues WHERE id > coalesce($1, '') ORDER BY id LIMIT $2"));
    let list = list.bind(paging.after::<QueueId>()?).bind(paging.fetch()).fetch_all(ledger.pool()?).await?;
    Ok(paging.page(list, |queue: &Queue| queue.id.clone()))
}

pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<Queue>> {
    Ok(sqlx::query_as(sql!("SELECT * FROM queues WHERE revision > $1"))
        .bind(revision)
        .fetch_all(ledger.pool()?)
        .await?)
}

/// The queue, and whether this call made it.
pub async fn create(ledger: &Ledger, new: NewQueue) -> Result<(Queue, bool)> {
    let (settings, fingerprint, mut change) = (new.settings()?, fingerprint(&new), ledger.change().await?);
    // Drawing the revision first also makes two creations of one id take turns.
    let revision = change.next_revision().await?;
    match find(&mut *change, &new.id).await? {
        Some(existing) if existing.fingerprint == fingerprint => Ok((existing, false)),
        Some(_) => Err(Error::Conflict(format!("a queue `{}` exists, created with other settings", new.id))),
        None => {
            let (shuffle_key, created_at, cursor) = (random_secret(), time::now(), Cursor::default());
            let queue =
                Queue { id: new.id, settings, paused: false, shuffle_key, fingerprint, created_at, revision, cursor };
            save(change, queue, EventType::QueueCreated).await.map(|queue| (queue, true))
        }
    }
}

pub async fn edit(ledger: &Ledger, id: &QueueId, edit: &Edit) -> Result<Queue> {
    let mut change = ledger.change().await?;
    let mut queue = lock(&mut change, id).await?.queue;
    queue.settings = edit.applied_to(&queue)?;
    // Until somebody has a position, the opening can be moved with its shuffle.
    queue.cursor.shuffled.take_if(|_| queue.cursor.joined == 0);
    save(change, queue, EventType::QueueUpdated).await
}

pub async fn pause(ledger: &Ledger, id: &QueueId, paused: bool) -> Result<Queue> {
    let mut change = ledger.change().await?;
    let mut queue = lock(&mut change, id).await?.queue;
    if std::mem::replace(&mut queue.paused, paused) == paused {
        return Ok(queue);
    }
    save(change, queue, if paused { EventType::QueuePaused } else { EventType::QueueResumed }).await
}

async fn save(mut change: Change, mut queue: Queue, kind: EventType) -> Result<Queue> {
    let definition = |queue: &Queue| {
        let mut definition = serde_json::json!(queue.settings);
        definition["paused"] = queue.paused.into();
        definition
    };
    let before = find(&mut *change, &queue.id).await?.as_ref().map(definition).unwrap_or_default();
    changes::log(&mut change, kind.as_str(), &queue.id, before, definition(&queue)).await?;
    queue.revision = change.next_revision().await?;
    change.record(&queue).await?;
    let data = serde_json::json!({ "id": queue.id, "rate": queue.settings.rate, "opens_at": queue.settings.opens_at });
    event::announce(&mut change, kind, &queue.id, data).await?;
    change.commit().await.map(|()| queue)
}
