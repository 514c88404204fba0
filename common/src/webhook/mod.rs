//! Webhooks, to the Standard Webhooks specification. Workers do the sending.

pub mod delivery;
pub mod destination;
pub mod receiver;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::OptionFuture;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use sqlx::{PgConnection, Postgres};
use uuid::Uuid;

use self::destination::Destinations;
use crate::connect::postgres::sql;
use crate::event::EventType;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::{self, Time};
use crate::{Error, Result, changes};

const MAX_WEBHOOKS: i64 = 100;
const OLD_SECRET_SIGNS: chrono::TimeDelta = chrono::TimeDelta::days(1);
const SECRET_PREFIX: &str = "whsec_";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: String,
    events: Vec<EventType>,
}

/// Fields that are left out stay as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WebhookEdit")]
pub struct Edit {
    url: Option<String>,
    events: Option<Vec<EventType>>,
    enabled: Option<bool>,
}

#[derive(Clone, Serialize, sqlx::FromRow, JsonSchema)]
pub struct Webhook {
    pub id: Uuid,
    pub url: String,
    pub events: Vec<String>,
    /// An answer of 410 turns it off, and so does `firstcome fork` for a copy.
    pub enabled: bool,
    /// Nothing is sent until then, as the receiver has asked or has been failing.
    backing_off_until: Option<Time>,
    #[serde(skip)]
    backoffs: i32,
    #[serde(skip)]
    old_secret: Option<String>,
    #[serde(skip)]
    old_secret_until: Option<Time>,
    #[serde(skip)]
    pub secret: String,
    pub created_at: Time,
}

impl Webhook {
    /// The `webhook-signature` header.
    pub fn sign(&self, message_id: &str, timestamp: i64, payload: &str) -> String {
        let signature = |secret: &String| {
            let key = BASE64_STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX)).unwrap_or_default();
            let message = format!("{message_id}.{timestamp}.{payload}");
            format!(
                "v1,{}",
                BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), message.as_bytes()))
            )
        };
        let old = self.old_secret.as_ref().filter(|_| self.old_secret_until > Some(time::now()));
        Vec::from_iter([&self.secret].into_iter().chain(old).map(signature)).join(" ")
    }

    /// For the log of changes. A URL's path and query can be secrets, so a digest stands for them.
    fn definition(&self) -> Value {
        let origin = url::Url::parse(&self.url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        let url = format!("{origin}/...{}", hex::encode(&crate::sha256(&self.url)[..4]));
        json!({ "url": url, "events": self.events, "enabled": self.enabled, "old_secret_until": self.old_secret_until })
    }
}

fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

fn names(events: &[EventType]) -> Result<Vec<&'static str>> {
    if events.is_empty() {
        return Err(Error::Invalid("events must name at least one, such as coupon.issued".into()));
    }
    Ok(Vec::from_iter(std::collections::BTreeSet::from_iter(events.iter().map(|event| event.as_str()))))
}

pub async fn create(ledger: &Ledger, destinations: &Destinations, new: NewWebhook) -> Result<Webhook> {
    let (events, url) = (names(&new.events)?, destinations.admit(&new.url).await?);
    let mut change = ledger.change().await?;
    let webhook: Option<Webhook> = sqlx::query_as(sql!(
        "INSERT INTO webhooks SELECT $1, $2, $3, $4, now() WHERE (SELECT count(*) FROM webhooks) < $5 RETURNING *"
    ))
    .bind(Uuid::new_v4())
    .bind(url.as_str())
    .bind(events)
    .bind(new_secret())
    .bind(MAX_WEBHOOKS)
    .fetch_optional(&mut *change)
    .await?;
    let webhook = webhook
        .ok_or_else(|| Error::Conflict(format!("there are {MAX_WEBHOOKS} webhooks already, which is the limit")))?;
    changes::log(&mut change, "webhook.created", &webhook.id.to_string(), Value::Null, webhook.definition()).await?;
    change.commit().await.map(|()| webhook)
}

