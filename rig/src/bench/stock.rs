//! One hot item against the usual locks, and a race for seats.

use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::load::{self, Load};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::baselines::{self, Guard};
use super::{Bench, CONNECTIONS, post, report, user_id};

const SALES: usize = 100_000;
const SEATS: usize = 50_000;
const WANTED_SEATS: usize = 20_000;
const BUYERS: usize = 100_000;

pub async fn run(mut bench: Bench) {
    hot_item(&bench).await;
    bench.deployment.add_gateway(&[]);
    seats(&bench).await;
    best_seats(&bench).await;
    bench.report_memory();
    bench.quiet().await;
    for guard in Guard::ALL {
        let (few, more) = (baselines::run(&bench, guard, 4).await, baselines::run(&bench, guard, 16).await);
        report(&format!("{guard:?}, the better of 4 and 16 connections"), format!("{:.0} sales/s", few.max(more)));
    }
}

async fn hot_item(bench: &Bench) {
    let api = bench.deployment.api(0);
    api.post("/v1/inventories", json!({ "id": "shop", "items": [{ "id": "shoe", "quantity": SALES }] }))
        .await
        .expect("201");
    let sale = |number| {
        let body = json!({ "user_id": user_id(number), "order_id": user_id(!0 - number), "items": [{ "id": "shoe" }] });
        post("/v1/inventories/shop/sales", &body)
    };
    let results = bench.load(CONNECTIONS).send((0..SALES + 1000).map(sale).collect()).await;
    assert_eq!(results.statuses(), [(201, SALES), (409, 1000)].into());
    assert_eq!(bench.deployment.number("SELECT count(*) FROM holds WHERE state = 'confirmed'").await, SALES as i64);
    report(
        "Firstcome over HTTP, one hot item, 256 clients",
        format!("{:.0} sales/s", SALES as f64 / results.elapsed.as_secs_f64()),
    );
}

async fn seats(bench: &Bench) {
    let seat = |number: usize| json!({ "id": format!("S{}-{}", number / 50, number % 50) });
    let hall = json!({ "id": "hall", "access": "users", "items": (0..SEATS).map(seat).collect::<Value>() });
    bench.deployment.api(0).post("/v1/inventories", hall).await.expect("201");
    let mut random = StdRng::seed_from_u64(1);
    let hold = |number| {
        let first = random.random_range(0..WANTED_SEATS - 3);
        let items: Value = (first..first + random.random_range(1..=4)).map(seat).collect();
        post("/v1/inventories/hall/holds", &json!({ "user_id": user_id(number), "items": items }))
    };
    let holds: Vec<_> = (0..BUYERS).map(hold).collect();
    let look = load::request("GET", "/v1/inventories/hall/availability", ADMIN_KEY, "", "");
    bench.quiet().await;
    let first_look = bench.load(1).send(vec![look.clone()]).await;
    let ceiling = super::ceiling::send([&holds[..], &holds, &holds].concat(), CONNECTIONS, None).await.per_second();

    let watching = Load { rate: Some(10.0), ..bench.load(1) }.send(vec![look; 20]);
    let (race, looks) = tokio::join!(bench.load(CONNECTIONS).send(holds), watching);

    let winners = bench.deployment.number("SELECT count(*) FROM holds WHERE inventory = 'hall'").await as usize;
    assert_eq!(
        (race.statuses(), looks.statuses()),
        ([(201, winners), (409, BUYERS - winners)].into(), [(200, 20)].into())
    );
    bench.deployment.run(&["audit"]).await.expect(0);
    report(
        "100,000 users for 20,000 seats, 2 gateways",
        format!("{:.0} answers/s, {winners} holds", race.per_second()),
    );
    report("the same requests to a server that does nothing", format!("{ceiling:.0} answers/s"));
    report(
        "the map of 50,000 seats meanwhile",
        format!("{}, first {:.0} ms", looks.latencies(), first_look.millis_at(50)),
    );
}

async fn best_seats(bench: &Bench) {
    let seat = |nth: usize| {
        let (row, number) = (nth / 50, nth % 50);
        json!({ "id": format!("S{row}-{number}"), "row": row, "number": number, "rank": row + number.abs_diff(25) })
    };
    let (api, mut random) = (bench.deployment.api(0), StdRng::seed_from_u64(1));
    let hall = json!({ "id": "planned", "access": "users", "items": (0..WANTED_SEATS).map(seat).collect::<Value>() });
    api.post("/v1/inventories", hall).await.expect("201");
    let hold = |nth| {
        post(
            "/v1/inventories/planned/holds",
            &json!({ "user_id": user_id(nth), "best": { "count": random.random_range(1..=4) } }),
        )
    };
    let holds = (0..BUYERS).map(hold).collect();
    bench.quiet().await;

    let race = bench.load(CONNECTIONS).send(holds).await;

    assert_eq!(api.get("/v1/inventories/planned").await.body["available"], 0);
    bench.deployment.run(&["audit"]).await.expect(0);
    let winners = race.statuses()[&201];
    report(
        "100,000 groups for the best of 20,000 seats",
        format!("{:.0} answers/s, {winners} holds", race.per_second()),
    );
}
