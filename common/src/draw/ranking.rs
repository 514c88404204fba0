//! Fixes a draw's entries, ranks them, and goes down the ranking.

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{Executor, PgConnection};
use uuid::Uuid;

use super::proof::{self, EntriesDigest};
use super::{Draw, DrawState};
use crate::Result;
use crate::connect::postgres::sql;
use crate::event::EventType;
use crate::ids::UserId;
use crate::ledger::{Change, Fact, UNHURRIED};

pub const RANKS_PER_PAGE: i64 = 5000;

/// The ranking follows from the key, so Kafka need not carry it.
#[derive(Serialize, Deserialize)]
pub struct Ranked {
    draw: i64,
    key: String,
}

impl Fact for Ranked {
    const KIND: &str = "ranked";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        connection.execute("SET LOCAL statement_timeout = 0; SET LOCAL work_mem = '64MB'").await?;
        let rank = sqlx::query(sql!(
            "WITH noted AS (UPDATE draws SET is_ranked = true WHERE id = $1)
             INSERT INTO draw_ranks SELECT $1, before / $3, array_agg(id ORDER BY before) FROM (
                 SELECT id, row_number() OVER (ORDER BY sha256(convert_to($2 || ':' || id, 'UTF8'))) - 1 AS before
                 FROM draw_entries WHERE draw = $1
             ) ranked GROUP BY 2"
        ));
        Ok(rank.bind(self.draw).bind(&self.key).bind(RANKS_PER_PAGE).execute(connection).await.map(drop)?)
    }
}

/// What became of the next ranks.
#[derive(Serialize, Deserialize)]
pub struct Awarded {
    pub draw: i64,
    pub reached: i64,
    pub won: Vec<Uuid>,
    pub passed_over: Vec<Uuid>,
}

impl Fact for Awarded {
    const KIND: &str = "awarded";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let note = sqlx::query(sql!(
            "WITH moved AS (UPDATE draws SET reached = $2 WHERE id = $1)
             INSERT INTO draw_entries
             SELECT $1, unnest($3::uuid[]), '', 'won' UNION ALL SELECT $1, unnest($4::uuid[]), '', 'passed_over'
             ON CONFLICT (draw, id) DO UPDATE SET outcome = excluded.outcome"
        ));
        Ok(note
            .bind(self.draw)
            .bind(self.reached)
            .bind(&self.won)
            .bind(&self.passed_over)
            .execute(connection)
            .await
            .map(drop)?)
    }
}

impl Draw {
    pub(crate) fn has_ranking(&self) -> bool {
        self.is_ranked
    }

    /// Takes the next step from its close to its ranking, and returns whether there was one. Kafka must have each
    /// step before the next, or a restore could give a draw whose seed is known other entries.
    pub(crate) async fn step_toward_ranking(&mut self, change: &mut Change, awaits: bool) -> Result<bool> {
        change.execute(UNHURRIED).await?;
        match (self.state, &self.entries_digest) {
            (DrawState::Open, _) => {
                self.entries_digest = Some(self.digest(change).await?);
                self.state = if awaits { DrawState::Awaiting } else { DrawState::Drawing };
                self.save(change, EventType::DrawClosed).await.map(|()| true)
            }
            (DrawState::Drawing, Some(digest)) => {
                let key = proof::key(&self.seed, digest, self.public_number.as_deref());
                change.record(&Ranked { draw: self.id, key }).await.map(|()| true)
            }
            _ => Ok(false),
        }
    }

    async fn digest(&self, connection: &mut PgConnection) -> Result<String> {
        let ids = sqlx::query_scalar(sql!("SELECT id FROM draw_entries WHERE draw = $1 ORDER BY id")).bind(self.id);
        let (mut ids, mut digest) = (ids.fetch(connection), EntriesDigest::default());
        while let Some::<Uuid>(id) = ids.try_next().await? {
            digest.add(id.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }
        Ok(digest.finish())
    }

    /// Those after the ranks that it has reached, to the end of their page at most.
    pub(crate) async fn next_ranks(&self, connection: &mut PgConnection, most: i64) -> Result<Vec<(Uuid, UserId)>> {
        let next = sqlx::query_as(sql!(
            "SELECT ranked, (SELECT user_id FROM draw_entries WHERE draw = $1 AND id = ranked)
             FROM draw_ranks, unnest(entries[$3 + 1 : $3 + $4]) WITH ORDINALITY next(ranked, place)
             WHERE draw = $1 AND page = $2 ORDER BY place"
        ));
        let next = next.bind(self.id).bind(self.reached / RANKS_PER_PAGE).bind((self.reached % RANKS_PER_PAGE) as i32);
        Ok(next.bind(most.clamp(0, RANKS_PER_PAGE) as i32).fetch_all(connection).await?)
    }
}
