//! Bulk grants, on the campaign `sorry`.

use std::collections::BTreeSet;
use std::ops::Range;

use firstcome_rig::api::{Answer, Api};
use firstcome_rig::wait;
use firstcome_stack::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::shop::{Shop, race, texts};

const GRANTS: &str = "/v1/campaigns/sorry/grants";

pub fn users(numbers: Range<usize>) -> BTreeSet<String> {
    numbers.map(|number| format!("u{number}")).collect()
}

pub async fn grant(api: &Api, id: &str, users: &BTreeSet<String>) -> Answer {
    api.raw(Method::PUT, &format!("{GRANTS}/{id}"), json!({ "user_ids": users }).to_string()).await
}

/// Its state, granted and skipped.
pub async fn ended(api: &Api, id: &str) -> Value {
    let job = wait::for_some("the job's end", async || {
        Some(api.get(&format!("{GRANTS}/{id}")).await.body).filter(|job| job["finished_at"].is_string())
    });
    let job = job.await;
    json!([job["state"], job["granted"], job["skipped"]])
}

#[tokio::test]
async fn each_user_gets_one_coupon_or_a_reason() {
    let shop = Shop::open().await;
    let api = shop.api(0);
    api.campaign("sorry", 4, json!({})).await;
    shop.refuse_coupons_where("NEW.user_id = 'refused'").await;
    api.waiting().claim("sorry", "early").await.expect("201 issued");
    api.raw(Method::PUT, "/v1/blocked-users/bot", "").await.expect("200");
    let send = async |path: &str, csv: &'static str| api.raw(Method::PUT, &format!("{GRANTS}/{path}"), csv).await;
    let audience = "\u{feff}Name;User ID\r\na;017\r\nb;=2+3\r\nc;bot\r\nd;early\r\ne;refused\r\nf; 017\r\n";

    let forecast = json!({ "total": 5, "repeated": 1, "already_holds": 1, "blocked": 1, "would_grant": 3, "remaining": 3, "fits": true });
    assert_eq!(send("march?dry_run=true", audience).await.expect("200"), forecast);
    api.get(&format!("{GRANTS}/march")).await.expect("404 not_found");
    send("march", audience).await.expect("202");

    assert_eq!(ended(&api, "march").await, json!(["done", 2, 3]));
    let results = "user_id,outcome,reason\r\n017,granted,\r\n'=2+3,granted,\r\nbot,skipped,blocked\r\n\
        early,skipped,already_holds\r\nrefused,skipped,rejected\r\n";
    assert_eq!(shop.run(&["grant", "results", "sorry", "march"]).await.expect(0), results);
    assert_eq!(send("march", "user_id\nrefused\nearly\nbot\n=2+3\n017").await.expect("200")["granted"], 2);
    send("march", "017").await.expect_problem("409 conflict", "another audience");
    send("april", "user_id\na\nb\n").await.expect_problem("409 insufficient_stock", "needs 2 coupons and 1 remain");
    assert_eq!(texts(&api.all(GRANTS, 1).await, "id"), ["march"]);
    shop.holders("sorry", 3).await;
}

