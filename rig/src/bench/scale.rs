//! Grants of millions, and what a large ledger and many campaigns then cost every other call.

use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use firstcome_rig::wait;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::breadth::{self, Survey};
use super::{Bench, Crowd, report, user_id};

const MILLION: usize = 1_000_000;
const CAMPAIGNS: usize = 10_000;

pub async fn run(mut bench: Bench) {
    let mut survey = Survey::new(&mut bench).await;
    survey.take(&bench, &grant(&bench, "thousand", 1000).await.0).await;
    let idle_at_first = breadth::idle_cost(&bench).await;

    let (_, million) = grant(&bench, "million", MILLION).await;
    report("a grant to 1 million users, from upload to last coupon", format!("{million:.1?}"));
    let tables = "CREATE TABLE plain (LIKE coupons INCLUDING ALL);
        CREATE TABLE members AS SELECT row_number() OVER () AS number, gen_random_uuid()::text AS id FROM coupons LIMIT 1e6";
    bench.deployment.execute(tables).await;
    let insert = "INSERT INTO plain SELECT 1, number, now(), 1, 'million', id, '', left(md5(id), 16) FROM members";
    report("as many rows by one INSERT ... SELECT", format!("{:.1?}", bench.time_psql(insert).await));

    let (id, ten_million) = grant(&bench, "ten-million", 10 * MILLION).await;
    report("a grant to 10 million users", format!("{ten_million:.1?}"));
    bench.report_memory();
    survey.take(&bench, &id).await;
    drop_beside_a_grant(&bench).await;

    many_campaigns(&bench).await;
    survey.take(&bench, &id).await;
    survey.print(&["1,000 coupons", "10 million", "and 10,000 campaigns"]);
    let idle_at_last = breadth::idle_cost(&bench).await;
    report(
        "idle gateway and worker, at first and at last",
        format!("{idle_at_first:.1}% and {idle_at_last:.1}% of a core"),
    );
}

/// Creates the campaign, and returns the file of its audience.
async fn prepare(bench: &Bench, id: &str, users: usize) -> String {
    bench.deployment.api(0).campaign(id, users + 10_000, json!({ "access": "users" })).await;
    let path = bench.servers.folder.path().join("audience.csv");
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    (0..users).try_for_each(|number| writeln!(file, "{}", user_id(number))).and(file.flush()).unwrap();
    path.display().to_string()
}

async fn grant(bench: &Bench, id: &str, users: usize) -> (String, Duration) {
    let file = prepare(bench, id, users).await;
    let took = bench.time_command(&["grant", "send", id, "all", "--file", &file, "--yes"]).await;
    let issued = format!("SELECT issued FROM campaigns WHERE id = '{id}'");
    assert_eq!(bench.deployment.number(&issued).await, users as i64);
    (id.into(), took)
}

async fn drop_beside_a_grant(bench: &Bench) {
    let flood = || Crowd::of(200_000, 200_000);
    let alone = bench.drop("alone", flood()).await.stored_after;
    let (file, deployment) = (prepare(bench, "background", MILLION).await, &bench.deployment);
    bench.time_command(&["grant", "send", "background", "all", "--file", &file, "--yes", "--no-wait"]).await;
    let issued = async || deployment.number("SELECT issued FROM campaigns WHERE id = 'background'").await;
    wait::until("the grant to begin", async || issued().await > 0).await;

    let beside = bench.target().drop("beside", flood()).await.stored_after;

    assert!(issued().await < MILLION as i64, "the grant ended too early to be felt");
    deployment.run(&["grant", "cancel", "background", "all", "--yes"]).await.expect(0);
    let rate = |took: Duration| 200_000.0 / took.as_secs_f64();
    report(
        "flood at this size, alone and beside a grant",
        format!("{:.0} and {:.0} coupons/s", rate(alone), rate(beside)),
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
