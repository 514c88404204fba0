//! 2,000 gates are lost at once, and then one is lost beside another campaign's backlog.

use std::time::Instant;

use firstcome_rig::wait;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Bench, CONNECTIONS, post, report, user_id};

const GATES: usize = 2000;
const BACKLOG: usize = 1_000_000;

pub async fn run(mut bench: Bench) {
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
    let answers = bench.load(CONNECTIONS).send((0..BACKLOG).map(claim).collect()).await;
    assert_eq!(answers.statuses(), [(202, BACKLOG)].into());
    bench.deployment.add_worker(&[]);
    let began = Instant::now();
    api.patch("/v1/campaigns/live-0000", json!({ "quantity": 5 })).await.expect("200");
    report("lowering a quantity beside 1 million unsettled claims", format!("{:.1?}", began.elapsed()));
}
