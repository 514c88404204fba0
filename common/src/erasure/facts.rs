//! The beginning and the end of erasures.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Erasure, ids_and_aliases};
use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::UserId;
use crate::ledger::Fact;

#[derive(Serialize, Deserialize)]
pub struct Erasing {
    /// One that is under way keeps its alias.
    pub(super) users: Vec<Erasure>,
    pub(super) revision: i64,
}

impl Fact for Erasing {
    const KIND: &str = "erasing";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let begin = sqlx::query(sql!(
            "WITH begun AS (
                 INSERT INTO erasures SELECT * FROM jsonb_populate_recordset(NULL::erasures, $1) ON CONFLICT DO NOTHING
                 RETURNING user_id
             )
             INSERT INTO blocked_users SELECT user_id, true, $2 FROM begun
             ON CONFLICT (user_id) DO UPDATE SET blocked = true, revision = $2"
        ));
        Ok(begin.bind(Json(&self.users)).bind(self.revision).execute(connection).await.map(drop)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Erased {
    pub(super) users: Vec<Erasure>,
    pub(super) revision: i64,
}

impl Fact for Erased {
    const KIND: &str = "erased";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let end = sqlx::query(sql!(
            "WITH ended AS (DELETE FROM erasures WHERE user_id = ANY($1)),
             unblocked AS (DELETE FROM blocked_users WHERE user_id = ANY($1) AND user_id <> $3),
             logged AS (
                 UPDATE changes SET subject = ($2::text[])[array_position($1, subject)]
                 WHERE subject = ANY($1) AND action IN ('user.blocked', 'user.unblocked')
             )
             INSERT INTO blocked_users VALUES ($3, false, $4) ON CONFLICT (user_id) DO UPDATE SET blocked = false, revision = $4"
        ));
        let (ids, aliases) = ids_and_aliases(&self.users);
        end.bind(ids).bind(aliases).bind(UserId::alias(0)).bind(self.revision).execute(&mut *connection).await?;
        self.rename_in_deliveries(connection).await
    }
}

impl Erased {
    /// Events are queued a little after their facts, so this is done again when their turn has passed.
    pub async fn rename_in_deliveries(&self, connection: &mut PgConnection) -> Result<()> {
        let rename = sqlx::query(sql!(
            "UPDATE deliveries SET payload = jsonb_set(
                 CASE WHEN event_type LIKE 'coupon.%' THEN payload::jsonb #- '{data,reason}' ELSE payload::jsonb END #- '{data,idempotency_key}' #- '{data,extension_keys}',
                 '{data,user_id}', to_jsonb(($2::text[])[array_position($1, payload::json #>> '{data,user_id}')])
             )::text WHERE payload::json #>> '{data,user_id}' = ANY($1)"
        ));
        let (ids, aliases) = ids_and_aliases(&self.users);
        Ok(rename.bind(ids).bind(aliases).execute(connection).await.map(drop)?)
    }
}
