//! Waiting rooms. PostgreSQL gives positions under the queue's row lock, and a gateway tells one once Kafka has it.

mod cursor;
mod entries;
mod settings;
mod shuffle;
pub(crate) mod store;

use serde::{Deserialize, Serialize};

pub use self::cursor::Cursor;
pub(crate) use self::entries::Queued;
pub use self::entries::{Place, Request, act, advance_all, up_to_date};
pub use self::settings::{Edit, NewQueue, Settings};
pub use self::store::{changed_since, create, edit, list, pause};
use crate::Error;
use crate::ids::QueueId;
use crate::text::words;
use crate::time::Time;

words!(
    /// Users can join in each. Nobody is called unless it is open.
    QueueState { Paused = "paused", Scheduled = "scheduled", Open = "open" }
);

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Queue {
    pub id: QueueId,
    #[sqlx(json)]
    pub settings: Settings,
    paused: bool,
    shuffle_key: String,
    fingerprint: String,
    pub created_at: Time,
    pub revision: i64,
    #[sqlx(json)]
    pub cursor: Cursor,
}

impl Queue {
    pub fn not_found(id: &str) -> Error {
        Error::NotFound(format!("there is no queue `{id}`"))
    }

    pub fn state(&self, now: Time) -> QueueState {
        match self.paused {
            true => QueueState::Paused,
            false if self.has_opened(now) => QueueState::Open,
            false => QueueState::Scheduled,
        }
    }

    fn has_opened(&self, now: Time) -> bool {
        self.settings.opens_at.is_none_or(|opens_at| now >= opens_at)
    }

    /// `None` before the shuffle.
    fn position(&self, arrival: i64) -> Option<i64> {
        match self.cursor.shuffled {
            Some(early) if arrival <= early => Some(shuffle::position(&self.shuffle_key, early, arrival)),
            None if self.settings.shuffle => None,
            _ => Some(arrival),
        }
    }
}
