//! Users who may not claim.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use crate::Result;
use crate::changes;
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
    let was_blocked = among(&mut change, vec![&user_id]).await?.contains(&user_id);
    let action = if blocked { "user.blocked" } else { "user.unblocked" };
    changes::log(&mut change, action, &user_id, json!({ "blocked": was_blocked }), json!({ "blocked": blocked }))
        .await?;
    change.record(&BlockedUser { user_id, blocked, revision }).await?;
    change.commit().await
}

pub async fn is_blocked(ledger: &Ledger, user: &UserId) -> Result<bool> {
    Ok(among(&mut *ledger.pool()?.acquire().await?, vec![user]).await?.contains(user))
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

/// Also says whether they are all, in place of those that the caller knows. That is so after an erasure, which can
/// leave no row with its user's id, and leaves one with an alias.
pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<(Vec<BlockedUser>, bool)> {
    let since = |revision| {
        sqlx::query_as::<_, BlockedUser>(sql!("SELECT * FROM blocked_users WHERE revision > $1")).bind(revision)
    };
    let changed = since(revision).fetch_all(ledger.pool()?).await?;
    if changed.iter().any(|row| row.user_id.is_alias()) {
        return Ok((since(0).fetch_all(ledger.pool()?).await?, true));
    }
    Ok((changed, false))
}

/// Which of these users are blocked. Those who were erased count as such.
pub(crate) async fn among(connection: &mut PgConnection, users: Vec<&UserId>) -> Result<HashSet<UserId>> {
    let mut blocked = HashSet::from_iter(users.iter().filter(|user| user.is_alias()).map(|user| (*user).clone()));
    // Most shops block nobody, and asking is cheaper than sending the users.
    let any = sqlx::query(sql!("SELECT FROM blocked_users WHERE blocked LIMIT 1"));
    if any.fetch_optional(&mut *connection).await?.is_some() {
        let listed = sqlx::query_scalar::<_, UserId>(sql!(
            "SELECT user_id FROM blocked_users WHERE blocked AND user_id = ANY($1)"
        ));
        blocked.extend(listed.bind(users).fetch_all(connection).await?);
    }
    Ok(blocked)
}
