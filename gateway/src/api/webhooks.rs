use axum::Json;
use axum::extract::State;
use firstcome_common::ids::EventId;
use firstcome_common::page::Page;
use firstcome_common::webhook::delivery::{self, Delivery};
use firstcome_common::webhook::{self, NewWebhook, Webhook};
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::App;
use crate::auth::Admin;
use crate::extract::{Body, Paged, Path};
use crate::problem::Result;
use crate::reply::{Created, Gone};

#[derive(Serialize, JsonSchema)]
pub struct WithSecret {
    secret: String,
    #[serde(flatten)]
    webhook: Webhook,
}

pub async fn create(
    State(app): State<App>,
    Admin(staff): Admin,
    Body(new): Body<NewWebhook>,
) -> Result<Created<WithSecret>> {
    let webhook = webhook::create(&staff.stores.ledger, &app.destinations, new).await?;
    Ok(Created(WithSecret { secret: webhook.secret.clone(), webhook }))
}

pub async fn list(State(app): State<App>, _: Admin, Paged(paging): Paged) -> Result<Json<Page<Webhook>>> {
    Ok(Json(webhook::list(&app.stores.ledger, &paging).await?))
}

pub async fn read(State(app): State<App>, _: Admin, Path(id): Path<Uuid>) -> Result<Json<Webhook>> {
    Ok(Json(webhook::get(&app.stores.ledger, id).await?))
}

pub async fn edit(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(id): Path<Uuid>,
    Body(edit): Body<webhook::Edit>,
) -> Result<Json<Webhook>> {
    Ok(Json(webhook::edit(&staff.stores.ledger, &app.destinations, id, edit).await?))
}

pub async fn rotate(Admin(staff): Admin, Path(id): Path<Uuid>) -> Result<Json<WithSecret>> {
    let webhook = webhook::rotate(&staff.stores.ledger, id).await?;
    Ok(Json(WithSecret { secret: webhook.secret.clone(), webhook }))
}

pub async fn delete(Admin(staff): Admin, Path(id): Path<Uuid>) -> Result<Gone> {
    webhook::delete(&staff.stores.ledger, id).await?;
    Ok(Gone)
}

pub async fn deliveries(
    State(app): State<App>,
    _: Admin,
    Path(id): Path<Uuid>,
    Paged(paging): Paged,
) -> Result<Json<Page<Delivery>>> {
    Ok(Json(delivery::list(&app.stores.ledger, id, &paging).await?))
}

pub async fn resend(
    State(app): State<App>,
    _: Admin,
    Path((id, event)): Path<(Uuid, EventId)>,
) -> Result<Json<Delivery>> {
    Ok(Json(delivery::resend(&app.stores.ledger, id, &event).await?))
}
