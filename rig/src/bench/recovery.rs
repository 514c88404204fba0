//! How long a lost Redis and a lost database take to come back.

use std::time::{Duration, Instant};

use firstcome_common::campaign::codes::Codes;
use firstcome_rig::deployment::peak_megabytes;
use firstcome_rig::wait;
use firstcome_stack::{Process, Signal};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Bench, CONNECTIONS, Crowd, post, report, user_id};

const PLAIN_BATCH: usize = 2000;
const GATES: usize = 2000;
const BACKLOG: usize = 1_000_000;

pub async fn run(mut bench: Bench) {
    for holders in [100_000, 1_000_000] {
        let (id, deployment) = (format!("holders-{holders}"), &bench.deployment);
        bench.drop(&id, Crowd::of(holders, holders + 1)).await;

        deployment.redis::<()>(&["FLUSHALL", "ASYNC"]).await;
        let flushed = Instant::now();
        deployment.api(0).insist(&id, "next").await.expect("202 accepted");
        report(&format!("accepting again after a flush, {holders} holders"), format!("{:.1?}", flushed.elapsed()));
        deployment.at_rest().await;
    }
    bench.report_memory();
    replay(&mut bench).await;
}

/// 2,000 gates are lost at once, and then one is lost beside another campaign's backlog.
pub async fn gates(mut bench: Bench) {
    let api = &bench.deployment.api(0);
    let create = async |number| _ = api.campaign(&format!("live-{number:04}"), 10, json!({})).await;
    stream::iter(0..GATES).for_each_concurrent(8, create).await;
    bench.quiet().await;

    bench.deployment.redis::<()>(&["FLUSHALL"]).await;
    let flushed = Instant::now();
    api.insist(&format!("live-{}", GATES - 1), "next").await.expect("202 accepted");
    let busy = flushed.elapsed();
    let closed = "SELECT count(*) FROM campaigns
        WHERE rebuilding_until IS NOT NULL OR (SELECT count(*) FROM epochs WHERE campaign = campaigns.id) = 1";
    wait::until("all gates", async || bench.deployment.number(closed).await == 0).await;
    report("2,000 gates after a flush: the busy one, and all", format!("{busy:.1?} and {:.1?}", flushed.elapsed()));

    bench.deployment.workers.clear();
    api.campaign("backlog", BACKLOG, json!({})).await;
    let claim = |number| post("/v1/campaigns/backlog/claims", &json!({ "user_id": user_id(number) }));
    bench.load(CONNECTIONS).send((0..BACKLOG).map(claim).collect()).await;
    bench.deployment.add_worker(&[]);
    let began = Instant::now();
    api.patch("/v1/campaigns/live-0000", json!({ "quantity": 5 })).await.expect("200");
    report("lowering a quantity beside 1 million unsettled claims", format!("{:.1?}", began.elapsed()));
}

async fn replay(Bench { deployment, servers }: &mut Bench) {
    deployment.relayed().await;
    deployment.gateways.clear();
    deployment.workers.clear();
    let digest = "SELECT concat(count(*), ' ', sum(hashtext(user_id || code))) FROM coupons";
    let (before, rows) = (deployment.texts(digest).await, deployment.number("SELECT count(*) FROM coupons").await);

    servers.lose_database(&deployment.settings).await;
    deployment.run(&["migrate"]).await.expect(0);
    servers.as_superuser("CHECKPOINT").await;
    let log = servers.folder.path().join("replay.log");
    let mut replay = Process::new(deployment.command(&["replay", "--yes"]), log, "", Signal::SIGKILL);
    let (began, mut megabytes) = (Instant::now(), 0.0);
    replay.spawn().unwrap();
    wait::until("the replay", async || {
        megabytes = replay.id().and_then(peak_megabytes).unwrap_or(megabytes);
        !replay.is_running()
    })
    .await;
    let rate = rows as f64 / began.elapsed().as_secs_f64();
    assert_eq!(deployment.texts(digest).await, before, "{}", replay.output());
    report(&format!("replay of {rows} coupons"), format!("{rate:.0} rows/s, {megabytes:.0} MB"));

    deployment.execute("CREATE TABLE plain (LIKE coupons INCLUDING ALL)").await;
    servers.as_superuser("CHECKPOINT").await;
    let (mut database, mut spent) = (deployment.database().await, Duration::ZERO);
    for first in (0..rows as usize).step_by(PLAIN_BATCH) {
        let (users, codes): (Vec<_>, Vec<_>) =
            (first..first + PLAIN_BATCH).map(user_id).zip(Codes::default().generate()).collect();
        let insert = sqlx::query(
            "INSERT INTO plain (epoch, sequence, issued_at, slot, campaign, user_id, request_key, code)
             SELECT 1, $1 + place, now(), 1, 'holders-1000000', user_id, '', code
             FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS batch(user_id, code, place)",
        );
        let began = Instant::now();
        insert.bind(first as i64).bind(users).bind(codes).execute(&mut database).await.unwrap();
        spent += began.elapsed();
    }
    report("as many rows in plain batches of 2,000", format!("{:.0} rows/s", rows as f64 / spent.as_secs_f64()));
}
