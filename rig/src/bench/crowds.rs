//! The rush again, as other kinds of crowd would send it, and more of it than can be served.

use std::time::Duration;

use firstcome_rig::proxy::{Link, Proxy};
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::{Bench, Crowd, ceiling, median, post, report, user_id};

const MANY_CONNECTIONS: usize = 10_000;
const ROUNDS: usize = 3;

pub async fn run(mut bench: Bench) {
    rlimit::increase_nofile_limit(3 * MANY_CONNECTIONS as u64).unwrap();
    bench.drop("warm-up", Crowd::of(300_000, 200_000)).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(round(&bench).await);
    }
    let rate = |row: usize| median(&mut Vec::from_iter(rounds.iter().map(|round| round[row].1)));
    for (row, (what, _)) in rounds[0].iter().enumerate() {
        report(what, format!("{:.0} answers/s, {:.0}%", rate(row), 100.0 * rate(row) / rate(0)));
    }
    bench.report_memory();
    far_from_redis(&mut bench).await;
}

/// Each crowd's answers a second, without those that were shed.
async fn round(bench: &Bench) -> Vec<(&'static str, f64)> {
    let serve = async |crowd: Crowd<'_>| {
        let answers = bench.drop(&format!("{:x}", rand::random::<u32>()), crowd).await.answers;
        let shed = answers.statuses().get(&503).copied().unwrap_or(0);
        (answers.answers.len() - shed) as f64 / answers.elapsed.as_secs_f64()
    };
    let key = bench.deployment.api(0).post("/v1/keys", json!({ "role": "server" })).await.expect("201");
    let server_key = |_: &str| key["key"].as_str().unwrap().into();
    let best = serve(Crowd::rush()).await;
    let mut rates = vec![("rush with the admin key", best)];
    for (what, crowd) in [
        ("with a server key", Crowd { bearer: Some(&server_key), ..Crowd::rush() }),
        ("asking for HTTP/2, as Java's client does", Crowd { more_headers: "Upgrade: h2c\r\n", ..Crowd::rush() }),
        ("on 10 campaigns at once", Crowd { campaigns: 10, ..Crowd::rush() }),
        ("on 100 campaigns at once", Crowd { campaigns: 100, ..Crowd::rush() }),
        ("over 2,000 connections", Crowd { connections: 2000, ..Crowd::rush() }),
    ] {
        rates.push((what, serve(crowd).await));
    }

    let idlers = join_all((0..4000).map(async |number| {
        let mut idler = TcpStream::connect(bench.target().address).await.unwrap();
        idler.write_all(&b"POST /v1/campaigns/plain/claims HTTP/1.1\r\n"[..number % 2 * 30]).await.unwrap();
        idler
    }));
    let idlers = idlers.await;
    rates.push(("beside 4,000 idle and stalled connections", serve(Crowd::rush()).await));
    drop(idlers);

    let (users, connections, rate) = (800_000, MANY_CONNECTIONS, Some(2.0 * best));
    let overload = Crowd { connections, rate, may_be_shed: true, ..Crowd::of(users, 40_000) };
    rates.push(("at twice that rate, over 10,000 connections", serve(overload).await));
    rates.push(("right after it", serve(Crowd::rush()).await));
    let claims = (0..users).map(|number| post("/v1/campaigns/none/claims", &json!({ "user_id": user_id(number) })));
    let ceiling = ceiling::send(claims.collect(), connections, rate).await.per_second();
    rates.push(("that overload on a server that does nothing", ceiling));
    rates
}

async fn far_from_redis(bench: &mut Bench) {
    let proxy = Proxy::to(bench.servers.stack.redis.port).await;
    proxy.set(Link::Distant(Duration::from_millis(5)));
    bench.deployment.gateways.clear();
    let redis_url = proxy.in_url(&bench.deployment.settings.redis_url);
    bench.deployment.add_gateway(&[("REDIS_URL", &redis_url)]);
    let scripts_run = async || {
        let stats: String = bench.deployment.redis(&["INFO", "commandstats"]).await;
        stats.split_once("evalsha:calls=").unwrap().1.split_once(',').unwrap().0.parse::<usize>().unwrap()
    };
    for id in bench.deployment.texts("SELECT id FROM campaigns").await {
        bench.deployment.api(0).post(&format!("/v1/campaigns/{id}/close"), json!({})).await.expect("200");
    }
    let live = "SELECT count(*) FROM campaigns WHERE NOT archived";
    firstcome_rig::wait::until("the archive", async || bench.deployment.number(live).await == 0).await;

    for (admission, users) in [("central", 500), ("leased", 10_000)] {
        let settings = json!({ "admission": admission, "per_user_limit": null });
        let before = scripts_run().await;
        let answers = bench
            .target()
            .drop(
                admission,
                Crowd { connections: 1, more_headers: "Idempotency-Key: k\r\n", settings, ..Crowd::of(users, 100_000) },
            )
            .await
            .answers;
        let calls = scripts_run().await - before;
        report(
            &format!("one by one, Redis 5 ms away, {admission}"),
            format!("{}, {calls} scripts for {users} claims", answers.latencies()),
        );
    }
}
