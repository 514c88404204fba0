//! Finds the coupon that somebody means by a code that is not spelled as it is stored.

use crate::Result;
use crate::connect::postgres::sql;
use crate::ids::Code;
use crate::ledger::Ledger;
use crate::text::trim;

/// The stored spelling of each: that of the one coupon whose code differs only as typing makes it differ. Where
/// several do, each is found only by its own spelling, and so is a code that still waits in a pool.
pub async fn resolve(ledger: &Ledger, typed: &[&Code]) -> Result<Vec<Option<String>>> {
    let stored = sqlx::query_scalar(sql!(
        r#"SELECT coalesce(
               (SELECT code FROM coupons WHERE upper(code) = upper(trimmed COLLATE "C")),
               (SELECT min(code) FROM (
                    (SELECT code FROM coupons WHERE upper(code) = loose)
                    UNION (SELECT code FROM coupons WHERE loose_code(code) = loose AND code ~ '[^0-9A-Za-z]' LIMIT 2)
                ) alike
                HAVING count(*) = 1 AND NOT EXISTS (SELECT FROM pool_codes WHERE upper(code) = upper(trimmed COLLATE "C")))
           )
           FROM unnest($1::text[]) WITH ORDINALITY AS asked(trimmed, place), loose_code(trimmed) loose ORDER BY place"#
    ));
    let trimmed: Vec<_> = typed.iter().map(|code| trim(code)).collect();
    Ok(stored.bind(trimmed).fetch_all(ledger.pool()?).await?)
}
