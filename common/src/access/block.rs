//! Users who may not claim.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::UserId;
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct BlockedUser {
    pub user_id: UserId,
    pub blocked: bool,
    pub revision: i64,
}

impl Fact for BlockedUser {
    const KIND: &str = "block";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "INSERT INTO blocked_users (user_id, blocked, revision) VALUES ($1, $2, $3)
             ON CONFLICT (user_id) DO UPDATE SET blocked = $2, revision = $3"
        ))
        .bind(&self.user_id)
        .bind(self.blocked)
        .bind(self.revision)
        .execute(connection)
        .await?;
        Ok(())
    }
}

pub async fn set(ledger: &Ledger, user_id: UserId, blocked: bool) -> Result<()> {
    let mut change = ledger.change().await?;
    let revision = change.next_revision().await?;
    change.record(&BlockedUser { user_id, blocked, revision }).await?;
    change.commit().await
}

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<UserId>> {
    let users = sqlx::query_scalar(sql!(
        "SELECT user_id FROM blocked_users WHERE blocked AND user_id > coalesce($1, '') ORDER BY user_id LIMIT $2"
    ))
    .bind(paging.after::<UserId>()?)
    .bind(paging.fetch())
    .fetch_all(ledger.pool()?)
    .await?;
    Ok(paging.page(users, UserId::clone))
}

pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<BlockedUser>> {
    let changed = sqlx::query_as(sql!("SELECT * FROM blocked_users WHERE revision > $1")).bind(revision);
    Ok(changed.fetch_all(ledger.pool()?).await?)
}

/// Which of these users are blocked.
pub(crate) async fn among(connection: &mut PgConnection, users: Vec<&UserId>) -> Result<HashSet<UserId>> {
    // Most shops block nobody, and asking is cheaper than sending the users.
    let any = sqlx::query(sql!("SELECT FROM blocked_users LIMIT 1")).fetch_optional(&mut *connection).await?;
    if any.is_none() {
        return Ok(HashSet::new());
    }
    let blocked = sqlx::query_scalar(sql!("SELECT user_id FROM blocked_users WHERE blocked AND user_id = ANY($1)"))
        .bind(users)
        .fetch_all(connection)
        .await?;
    Ok(blocked.into_iter().collect())
}
