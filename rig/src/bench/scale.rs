//! What a large ledger and many campaigns cost calls of every kind.

use std::time::Instant;

use firstcome_rig::wait;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::breadth::{self, Survey};
use super::grants::{MILLION, grant};
use super::{Bench, report};

const CAMPAIGNS: usize = 10_000;

pub async fn run(mut bench: Bench) {
    let mut survey = Survey::new(&mut bench).await;
    grant(&bench, "thousand", 1000).await;
    survey.take(&bench, "thousand").await;
    let idle_at_first = breadth::idle_cost(&bench).await;

    let id = "ten-million";
    let ten_million = grant(&bench, id, 10 * MILLION).await;
    report("a grant to 10 million users", format!("{ten_million:.1?}"));
    bench.report_memory();
    survey.take(&bench, id).await;

    many_campaigns(&bench).await;
    survey.take(&bench, id).await;
    survey.print(&["1,000 coupons", "10 million", "and 10,000 campaigns"]);
    let idle_at_last = breadth::idle_cost(&bench).await;
    report(
        "idle gateway and worker, at first and at last",
        format!("{idle_at_first:.1}% and {idle_at_last:.1}% of a core"),
    );
}

async fn many_campaigns(bench: &Bench) {
    let (api, began) = (&bench.deployment.api(0), Instant::now());
    let hold_one = async |number| {
        api.campaign(&format!("past-{number}"), 10, json!({})).await;
        api.post(&format!("/v1/campaigns/past-{number}/close"), json!({})).await.expect("200");
    };
    stream::iter(0..CAMPAIGNS).for_each_concurrent(8, hold_one).await;
    report("creating and closing 10,000 campaigns", format!("{:.1?}", began.elapsed()));
    let live = "SELECT count(*) FROM campaigns WHERE NOT archived AND switch = 'closed'";
    wait::until("the archive", async || bench.deployment.number(live).await == 0).await;
}
