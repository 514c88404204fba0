use axum::Json;
use axum::extract::State;
use firstcome_common::changes::{self, Entry};
use firstcome_common::ids::UserId;
use firstcome_common::page::{Page, Paging};

use crate::App;
use crate::auth::Admin;
use crate::extract::{Query, list_query};
use crate::problem::Result;

// No id has a wider form than a user's.
list_query!(ChangesQuery { actor: UserId, subject: UserId });

pub async fn list(
    State(app): State<App>,
    _: Admin,
    Query(ChangesQuery { actor, subject, cursor, limit }): Query<ChangesQuery>,
) -> Result<Json<Page<Entry>>> {
    Ok(Json(
        changes::list(&app.stores.ledger, actor.as_deref(), subject.as_deref(), &Paging::new(cursor, limit)?).await?,
    ))
}