/// Ends any backing off, and what is pending is due at once.
pub async fn edit(ledger: &Ledger, destinations: &Destinations, id: Uuid, edit: Edit) -> Result<Webhook> {
    let events = edit.events.as_deref().map(names).transpose()?;
    let url = OptionFuture::from(edit.url.as_ref().map(|url| destinations.admit(url))).await.transpose()?;
    let update = sqlx::query_as(sql!(
        "WITH due AS (UPDATE deliveries SET next_try_at = now() WHERE webhook = $1 AND state = 'pending' AND failures > 0 AND next_try_at > now())
         UPDATE webhooks SET url = coalesce($2, url), events = coalesce($3, events), enabled = coalesce($4, enabled),
             backoffs = 0, backing_off_until = NULL
         WHERE id = $1 RETURNING *"
    ));
    update_logged(
        ledger,
        id,
        "webhook.updated",
        update.bind(id).bind(url.map(String::from)).bind(events).bind(edit.enabled),
    )
    .await
}

pub async fn rotate(ledger: &Ledger, id: Uuid) -> Result<Webhook> {
    let update = sqlx::query_as(sql!(
        "UPDATE webhooks SET secret = $2, old_secret = secret, old_secret_until = $3 WHERE id = $1 RETURNING *"
    ));
    update_logged(
        ledger,
        id,
        "webhook.rotated",
        update.bind(id).bind(new_secret()).bind(time::now() + OLD_SECRET_SIGNS),
    )
    .await
}

async fn turn_off(ledger: &Ledger, Webhook { id, url, .. }: &Webhook) -> Result<()> {
    let update = sqlx::query_as(sql!("UPDATE webhooks SET enabled = enabled AND url <> $2 WHERE id = $1 RETURNING *"));
    update_logged(&ledger.acting_for(changes::ITSELF), *id, "webhook.updated", update.bind(id).bind(url))
        .await
        .map(drop)
}

async fn update_logged(
    ledger: &Ledger,
    id: Uuid,
    action: &str,
    update: QueryAs<'_, Postgres, Webhook, PgArguments>,
) -> Result<Webhook> {
    let mut change = ledger.change().await?;
    let before = lock(&mut change, id).await?;
    let after = update.fetch_one(&mut *change).await?;
    changes::log(&mut change, action, &id.to_string(), before.definition(), after.definition()).await?;
    change.commit().await.map(|()| after)
}

async fn lock(change: &mut Change, id: Uuid) -> Result<Webhook> {
    let found = sqlx::query_as(sql!("SELECT * FROM webhooks WHERE id = $1 FOR NO KEY UPDATE")).bind(id);
    found.fetch_optional(&mut **change).await?.ok_or_else(|| not_found(id))
}

pub async fn get(ledger: &Ledger, id: Uuid) -> Result<Webhook> {
    let found = sqlx::query_as(sql!("SELECT * FROM webhooks WHERE id = $1")).bind(id);
    found.fetch_optional(ledger.pool()?).await?.ok_or_else(|| not_found(id))
}

fn not_found(id: Uuid) -> Error {
    Error::NotFound(format!("there is no webhook {id}"))
}

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<Webhook>> {
    let query = sqlx::query_as(sql!("SELECT * FROM webhooks WHERE id > $1 ORDER BY id LIMIT $2"));
    let query = query.bind(paging.after::<Uuid>()?.unwrap_or_default()).bind(paging.fetch());
    Ok(paging.page(query.fetch_all(ledger.pool()?).await?, |webhook: &Webhook| webhook.id))
}

/// Its deliveries go with it.
pub async fn delete(ledger: &Ledger, id: Uuid) -> Result<()> {
    let mut change = ledger.change().await?;
    let before = lock(&mut change, id).await?.definition();
    changes::log(&mut change, "webhook.deleted", &id.to_string(), before, Value::Null).await?;
    change.record(&WebhookDeleted(id)).await?;
    change.commit().await
}

/// A webhook is no fact, because it has a secret. Its end is one, so that no backup revives it.
#[derive(Serialize, Deserialize)]
pub struct WebhookDeleted(Uuid);

impl Fact for WebhookDeleted {
    const KIND: &str = "webhook_deleted";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        sqlx::query(sql!("DELETE FROM webhooks WHERE id = $1")).bind(self.0).execute(connection).await?;
        Ok(())
    }
}
