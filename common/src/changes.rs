//! Who changed what. An entry is a fact of the transaction that made its change, so neither exists without the other.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::Result;
use crate::connect::postgres::sql;
use crate::ledger::{Change, Fact, Ledger};
use crate::page::{Page, Paging};
use crate::time::{self, Time};

/// The actor who has the admin key of the settings.
pub const ADMIN: &str = "admin";
pub(crate) const ITSELF: &str = "firstcome";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Actor {
    /// A key's, `admin`, or `firstcome`.
    #[sqlx(rename = "actor")]
    id: String,
    #[sqlx(rename = "actor_name")]
    name: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Difference {
    /// Such as `campaign.updated`.
    action: String,
    /// The id of what was changed.
    subject: String,
    /// Only the fields that changed. It is `null` for something new.
    #[sqlx(json(nullable))]
    before: Option<Map<String, Value>>,
    /// It is `null` for something that is gone.
    #[sqlx(json(nullable))]
    after: Option<Map<String, Value>>,
}

impl Difference {
    /// Of two objects, either of which may be null. `None` if they are the same.
    pub(crate) fn between(action: &str, subject: &str, before: &Value, after: &Value) -> Option<Self> {
        let names = || [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        let changed = || names().filter(|name| before[*name] != after[*name]);
        let part =
            |of: &Value| of.is_object().then(|| changed().map(|name| (name.clone(), of[name].clone())).collect());
        let difference =
            Self { action: action.into(), subject: subject.into(), before: part(before), after: part(after) };
        (difference.before != difference.after).then_some(difference)
    }
}

#[derive(Serialize, JsonSchema, sqlx::FromRow)]
#[schemars(rename = "Change")]
pub struct Entry {
    id: Uuid,
    at: Time,
    #[sqlx(flatten)]
    actor: Actor,
    #[sqlx(flatten)]
    #[serde(flatten)]
    difference: Difference,
}

#[derive(Serialize, Deserialize)]
pub struct Logged {
    at: Time,
    actor: Actor,
    differences: Vec<(Uuid, Difference)>,
}

impl Fact for Logged {
    const KIND: &str = "logged";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let store = sqlx::query(sql!(
            "INSERT INTO changes SELECT $1, (pair ->> 0)::uuid, $2, $3, given.* FROM jsonb_array_elements($4) pair,
                 jsonb_to_record(pair -> 1) AS given(action text, subject text, before jsonb, after jsonb)"
        ));
        let store = store.bind(self.at).bind(&self.actor.id).bind(&self.actor.name).bind(Json(&self.differences));
        Ok(store.execute(connection).await.map(drop)?)
    }
}

/// In the name of whoever the transaction is for. If that is nobody, it is not logged.
pub(crate) async fn log(change: &mut Change, action: &str, subject: &str, before: Value, after: Value) -> Result<()> {
    let Some(actor) = change.actor.clone() else { return Ok(()) };
    let Some(difference) = Difference::between(action, subject, &before, &after) else { return Ok(()) };
    log_for(change, &actor, vec![difference]).await
}

/// Each comes with its actor.
pub(crate) async fn log_all(change: &mut Change, differences: Vec<(String, Difference)>) -> Result<()> {
    let mut by_actor = HashMap::<_, Vec<_>>::new();
    differences.into_iter().for_each(|(actor, difference)| by_actor.entry(actor).or_default().push(difference));
    for (actor, differences) in by_actor {
        log_for(change, &actor, differences).await?;
    }
    Ok(())
}

async fn log_for(change: &mut Change, actor: &str, differences: Vec<Difference>) -> Result<()> {
    let name = match actor.parse::<Uuid>() {
        Ok(key) => {
            let name = sqlx::query_scalar(sql!("SELECT (SELECT name FROM api_keys WHERE id = $1)")).bind(key);
            name.fetch_one(&mut **change).await?
        }
        Err(_) => Some(actor.into()),
    };
    let differences = differences.into_iter().map(|difference| (Uuid::now_v7(), difference)).collect();
    change.record(&Logged { at: time::now(), actor: Actor { id: actor.into(), name }, differences }).await
}

/// Newest first.
pub async fn list(ledger: &Ledger, actor: Option<&str>, subject: Option<&str>, paging: &Paging) -> Result<Page<Entry>> {
    let (at, id) =
        paging.after::<(time::GivenTime, Uuid)>()?.map_or((time::LATEST, Uuid::max()), |(at, id)| (at.get(), id));
    let entries = sqlx::query_as(sql!(
        "SELECT * FROM changes
         WHERE ($1::text IS NULL OR actor = $1) AND ($2::text IS NULL OR subject = $2) AND (at, id) < ($3, $4)
         ORDER BY at DESC, id DESC LIMIT $5"
    ));
    // Planned each time, as the index to use depends on which filters there are.
    let entries = entries.persistent(false).bind(actor).bind(subject).bind(at).bind(id).bind(paging.fetch());
    Ok(paging.page(entries.fetch_all(ledger.pool()?).await?, |entry: &Entry| (entry.at, entry.id)))
}
