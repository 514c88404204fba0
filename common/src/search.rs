//! What a text that staff were given could be: a name, a user, a code, an order or a hold.

use schemars::JsonSchema;
use serde::Serialize;

use crate::access::Scope;
use crate::connect::postgres::sql;
use crate::coupon::order_ids::from_single_steps;
use crate::coupon::{read, typed};
use crate::ids::{Code, UserId};
use crate::ledger::Ledger;
use crate::page::Paging;
use crate::text::words;
use crate::{Result, typed_code};

const MOST_OF_A_KIND: i64 = 20;

words!(
    /// An `unclaimed_code` has the id of its campaign.
    #[schemars(rename = "MatchKind")]
    Kind {
        Coupon = "coupon",
        User = "user",
        Order = "order",
        Hold = "hold",
        Campaign = "campaign",
        Inventory = "inventory",
        Queue = "queue",
        UnclaimedCode = "unclaimed_code",
    }
);

#[derive(Debug, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Match {
    kind: Kind,
    id: String,
    /// A campaign's.
    name: Option<String>,
}

impl Match {
    fn new(kind: Kind, id: &str) -> Self {
        Self { kind, id: id.into(), name: None }
    }
}

/// No id has a wider form than a user's. Only things with a name of the shop's choosing match by a part of it.
pub async fn find(ledger: &Ledger, text: &UserId) -> Result<Vec<Match>> {
    let found = sqlx::query_as(sql!(
        r#"(SELECT 'order' AS kind, id, NULL AS name FROM orders WHERE id = $1)
           UNION (SELECT 'coupon', code, NULL"#,
        from_single_steps!("$1"),
        r#" LIMIT $2)
           UNION (SELECT 'hold', id, NULL FROM holds WHERE id = $1 OR order_id = $1 LIMIT $2)
           UNION (SELECT 'user', $1, NULL WHERE EXISTS (SELECT FROM holds WHERE user_id = $1)
                      OR EXISTS (SELECT FROM orders WHERE user_id = $1)
                      OR EXISTS (SELECT FROM blocked_users WHERE user_id = $1))
           UNION (SELECT 'campaign', id, name FROM campaigns WHERE campaign_mentions(campaigns, $1)
                  ORDER BY id = $1 DESC, created_at DESC LIMIT $2)
           UNION (SELECT 'inventory', id, NULL FROM inventories WHERE mentions(id, $1) ORDER BY length(id) LIMIT $2)
           UNION (SELECT 'queue', id, NULL FROM queues WHERE mentions(id, $1) ORDER BY length(id) LIMIT $2)"#
    ));
    let mut found: Vec<Match> = found.bind(text).bind(MOST_OF_A_KIND).fetch_all(ledger.pool()?).await?;
    let wallet = Scope { user: text.clone(), campaign: None, as_user: false };
    if !read::wallet(ledger, &wallet, None, &Paging::walk(None, 1)).await?.data.is_empty() {
        found.push(Match::new(Kind::User, text));
    }
    if let Ok(code) = text.parse::<Code>() {
        let stored = typed::resolve(ledger, &[&code]).await?;
        found.extend(stored.iter().flatten().map(|code| Match::new(Kind::Coupon, code)));
    }
    found.sort_by(|one, other| (one.kind, &one.id).cmp(&(other.kind, &other.id)));
    found.dedup_by(|one, other| (one.kind, &one.id) == (other.kind, &other.id));
    Ok(found)
}

/// The campaign of a code that is in a pool, and is nobody's yet.
pub async fn unclaimed_code(ledger: &Ledger, text: &UserId) -> Result<Option<Match>> {
    let meaning = typed_code::look_up(ledger, &Vec::from_iter(text.parse())).await?.pop().flatten();
    let as_stored = meaning.and_then(|meaning| meaning.bearer_code);
    let found = sqlx::query_as(sql!(
        r#"SELECT 'unclaimed_code' AS kind, id, name FROM campaigns
           WHERE id = (SELECT campaign FROM pool_codes WHERE upper(code) = upper($1 COLLATE "C"))
               AND NOT EXISTS (SELECT FROM coupons WHERE upper(code) = upper($1 COLLATE "C"))"#
    ));
    Ok(found.bind(as_stored.as_deref().unwrap_or(text)).fetch_optional(ledger.pool()?).await?)
}
