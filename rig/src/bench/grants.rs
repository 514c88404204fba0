//! A grant beside the same rows in plain SQL, and a drop beside a grant.

use std::io::{BufWriter, Write};
use std::time::Duration;

use firstcome_rig::wait;
use serde_json::json;

use super::{Bench, Crowd, report, user_id};

pub const MILLION: usize = 1_000_000;

pub async fn run(bench: Bench) {
    let million = grant(&bench, "million", MILLION).await;
    report("a grant to 1 million users, from upload to last coupon", format!("{million:.1?}"));
    let tables = "CREATE TABLE plain (LIKE coupons INCLUDING ALL);
        CREATE TABLE members AS SELECT row_number() OVER () AS number, gen_random_uuid()::text AS id FROM coupons LIMIT 1e6";
    bench.deployment.execute(tables).await;
    let insert = "INSERT INTO plain SELECT 1, number, now(), 1, 'million', id, '', left(md5(id), 16) FROM members";
    report("as many rows by one INSERT ... SELECT", format!("{:.1?}", bench.time_psql(insert).await));
    bench.report_memory();
    drop_beside_a_grant(&bench).await;
}

/// Creates the campaign, and returns the file of its audience.
async fn prepare(bench: &Bench, id: &str, users: usize) -> String {
    bench.deployment.api(0).campaign(id, users + 10_000, json!({ "access": "users" })).await;
    let path = bench.servers.folder.path().join("audience.csv");
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    (0..users).try_for_each(|number| writeln!(file, "{}", user_id(number))).and(file.flush()).unwrap();
    path.display().to_string()
}

pub async fn grant(bench: &Bench, id: &str, users: usize) -> Duration {
    let file = prepare(bench, id, users).await;
    let took = bench.time_command(&["grant", "send", id, "all", "--file", &file, "--yes"]).await;
    let issued = format!("SELECT issued FROM campaigns WHERE id = '{id}'");
    assert_eq!(bench.deployment.number(&issued).await, users as i64);
    took
}

async fn drop_beside_a_grant(bench: &Bench) {
    let flood = || Crowd::of(200_000, 200_000);
    bench.drop("warm-up", flood()).await;
    let alone = bench.drop("alone", flood()).await.stored_after;
    let (file, deployment) = (prepare(bench, "background", MILLION).await, &bench.deployment);
    bench.time_command(&["grant", "send", "background", "all", "--file", &file, "--yes", "--no-wait"]).await;
    let issued = async || deployment.number("SELECT issued FROM campaigns WHERE id = 'background'").await;
    wait::until("the grant to begin", async || issued().await > 0).await;

    let beside = bench.target().drop("beside", flood()).await.stored_after;

    assert!(issued().await < MILLION as i64, "the grant ended too early to be felt");
    deployment.run(&["grant", "cancel", "background", "all", "--yes"]).await.expect(0);
    let rate = |took: Duration| 200_000.0 / took.as_secs_f64();
    report("flood, alone and beside a grant", format!("{:.0} and {:.0} coupons/s", rate(alone), rate(beside)));
}
