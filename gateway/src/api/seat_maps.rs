//! The two large answers about an inventory that every visitor asks for.

use std::marker::PhantomData;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY};
use axum::response::{IntoResponse, Response};
use firstcome_common::ids::{InventoryId, Label};
use firstcome_common::inventory::Inventory;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::App;
use crate::auth::OptionalCaller;
use crate::compressed::takes_gzip;
use crate::extract::{Path, Query};
use crate::openapi::{Describe, Operation};
use crate::problem::Result;
use crate::seat_map::{Availability, Plan, SeatMap};

pub struct MapAnswer<T>(Response, PhantomData<T>);

/// Other parameters, such as those that get past a cache, are ignored.
#[derive(Deserialize, JsonSchema)]
pub struct SectionQuery {
    section: Option<Label>,
}

pub async fn availability(
    State(app): State<App>,
    Path(id): Path<InventoryId>,
    Query(SectionQuery { section }): Query<SectionQuery>,
    caller: OptionalCaller,
) -> Result<MapAnswer<Availability<'static>>> {
    answer(app, &id, &caller, async { app.inventories.of(&app.stores.ledger, &id).map(section).await }).await
}

pub async fn plan(
    State(app): State<App>,
    Path(id): Path<InventoryId>,
    caller: OptionalCaller,
) -> Result<MapAnswer<Plan>> {
    answer(app, &id, &caller, async { app.inventories.of(&app.stores.ledger, &id).plan().await }).await
}

async fn answer<T>(
    app: App,
    id: &InventoryId,
    caller: &OptionalCaller,
    map: impl Future<Output = Result<SeatMap>>,
) -> Result<MapAnswer<T>> {
    let (_, caching) =
        caller.admit(app, app.view.inventory(id).await, |rules| rules.access, || Inventory::not_found(id)).await?;
    let (map, is_gzip) = (map.await?, takes_gzip(caller.headers()));
    let tag = if is_gzip { format!("W/{}", map.tag) } else { map.tag.clone() };
    let headers =
        [(ETAG, &*tag), (CACHE_CONTROL, caching), (CONTENT_TYPE, "application/json"), (VARY, "accept-encoding")];
    let mut known_tags = caller.headers().get_all(IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    let response = match known_tags.any(|tags| tags.contains(&map.tag)) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false if is_gzip => (headers, [(CONTENT_ENCODING, "gzip")], map.gzipped().await).into_response(),
        false => (headers, map.body()).into_response(),
    };
    Ok(MapAnswer(response, PhantomData))
}

impl<T> IntoResponse for MapAnswer<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: JsonSchema> Describe for MapAnswer<T> {
    fn describe(operation: &mut Operation) {
        operation.header("If-None-Match", "The ETag of the answer that the caller has");
        let answer = operation.answer::<T>(200, "In gzip, if `Accept-Encoding` has that");
        answer["headers"]["ETag"]["schema"]["type"] = "string".into();
        operation.empty_answer(304, "Nothing has changed");
    }
}
