use std::borrow::Cow;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use firstcome_common::coupon::{self, Coupon};
use firstcome_common::ids::CampaignId;
use firstcome_common::time::rfc3339;

use crate::auth::Reader;
use crate::extract::{Paged, Path};
use crate::problem::Result;
use crate::{App, export};

pub async fn list(
    State(app): State<App>,
    _: Reader,
    Path(campaign): Path<CampaignId>,
    Paged(paging): Paged,
    headers: HeaderMap,
) -> Result<Response> {
    app.view.rules(&campaign).await?;
    let fetch = move |paging| {
        let campaign = campaign.clone();
        async move { coupon::list(&app.stores.ledger, &campaign, &paging).await }
    };
    if export::is_wanted(&headers) { export::csv(fetch).await } else { Ok(Json(fetch(paging).await?).into_response()) }
}

impl export::Row for Coupon {
    const HEADER: &[&str] = &["code", "campaign", "user_id", "state", "issued_at", "expires_at"];

    fn cells(&self) -> impl IntoIterator<Item = Cow<'_, str>> {
        let text = [&*self.code, &self.campaign, &self.user_id, self.state.as_str()].map(Cow::from);
        text.into_iter()
            .chain([Some(self.issued_at), self.expires_at].map(|time| time.map(rfc3339).unwrap_or_default().into()))
    }
}
