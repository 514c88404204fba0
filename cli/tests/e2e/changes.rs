//! The log of changes, and who may change what.

use reqwest::Method;
use serde_json::{Value, json};

use crate::checkout::Held;
use crate::holds::Shelf;
use crate::shop::{Shop, texts};

#[tokio::test]
async fn a_change_has_its_actor_and_its_values_also_after_the_key_is_revoked() {
    let shop = Shop::with(1, 1).await;
    let root = shop.api(0);
    let key = root.post("/v1/keys", json!({ "role": "admin", "name": "Marketing" })).await.expect("201");
    let (id, api) = (key["id"].as_str().unwrap(), root.as_bearer(key["key"].as_str().unwrap()));
    api.campaign("spring", 10, json!({ "codes": { "source": "pool" } })).await;
    for quantity in [20, 20, 5] {
        api.patch("/v1/campaigns/spring", json!({ "quantity": quantity })).await.expect("200");
    }
    api.patch("/v1/campaigns/spring?dry_run=true", json!({ "quantity": 7 })).await.expect("200");
    api.patch("/v1/campaigns/spring", json!({ "quantity": 0 })).await.expect("400 invalid_request");
    crate::codes::import(&api, "spring", "A1\nA2\n").await.expect("200");
    api.post("/v1/campaigns/spring/pause", json!({})).await.expect("200");
    Shelf::seats(&shop, json!({})).await;
    let hall = root.get("/v1/inventories").await.body["data"][0]["id"].as_str().unwrap().to_owned();
    api.put(&format!("/v1/inventories/{hall}/items/A1"), json!({ "quantity": 0 })).await.expect("200");
    api.post("/v1/queues", json!({ "id": "door", "rate": 5 })).await.expect("201");
    api.patch("/v1/queues/door", json!({ "rate": 9 })).await.expect("200");
    root.raw(Method::DELETE, &format!("/v1/keys/{id}"), "").await.expect("204");

    let own = root.all(&format!("/v1/changes?actor={id}"), 2).await;
    assert!(own.iter().all(|change| change["actor"] == json!({ "id": id, "name": "Marketing" })));
    let edits = own.iter().rev().filter(|change| change["before"].is_object());
    assert_eq!(
        Value::from_iter(edits.map(|change| json!([change["action"], change["before"], change["after"]]))),
        json!([
            ["campaign.updated", { "quantity": 10 }, { "quantity": 20 }],
            ["campaign.updated", { "quantity": 20 }, { "quantity": 5 }],
            ["campaign.updated", { "pooled": 0 }, { "pooled": 2 }],
            ["campaign.paused", { "switch": "running" }, { "switch": "paused" }],
            ["inventory.restocked", { "items/A1/quantity": 1 }, { "items/A1/quantity": 0 }],
            ["queue.updated", { "rate": 5 }, { "rate": 9 }],
        ])
    );
    let of_key = shop.run(&["changes", "--subject", id, "--json"]).await.json(0);
    assert_eq!(texts(of_key.as_array().unwrap(), "action"), ["key.revoked", "key.created"]);
    assert_eq!((&of_key[1]["actor"]["id"], &of_key[1]["after"]["role"]), (&json!("admin"), &json!("admin")));
}

#[tokio::test]
async fn support_reads_blocks_and_corrects_and_does_nothing_else() {
    let shop = Shop::with(1, 1).await;
    let code = Held::new(&shop, "spring", json!({})).await.1;
    let with_role = async |role| {
        shop.api(0).as_bearer(shop.api(0).post("/v1/keys", json!({ "role": role })).await.body["key"].as_str().unwrap())
    };
    let (support, server, revoke) =
        (with_role("support").await, with_role("server").await, format!("/v1/coupons/{code}/revoke"));

    server.post(&revoke, json!({ "reason": "fraud" })).await.expect_problem("403 forbidden", "support");
    for _ in 0..2 {
        support.post(&revoke, json!({ "reason": "fraud" })).await.expect("200");
    }
    support.raw(Method::PUT, "/v1/blocked-users/kim", "").await.expect("200");
    support.get("/v1/users/kim/coupons").await.expect("200");
    support.claim("spring", "lee").await.expect("403 forbidden");
    for path in ["/v1/users/kim/erase", "/v1/campaigns/spring/pause", "/v1/keys", &format!("/v1/coupons/{code}/refund")]
    {
        support.post(path, json!({})).await.expect("403 forbidden");
    }

    let latest = shop.api(0).all("/v1/changes", 10).await;
    assert_eq!(texts(&latest[..3], "action"), ["user.blocked", "coupon.revoked", "key.created"]);
    assert_eq!((&latest[1]["subject"], &latest[1]["before"]), (&json!(code), &json!({ "state": "issued" })));
}

#[tokio::test]
async fn a_public_gateway_serves_browsers_and_takes_no_key() {
    let mut shop = Shop::with(1, 1).await;
    let public = shop.add_gateway(&[("FIRSTCOME_SERVE", "public"), ("FIRSTCOME_ADMIN_KEY", "")]);
    shop.api(0).campaign("spring", 10, json!({ "access": "users" })).await;
    let key = shop.api(0).post("/v1/keys", json!({ "role": "admin" })).await.expect("201");

    public.as_user("kim").waiting().claim("spring", "kim").await.expect("201 issued");
    public.as_nobody().get("/v1/campaigns/spring/status").await.expect("200");
    for api in [public.clone(), public.as_bearer(key["key"].as_str().unwrap()), public.as_bearer("")] {
        api.claim("spring", "lee").await.expect("401 unauthorized");
        api.get("/v1/users/kim/coupons").await.expect("401 unauthorized");
    }
    for path in ["/v1/keys", "/v1/campaigns", "/v1/changes", "/v1/audit", "/console"] {
        public.get(path).await.expect("404 not_found");
    }
}
