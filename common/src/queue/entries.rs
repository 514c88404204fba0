//! Joins, passes and leaving, many in one transaction, which also moves the cursor.

use std::collections::HashMap;

use chrono::{SubsecRound, TimeDelta};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::cursor::MOVE_EVERY;
use super::store::{self, Locked};
use super::{Cursor, Queue, QueueState};
use crate::Result;
use crate::connect::postgres::sql;
use crate::error::despite_failures;
use crate::ids::{QueueId, UserId};
use crate::ledger::{Change, Fact, Ledger};
use crate::time::{self, Time};

pub enum Request {
    /// Joins, or asks again.
    Enter(UserId),
    /// With whether the user asks it.
    Leave(UserId, bool),
}

#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// Without a position before a shuffle, and without a wait while the queue is paused or passes must end first.
    Waiting {
        position: Option<i64>,
        ahead: Option<i64>,
        wait_seconds: Option<i64>,
    },
    Admitted {
        position: i64,
        expires_at: Time,
    },
    Expired {
        position: i64,
        expires_at: Time,
    },
}

/// Applied in the order of its fields.
#[derive(Serialize, Deserialize)]
pub struct Queued {
    queue: QueueId,
    left: Vec<UserId>,
    /// Their arrivals count up to the cursor's `joined`.
    joined: Vec<UserId>,
    admitted: Vec<UserId>,
    expires_at: Time,
    cursor: Cursor,
}

impl Fact for Queued {
    const KIND: &str = "queued";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        if !self.left.is_empty() {
            let leave = sqlx::query(sql!("DELETE FROM queue_entries WHERE queue = $1 AND user_id = ANY($2)"));
            leave.bind(&self.queue).bind(&self.left).execute(&mut *connection).await?;
        }
        let join = sqlx::query(sql!(
            "WITH moved AS (UPDATE queues SET cursor = $2 WHERE id = $1)
             INSERT INTO queue_entries SELECT $1, user_id, $4 + place FROM unnest($3::text[]) WITH ORDINALITY new(user_id, place)"
        ));
        let before = self.cursor.joined - self.joined.len() as i64;
        join.bind(&self.queue)
            .bind(Json(&self.cursor))
            .bind(&self.joined)
            .bind(before)
            .execute(&mut *connection)
            .await?;
        if !self.admitted.is_empty() {
            let admit = sqlx::query(sql!(
                "INSERT INTO queue_entries SELECT $1, unnest($2::text[]), 0, $3
                 ON CONFLICT (queue, user_id) DO UPDATE SET expires_at = $3"
            ));
            admit.bind(&self.queue).bind(&self.admitted).bind(self.expires_at).execute(connection).await?;
        }
        Ok(())
    }
}

/// Each user's arrival, and when the pass expires.
type Entries = HashMap<UserId, (i64, Option<Time>)>;

/// The place of each user who enters. Of requests that come together, those that leave count as the earlier.
pub async fn act(ledger: &Ledger, id: &QueueId, requests: &[Request]) -> Result<Vec<Option<Place>>> {
    decide(ledger, id, requests).await.map(|(places, _)| places)
}

async fn decide(ledger: &Ledger, id: &QueueId, requests: &[Request]) -> Result<(Vec<Option<Place>>, Queue)> {
    let mut change = ledger.change().await?;
    let Locked { mut queue, now } = store::lock(&mut change, id).await?;
    let (mut entries, before) = (load(&mut change, id, requests).await?, queue.cursor.clone());
    let mut active = if queue.settings.max_active.is_some() { live_passes(&mut change, id, now).await? } else { 0 };
    if queue.has_opened(now) {
        queue.cursor.shuffled.get_or_insert(if queue.settings.shuffle { before.joined } else { 0 });
    }

    let (mut left, mut joined, mut admitted) = (Vec::new(), Vec::new(), Vec::new());
    for request in requests {
        if let Request::Leave(user, is_by_user) = request
            && entries.get(user).is_some_and(|entry| queue.lets_go(*entry, *is_by_user, now))
            && let Some((_, expires_at)) = entries.remove(user)
        {
            active -= i64::from(expires_at > Some(now));
            left.push(user.clone());
        }
    }
    let entering = || requests.iter().map(|request| if let Request::Enter(user) = request { Some(user) } else { None });
    for user in entering().flatten() {
        entries.entry(user.clone()).or_insert_with(|| {
            joined.push(user.clone());
            (before.joined + joined.len() as i64, None)
        });
    }
    queue.cursor.joined += joined.len() as i64;

    // A token's `exp` is in whole seconds.
    let expires_at = (now + TimeDelta::milliseconds(queue.settings.pass_seconds * 1000 + 999)).trunc_subsecs(0);
    if queue.state(now) == QueueState::Open {
        queue.cursor.advance(&queue.settings, active, now);
        let waiting = entries.iter_mut().filter(|(_, (_, pass))| pass.is_none());
        let mut waiting =
            Vec::from_iter(waiting.filter_map(|(user, (arrival, pass))| Some((queue.position(*arrival)?, user, pass))));
        waiting.sort_unstable_by_key(|(position, ..)| *position);
        for (position, user, pass) in waiting {
            let has_room = queue.settings.max_active.is_none_or(|most| active < most);
            if queue.cursor.admit(position, has_room, now) {
                (*pass, active) = (Some(expires_at), active + 1);
                admitted.push(user.clone());
            }
        }
    }
    if queue.cursor != before || !left.is_empty() {
        change
            .record(&Queued { queue: id.clone(), left, joined, admitted, expires_at, cursor: queue.cursor.clone() })
            .await?;
    }
    change.commit().await?;
    Ok((entering().map(|user| Some(queue.place(entries[user?], active, now))).collect(), queue))
}

