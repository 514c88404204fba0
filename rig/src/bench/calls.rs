//! The calls and commands that `breadth` times.

const CART: &str = r#"{"user_id":"{user}","amount":9990,"currency":"KRW","order_id":"{new}"}"#;
const ORDER: &str = r#""currency":"KRW","lines":[{"id":"a","amount":9000,"quantity":3}]"#;
const LINES: &str = r#""items":[{"id":"shoe"}]"#;

/// A method and a path, and a body. A turn makes them all in order, so later ones can use `{id}`, the
/// last id that was answered.
pub fn calls() -> Vec<(&'static str, String)> {
    let (order, user) = (r#"{"order_id":"{new}"}"#, r#"{"user_id":"{new}"}"#);
    let reads = "campaigns campaigns/{campaign} campaigns/{campaign}/status campaigns/{campaign}/coupons \
        campaigns/{campaign}/grants campaigns/{campaign}/grants/all campaigns/{campaign}/grants/all/results \
        users/{user}/claims users/{user}/coupons users/{user}/holds coupons/{code} inventories inventories/shop \
        inventories/shop/items inventories/shop/items/shoe inventories/shop/availability keys blocked-users webhooks \
        vitals dead-letters campaigns/{campaign}/report users/{user} search?text={user} search?text={code} search?text=past \
        changes changes?subject={campaign} queues inventories/shop/holds own-key";
    let writes = [
        ("POST campaigns/{campaign}/claims", user),
        ("POST coupons/{code}/quote", CART),
        ("POST coupons/{code}/lock", CART),
        ("POST coupons/{code}/release", order),
        ("POST coupons/{code}/redeem", CART),
        ("POST coupons/{code}/refund", order),
        ("POST users/{user}/quotes", &format!("{{{ORDER}}}")),
        ("PUT orders/o{new}", &format!(r#"{{"user_id":"{{user}}","codes":["{{code}}"],"version":1,{ORDER}}}"#)),
        ("POST orders/o{new}/redeem", r#"{"version":1}"#),
        ("POST orders/o{new}/refunds", r#"{"id":"r","lines":[{"id":"a","quantity":3}]}"#),
        ("orders/o{new}", ""),
        ("POST coupons/{code}/revoke", r#"{"reason":"test"}"#),
        ("POST coupons/{code}/reinstate", r#"{"reason":"test"}"#),
        ("POST inventories/shop/holds", &format!(r#"{{"user_id":"{{new}}",{LINES}}}"#)),
        ("POST holds/{id}/extend", r#"{"seconds":60}"#),
        ("POST holds/{id}/confirm", order),
        ("POST holds/{id}/refund", order),
        ("POST inventories/shop/sales", &format!(r#"{{"user_id":"{{new}}","order_id":"s{{new}}",{LINES}}}"#)),
        ("PUT inventories/shop/items/shoe", r#"{"quantity":1000}"#),
        ("POST inventories", &format!(r#"{{"id":"{{new}}",{LINES}}}"#)),
        ("POST inventories", r#"{"id":"w{new}","items":[{"id":"shoe","quantity":1}]}"#),
        ("POST inventories/w{new}/holds", &format!(r#"{{"user_id":"first",{LINES}}}"#)),
        ("POST inventories/w{new}/waiting-list", &format!(r#"{{"user_id":"{{new}}",{LINES}}}"#)),
        ("DELETE inventories/w{new}/waiting-list/{new}", ""),
        ("POST queues", r#"{"id":"{new}","rate":100}"#),
        ("POST queues/{new}/entries", user),
        ("queues/{new}/status", ""),
        (
            "POST campaigns",
            r#"{"id":"d{new}","name":"x","quantity":9,"admission":"draw","closes_at":"2099-01-01T00:00:00Z"}"#,
        ),
        ("POST campaigns/d{new}/claims", user),
        ("campaigns/d{new}/draw", ""),
        ("POST campaigns", r#"{"id":"i{new}","name":"x","quantity":9,"codes":{"source":"import"}}"#),
        ("PUT campaigns/i{new}/imports/one", "code,user_id\nI{new},{new}"),
        ("POST campaigns", r#"{"id":"b{new}","name":"x","quantity":9,"codes":{"source":"bearer"}}"#),
        ("POST campaigns/b{new}/codes", "code\nB{new}"),
        ("POST codes/B{new}/claims", user),
        ("POST campaigns", r#"{"id":"{new}","name":"x","quantity":9,"codes":{"source":"pool"}}"#),
        ("POST campaigns/{new}/codes", "code\n{new}"),
        ("PUT campaigns/{new}/grants/one?dry_run=true", "user_id\n{new}"),
        ("POST campaigns/{new}/cancel", ""),
        ("PATCH campaigns/{campaign}", r#"{"name":"{new}"}"#),
        ("POST campaigns/{campaign}/pause", ""),
        ("POST campaigns/{campaign}/resume", ""),
        ("PUT blocked-users/{new}", ""),
        ("DELETE blocked-users/{new}", ""),
        ("POST keys", r#"{"role":"read"}"#),
        ("DELETE keys/{id}", ""),
    ];
    reads.split(' ').map(|path| (path, String::new())).chain(writes.map(|(call, body)| (call, body.into()))).collect()
}

pub const COMMANDS: &[&str] = &[
    "campaign show {campaign}",
    "campaign list",
    "coupon show {code}",
    "coupon wallet {user}",
    "coupon export {campaign} --output {file}",
    "grant results {campaign} all --output {file}",
    "audit --campaign {campaign}",
    "audit",
    "order show o{new}",
    "queue show {new}",
    "draw show d{new}",
    "inventory items shop",
    "changes --limit 100",
    "user erase {new} --yes",
    "doctor",
    "replay --dry-run",
    "drop --quantity 100 --users 10000",
];
