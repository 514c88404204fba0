//! How answers grow with threads and gateways, and what each costs a gateway, from which more cores can be estimated.

use std::time::Duration;

use serde_json::json;

use super::{Bench, CONNECTIONS, Crowd, cpu, median, post, report, user_id};

const ROUNDS: usize = 3;

pub async fn run(mut bench: Bench) {
    bench.drop("warm-up", Crowd::of(300_000, 200_000)).await;
    for (gateways, threads) in [(1, "1"), (1, "2"), (1, "4"), (2, "1"), (4, "1")] {
        bench.deployment.gateways.clear();
        (0..gateways).for_each(|_| drop(bench.deployment.add_gateway(&[("FIRSTCOME_THREADS", threads)])));
        let (mut rates, mut costs) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            let (rate, cost) = rush(&bench, &format!("rush-{gateways}-{threads}-{round}")).await;
            rates.push(rate);
            costs.push(cost);
        }
        let figures =
            format!("{:.0} answers/s, {:.1} µs of the gateways' CPU each", median(&mut rates), median(&mut costs));
        report(&format!("gateways: {gateways}, threads in each: {threads}"), figures);
    }
}

async fn rush(bench: &Bench, id: &str) -> (f64, f64) {
    let Crowd { users, quantity, .. } = Crowd::rush();
    let used = || bench.deployment.gateways.iter().map(|gateway| cpu::used_by(&gateway.process)).sum::<Duration>();
    bench.deployment.api(0).campaign(id, quantity, json!({})).await;
    let claim = |number| post(&format!("/v1/campaigns/{id}/claims"), &json!({ "user_id": user_id(number) }));
    bench.quiet().await;

    let before = used();
    let answers = bench.load(CONNECTIONS).send((0..users).map(claim).collect()).await;

    assert_eq!(answers.statuses(), [(202, quantity), (409, users - quantity)].into());
    (answers.per_second(), (used() - before).as_micros() as f64 / users as f64)
}
