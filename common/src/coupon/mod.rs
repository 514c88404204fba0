//! Coupons: the ledger's rows.

pub mod code;
pub mod issue;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::claim::Holder;
use crate::ids::{CampaignId, UserId};
use crate::ledger::Ledger;
use crate::page::{Page, Paging};
use crate::text::words;
use crate::time::Time;

words!(CouponState { Issued = "issued", Revoked = "revoked" });

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct Coupon {
    pub code: String,
    pub campaign: CampaignId,
    pub user_id: UserId,
    pub state: CouponState,
    pub issued_at: Time,
    pub expires_at: Option<Time>,
}

/// A [`Coupon`] from a row of `coupons`. Cancelling a campaign revokes its coupons without touching them.
macro_rules! coupon_columns {
    () => {
        "code, campaign, user_id, issued_at, NULL::timestamptz AS expires_at,
         (SELECT CASE switch WHEN 'cancelled' THEN 'revoked' ELSE 'issued' END
          FROM campaigns WHERE id = coupons.campaign) AS state"
    };
}
pub(crate) use coupon_columns;

/// Selects from a campaign's coupons in the order of their tickets: an index range for each epoch.
macro_rules! in_ticket_order {
    ($columns:expr) => {
        concat!(
            "SELECT page.* FROM epochs, LATERAL (SELECT epoch, sequence, ",
            $columns,
            " FROM coupons
                 WHERE epoch = epochs.id AND sequence > CASE WHEN epochs.id = $2 THEN $3 ELSE 0 END
                 ORDER BY sequence LIMIT $4
             ) page
             WHERE epochs.campaign = $1 AND epochs.id >= $2 ORDER BY epochs.id, sequence LIMIT $4"
        )
    };
}

pub async fn list(ledger: &Ledger, campaign: &CampaignId, paging: &Paging) -> Result<Page<Coupon>> {
    page(in_ticket_order!(coupon_columns!()), ledger, campaign, paging).await
}

pub(crate) async fn holders(ledger: &Ledger, campaign: &CampaignId, paging: Paging) -> Result<Page<Holder>> {
    page(in_ticket_order!("user_id, request_key"), ledger, campaign, &paging).await
}

async fn page<T>(query: &'static str, ledger: &Ledger, campaign: &CampaignId, paging: &Paging) -> Result<Page<T>>
where
    T: for<'row> sqlx::FromRow<'row, sqlx::postgres::PgRow> + Send + Unpin,
{
    #[derive(sqlx::FromRow)]
    struct Row<T> {
        epoch: i64,
        sequence: i64,
        #[sqlx(flatten)]
        item: T,
    }
    let (epoch, sequence) = paging.after::<(i64, i64)>()?.unwrap_or_default();
    let query = sqlx::query_as(query).bind(campaign).bind(epoch).bind(sequence).bind(paging.fetch());
    let rows: Vec<Row<T>> = query.fetch_all(ledger.reader()?).await?;
    Ok(paging.page(rows, |row| (row.epoch, row.sequence)).map(|row| row.item))
}
