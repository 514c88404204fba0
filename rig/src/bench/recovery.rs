//! How long a lost Redis and a lost database take to come back.

use std::time::{Duration, Instant};

use firstcome_common::campaign::codes::Codes;
use firstcome_rig::deployment::peak_megabytes;
use firstcome_rig::wait;
use firstcome_stack::{Process, Signal};

use super::{Bench, Crowd, report, user_id};

const PLAIN_BATCH: usize = 2000;

pub async fn run(mut bench: Bench) {
    for holders in [100_000, 1_000_000] {
        let (id, deployment) = (format!("holders-{holders}"), &bench.deployment);
        bench.drop(&id, Crowd::of(holders, holders + 1)).await;

        deployment.redis::<()>(&["FLUSHALL", "ASYNC"]).await;
        let flushed = Instant::now();
        deployment.api(0).insist(&id, "next").await.expect("202 accepted");
        report(&format!("accepting again after a flush, {holders} holders"), format!("{:.1?}", flushed.elapsed()));
        deployment.at_rest().await;
    }
    bench.report_memory();
    bench.deployment.relayed().await;
    replay(&mut bench, "replay").await;
    plain_batches(&bench).await;
    compact(&mut bench).await;
}

/// Also beside a flood, and then the replay of its snapshot.
pub async fn compact(bench: &mut Bench) {
    bench.deployment.gateways.clear();
    bench.deployment.workers.clear();
    bench.deployment.add_worker(&[]);
    bench.deployment.add_gateway(&[]);
    let (took, megabytes, said) = measure(bench, &["compact", "--yes"]).await;
    report("compact", format!("{took:.1?}, {megabytes:.0} MB. {}", said.trim()));
    let target = bench.target();
    let (flood, _) =
        tokio::join!(target.drop("beside", Crowd::of(200_000, 200_000)), measure(bench, &["compact", "--yes"]));
    report("flood beside a compact", format!("{:.0} coupons/s", 200_000.0 / flood.stored_after.as_secs_f64()));
    bench.quiet().await;
    bench.deployment.relayed().await;
    replay(bench, "replay from a snapshot").await;
}

/// A command's time, peak memory and output.
async fn measure(bench: &Bench, arguments: &[&str]) -> (Duration, f64, String) {
    let log = bench.servers.folder.path().join("command.log");
    let mut process = Process::new(bench.deployment.command(arguments), log, "", Signal::SIGKILL);
    let (began, mut megabytes) = (Instant::now(), 0.0);
    process.spawn().unwrap();
    wait::within(Duration::from_secs(3600), "the command", async || {
        megabytes = process.id().and_then(peak_megabytes).unwrap_or(megabytes);
        (!process.is_running()).then_some(())
    })
    .await;
    let (took, said) = (began.elapsed(), process.output());
    assert!(process.stop(Signal::SIGKILL).is_some_and(|status| status.success()), "{said}");
    (took, megabytes, said)
}

async fn replay(bench: &mut Bench, name: &str) {
    bench.deployment.gateways.clear();
    bench.deployment.workers.clear();
    let Bench { deployment, servers } = &*bench;
    let digest = "SELECT concat(count(*), ' ', sum(hashtext(user_id || code))) FROM coupons";
    let (before, rows) = (deployment.texts(digest).await, deployment.number("SELECT count(*) FROM coupons").await);

    servers.lose_database(&deployment.settings).await;
    deployment.run(&["migrate"]).await.expect(0);
    servers.as_superuser("CHECKPOINT").await;
    let (took, megabytes, _) = measure(bench, &["replay", "--yes"]).await;
    assert_eq!(deployment.texts(digest).await, before);
    let rate = rows as f64 / took.as_secs_f64();
    report(&format!("{name} of {rows} coupons"), format!("{rate:.0} rows/s, {megabytes:.0} MB"));
}

async fn plain_batches(Bench { deployment, servers }: &Bench) {
    let rows = deployment.number("SELECT count(*) FROM coupons").await;
    deployment.execute("CREATE TABLE plain (LIKE coupons INCLUDING ALL)").await;
    servers.as_superuser("CHECKPOINT").await;
    let (mut database, mut spent) = (deployment.database().await, Duration::ZERO);
    for first in (0..rows as usize).step_by(PLAIN_BATCH) {
        let (users, codes): (Vec<_>, Vec<_>) =
            (first..first + PLAIN_BATCH).map(user_id).zip(Codes::default().generate()).collect();
        let insert = sqlx::query(
            "INSERT INTO plain (epoch, sequence, issued_at, slot, campaign, user_id, request_key, code)
             SELECT 1, $1 + place, now(), 1, 'holders-1000000', user_id, '', code
             FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS batch(user_id, code, place)",
        );
        let began = Instant::now();
        insert.bind(first as i64).bind(users).bind(codes).execute(&mut database).await.unwrap();
        spent += began.elapsed();
    }
    report("as many rows in plain batches of 2,000", format!("{:.0} rows/s", rows as f64 / spent.as_secs_f64()));
}
