//! The hot path, on three workloads.

use super::{Bench, report};

pub async fn run(bench: &Bench) {
    bench.drop("warm-up", 50_000, 200_000, None).await;
    let (rush, _) = bench.drop("rush", 20_000, 400_000, None).await;
    report("rush: 400,000 users, 20,000 coupons", format!("{:.0} answers/s", rush.per_second()));

    let (_, stored_after) = bench.drop("flood", 200_000, 200_000, None).await;
    report("flood: 200,000 users, all win", format!("{:.0} coupons/s", 200_000.0 / stored_after.as_secs_f64()));

    let (calm, _) = bench.drop("calm", 10_000, 10_000, Some(2000.0)).await;
    report(
        "calm: 2,000 users a second, all win",
        format!("p50 {:.2} ms, p99 {:.2} ms", calm.millis_at(50), calm.millis_at(99)),
    );
    bench.report_memory();
}
