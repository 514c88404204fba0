//! The facts that store an import's coupons. Unlike those of claims and checkout, they raise no events, and
//! what another system redeemed counts against no budget.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::Result;
use crate::connect::postgres::sql;
use crate::coupon::by_user::generation;
use crate::coupon::check_all_inserted;
use crate::coupon::steps::Steps;
use crate::ids::{CampaignId, Code, UserId};
use crate::ledger::Fact;
use crate::time::Time;

#[derive(Serialize, Deserialize)]
pub struct ImportedCoupons {
    pub campaign: CampaignId,
    pub epoch: i64,
    /// How many the campaign had before these.
    pub before: i64,
    /// When those were issued that do not say.
    pub at: Time,
    /// Whether a user may have several, which their codes then tell apart.
    pub is_keyed: bool,
    pub coupons: Vec<ImportedCoupon>,
}

/// Its code, its user, which of that user's it is, when it was issued and when it expires.
#[derive(Serialize, Deserialize)]
pub struct ImportedCoupon(pub Code, pub UserId, pub i32, pub Option<Time>, pub Option<Time>);

impl Fact for ImportedCoupons {
    const KIND: &str = "imported_coupons";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        let (codes, users, slots, issued, expiries): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = (self.coupons.iter())
            .map(|ImportedCoupon(code, user, slot, issued_at, expires_at)| {
                (code, user, *slot, issued_at.unwrap_or(self.at), *expires_at)
            })
            .collect();
        let insert = sqlx::query(sql!(
            "INSERT INTO coupons (campaign, epoch, sequence, request_key, code, user_id, slot, issued_at, expires_at, generation)
             SELECT $1, $2, $3 + place, CASE WHEN $4 THEN code ELSE '' END, code, user_id, slot, issued_at, expires_at, ",
            generation!(),
            " FROM unnest($5::text[], $6::text[], $7::int[], $8::timestamptz[], $9::timestamptz[])
                 WITH ORDINALITY AS new(code, user_id, slot, issued_at, expires_at, place)"
        ));
        let insert = insert.bind(&self.campaign).bind(self.epoch).bind(self.before).bind(self.is_keyed);
        let inserted =
            insert.bind(codes).bind(users).bind(slots).bind(issued).bind(expiries).execute(connection).await?;
        check_all_inserted(inserted, self.coupons.len())
    }
}

#[derive(Serialize, Deserialize)]
pub struct ImportedSteps(pub Steps);

impl Fact for ImportedSteps {
    const KIND: &str = "imported_steps";

    async fn apply(&self, connection: &mut PgConnection) -> Result<()> {
        self.0.store_uncounted(connection).await
    }
}