async fn load(change: &mut Change, id: &QueueId, requests: &[Request]) -> Result<Entries> {
    let users = Vec::from_iter(requests.iter().map(|(Request::Enter(user) | Request::Leave(user, _))| user));
    let rows = sqlx::query_as(sql!(
        "SELECT asked, arrival, expires_at FROM unnest($2::text[]) asked,
             LATERAL (SELECT * FROM queue_entries WHERE queue = $1 AND user_id = asked LIMIT 1) entry"
    ));
    let rows: Vec<(_, _, _)> = rows.bind(id).bind(users).fetch_all(&mut **change).await?;
    Ok(rows.into_iter().map(|(user, arrival, expires_at)| (user, (arrival, expires_at))).collect())
}

async fn live_passes(change: &mut Change, id: &QueueId, now: Time) -> Result<i64> {
    let count = sqlx::query_scalar(sql!("SELECT count(*) FROM queue_entries WHERE queue = $1 AND expires_at > $2"));
    Ok(count.bind(id).bind(now).fetch_one(&mut **change).await?)
}

impl Queue {
    /// Leaving and joining again must neither pad a shuffle nor collect passes that `max_active` does not count.
    fn lets_go(&self, (arrival, pass): (i64, Option<Time>), is_by_user: bool, now: Time) -> bool {
        self.position(arrival).is_some() && !(is_by_user && self.settings.max_active.is_some() && pass > Some(now))
    }

    fn place(&self, (arrival, pass): (i64, Option<Time>), active: i64, now: Time) -> Place {
        match (self.position(arrival), pass) {
            (Some(position), Some(expires_at)) if now < expires_at => Place::Admitted { position, expires_at },
            (Some(position), Some(expires_at)) => Place::Expired { position, expires_at },
            (position, _) => {
                let ahead = position.map(|position| (position - self.cursor.serving - 1).max(0));
                let until_open = self.settings.opens_at.map_or(0, |opens_at| (opens_at - now).num_seconds().max(0));
                let wait_seconds = ahead
                    .filter(|ahead| !self.paused && self.settings.max_active.is_none_or(|most| active + ahead < most))
                    .map(|ahead| until_open + ahead / self.settings.rate + 1);
                Place::Waiting { position, ahead, wait_seconds }
            }
        }
    }

    fn is_due(&self, now: Time) -> bool {
        let Cursor { joined, serving, moved_at, .. } = self.cursor;
        serving < joined && self.state(now) == QueueState::Open && (now - moved_at).abs() >= MOVE_EVERY
    }
}

/// Moves its cursor first if that is due, so that a queue which is watched needs no worker.
pub async fn up_to_date(ledger: &Ledger, id: &QueueId) -> Result<Queue> {
    let queue = store::find(ledger.pool()?, id).await?.ok_or_else(|| Queue::not_found(id))?;
    if queue.is_due(time::now()) { decide(ledger, id, &[]).await.map(|(_, queue)| queue) } else { Ok(queue) }
}

pub async fn advance_all(ledger: &Ledger) -> Result<()> {
    let waited_in =
        sqlx::query_as(sql!("SELECT * FROM queues WHERE cursor -> 'serving' < cursor -> 'joined' AND NOT paused"));
    let waited_in: Vec<Queue> = waited_in.fetch_all(ledger.pool()?).await?;
    let due = waited_in.iter().filter(|queue| queue.is_due(time::now()));
    despite_failures(due.map(|queue| decide(ledger, &queue.id, &[])).collect()).await
}
