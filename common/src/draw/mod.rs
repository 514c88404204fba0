//! A draw's entries and their ranking. Its campaign or its inventory holds the lock, and decides what a rank wins.

pub mod proof;
mod ranking;
pub mod read;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

pub(crate) use self::ranking::{Awarded, RANKS_PER_PAGE, Ranked};
use crate::changes;
use crate::connect::postgres::sql;
use crate::digest::uuid_of;
use crate::event::{self, EventType};
use crate::ids::{CampaignId, InventoryId, UserId};
use crate::ledger::{Change, Fact};
use crate::text::{MAX_NAME_BYTES, check_line, words};
use crate::{Error, Result, random_secret};

pub const MAX_ENTRIES: i64 = 10_000_000;

words!(
    /// `awaiting` means that the entries are fixed, and the public number is still to be given.
    DrawState { Open = "open", Awaiting = "awaiting", Drawing = "drawing", Done = "done" }
);

#[derive(Debug, Clone)]
pub enum Subject {
    Campaign(CampaignId),
    Inventory(InventoryId),
}

impl Subject {
    pub fn path(&self) -> String {
        match self {
            Self::Campaign(id) => format!("campaigns/{id}"),
            Self::Inventory(id) => format!("inventories/{id}"),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Draw {
    pub(crate) id: i64,
    subject: String,
    pub state: DrawState,
    seed: String,
    entry_key: String,
    pub entries: i64,
    pub entries_digest: Option<String>,
    pub public_number: Option<String>,
    is_ranked: bool,
    pub(crate) reached: i64,
}

impl Fact for Draw {
    const KIND: &str = "draw";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let store = sqlx::query(sql!(
            "INSERT INTO draws SELECT * FROM jsonb_populate_record(NULL::draws, $1) ON CONFLICT (id) DO UPDATE
             SET state = excluded.state, entries_digest = excluded.entries_digest, public_number = excluded.public_number"
        ));
        Ok(store.bind(sqlx::types::Json(self)).execute(connection).await.map(drop)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Entered {
    draw: i64,
    entries: Vec<(Uuid, UserId)>,
}

impl Fact for Entered {
    const KIND: &str = "entered";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (ids, users): (Vec<_>, Vec<_>) = self.entries.iter().map(|(id, user)| (*id, user)).unzip();
        let store = sqlx::query(sql!(
            "WITH stored AS (
                 INSERT INTO draw_entries SELECT $1, unnest($2::uuid[]), unnest($3::text[])
                 -- A user who was erased and enters again takes the old entry over.
                 ON CONFLICT (draw, id) DO UPDATE SET user_id = excluded.user_id RETURNING xmax = 0 AS is_new
             )
             UPDATE draws SET entries = entries + (SELECT count(*) FROM stored WHERE is_new) WHERE id = $1"
        ));
        Ok(store.bind(self.draw).bind(ids).bind(users).execute(connection).await.map(drop)?)
    }
}

pub(crate) fn check_awaited(awaits: Option<&String>) -> Result<()> {
    awaits.map_or(Ok(()), |awaits| check_line("draw.awaits", awaits, MAX_NAME_BYTES))
}

impl Draw {
    /// Its id is the next revision, so call it after taking any other lock.
    pub(crate) async fn open(change: &mut Change, subject: &Subject) -> Result<()> {
        let draw = Self {
            id: change.next_revision().await?,
            subject: subject.path(),
            state: DrawState::Open,
            seed: random_secret(),
            entry_key: random_secret(),
            entries: 0,
            entries_digest: None,
            public_number: None,
            is_ranked: false,
            reached: 0,
        };
        change.record(&draw).await
    }

    pub(crate) async fn of(executor: impl PgExecutor<'_>, subject: &Subject) -> Result<Self> {
        let draw = sqlx::query_as(sql!("SELECT * FROM draws WHERE subject = $1")).bind(subject.path());
        draw.fetch_optional(executor).await?.ok_or_else(|| Error::NotFound(format!("{} has no draw", subject.path())))
    }

    pub fn commitment(&self) -> String {
        proof::commitment(&self.seed)
    }

    /// Secret until the ranking follows from it.
    pub fn seed(&self) -> Option<&str> {
        self.is_ranked.then_some(&self.seed)
    }

    /// It tells nothing of the user, and a repeat gets the same without a second index.
    pub(crate) fn entry_id(&self, user: &UserId) -> Uuid {
        uuid_of([&self.entry_key, &**user].concat())
    }

    pub(crate) async fn known(&self, connection: &mut PgConnection, ids: &[Uuid]) -> Result<HashSet<Uuid>> {
        let known = sqlx::query_scalar(sql!(
            "SELECT asked FROM unnest($2::uuid[]) asked, LATERAL (SELECT FROM draw_entries WHERE draw = $1 AND id = asked AND NOT is_alias(user_id) LIMIT 1) entry"
        ));
        Ok(known.bind(self.id).bind(ids).fetch_all(connection).await?.into_iter().collect())
    }

    /// For users who are not in it yet, each once.
    pub(crate) async fn enter(&self, change: &mut Change, entries: Vec<(Uuid, UserId)>) -> Result<()> {
        if entries.is_empty() { Ok(()) } else { change.record(&Entered { draw: self.id, entries }).await }
    }

    pub(crate) async fn take_public_number(&mut self, change: &mut Change, number: &str) -> Result<()> {
        check_line("public_number", number, MAX_NAME_BYTES)?;
        let problem = match (self.state, &self.public_number) {
            (_, Some(given)) if given == number => return Ok(()),
            (_, Some(given)) => format!("the draw has had its public number, `{given}`"),
            (DrawState::Open, _) => {
                "the draw has not closed yet: it runs at closes_at, even if its campaign was closed sooner".into()
            }
            (DrawState::Awaiting, _) => {
                (self.state, self.public_number) = (DrawState::Drawing, Some(number.into()));
                let (id, after) = (self.subject.rsplit('/').next(), serde_json::json!({ "public_number": number }));
                changes::log(change, "draw.number_given", id.unwrap_or_default(), serde_json::json!({}), after).await?;
                return change.record(self).await;
            }
            _ => "the draw awaits no public number".into(),
        };
        Err(Error::Conflict(problem))
    }

    pub(crate) async fn finish(&mut self, change: &mut Change) -> Result<()> {
        if std::mem::replace(&mut self.state, DrawState::Done) == DrawState::Done {
            return Ok(());
        }
        self.save(change, EventType::DrawCompleted).await
    }

    async fn save(&self, change: &mut Change, kind: EventType) -> Result<()> {
        change.record(self).await?;
        let (of, id) = self.subject.split_once('/').unwrap_or_default();
        let data = serde_json::json!({
            if of == "campaigns" { "campaign" } else { "inventory" }: id,
            "commitment": self.commitment(),
            "entries": self.entries,
            "entries_digest": self.entries_digest,
            "seed": self.seed(),
            "public_number": self.public_number,
        });
        event::announce(change, kind, id, data).await
    }
}
