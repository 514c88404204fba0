use std::sync::Arc;

use firstcome_common::time::{self, Time};
use firstcome_rig::clock::WrongClock;
use firstcome_rig::servers::Servers;
use firstcome_rig::wait;
use serde_json::json;

use crate::checkout::Held;
use crate::imports::{open_legacy, send};
use crate::orders::Order;
use crate::shop::Shop;

#[tokio::test]
async fn a_day_is_the_readers_and_never_changes_once_it_is_past() {
    let (mut servers, clock) = (Servers::for_tests(), WrongClock::ahead_by(0));
    let at = |day: u32, clock: &str| format!("2021-03-{day:02}T{clock}:00+09:00").parse::<Time>().unwrap();
    let set = |day, in_seoul| clock.set_ahead(at(day, in_seoul).timestamp() + 1 - time::now().timestamp());
    set(5, "03:10");
    clock.impose_on(&mut servers.stack.postgres.process);
    let shop = &Shop::on(Arc::new(servers)).await.start(1, 1).await;
    let api = shop.api(0);
    let csv = async |campaign: &str, query: &str| {
        let report = api.with("accept", "text/csv").get(&format!("/v1/campaigns/{campaign}/report?{query}")).await;
        report.text.lines().skip(1).map(|row| row[8..].to_owned()).collect::<Vec<_>>()
    };

    let coupon =
        Held::new(shop, "ten", json!({ "discount": { "percent": 10 }, "opens_at": "2020-01-01T00:00:00Z" })).await;
    set(5, "03:20");
    let order = Order::new(&api, "o1");
    order.lock(1, &[&coupon.1]).await.expect("201");
    order.post("redeem", 1).await.expect("200");
    assert_eq!(csv("ten", "").await, ["04,1,1,0,4300"]);
    assert_eq!(csv("ten", "time_zone=Asia/Kathmandu").await, ["04,1,0,0,0", "05,0,1,0,4300"]);

    set(7, "12:00");
    order.refund("r1", &[("shirt", 3)]).await.expect("201");
    set(8, "12:00");
    order.refund("r2", &[("socks", 1), ("post", 1)]).await.expect("201");
    let in_seoul = ["05,1,1,0,4300", "06,0,0,0,0", "07,0,0,0,-3000", "08,0,0,1,-1300"];
    assert_eq!(csv("ten", "time_zone=Asia/Seoul").await, in_seoul);
    assert_eq!(api.all("/v1/campaigns/ten/report?time_zone=Asia/Seoul", 3).await.len(), 4);
    assert!(shop.run(&["campaign", "report", "ten", "--time-zone", "Asia/Seoul"]).await.expect(0).contains("-1300"));

    coupon.cart("redeem", json!({ "order_id": "o2", "currency": "USD" })).await.expect("200");
    api.get("/v1/campaigns/ten/report").await.expect_problem("400 invalid_request", "KRW, USD");
    assert_eq!(csv("ten", "currency=usd").await.last().unwrap(), "08,0,1,0,999");
    let export = api.with("accept", "text/csv").get("/v1/campaigns/ten/coupons").await.text;
    assert!(export.contains(",redeemed_at\r\n") && export.contains("-08T03:00:"), "{export}");

    let has_heard = async || api.get("/healthz").await.headers["date"].to_str().unwrap().contains("08 Mar");
    wait::until("the gateway's clock", has_heard).await;
    open_legacy(&api, 9).await;
    send(&api, "one", "code,user_id,issued_at,state\nA1,kim,2020-01-01,\nA2,kim,,used\n").await.expect("202");
    assert_eq!(csv("legacy", "").await, ["08,2,0,0,0"]);
    shop.run(&["audit"]).await.expect(0);
}
