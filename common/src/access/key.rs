//! Revocable keys for servers and operators. Only a key's digest is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::changes;
use crate::connect::postgres::sql;
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::text::{MAX_NAME_BYTES, check_line, words};
use crate::time::{self, Time};
use crate::{Error, Result, random_secret, sha256};

/// Tells a key from a user's token, and lets secret scanners find one that leaked.
pub const KEY_PREFIX: &str = "fck_";

words!(
    /// Every role may read. `support` also blocks users and corrects coupons, `server` claims and sells, and `admin` does all.
    Role { Read = "read", Support = "support", Server = "server", Admin = "admin" }
);

impl Role {
    pub fn includes(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || needed == Self::Read
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct ApiKey {
    pub id: Uuid,
    pub name: Option<String>,
    pub role: Role,
    pub digest: String,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
    pub revision: i64,
}

impl Fact for ApiKey {
    const KIND: &str = "key";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!(
            "INSERT INTO api_keys SELECT * FROM jsonb_populate_record(NULL::api_keys, $1)
             ON CONFLICT (id) DO UPDATE SET revoked_at = excluded.revoked_at, revision = excluded.revision"
        ))
        .bind(sqlx::types::Json(self))
        .execute(connection)
        .await?;
        Ok(())
    }
}

impl ApiKey {
    fn definition(&self) -> Value {
        if self.revoked_at.is_some() { Value::Null } else { json!({ "name": self.name, "role": self.role }) }
    }
}

pub fn digest_of(secret: &str) -> String {
    hex::encode(sha256(secret))
}

/// The stored key, and its secret.
pub async fn create(ledger: &Ledger, role: Role, name: Option<String>) -> Result<(ApiKey, String)> {
    name.as_deref().map(|name| check_line("name", name, MAX_NAME_BYTES)).transpose()?;
    let secret = format!("{KEY_PREFIX}{}", random_secret());
    let mut change = ledger.change().await?;
    let (id, digest, revision) = (Uuid::new_v4(), digest_of(&secret), change.next_revision().await?);
    let key = ApiKey { id, name, role, digest, created_at: time::now(), revoked_at: None, revision };
    change.record(&key).await?;
    changes::log(&mut change, "key.created", &id.to_string(), Value::Null, key.definition()).await?;
    change.commit().await?;
    Ok((key, secret))
}

pub async fn revoke(ledger: &Ledger, id: Uuid) -> Result<()> {
    let mut change = ledger.change().await?;
    let revision = change.next_revision().await?;
    let key: ApiKey = sqlx::query_as(sql!("SELECT * FROM api_keys WHERE id = $1"))
        .bind(id)
        .fetch_optional(&mut *change)
        .await?
        .ok_or_else(|| Error::NotFound(format!("there is no key with the id {id}")))?;
    changes::log(&mut change, "key.revoked", &id.to_string(), key.definition(), Value::Null).await?;
    let revoked_at = key.revoked_at.or_else(|| Some(time::now()));
    change.record(&ApiKey { revoked_at, revision, ..key }).await?;
    change.commit().await
}

pub async fn name(ledger: &Ledger, id: Uuid) -> Result<Option<String>> {
    Ok(sqlx::query_scalar(sql!("SELECT name FROM api_keys WHERE id = $1")).bind(id).fetch_one(ledger.pool()?).await?)
}

/// The keys that still work.
pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<ApiKey>> {
    let keys = sqlx::query_as(sql!("SELECT * FROM api_keys WHERE revoked_at IS NULL AND id > $1 ORDER BY id LIMIT $2"))
        .bind(paging.after::<Uuid>()?.unwrap_or_default())
        .bind(paging.fetch())
        .fetch_all(ledger.pool()?)
        .await?;
    Ok(paging.page(keys, |key: &ApiKey| key.id))
}

pub async fn changed_since(ledger: &Ledger, revision: i64) -> Result<Vec<ApiKey>> {
    let changed = sqlx::query_as(sql!("SELECT * FROM api_keys WHERE revision > $1")).bind(revision);
    Ok(changed.fetch_all(ledger.pool()?).await?)
}
