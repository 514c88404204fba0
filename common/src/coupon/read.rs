//! Lists of coupons.

use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection, Row as _};

use super::histories::Histories;
use super::life::CouponState;
use super::{Coupon, Row, present, row_columns};
use crate::Result;
use crate::access::Scope;
use crate::connect::postgres::sql;
use crate::coupon::by_user::select_within_scope;
use crate::ids::{CampaignId, RequestKey};
use crate::ledger::Ledger;
use crate::page::{MAX_PAGE_ROWS, Page, Paging};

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

/// By a subquery, which PostgreSQL does not run in parallel: starting its workers would take 7 ms, however few the rows.
pub(crate) async fn count(ledger: &Ledger, campaign: &CampaignId) -> Result<i64> {
    let count = sqlx::query_scalar(sql!(
        "SELECT coalesce(sum((SELECT count(*) FROM coupons WHERE epoch = epochs.id)), 0)::bigint FROM epochs WHERE campaign = $1"
    ));
    Ok(count.bind(campaign).fetch_one(ledger.pool()?).await?)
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
    scope: &Scope,
    state: Option<CouponState>,
    paging: &Paging,
) -> Result<Page<Coupon>> {
    let mut connection = ledger.pool()?.acquire().await?;
    let (mut after, mut found) = (paging.after::<WalletKey>()?, Vec::new());
    // A state follows from the clock and the terms, so PostgreSQL cannot select by it.
    let at_once = if state.is_some() { MAX_PAGE_ROWS + 1 } else { paging.fetch() };
    loop {
        let (keys, rows): (Vec<_>, Vec<_>) = of_user(&mut connection, scope, after, at_once).await?.into_iter().unzip();
        after = keys.last().cloned().filter(|_| keys.len() as i64 == at_once);
        let coupons = keys.into_iter().zip(present(&mut connection, rows).await?);
        found.extend(coupons.filter(|(_, coupon)| state.is_none_or(|state| state == coupon.state)));
        if after.is_none() || found.len() as i64 >= paging.fetch() {
            return Ok(paging.page(found, |(key, _)| key.clone()).map(|(_, coupon)| coupon));
        }
    }
}

/// `None` if it has more than `most`.
pub(crate) async fn whole_wallet(ledger: &Ledger, scope: &Scope, most: usize) -> Result<Option<Histories>> {
    let mut connection = ledger.pool()?.acquire().await?;
    let rows = of_user(&mut connection, scope, None, most as i64 + 1).await?;
    if rows.len() > most {
        return Ok(None);
    }
    Histories::in_brief(&mut connection, rows.into_iter().map(|(_, row)| row).collect()).await.map(Some)
}

type WalletKey = (CampaignId, RequestKey);

async fn of_user(
    connection: &mut PgConnection,
    Scope { user, campaign, as_user }: &Scope,
    after: Option<WalletKey>,
    most: i64,
) -> Result<Vec<(WalletKey, Row)>> {
    let (last_campaign, last_key) = after.unzip();
    let query = sqlx::query(sql!(select_within_scope!(concat!(row_columns!(), ", request_key"))));
    let query = query.bind(user).bind(campaign).bind(last_campaign).bind(last_key).bind(most).bind(as_user);
    let keyed = |row: PgRow| Row::from_row(&row).map(|own| ((own.campaign.clone(), row.get("request_key")), own));
    Ok(query.try_map(keyed).fetch_all(connection).await?)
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

pub(crate) async fn codes_of(
    connection: &mut sqlx::PgConnection,
    users: &[&crate::ids::UserId],
) -> Result<Vec<crate::ids::Code>> {
    let codes = sqlx::query_scalar(sql!(
        "SELECT code FROM coupons
         WHERE generation = ANY(ARRAY(SELECT generate_series(0, max(generation)) FROM campaigns)) AND user_id = ANY($1)"
    ));
    Ok(codes.bind(users).fetch_all(connection).await?)
}
