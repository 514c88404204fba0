//! Lists of coupons.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, Row as _};

use super::{Coupon, Row, present, row_columns};
use crate::Result;
use crate::access::Scope;
use crate::connect::postgres::sql;
use crate::coupon::by_user::select_within_scope;
use crate::ids::{CampaignId, RequestKey};
use crate::ledger::Ledger;
use crate::page::{Page, Paging};

/// Selects from a campaign's coupons in the order of their tickets: an index range for each epoch.
macro_rules! in_ticket_order {
    ($columns:expr) => {
        sql!(
            "SELECT page.* FROM (SELECT id FROM epochs WHERE campaign = $1 AND id >= $2 ORDER BY id) epochs, LATERAL (
                 SELECT ",
            $columns,
            ", epoch, sequence FROM coupons
                 WHERE epoch = epochs.id AND sequence > CASE WHEN epochs.id = $2 THEN $3 ELSE 0 END
                 ORDER BY sequence LIMIT $4
             ) page ORDER BY epochs.id, sequence LIMIT $4"
        )
    };
}

pub async fn of_campaign(ledger: &Ledger, campaign: &CampaignId, paging: &Paging) -> Result<Page<Coupon>> {
    presented(ledger, by_ticket(in_ticket_order!(row_columns!()), ledger, campaign, paging).await?).await
}

/// Each `T` is read from `user_id`, `request_key`, `round` and `tier`.
pub(crate) async fn holders<T: for<'row> FromRow<'row, PgRow>>(
    ledger: &Ledger,
    campaign: &CampaignId,
    paging: Paging,
) -> Result<Page<T>> {
    by_ticket(in_ticket_order!("user_id, request_key, round, tier"), ledger, campaign, &paging).await
}

pub async fn wallet(
    ledger: &Ledger,
    Scope { user, campaign, as_user }: &Scope,
    paging: &Paging,
) -> Result<Page<Coupon>> {
    let (last_campaign, last_key) = paging.after::<(CampaignId, RequestKey)>()?.unzip();
    let query = sqlx::query(sql!(select_within_scope!(concat!(row_columns!(), ", request_key"))));
    let query = query.bind(user).bind(campaign).bind(last_campaign).bind(last_key).bind(paging.fetch()).bind(as_user);
    let rows = query.fetch_all(ledger.pool()?).await?;
    let key = |row: &PgRow| (row.get::<CampaignId, _>("campaign"), row.get::<RequestKey, _>("request_key"));
    presented(ledger, decoded(paging.page(rows, key))?).await
}

async fn by_ticket<T: for<'row> FromRow<'row, PgRow>>(
    query: &'static str,
    ledger: &Ledger,
    campaign: &CampaignId,
    paging: &Paging,
) -> Result<Page<T>> {
    let (epoch, sequence) = paging.after::<(i64, i64)>()?.unwrap_or_default();
    let query = sqlx::query(query).bind(campaign).bind(epoch).bind(sequence).bind(paging.fetch());
    let rows = query.fetch_all(ledger.pool()?).await?;
    decoded(paging.page(rows, |row| (row.get::<i64, _>("epoch"), row.get::<i64, _>("sequence"))))
}

fn decoded<T: for<'row> FromRow<'row, PgRow>>(Page { data, next_cursor }: Page<PgRow>) -> Result<Page<T>> {
    Ok(Page { data: data.iter().map(T::from_row).collect::<sqlx::Result<_>>()?, next_cursor })
}

async fn presented(ledger: &Ledger, Page { data, next_cursor }: Page<Row>) -> Result<Page<Coupon>> {
    Ok(Page { data: present(&mut *ledger.pool()?.acquire().await?, data).await?, next_cursor })
}
