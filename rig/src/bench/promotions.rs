//! What rounds, tiers and eligibility cost a rush, and how fast codes and imports are.

use std::io::{BufWriter, Write};
use std::time::Duration;

use firstcome_common::time;
use firstcome_rig::api::{merged, token};
use firstcome_rig::{load, wait};
use serde_json::json;

use super::grants::MILLION;
use super::{Bench, CONNECTIONS, post, report, user_id};

const USERS: usize = 400_000;
const TIERS: [(&str, usize); 3] = [("ten", 12_000), ("twenty", 6000), ("half", 2000)];
const FLYERS: usize = 100_000;

pub async fn run(bench: Bench) {
    let mut rates = [Vec::new(), Vec::new(), Vec::new()];
    for turn in 0..9 {
        rates[turn % 3].push(rush(&bench, &format!("rush-{turn}"), &TIERS[..[0, 3, 1][turn % 3]]).await);
    }
    let medians = rates.map(|mut rates| super::median(&mut rates));
    let names =
        ["a plain rush with tokens", "with rounds, tiers, eligibility and a limit of 3", "if all want one tier"];
    for (what, rate) in names.into_iter().zip(medians) {
        report(what, format!("{rate:.0} answers/s, {:.0}%", 100.0 * rate / medians[0]));
    }
    flyers(&bench).await;
    import(bench).await;
}

/// Answers a second. The crowd asks for the `wanted` tiers in turn; with none, the campaign is plain.
async fn rush(bench: &Bench, id: &str, wanted: &[(&str, usize)]) -> f64 {
    bench.quiet().await;
    let (api, opening) = (bench.deployment.api(0), time::rfc3339(time::now() + Duration::from_secs(2)));
    let tiers = TIERS.map(|(id, quantity)| json!({ "id": id, "quantity": quantity }));
    let rules = json!({
        "quantity": MILLION, "time_zone": "UTC", "rounds": { "at": [&opening[11..19]] }, "tiers": tiers,
        "eligible": { "grade": ["vip", "gold"] }, "per_user_limit": 3,
    });
    api.campaign(id, 20_000, merged(json!({ "access": "users" }), if wanted.is_empty() { json!({}) } else { rules }))
        .await;
    let path = format!("/v1/campaigns/{id}");
    let round = wait::for_some("the round", async || {
        let status = api.get(&format!("{path}/status")).await.body;
        (status["state"] == "open").then(|| status["round"].clone())
    });
    let round = round.await;
    let request = |number: usize| {
        let token = token(&json!({ "sub": user_id(number), "exp": 4_000_000_000_u64, "grade": "gold" }));
        let body = wanted
            .get(number % wanted.len().max(1))
            .map_or(json!({}), |(tier, _)| json!({ "tier": tier, "round": round }));
        load::request("POST", &format!("{path}/claims"), &token, "", &body.to_string())
    };
    let answers = bench.load(CONNECTIONS).send((0..USERS).map(request).collect()).await;
    let winners = if wanted.is_empty() { 20_000 } else { wanted.iter().map(|(_, quantity)| quantity).sum() };
    assert_eq!(answers.statuses(), [(202, winners), (409, USERS - winners)].into());
    bench.deployment.holders(id, winners).await;
    USERS as f64 / answers.elapsed.as_secs_f64()
}

async fn flyers(bench: &Bench) {
    let api = bench.deployment.api(0);
    api.campaign("flyers", FLYERS, json!({ "codes": { "source": "bearer" } })).await;
    let took = bench.time_command(&["coupon", "generate", "flyers", &FLYERS.to_string()]).await;
    report("generating 100,000 bearer codes", format!("{took:.1?}"));
    let codes = bench.deployment.texts("SELECT code FROM pool_codes ORDER BY random()").await;
    let claim = |(number, code)| post(&format!("/v1/codes/{code}/claims"), &json!({ "user_id": user_id(number) }));
    let answers = bench.load(CONNECTIONS).send(codes.iter().enumerate().map(claim).collect()).await;
    assert_eq!(answers.statuses(), [(201, FLYERS)].into());
    report("typing them", format!("{:.0} coupons/s", FLYERS as f64 / answers.elapsed.as_secs_f64()));
}

async fn import(mut bench: Bench) {
    // A new one, so that its peak memory is the import's.
    bench.deployment.gateways.clear();
    bench.deployment.add_gateway(&[]).campaign("legacy", MILLION, json!({ "codes": { "source": "import" } })).await;
    let path = bench.servers.folder.path().join("coupons.csv");
    let mut file = BufWriter::new(std::fs::File::create(&path).unwrap());
    writeln!(file, "code,user_id,expires_at").unwrap();
    for number in 0..MILLION {
        let (code, day) = (rand::random::<u64>(), number % 28 + 1);
        writeln!(file, "{code:016X},{},2058-03-{day:02}T00:00:00Z", user_id(number % (MILLION / 2))).unwrap();
    }
    file.flush().unwrap();
    for (job, what) in [("first", "importing a million coupons"), ("again", "the same file again, which adds nothing")]
    {
        let took =
            bench.time_command(&["import", "send", "legacy", job, "--file", path.to_str().unwrap(), "--yes"]).await;
        report(what, format!("{took:.1?}"));
    }
    assert_eq!(bench.deployment.number("SELECT issued FROM campaigns WHERE id = 'legacy'").await, MILLION as i64);
    bench.report_memory();
    let tables = "CREATE TABLE plain (LIKE coupons INCLUDING ALL);
        CREATE TABLE source AS SELECT * FROM coupons WHERE campaign = 'legacy' ORDER BY random()";
    bench.deployment.execute(tables).await;
    report(
        "as many rows by one INSERT",
        format!("{:.1?}", bench.time_psql("INSERT INTO plain SELECT * FROM source").await),
    );
}
