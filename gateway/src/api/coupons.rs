use axum::Json;
use axum::extract::State;
use firstcome_common::coupon::life::CouponState;
use firstcome_common::coupon::{self, Coupon};
use firstcome_common::ids::{CampaignId, UserId};
use firstcome_common::page::{Page, Paging};

use super::user_claims::scope;
use crate::auth::{Caller, Reader};
use crate::export::{Listing, Wanted};
use crate::extract::{Path, Query, list_query};
use crate::problem::Result;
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

list_query!(WalletQuery { campaign: CampaignId, state: CouponState });

pub async fn wallet(
    State(app): State<App>,
    caller: Caller,
    Path(named): Path<UserId>,
    Query(WalletQuery { campaign, state, cursor, limit }): Query<WalletQuery>,
) -> Result<Json<Page<Coupon>>> {
    let scope = scope(app, &caller, named, campaign).await?;
    Ok(Json(coupon::read::wallet(&app.stores.ledger, &scope, state, &Paging::new(cursor, limit)?).await?))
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
        "round",
        "tier",
        "redeemed_at",
    ];

    fn write(&self, cells: &mut export::Cells) {
        let price = self.price.as_ref();
        cells.text(&self.code).text(&self.campaign).text(&self.user_id).text(self.state.as_str());
        cells.time(Some(self.issued_at)).time(self.expires_at).text(self.order_id.as_deref().unwrap_or(""));
        cells.number(price.map(|price| price.amount)).text(price.map_or("", |price| &price.currency));
        cells.number(price.map(|price| price.discount));
        cells.time(self.bucket.round).text(self.bucket.tier.as_deref().unwrap_or("")).time(self.redeemed_at);
    }
}
