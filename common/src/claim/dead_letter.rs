//! Records of the claims topic and the facts topic that could not be used.
//!
//! Each is stored with the offset that passes it, so a redelivery cannot list it twice, and is then
//! copied to the dead-letter topic.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::record::{ClaimRecord, Decoded};
use crate::campaign::store;
use crate::connect::kafka::{Record, Topic};
use crate::connect::postgres::sql;
use crate::digest::uuid_of;
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::text::{json, words};
use crate::time::{self, GivenTime, Time};
use crate::{Error, Result, Stores};

/// Above the largest claim record, so that only garbage is ever cut.
const MAX_PAYLOAD_BYTES: usize = 1 << 20;
const MAX_REASON_CHARS: usize = 300;
/// A copy must fit Kafka's default limit. The row has the rest.
const MAX_COPIED_CHARS: usize = 900 << 10;
const COPY_BATCH: i64 = 20;

words!(LetterState {
    /// Not in the dead-letter topic yet.
    New = "new",
    Parked = "parked",
    Retried = "retried",
});

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, JsonSchema)]
pub struct DeadLetter {
    pub id: Uuid,
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
    pub payload_base64: String,
    pub found_at: Time,
}

impl Fact for DeadLetter {
    const KIND: &str = "dead_letter";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(
            sql!(r#"INSERT INTO dead_letters SELECT * FROM jsonb_populate_record(NULL::dead_letters, $1::jsonb || '{"state":"new"}')
               ON CONFLICT DO NOTHING"#),
        )
        .bind(sqlx::types::Json(self))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl DeadLetter {
    pub(crate) fn new((topic, partition): (Uuid, i32), record: &Record, reason: &str) -> Self {
        let kept = &record.payload[..record.payload.len().min(MAX_PAYLOAD_BYTES)];
        Self {
            // The same if the record is read again after a replay.
            id: uuid_of([crate::text::json(&(topic, partition, record.offset)).as_bytes(), kept].concat()),
            partition,
            offset: record.offset,
            reason: reason.chars().filter(|character| !character.is_control()).take(MAX_REASON_CHARS).collect(),
            payload_base64: BASE64_STANDARD.encode(kept),
            found_at: time::now(),
        }
    }

    /// Its claims, if a worker could use them now. Otherwise why not.
    pub async fn usable(&self, ledger: &Ledger) -> Result<Result<ClaimRecord, String>> {
        let payload = BASE64_STANDARD.decode(&self.payload_base64).unwrap_or_default();
        let Decoded::Claims(record) = ClaimRecord::decode(&payload) else { return Ok(Err(self.reason.clone())) };
        Ok(match store::get(ledger, &record.campaign).await {
            Err(Error::NotFound(why)) => Err(why),
            found => found.map(|_| Ok(record))?,
        })
    }

    /// Puts its claims back on the claims topic.
    pub async fn retry(&self, stores: &Stores, record: &ClaimRecord) -> Result<()> {
        record.publish(&stores.kafka).await?;
        let mut change = stores.ledger.change().await?;
        change.record(&DeadLetterMoved { id: self.id, to: LetterState::Retried }).await?;
        change.commit().await
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DeadLetterMoved {
    id: Uuid,
    to: LetterState,
}

impl Fact for DeadLetterMoved {
    const KIND: &str = "dead_letter_moved";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let update = sqlx::query(sql!("UPDATE dead_letters SET state = $2 WHERE id = $1"));
        update.bind(self.id).bind(self.to).execute(connection).await?;
        Ok(())
    }
}

/// Copies new dead letters to their topic. Returns how many.
pub async fn copy_new(stores: &Stores) -> Result<usize> {
    let any = sqlx::query(sql!("SELECT FROM dead_letters WHERE state = 'new' LIMIT 1"));
    if any.fetch_optional(stores.ledger.pool()?).await?.is_none() {
        return Ok(0);
    }
    let mut change = stores.ledger.change().await?;
    let mut letters: Vec<DeadLetter> =
        sqlx::query_as(sql!("SELECT * FROM dead_letters WHERE state = 'new' LIMIT $1 FOR UPDATE SKIP LOCKED"))
            .bind(COPY_BATCH)
            .fetch_all(&mut *change)
            .await?;
    for letter in &mut letters {
        letter.payload_base64.truncate(MAX_COPIED_CHARS);
        stores.kafka.publish(Topic::DeadLetters, &letter.id.to_string(), json(letter).as_bytes()).await?;
        change.record(&DeadLetterMoved { id: letter.id, to: LetterState::Parked }).await?;
    }
    change.commit().await?;
    Ok(letters.len())
}

/// Those that have not been retried, oldest first, with at most `payload_chars` of each payload.
pub async fn list(ledger: &Ledger, paging: &Paging, payload_chars: i32) -> Result<Page<DeadLetter>> {
    let (found_at, id) = paging.after::<(GivenTime, Uuid)>()?.unwrap_or_default();
    let letters = sqlx::query_as(sql!(
        r#"SELECT id, partition, "offset", reason, left(payload_base64, $4) AS payload_base64, found_at FROM dead_letters
           WHERE state <> 'retried' AND (found_at, id) > ($1, $2) ORDER BY found_at, id LIMIT $3"#
    ));
    let letters = letters
        .bind(found_at.get())
        .bind(id)
        .bind(paging.fetch())
        .bind(payload_chars)
        .fetch_all(ledger.pool()?)
        .await?;
    Ok(paging.page(letters, |letter: &DeadLetter| (letter.found_at, letter.id)))
}
