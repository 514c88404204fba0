//! Pools of codes.

use axum::Json;
use axum::extract::State;
use firstcome_common::coupon::pool::{self, PoolCode};
use firstcome_common::ids::{CampaignId, Code};
use firstcome_common::steering::{self, CodesAdded};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::auth::Admin;
use crate::export::{Listing, Wanted};
use crate::extract::{IdempotencyKey, Path, Query};
use crate::problem::Result;
use crate::reply::Gone;
use crate::upload::Upload;
use crate::{App, export};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The heading of the CSV column, if it is not `code`. With `header=absent`, its number.
    column: Option<String>,
}

pub async fn add(
    Admin(staff): Admin,
    Path(campaign): Path<CampaignId>,
    Query(Options { column }): Query<Options>,
    IdempotencyKey(key): IdempotencyKey,
    upload: Upload<Code>,
) -> Result<Json<CodesAdded>> {
    let mut codes = upload.values(column);
    let first = codes.try_next().await?;
    Ok(Json(match (first, upload.option()?) {
        (None, Some(count)) => steering::generate_codes(&staff.stores, &campaign, count, key).await?,
        (first, _) => {
            steering::import_codes(&staff.stores, &campaign, stream::iter(first.map(Ok)).chain(codes)).await?
        }
    }))
}

/// Only for an admin, because whoever knows a bearer code can have its coupon.
pub async fn list(
    State(app): State<App>,
    _: Admin,
    Path(campaign): Path<CampaignId>,
    wanted: Wanted,
) -> Result<Listing<PoolCode>> {
    app.view.rules(&campaign).await?;
    let fetch = move |paging| {
        let campaign = campaign.clone();
        async move { pool::list(&app.stores.ledger, &campaign, &paging).await }
    };
    export::list(wanted, fetch).await
}

impl export::Row for PoolCode {
    const HEADER: &[&str] = &["code", "state"];

    fn write(&self, cells: &mut export::Cells) {
        cells.text(&self.code).text(self.state.as_str());
    }
}

pub async fn remove(Admin(staff): Admin, Path(campaign): Path<CampaignId>) -> Result<Gone> {
    steering::remove_codes(&staff.stores, &campaign).await?;
    Ok(Gone)
}
