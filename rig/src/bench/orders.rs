//! Orders beside single redemptions, ranking a wallet, and the report.

use std::time::Instant;

use firstcome_rig::api::{ADMIN_KEY, merged};
use firstcome_rig::load;
use serde_json::{Value, json};

use super::{Bench, Crowd, post, report, user_id};

const STORED: usize = 1_000_000;
const EACH_TURN: usize = 40_000;
const TURNS: usize = 2;

pub async fn run(bench: Bench) {
    let discount = json!({ "discount": { "percent": 15, "max_amount": 5000, "currency": "KRW" } });
    let budget = json!({ "budget": { "amount": 1_000_000_000_000_i64, "currency": "KRW", "uses": STORED } });
    for (id, settings) in [("plain", discount.clone()), ("budget", merged(discount, budget))] {
        bench.drop(id, Crowd { settings, ..Crowd::of(STORED / 2, STORED / 2) }).await;
    }
    for _ in 0..TURNS {
        let redeem = |(id, code, user): &Unused| {
            let body = json!({ "user_id": user, "amount": 9990, "currency": "KRW", "order_id": id });
            post(&format!("/v1/coupons/{code}/redeem"), &body)
        };
        let singles = bench.rate(unused(&bench, "plain").await.iter().map(redeem).collect(), 200).await;
        report("redemptions of a single coupon", format!("{singles:.0}/s"));
        for campaign in ["plain", "budget"] {
            let [locks, redemptions] = orders(&bench, campaign).await;
            let both = 1.0 / (1.0 / locks + 1.0 / redemptions);
            report(
                &format!("orders locked; redeemed; both, {campaign}"),
                format!("{locks:.0}/s; {redemptions:.0}/s; {both:.0}/s"),
            );
        }
    }
    for (coupons, stacks, lines) in [(100, 1, 50), (100, 3, 50), (100, 10, 50), (1000, 3, 500)] {
        ranking(&bench, coupons, stacks, lines).await;
    }
    time_report(&bench, "plain").await;
    report("audit", format!("{:.1?}", bench.time_command(&["audit"]).await));
    bench.report_memory();
}

/// A new order id, a code and its user.
type Unused = (String, String, String);

async fn unused(bench: &Bench, campaign: &str) -> Vec<Unused> {
    let sample = format!(
        "SELECT code || ' ' || user_id FROM coupons WHERE campaign = '{campaign}' AND last_step IS NULL ORDER BY random() LIMIT {EACH_TURN}"
    );
    let split = |row: &String| {
        row.split_once(' ').map(|(code, user)| (uuid::Uuid::new_v4().to_string(), code.into(), user.into()))
    };
    bench.deployment.texts(&sample).await.iter().filter_map(split).collect()
}

async fn orders(bench: &Bench, campaign: &str) -> [f64; 2] {
    let coupons = unused(bench, campaign).await;
    let lock = |(id, code, user): &Unused| {
        let body = json!({ "user_id": user, "currency": "KRW", "lines": lines(3), "codes": [code], "version": 1 });
        load::request("PUT", &format!("/v1/orders/{id}"), ADMIN_KEY, "", &body.to_string())
    };
    let redeem = |(id, ..): &Unused| post(&format!("/v1/orders/{id}/redeem"), &json!({ "version": 1 }));
    [
        bench.rate(coupons.iter().map(lock).collect(), 201).await,
        bench.rate(coupons.iter().map(redeem).collect(), 200).await,
    ]
}

fn lines(count: usize) -> Value {
    let line = |nth| {
        let tags = [format!("brand:{}", nth % 7), format!("kind:{}", nth % 5), "web".into()];
        json!({ "id": nth, "amount": 1000 + nth * 997 % 30_000, "quantity": 1 + nth % 3, "tags": tags })
    };
    (0..count).map(line).collect()
}

/// Each coupon is of another campaign.
async fn ranking(bench: &Bench, coupons: usize, stacks: usize, count: usize) {
    let (api, user) = (bench.deployment.api(0), user_id(STORED + coupons + stacks));
    for nth in 0..coupons {
        let discount = match nth % 2 {
            0 => json!({ "percent": 5 + nth % 30, "max_amount": 20_000 + nth * 900, "currency": "KRW" }),
            _ => json!({ "amount": 1000 + nth * 100, "currency": "KRW" }),
        };
        let applies_to = (nth % 5 < 2).then(|| json!({ "tags": [format!("brand:{}", nth % 7)], "except": ["kind:1"] }));
        let budget = (nth % 4 == 0).then(|| json!({ "uses": 1000 }));
        let terms = json!({ "discount": discount, "applies_to": applies_to, "stack": nth % stacks, "budget": budget });
        let id = format!("wallet-{coupons}-{stacks}-{nth}");
        api.campaign(&id, 1, terms).await;
        api.waiting().claim(&id, &user).await.expect("201 issued");
    }
    bench.quiet().await;
    let request = post(&format!("/v1/users/{user}/quotes"), &json!({ "currency": "KRW", "lines": lines(count) }));
    let results = bench.load(1).send(vec![request; 200]).await;
    assert_eq!(results.statuses(), [(200, 200)].into());
    let figures = format!("{:.2} ms, p99 {:.2} ms", results.millis_at(50), results.millis_at(99));
    report(&format!("ranking {coupons} coupons of {stacks} stacks for {count} lines"), figures);
}

pub async fn time_report(bench: &Bench, campaign: &str) {
    let (api, began) = (bench.deployment.api(0), Instant::now());
    api.get(&format!("/v1/campaigns/{campaign}/report?time_zone=Asia/Seoul")).await.expect("200");
    report(&format!("the report of `{campaign}`"), format!("{:.1?}", began.elapsed()));
}
