//! The hot path, on three workloads.

use super::{Crowd, Outcome, report};

pub async fn run(drop: impl AsyncFn(&str, Crowd<'_>) -> Outcome) {
    drop("warm-up", Crowd::of(300_000, 200_000)).await;
    let rush = drop("rush", Crowd::rush()).await.answers;
    report("rush: 400,000 users, 20,000 coupons", format!("{:.0} answers/s", rush.per_second()));

    let flood = drop("flood", Crowd::of(200_000, 200_000)).await.stored_after;
    report("flood: 200,000 users, all win", format!("{:.0} coupons/s", 200_000.0 / flood.as_secs_f64()));

    let calm = drop("calm", Crowd::calm()).await.answers;
    report("calm: 2,000 users a second, all win", calm.latencies());
}
