use axum::Json;
use axum::extract::State;
use firstcome_common::access::key::Role;
use firstcome_common::ids::UserId;
use firstcome_common::search::{self, Match};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::auth::Reader;
use crate::extract::Query;
use crate::problem::Result;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// A user, a code, an order or a hold, or a part of a campaign's, an inventory's or a queue's name.
    text: UserId,
}

#[derive(Serialize, JsonSchema)]
pub struct Matches {
    /// At most 20 of a kind.
    data: Vec<Match>,
}

pub async fn find(
    State(app): State<App>,
    Reader(caller): Reader,
    Query(SearchQuery { text }): Query<SearchQuery>,
) -> Result<Json<Matches>> {
    let mut data = search::find(&app.stores.ledger, &text).await?;
    // Or a key that may only read could guess at bearer codes without a limit.
    if caller.require(Role::Support).is_ok() {
        data.extend(search::unclaimed_code(&app.stores.ledger, &text).await?);
    }
    Ok(Json(Matches { data }))
}
