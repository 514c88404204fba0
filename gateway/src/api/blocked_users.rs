use axum::Json;
use axum::extract::State;
use firstcome_common::access::block;
use firstcome_common::ids::UserId;
use firstcome_common::page::Page;
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::{Reader, Support};
use crate::extract::{Paged, Path};
use crate::problem::Result;
use crate::reply::Gone;

#[derive(Serialize, JsonSchema)]
pub struct BlockedUser {
    user_id: UserId,
}

pub async fn block(Support(staff): Support, Path(user_id): Path<UserId>) -> Result<Json<BlockedUser>> {
    block::set(&staff.stores.ledger, user_id.clone(), true).await?;
    Ok(Json(BlockedUser { user_id }))
}

pub async fn unblock(Support(staff): Support, Path(user_id): Path<UserId>) -> Result<Gone> {
    block::set(&staff.stores.ledger, user_id, false).await?;
    Ok(Gone)
}

pub async fn list(State(app): State<App>, _: Reader, Paged(paging): Paged) -> Result<Json<Page<BlockedUser>>> {
    Ok(Json(block::list(&app.stores.ledger, &paging).await?.map(|user_id| BlockedUser { user_id })))
}

#[derive(Serialize, JsonSchema)]
pub struct User {
    user_id: UserId,
    blocked: bool,
}

pub async fn read(State(app): State<App>, _: Reader, Path(user_id): Path<UserId>) -> Result<Json<User>> {
    Ok(Json(User { blocked: block::is_blocked(&app.stores.ledger, &user_id).await?, user_id }))
}
