//! Redemptions, look-ups, imports and exports, each beside what PostgreSQL's own tools reach.

use std::fmt::Write;

use firstcome_common::campaign::codes::Codes;
use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::deployment::finish;
use firstcome_rig::load;
use firstcome_stack::Postgres;
use serde_json::json;

use super::{Bench, CONNECTIONS, Crowd, post, report, user_id};

const STORED: usize = 1_000_000;
const REDEMPTIONS: usize = 100_000;
const PLAIN_REDEMPTION: &str = r"\set n random(1, 1000000)
BEGIN;
SELECT code FROM plain WHERE epoch = 1 AND sequence = :n FOR UPDATE \gset
UPDATE plain SET last_step = jsonb_build_object('action', 'redeemed', 'order_id', :n::int) WHERE upper(code) = upper(:code);
INSERT INTO plain_steps VALUES (:code, (random() * 2e9)::int, jsonb_build_object('action', 'redeemed', 'order_id', :n::int));
COMMIT;";

pub async fn run(mut bench: Bench) {
    bench.drop("few", Crowd::of(1000, 1000)).await;
    let few = look_ups(&bench).await;
    bench.drop("many", Crowd::of(STORED, STORED)).await;
    bench.quiet().await;
    let many = look_ups(&bench).await;
    for (what, few, many) in [("wallet", few[0], many[0]), ("look-up", few[1], many[1])] {
        report(&format!("{what} with 1,000 and with 1 million stored"), format!("{few:.3} ms, {many:.3} ms"));
    }

    bench.restart_services();
    files(&bench).await;
    bench.report_memory();
    redemptions(&bench).await;
}

/// The median milliseconds of a wallet and of a code, one request at a time.
async fn look_ups(bench: &Bench) -> Vec<f64> {
    let mut medians = Vec::new();
    for path in ["'/v1/users/' || user_id || '/coupons'", "'/v1/coupons/' || code"] {
        let paths = bench.deployment.texts(&format!("SELECT {path} FROM coupons ORDER BY random() LIMIT 1000")).await;
        let results =
            bench.load(1).send(paths.iter().map(|path| load::request("GET", path, ADMIN_KEY, "", "")).collect()).await;
        assert_eq!(results.statuses(), [(200, 1000)].into());
        medians.push(results.millis_at(50));
    }
    medians
}

async fn files(bench: &Bench) {
    let path = |name: &str| bench.servers.folder.path().join(name).display().to_string();
    let (codes, rows, export) = (path("codes.csv"), path("rows.csv"), path("export.csv"));
    let (mut codes_text, mut rows_text) = ("code\n".to_owned(), String::new());
    for (position, code) in (1..=STORED).map(|position| (position, Codes::default().generate().next().unwrap())) {
        writeln!(codes_text, "{code}").and(writeln!(rows_text, "{position},pool,{code}")).unwrap();
    }
    std::fs::write(&codes, codes_text).and(std::fs::write(&rows, rows_text)).unwrap();
    bench.deployment.api(0).campaign("pool", STORED, json!({ "codes": { "source": "pool" } })).await;
    bench.deployment.execute("CREATE TABLE plain_pool (LIKE pool_codes INCLUDING ALL)").await;

    let ours = bench.time_command(&["coupon", "import", "pool", &codes]).await;
    assert_eq!(bench.deployment.number("SELECT count(*) FROM pool_codes").await, STORED as i64);
    let plain = bench.time_psql(&format!(r"\copy plain_pool FROM '{rows}' CSV")).await;
    report(r"import of 1 million codes, and psql's \copy", format!("{ours:.2?}, {plain:.2?}"));

    let ours = bench.time_command(&["coupon", "export", "many", "--output", &export]).await;
    assert_eq!(std::fs::read_to_string(&export).unwrap().lines().count(), STORED + 1);
    let plain =
        bench.time_psql(&format!(r"\copy (SELECT * FROM coupons WHERE campaign = 'many') TO '{rows}' CSV")).await;
    report(r"export of 1 million coupons, and psql's \copy", format!("{ours:.2?}, {plain:.2?}"));
}

async fn redemptions(bench: &Bench) {
    let deployment = &bench.deployment;
    deployment
        .execute(
            "CREATE TABLE plain (LIKE coupons INCLUDING ALL); CREATE TABLE plain_steps (LIKE coupon_steps INCLUDING ALL);
             INSERT INTO plain SELECT 1, sequence, issued_at, slot, campaign, user_id, request_key, code
             FROM coupons WHERE campaign = 'many'; ANALYZE",
        )
        .await;
    let sample = format!("SELECT code || ' ' || user_id FROM coupons ORDER BY random() LIMIT {REDEMPTIONS}");
    let redeem = |(order, coupon): (usize, &String)| {
        let (code, user) = coupon.split_once(' ').unwrap();
        post(
            &format!("/v1/coupons/{code}/redeem"),
            &json!({ "user_id": user, "amount": 9990, "currency": "KRW", "order_id": user_id(order) }),
        )
    };
    let requests = deployment.texts(&sample).await.iter().enumerate().map(redeem).collect();
    bench.quiet().await;
    let results = bench.load(CONNECTIONS).send(requests).await;
    assert_eq!(results.statuses(), [(200, REDEMPTIONS)].into());
    assert_eq!(deployment.number("SELECT count(*) FROM coupon_steps").await, REDEMPTIONS as i64);
    report("redemptions over HTTP", format!("{:.0}/s", results.per_second()));

    let script = bench.servers.folder.path().join("redeem.sql");
    std::fs::write(&script, PLAIN_REDEMPTION).unwrap();
    for clients in ["8", "64"] {
        bench.quiet().await;
        let mut pgbench = std::process::Command::new(Postgres::program("pgbench").unwrap());
        pgbench
            .args(["-n", "-M", "prepared", "-T", "4", "-c", clients, "-f"])
            .arg(&script)
            .arg(&deployment.settings.database_url);
        let output = finish(pgbench).await.expect(0);
        let rate = output.split_once("tps = ").and_then(|(_, rest)| rest.split_once('.')).unwrap().0;
        report(&format!("the plain transaction in pgbench, {clients} clients"), format!("{rate}/s"));
    }
}
