//! Webhooks, to the Standard Webhooks specification. Workers do the sending.

pub mod delivery;
pub mod destination;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use self::destination::Destinations;
use crate::connect::postgres::sql;
use crate::event::EventType;
use crate::ledger::{Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::Time;
use crate::{Error, Result};

const MAX_WEBHOOKS: i64 = 100;
const SECRET_PREFIX: &str = "whsec_";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    url: String,
    events: Vec<EventType>,
}

#[derive(Clone, Serialize, sqlx::FromRow, JsonSchema)]
pub struct Webhook {
    pub id: Uuid,
    pub url: String,
    pub events: Vec<String>,
    /// `firstcome fork` turns a copy's webhooks off.
    pub enabled: bool,
    #[serde(skip)]
    pub secret: String,
    pub created_at: Time,
}

impl Webhook {
    /// The `webhook-signature` header.
    pub fn sign(&self, message_id: &str, timestamp: i64, payload: &str) -> String {
        let key = BASE64_STANDARD.decode(self.secret.trim_start_matches(SECRET_PREFIX)).unwrap_or_default();
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, &key),
            format!("{message_id}.{timestamp}.{payload}").as_bytes(),
        );
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}

pub async fn create(ledger: &Ledger, destinations: &Destinations, new: NewWebhook) -> Result<Webhook> {
    if new.events.is_empty() {
        return Err(Error::Invalid("events must name at least one, such as coupon.issued".into()));
    }
    let url = destinations.admit(&new.url).await?;
    let events: std::collections::BTreeSet<_> = new.events.iter().map(|event| event.as_str()).collect();
    let mut change = ledger.change().await?;
    let webhook = sqlx::query_as(sql!(
        "INSERT INTO webhooks SELECT $1, $2, $3, $4, now() WHERE (SELECT count(*) FROM webhooks) < $5 RETURNING *"
    ))
    .bind(Uuid::new_v4())
    .bind(url.as_str())
    .bind(Vec::from_iter(events))
    .bind(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>())))
    .bind(MAX_WEBHOOKS)
    .fetch_optional(&mut *change)
    .await?;
    change.commit().await?;
    webhook.ok_or_else(|| Error::Conflict(format!("there are {MAX_WEBHOOKS} webhooks already, which is the limit")))
}

pub async fn get(ledger: &Ledger, id: Uuid) -> Result<Webhook> {
    let found =
        sqlx::query_as(sql!("SELECT * FROM webhooks WHERE id = $1")).bind(id).fetch_optional(ledger.pool()?).await?;
    found.ok_or_else(|| Error::NotFound(format!("there is no webhook {id}")))
}

pub async fn list(ledger: &Ledger, paging: &Paging) -> Result<Page<Webhook>> {
    let query = sqlx::query_as(sql!("SELECT * FROM webhooks WHERE id > $1 ORDER BY id LIMIT $2"));
    let query = query.bind(paging.after::<Uuid>()?.unwrap_or_default()).bind(paging.fetch());
    Ok(paging.page(query.fetch_all(ledger.pool()?).await?, |webhook: &Webhook| webhook.id))
}

/// Its deliveries go with it.
pub async fn delete(ledger: &Ledger, id: Uuid) -> Result<()> {
    get(ledger, id).await?;
    let mut change = ledger.change().await?;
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
