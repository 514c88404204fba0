use axum::Json;
use axum::extract::State;
use firstcome_common::ids::UserId;
use firstcome_common::{Stores, erasure};
use schemars::JsonSchema;
use serde::Serialize;

use crate::App;
use crate::auth::Admin;
use crate::batcher::Batcher;
use crate::extract::Path;
use crate::problem::Result;

/// Those who wait share one look through the gates and the audiences.
pub type ErasureBatcher = Batcher<(UserId, String), ()>;

pub fn erasure_batcher(stores: &Stores) -> ErasureBatcher {
    Batcher::on(stores.clone(), |stores, users| async move {
        erasure::erase(&stores, &users).await.map(|()| vec![(); users.len()])
    })
}

#[derive(Serialize, JsonSchema)]
pub struct ErasedUser {
    user_id: UserId,
}

pub async fn erase(
    State(app): State<App>,
    Admin(staff): Admin,
    Path(user_id): Path<UserId>,
) -> Result<Json<ErasedUser>> {
    app.erasures.ask((user_id.clone(), staff.caller.name())).await.map(|()| Json(ErasedUser { user_id }))
}
