//! Whether storing slows as the ledger outgrows memory.

use std::time::Instant;

use firstcome_rig::wait;
use firstcome_stack::Signal;

use super::grants::{MILLION, grant};
use super::{Bench, Crowd, report, user_id};

const FLOOD: usize = 200_000;
const ERASED: usize = 10_000;
const WALLETS: usize = 200;

pub async fn run(mut bench: Bench) {
    let postgres = &mut bench.servers.stack.postgres.process;
    postgres.stop(Signal::SIGINT);
    postgres.add_arguments(&["-c", "shared_buffers=128MB"]);
    postgres.start().unwrap();
    wait::until("the gateway", async || bench.deployment.api(0).get("/readyz").await.status == 200).await;

    bench.drop("warm-up", Crowd::of(FLOOD / 4, FLOOD / 4)).await;
    floods(&bench, "empty").await;
    for number in 0..20 {
        grant(&bench, &format!("past-{number}"), MILLION / 2).await;
    }
    floods(&bench, "ten-million").await;
    super::orders::time_report(&bench, "past-0").await;
    erase(&bench).await;
    super::recovery::compact(&mut bench).await;
}

/// Each follows a checkpoint.
async fn floods(bench: &Bench, ledger: &str) {
    let logged = async || bench.deployment.number("SELECT (pg_current_wal_lsn() - '0/0')::bigint").await;
    for round in 1..=3 {
        let (id, before) = (format!("{ledger}-{round}"), logged().await);
        let seconds = bench.drop(&id, Crowd::of(FLOOD, FLOOD)).await.stored_after.as_secs_f64();
        let (rate, bytes) = (FLOOD as f64 / seconds, (logged().await - before) / FLOOD as i64);
        report(&format!("flood {id}"), format!("{rate:.0} coupons/s, {bytes} bytes of log each"));
    }

    // These users have a coupon of every campaign, and most of its pages are not in the buffers.
    bench.deployment.execute("VACUUM ANALYZE coupons").await;
    bench.quiet().await;
    let api = bench.deployment.api(0);
    for reading in ["first", "second"] {
        let mut times = Vec::new();
        for user in (0..WALLETS).map(|number| user_id(number * (FLOOD / WALLETS))) {
            let began = Instant::now();
            api.get(&format!("/v1/users/{user}/coupons")).await.expect("200");
            times.push(began.elapsed());
        }
        times.sort_unstable();
        let figures = format!("{:.2?}, p99 {:.2?}", times[WALLETS / 2], times[WALLETS * 99 / 100]);
        report(&format!("a wallet's {reading} reading, {ledger}"), figures);
    }
}

/// These users have a coupon of every campaign, and are in every audience.
async fn erase(bench: &Bench) {
    let file = bench.servers.folder.path().join("leavers.csv");
    let users = (0..ERASED).map(|number| user_id(FLOOD + number * 29) + "\n");
    std::fs::write(&file, String::from_iter(["user_id\n".into()].into_iter().chain(users))).unwrap();
    bench.quiet().await;
    let began = Instant::now();
    let erasing = async {
        bench.deployment.run(&["user", "erase", "--yes", "--file", file.to_str().unwrap()]).await.expect(0);
        began.elapsed()
    };
    let target = bench.target();
    let (took, flood) = tokio::join!(erasing, target.drop("beside-erasure", Crowd::of(FLOOD, FLOOD)));
    let coupons = bench.deployment.number("SELECT count(*) FROM coupons WHERE is_alias(user_id)").await;
    let rate = FLOOD as f64 / flood.stored_after.as_secs_f64();
    report(
        &format!("erasing {ERASED} users with {coupons} coupons"),
        format!("{took:.1?}; flood meanwhile {rate:.0} coupons/s"),
    );
    bench.deployment.run(&["audit"]).await.expect(0);
}
