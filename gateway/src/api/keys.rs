use std::time::Duration;

use axum::Json;
use axum::extract::State;
use firstcome_common::Server;
use firstcome_common::access::key::{self, ApiKey, Role};
use firstcome_common::page::Page;
use firstcome_common::time::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::App;
use crate::auth::{Admin, Caller, Reader};
use crate::extract::{Body, Paged, Path};
use crate::problem::{Problem, Result};
use crate::reply::{Created, Gone};

const NAME_WAIT: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyIn {
    role: Role,
    #[schemars(pattern(firstcome_common::text::LINE_PATTERN), length(max = firstcome_common::text::MAX_NAME_BYTES))]
    name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Key")]
pub struct KeyOut {
    id: Uuid,
    name: Option<String>,
    role: Role,
    created_at: Time,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl From<ApiKey> for KeyOut {
    fn from(ApiKey { id, name, role, created_at, .. }: ApiKey) -> Self {
        Self { id, name, role, created_at, key: None }
    }
}

pub async fn create(Admin(staff): Admin, Body(new): Body<KeyIn>) -> Result<Created<KeyOut>> {
    let (stored, secret) = key::create(&staff.stores.ledger, new.role, new.name).await?;
    Ok(Created(KeyOut { key: Some(secret), ..stored.into() }))
}

pub async fn list(State(app): State<App>, _: Admin, Paged(paging): Paged) -> Result<Json<Page<KeyOut>>> {
    Ok(Json(key::list(&app.stores.ledger, &paging).await?.map(KeyOut::from)))
}

pub async fn revoke(Admin(staff): Admin, Path(id): Path<Uuid>) -> Result<Gone> {
    key::revoke(&staff.stores.ledger, id).await?;
    Ok(Gone)
}

#[derive(Serialize, JsonSchema)]
pub struct OwnKey {
    /// `admin` for FIRSTCOME_ADMIN_KEY.
    id: String,
    name: Option<String>,
    role: Role,
}

/// It does without the name while PostgreSQL is away, so that staff can sign in to see that.
pub async fn own(State(app): State<App>, Reader(caller): Reader) -> Result<Json<OwnKey>> {
    let Caller::Key(role, id) = caller else { return Err(Problem::forbidden("this is for keys")) };
    let name = match id {
        Some(id) => Server::Postgres.within(NAME_WAIT, key::name(&app.stores.ledger, id)).await.ok().flatten(),
        None => None,
    };
    Ok(Json(OwnKey { id: caller.name(), name, role }))
}
