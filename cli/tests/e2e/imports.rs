//! Coupons that already have owners.

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::api::{Answer, Api};
use firstcome_rig::wait;
use reqwest::Method;
use serde_json::json;

use crate::checkout::Held;
use crate::shop::{Shop, texts};

pub async fn open_legacy(api: &Api, quantity: usize) {
    let terms = json!({ "codes": { "source": "import" }, "time_zone": "Asia/Seoul", "discount": { "percent": 10 } });
    api.campaign("legacy", quantity, terms).await;
}

pub async fn send(api: &Api, job: &str, file: &str) -> Answer {
    api.raw(Method::PUT, &format!("/v1/campaigns/legacy/imports/{job}"), file.to_owned()).await
}

async fn reasons(api: &Api, job: &str) -> String {
    let results = api.all(&format!("/v1/campaigns/legacy/imports/{job}/results"), 2).await;
    let mut rows = Vec::from_iter(
        texts(&results, "code").iter().zip(texts(&results, "reason")).map(|(code, why)| format!("{code} {why}")),
    );
    rows.sort();
    rows.join(", ")
}

#[tokio::test]
async fn a_later_import_only_adds_coupons_or_ends_unused_ones() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    open_legacy(&api, 9).await;
    let first = "\u{feff}Coupons\r\nUser ID;Code;expires_at;state\r\nkim;A1;2058-03-31;\r\nkim;A2;NULL;unused\r\n\r\n\
                 kim;A3;;USED\r\nkim;A4;;\r\nkim;A5;;\r\nkim;a1;2058-03-31;issued\r\n";
    assert_eq!(send(&api, "one?dry_run=true", first).await.expect("200")["imported"], 5);
    assert_eq!(shop.number("SELECT count(*) FROM coupons").await, 0);

    let done = send(&api, "one", first).await.expect("202");

    assert_eq!([&done["state"], &done["total"], &done["skipped"]], [&json!("done"), &json!(6), &json!(1)]);
    assert_eq!(send(&api, "one", first).await.expect("200"), done);
    let coupon = |code: &str| Held(api.clone(), code.into());
    assert_eq!(coupon("a1").read().await.body["expires_at"], "2058-03-31T15:00:00Z");
    coupon("A3").order("redeem", "o1").await.expect("409 already_redeemed");
    coupon("A2").order("redeem", "o1").await.expect("200");
    coupon("A4").order("lock", "o2").await.expect("200");

    let later =
        "code,user_id,state\nA1,kim,redeemed\nA2,kim,issued\nA3,lee,\nA4,kim,revoked\nA5,kim,expired\nB1,kim,\n";
    send(&api, "one", later).await.expect("409 conflict");
    assert_eq!(send(&api, "two", later).await.expect("202")["imported"], 3);
    assert_eq!(reasons(&api, "two").await, "A1 ended, A2 exists, A3 other_owner, A4 locked, A5 ended, B1 added");
    let states = texts(&api.all("/v1/users/kim/coupons", 4).await, "state").join(" ");
    assert_eq!(states, "redeemed redeemed redeemed locked expired issued");
    api.claim("legacy", "kim").await.expect("409 conflict");
    shop.at_rest().await;
    wait::until("the events", async || shop.records(Topic::Events).await.len() >= 5).await;
    let events = texts(&shop.records(Topic::Events).await, "type").join(" ");
    assert_eq!(events, "campaign.created import.completed coupon.redeemed coupon.locked import.completed");
}

#[tokio::test]
async fn a_bad_row_is_refused_by_its_line_and_nothing_is_stored() {
    let shop = Shop::with(1, 0).await;
    let api = shop.api(0);
    open_legacy(&api, 15_000).await;
    let sound: String = (0..12_000).map(|number| format!("C{number},u{},,\n", number / 3)).collect();
    let file = |last: &str| format!("code,user_id,expires_at,state\n{sound}{last}\n");

    for (last, cause) in [
        ("X1,kim,03/04/2058,", "line 12002: expires_at"),
        ("X1,,,", "line 12002: user_id is empty"),
        ("X1,NULL,,", "line 12002: `NULL`"),
        ("X1,kim,,lost", "line 12002: state"),
        ("c7,kim,,", "line 12002: the code `c7` is also on line 9"),
    ] {
        send(&api, "one", &file(last)).await.expect_problem("400 invalid_request", cause);
    }
    send(&api, "one", "code,user_id,Expiry\nX1,kim,2058-01-01\n")
        .await
        .expect_problem("400 invalid_request", "`Expiry`");
    let unread = send(&api, "one?dry_run=true", "code,gender,user_id\nX1,f,kim\n").await.expect("200");
    assert_eq!((&unread["ignored_columns"], &unread["reasons"]), (&json!(["gender"]), &json!({ "added": 1 })));
    send(&api, "one", "code,user_id,End date\nX1,kim,2020-01-01\n").await.expect("400 invalid_request");
    send(&api, "one", &file(&sound.replace('C', "D"))).await.expect_problem("409 insufficient_stock", "24000");
    shop.refuse_coupons_where("NEW.user_id = 'zed'").await;
    send(&api, "one", &file("X1,zed,,")).await.expect_problem("409 conflict", "not this one");

    assert_eq!(shop.number("SELECT count(*) FROM coupons").await, 0);
    assert_eq!(send(&api, "one", &file("")).await.expect("202")["imported"], 12_000);
    assert_eq!(api.all("/v1/campaigns/legacy/imports/one/results", 1000).await.len(), 12_000);
}

#[tokio::test]
async fn a_column_that_is_chosen_for_one_thing_is_not_taken_for_another() {
    let shop = Shop::with(1, 0).await;
    open_legacy(&shop.api(0), 9).await;
    let job = "one?code_column=redeem_code&issued_at_column=valid_from";
    let done = send(&shop.api(0), job, "redeem_code,user_id,valid_from\nA1,kim,2020-01-01\n").await;
    assert_eq!(done.expect("202")["imported"], 1);
}
