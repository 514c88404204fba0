//! A campaign by day.

use axum::extract::State;
use firstcome_common::campaign::terms::Currency;
use firstcome_common::ids::CampaignId;
use firstcome_common::page::Paging;
use firstcome_common::report::{self, Day};
use firstcome_common::time::Zone;

use crate::App;
use crate::auth::Reader;
use crate::export::{self, Accept, Listing};
use crate::extract::{Path, Query, list_query};
use crate::problem::Result;

list_query!(ReportQuery { time_zone: Zone, currency: Currency });

pub async fn read(
    State(app): State<App>,
    _: Reader,
    Path(id): Path<CampaignId>,
    Query(ReportQuery { time_zone, currency, cursor, limit }): Query<ReportQuery>,
    accept: Accept,
) -> Result<Listing<Day>> {
    let fetch = move |paging| {
        let (id, zone, currency) = (id.clone(), time_zone.clone(), currency.clone());
        async move { report::by_day(&app.stores.ledger, &id, zone, currency, &paging).await }
    };
    export::list(accept.wanting(Paging::new(cursor, limit)?), fetch).await
}

impl export::Row for Day {
    const HEADER: &[&str] = &["day", "issued", "redeemed", "refunded", "discount"];

    fn write(&self, cells: &mut export::Cells) {
        cells.text(&self.day.to_string()).number(Some(self.issued)).number(Some(self.redeemed));
        cells.number(Some(self.refunded)).number(Some(self.discount));
    }
}
