use chrono::TimeDelta;
use firstcome_common::time;
use firstcome_rig::api::Api;
use firstcome_rig::deployment::finish;
use firstcome_rig::wait;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::shop::{Shop, counts, tally, texts};
use crate::waiting_lists::{entry, join};

pub async fn until_state(api: &Api, subject: &str, state: &str) -> Value {
    let draw = async || Some(api.get(&format!("/v1/{subject}/draw")).await.body).filter(|draw| draw["state"] == state);
    wait::for_some(state, draw).await
}

pub fn soon() -> time::Time {
    time::now() + TimeDelta::seconds(12)
}

#[tokio::test]
async fn anybody_can_check_a_draw_and_a_refused_winners_place_goes_down_the_ranking() {
    let shop = Shop::with(2, 2).await;
    let (api, public) = (shop.api(0), shop.api(1).as_nobody());
    shop.refuse_coupons_where("NEW.user_id LIKE '%7'").await;
    let terms =
        json!({ "admission": "draw", "access": "users", "closes_at": soon(), "draw": { "awaits": "the lottery" } });
    api.campaign("shoes", 40, terms).await;
    let claim_all =
        async || join_all((0..200).map(async |nth| shop.api(nth).claim("shoes", &format!("u{}", nth / 2)).await)).await;
    let entered = claim_all().await;
    assert_eq!(tally(&entered), counts([("202 entered", 200)]));
    assert_eq!(api.all("/v1/users/u0/claims", 9).await[0]["entry_id"], entered[1].body["entry_id"]);
    api.patch("/v1/campaigns/shoes", json!({ "closes_at": soon() })).await.expect_problem("409 conflict", "closes_at");
    api.raw(Method::DELETE, "/v1/campaigns/shoes", "").await.expect("409 conflict");
    api.raw(Method::PUT, "/v1/blocked-users/u0", "").await;

    let closed = until_state(&public, "campaigns/shoes", "awaiting").await;
    assert_eq!((&closed["entries"], closed.get("seed")), (&json!(100), None));
    api.claim("shoes", "late").await.expect("409 closed");
    shop.run(&["draw", "verify", "shoes"]).await.expect(1);
    shop.run(&["draw", "run", "shoes", "--public-number", "3 11 19", "--yes"]).await.expect(0);
    api.post("/v1/campaigns/shoes/draw", json!({ "public_number": "4" })).await.expect("409 conflict");
    until_state(&public, "campaigns/shoes", "done").await;

    assert_eq!(tally(&claim_all().await), counts([("200 issued", 80), ("409 not_drawn", 120)]));
    let winners = shop.holders("shoes", 40).await;
    let is_winner = |id: &Value| {
        entered
            .iter()
            .any(|told| told.body["entry_id"] == *id && winners.contains(told.body["user_id"].as_str().unwrap()))
    };
    let published = public.all("/v1/campaigns/shoes/draw/entries", 33).await;
    assert!(published.len() == 100 && published.iter().all(|entry| entry["won"] == is_winner(&entry["entry_id"])));
    assert!(published.iter().any(|entry| entry["passed_over"] == true) && !winners.contains("u0"));

    let checker =
        include_str!("../../../docs/draws.md").split("```sh\n# check").nth(1).unwrap().split("```").next().unwrap();
    let mut shell = std::process::Command::new("bash");
    shell.args(["-c", &format!("#{checker}")]).env("draw", format!("{}/v1/campaigns/shoes/draw", api.url));
    let ranking = finish(shell).await.expect(0);
    assert_eq!(Vec::from_iter(ranking.lines()), texts(&published, "entry_id"));

    api.patch("/v1/campaigns/shoes", json!({ "quantity": 45 })).await.expect("200");
    assert!(shop.holders("shoes", 45).await.is_superset(&winners));
    let mut verify = shop.command(&["draw", "verify", "shoes", "--commitment", closed["commitment"].as_str().unwrap()]);
    verify.env_remove("FIRSTCOME_ADMIN_KEY");
    finish(verify).await.expect(0);
    shop.execute("UPDATE draw_entries SET outcome = 'won'").await;
    shop.run(&["draw", "verify", "shoes"]).await.expect(1);
    assert!(shop.run(&["audit"]).await.expect(1).contains("campaigns/shoes/draw"));
}

#[tokio::test]
async fn a_draw_for_stock_orders_the_waiting_list() {
    let shop = Shop::with(2, 1).await;
    let (api, shoe) = (shop.api(0), json!({ "items": [{ "id": "shoe" }] }));
    let stock = json!({ "id": "hall", "items": [{ "id": "shoe", "quantity": 3 }], "draw": { "closes_at": soon() } });
    api.post("/v1/inventories", stock).await.expect("201");
    let users = Vec::from_iter((0..30).map(|nth| format!("u{nth}")));
    for told in join_all(users.iter().map(|user| join(&api, user, shoe.clone()))).await {
        assert_eq!((told.status, &told.body["state"], &told.body["position"]), (201, &json!("entered"), &Value::Null));
    }
    api.raw(Method::DELETE, "/v1/inventories/hall/waiting-list/u0", "").await.expect("204");
    join(&api, "u0", shoe.clone()).await.expect("201");
    let hold = json!({ "user_id": "quick", "items": [{ "id": "shoe" }] });
    api.post("/v1/inventories/hall/holds", hold.clone()).await.expect_problem("409 not_open", "draw");
    api.patch("/v1/inventories/hall", json!({ "draw": { "closes_at": soon() } })).await.expect("409 conflict");

    assert_eq!(until_state(&api, "inventories/hall", "done").await["entries"], 30);
    let mut entries = join_all(users.iter().map(|user| entry(&api, user))).await;
    entries.sort_by_key(|entry| entry["position"].as_i64());
    let published = api.all("/v1/inventories/hall/draw/entries", 7).await;
    assert_eq!(texts(&entries, "entry_id"), texts(&published, "entry_id"));
    assert_eq!(texts(&entries[..4], "state"), ["offered", "offered", "offered", "waiting"]);
    assert_eq!(join(&api, "late", shoe).await.expect("201")["position"], 31);
    api.post("/v1/inventories/hall/holds", hold).await.expect("409 insufficient_stock");

    api.post(&format!("/v1/holds/{}/release", entries[1]["hold"]["id"].as_str().unwrap()), json!({}))
        .await
        .expect("200");
    assert_eq!(shop.run(&["draw", "verify", "hall", "--json"]).await.json(0)["winners"], 4);
    shop.at_rest().await;
}
