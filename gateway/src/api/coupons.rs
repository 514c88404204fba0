use axum::Json;
use axum::extract::State;
use firstcome_common::coupon::{self, Coupon};
use firstcome_common::ids::{CampaignId, Code};
use firstcome_common::page::Page;
use firstcome_common::steering::{self, Imported};
use schemars::JsonSchema;
use serde::Deserialize;

use super::user_claims::UsersPage;
use crate::auth::{Admin, Reader};
use crate::export::{Listing, Wanted};
use crate::extract::{Path, Query};
use crate::problem::Result;
use crate::upload::Upload;
use crate::{App, export};

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(campaign): Path<CampaignId>,
    wanted: Wanted,
) -> Result<Listing<Coupon>> {
    app.view.rules(&campaign).await?;
    let fetch = move |paging| {
        let campaign = campaign.clone();
        async move { coupon::read::of_campaign(&app.stores.ledger, &campaign, &paging).await }
    };
    export::list(wanted, fetch).await
}

pub async fn wallet(State(app): State<App>, UsersPage(scope, paging): UsersPage) -> Result<Json<Page<Coupon>>> {
    Ok(Json(coupon::read::wallet(&app.stores.ledger, &scope, &paging).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The heading of the CSV column, if it is not `code`. With `header=absent`, its number.
    column: Option<String>,
}

pub async fn import(
    State(app): State<App>,
    _: Admin,
    Path(campaign): Path<CampaignId>,
    Query(Options { column }): Query<Options>,
    upload: Upload<Code>,
) -> Result<Json<Imported>> {
    Ok(Json(steering::import_codes(&app.stores, &campaign, upload.values(column)).await?))
}

impl export::Row for Coupon {
    const HEADER: &[&str] = &[
        "code",
        "campaign",
        "user_id",
        "state",
        "issued_at",
        "expires_at",
        "order_id",
        "amount",
        "currency",
        "discount",
    ];

    fn write(&self, cells: &mut export::Cells) {
        let price = self.price.as_ref();
        cells.text(&self.code).text(&self.campaign).text(&self.user_id).text(self.state.as_str());
        cells.time(Some(self.issued_at)).time(self.expires_at).text(self.order_id.as_deref().unwrap_or(""));
        cells.number(price.map(|price| price.amount)).text(price.map_or("", |price| &price.currency));
        cells.number(price.map(|price| price.discount));
    }
}
