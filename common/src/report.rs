//! What a campaign did on each day, from counts by the quarter of an hour.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::campaign::store;
use crate::campaign::terms::Currency;
use crate::connect::postgres::sql;
use crate::coupon::balance::Balances;
use crate::ids::CampaignId;
use crate::ledger::Ledger;
use crate::page::{Page, Paging};
use crate::time::{Time, Zone};
use crate::{Error, Result};

/// Everything counts on the day that it was done, so a past day never changes.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[schemars(rename = "ReportDay")]
pub struct Day {
    pub day: NaiveDate,
    pub issued: i64,
    pub redeemed: i64,
    /// Coupons that went back to their users.
    pub refunded: i64,
    /// Given by that day's redemptions, less what its refunds took back, so it can be negative.
    pub discount: i64,
}

/// From the first day on which anything happened to the last. Without a zone, it is the campaign's or else UTC.
pub async fn by_day(
    ledger: &Ledger,
    id: &CampaignId,
    zone: Option<Zone>,
    currency: Option<Currency>,
    paging: &Paging,
) -> Result<Page<Day>> {
    let zone = zone.or(store::get(ledger, id).await?.terms.time_zone);
    let currencies = Balances::now(ledger, &[id]).await?.given_away(id);
    if currency.is_none() && currencies.len() > 1 {
        let names = Vec::from_iter(currencies.keys().map(|currency| &**currency)).join(", ");
        return Err(Error::Invalid(format!("the coupons were spent in {names}: choose one with `currency`")));
    }
    let quarters = sqlx::query_as(sql!(
        "SELECT quarter, issued, 0::bigint, 0::bigint, 0::bigint FROM issuing WHERE campaign = $1
         UNION ALL SELECT created_at, (reasons ->> 'added')::bigint, 0, 0, 0 FROM imports
             WHERE campaign = $1 AND reasons ? 'added'
         UNION ALL SELECT quarter, 0, redeemed, refunded, greatest(least(discount, 9e18), -9e18)::bigint FROM spending
             WHERE campaign = $1 AND currency = coalesce($2, currency)"
    ));
    let quarters: Vec<(Time, i64, i64, i64, i64)> = quarters.bind(id).bind(currency).fetch_all(ledger.pool()?).await?;

    let mut days = BTreeMap::<_, Day>::new();
    for (at, issued, redeemed, refunded, discount) in quarters {
        let day = days.entry(zone.as_ref().map_or(at.date_naive(), |zone| zone.day_of(at))).or_default();
        (day.issued, day.redeemed, day.refunded) =
            (day.issued + issued, day.redeemed + redeemed, day.refunded + refunded);
        day.discount = day.discount.saturating_add(discount);
    }
    let (after, last) = (paging.after::<NaiveDate>()?, days.keys().last().copied());
    let all = days.keys().take(1).flat_map(NaiveDate::iter_days).take_while(|day| Some(*day) <= last);
    let rows =
        all.filter(|day| Some(*day) > after).map(|day| Day { day, ..days.get(&day).cloned().unwrap_or_default() });
    Ok(paging.page(rows.take(paging.fetch() as usize).collect(), |row| row.day))
}