#[tokio::test]
async fn a_broken_upload_leaves_no_job() {
    let shop = Shop::with(1, 1).await;
    let api = shop.api(0);
    api.campaign("sorry", 100_000, json!({})).await;
    let many = Vec::from_iter(users(0..25_000)).join("\n");

    for (body, cause) in [
        (format!("user_id\n{many}\n8.80123E+12\n"), "line 25002"),
        (r#"{"user_ids":["a",1.5]}"#.into(), "a string, or an integer"),
        (r#"{"user_ids":["a"],"more":1}"#.into(), "`more`"),
        (r#"{"user_ids":["a""#.into(), "EOF"),
        (r#"{"user_ids":[]}"#.into(), "is empty"),
        (r#"["a"]"#.into(), "an object with a list"),
        (format!(r#"{{"user_ids":["{}"]}}"#, "x".repeat(2 << 20)), "longer than 1 MiB"),
    ] {
        api.raw(Method::PUT, &format!("{GRANTS}/march"), body).await.expect_problem("400 invalid_request", cause);
    }
    let mut cut_short = tokio::net::TcpStream::connect(("127.0.0.1", shop.gateways[0].port)).await.unwrap();
    let key = firstcome_rig::api::ADMIN_KEY;
    let head =
        format!("PUT {GRANTS}/march HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\nContent-Length: 99\r\n\r\n");
    cut_short.write_all(format!("{head}user_id\na\nb\n").as_bytes()).await.unwrap();
    drop(cut_short);

    grant(&api, "march", &users(0..3)).await.expect("202");
    assert_eq!(shop.holders("sorry", 3).await, users(0..3));
}

#[tokio::test]
async fn a_changing_table_killed_workers_and_a_flushed_redis_leave_exactly_the_frozen_audience() {
    let mut shop = Shop::open().await;
    shop.api(0).campaign("sorry", 100_000, json!({ "per_user_limit": 3 })).await;
    shop.execute(
        "CREATE TABLE members (id bigint PRIMARY KEY, login text, joined timestamptz DEFAULT '2030-01-01', active bool);
         INSERT INTO members (id, login, active) SELECT n, 'u' || n, n < 42501 FROM generate_series(0, 43000) n",
    )
    .await;
    let source = shop.settings.database_url.clone();
    let send = [
        "grant",
        "send",
        "sorry",
        "march",
        "--source-url",
        &source,
        "--table",
        "members",
        "--column",
        "login",
        "--yes",
    ];
    assert!(shop.run(&[&send[..], &["--key", "joined"]].concat()).await.expect(1).contains("no unique index"));
    let writes = ["--key", "id", "--where", "next_revision() > 0"];
    assert!(shop.run(&[&send[..], &writes].concat()).await.expect(1).contains("read-only"));

    let send = [&send[..], &["--key", "id", "--where", "active", "--no-wait"]].concat();
    let churn = async {
        for step in 0..i32::MAX {
            shop.execute(&format!(
                "INSERT INTO members VALUES (-1 - {step}); DELETE FROM members WHERE id = -{step} AND id < 0"
            ))
            .await;
        }
    };
    tokio::select! {
        sent = shop.run(&send) => sent.expect(0),
        () = churn => unreachable!(),
    };
    shop.execute("DELETE FROM members WHERE id % 2 = 0; INSERT INTO members VALUES (50000, 'new', now(), true)").await;
    for stored in [1, 15_000] {
        wait::until("progress", async || shop.number("SELECT issued FROM campaigns").await >= stored).await;
        shop.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGKILL));
        shop.lose_gates().await;
        shop.workers.iter_mut().for_each(|worker| worker.start().unwrap());
    }

    assert_eq!(ended(&shop.api(0), "march").await, json!(["done", 42_501, 0]));
    assert_eq!(shop.holders("sorry", 42_501).await, users(0..42_501));
    let results = shop.api(1).all(&format!("{GRANTS}/march/results"), 999).await;
    assert_eq!(texts(&results, "user_id"), Vec::from_iter(users(0..42_501)));
    assert!(results.iter().all(|result| result["outcome"] == "granted"));
}

#[tokio::test]
async fn a_grant_and_a_live_drop_share_the_quantity_exactly() {
    let mut shop = Shop::with(2, 0).await;
    shop.api(0).campaign("sorry", 6000, json!({})).await;
    grant(&shop.api(0), "march", &users(1000..7000)).await.expect("202");
    let early = race(&shop, "sorry", 990..1010).await.expect_winners(20);

    shop.add_worker(&[]);
    let live = race(&shop, "sorry", 0..900).await.winners();

    let skipped = 20 + live.len();
    assert_eq!(ended(&shop.api(0), "march").await, json!(["done", 6000 - skipped, skipped]));
    let holders = shop.holders("sorry", 6000).await;
    assert!(holders.is_superset(&live) && holders.is_superset(&early));
    let results = shop.run(&["grant", "results", "sorry", "march"]).await.expect(0);
    assert_eq!((results.matches("already_holds").count(), results.matches("out_of_stock").count()), (10, skipped - 10));
}

#[tokio::test]
async fn a_job_waits_for_a_paused_campaign_and_a_cancelled_one_accounts_for_everybody() {
    let shop = Shop::open().await;
    let api = shop.api(0);
    api.campaign("sorry", 200_000, json!({})).await;
    api.post("/v1/campaigns/sorry/pause", json!({})).await.expect("200");
    grant(&api, "never", &users(0..10)).await.expect("202");
    grant(&api, "march", &users(10..100_010)).await.expect("202");
    shop.run(&["grant", "cancel", "sorry", "never", "--yes"]).await.expect(0);
    assert_eq!(ended(&api, "never").await, json!(["cancelled", 0, 10]));

    api.post("/v1/campaigns/sorry/resume", json!({})).await.expect("200");
    wait::until("progress", async || shop.number("SELECT issued FROM campaigns").await > 0).await;
    api.post(&format!("{GRANTS}/march/cancel"), json!({})).await.expect("200");

    let end = ended(&api, "march").await;
    let results = shop.run(&["grant", "results", "sorry", "march"]).await.expect(0);
    let granted: BTreeSet<_> =
        results.lines().filter_map(|line| line.strip_suffix(",granted,")).map(String::from).collect();
    assert_eq!(end, json!(["cancelled", granted.len(), results.matches("skipped,cancelled").count()]));
    assert_eq!(shop.holders("sorry", granted.len()).await, granted);
}
