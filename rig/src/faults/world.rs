//! Two gateways and two workers, with a proxy on every link to a server. One of each has several threads.

use std::path::{Path, PathBuf};

use firstcome_stack::{KafkaOptions, Redis};

use super::history::{CampaignPlan, Row, SCARCE};
use crate::clock::WrongClock;
use crate::deployment::Deployment;
use crate::proxy::Proxy;
use crate::servers::{self, Servers, quick_kafka};
use crate::wait;

/// The operator's trigger refuses these users, so that compensation meets every fault too.
pub const REFUSED_SUFFIX: &str = "00";

pub struct World {
    pub deployment: Deployment,
    pub servers: Servers,
    pub to_kafka: Vec<Proxy>,
    /// The first gateway's alone, and everybody else's.
    pub to_redis: [Proxy; 2],
    pub to_postgres: [Proxy; 2],
    /// Of the first gateway and the second worker, and of the other two.
    pub clocks: [WrongClock; 2],
}

impl World {
    pub async fn start(program: &Path, brokers: usize) -> Self {
        let mut to_kafka = Vec::new();
        for _ in 0..brokers {
            to_kafka.push(Proxy::to(1).await);
        }
        let advertised_ports = to_kafka.iter().map(|proxy| proxy.port).collect();
        let mut servers = Servers::start(Some(&KafkaOptions { brokers, advertised_ports, ..quick_kafka() }));
        to_kafka.iter().zip(&servers.kafka().ports).for_each(|(proxy, port)| proxy.point_at(*port));

        let to_postgres = [Proxy::to(servers.stack.postgres.port).await, Proxy::to(servers.stack.postgres.port).await];
        let to_redis = [Proxy::to(servers.stack.redis.port).await, Proxy::to(servers.stack.redis.port).await];
        let mut settings = servers.new_installation().await;
        let first_gateways_redis = to_redis[0].in_url(&settings.redis_url);
        settings.redis_url = to_redis[1].in_url(&settings.redis_url);

        let mut deployment = Deployment::new(program, settings);
        let [first_gateways_postgres, postgres] =
            to_postgres.each_ref().map(|proxy| proxy.in_url(&deployment.settings.database_url));
        deployment.environment.push(("DATABASE_URL", postgres));
        let (mut deployment, clocks) = (deployment.start(0, 0).await, [0, 0].map(WrongClock::ahead_by));
        let [first, second] = clocks.each_ref().map(WrongClock::environment);
        let [one_thread, threads] = ["1", "4"].map(|count| ("FIRSTCOME_THREADS", count));
        deployment.add_worker(&[&second[..], &[one_thread]].concat());
        deployment.add_worker(&[&first[..], &[threads]].concat());
        let own_links = [("REDIS_URL", &*first_gateways_redis), ("DATABASE_URL", &first_gateways_postgres), one_thread];
        deployment.add_gateway(&[&first[..], &own_links].concat());
        deployment.add_gateway(&[&second[..], &[threads]].concat());
        deployment.refuse_coupons_where(&format!("NEW.user_id LIKE '%{REFUSED_SUFFIX}'")).await;
        Self { deployment, servers, to_postgres, to_kafka, to_redis, clocks }
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        servers::redis(&self.servers.stack.redis.url(), words).await
    }

    /// A server with all that the primary has now, and none of what it gets from now on.
    pub async fn promoted_replica(&self) -> Redis {
        self.redis::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
        let replica = Redis::start(&self.new_folder(), None, "").unwrap();
        let url = replica.url();
        // Not in its configuration, or it would be a replica again after a restart.
        servers::redis::<()>(&url, &["REPLICAOF", "127.0.0.1", &self.servers.stack.redis.port.to_string()]).await;
        wait::until("a replica", async || {
            servers::redis::<String>(&url, &["INFO"]).await.contains("master_link_status:up")
        })
        .await;
        servers::redis::<()>(&url, &["REPLICAOF", "NO", "ONE"]).await;
        replica
    }

    /// Whether a gateway has lately been given one for the scarce drop.
    pub async fn is_in_a_sold_out_period(&self) -> bool {
        let meta = self.deployment.gate_key(&CampaignPlan::name(SCARCE), "meta");
        let until: Option<i64> = self.redis(&["HGET", &meta, "promised_until"]).await;
        until > Some(firstcome_common::time::now().timestamp_millis() - 1000)
    }

    pub fn new_folder(&self) -> PathBuf {
        self.servers.folder.path().join(format!("server-{}", firstcome_stack::free_port()))
    }

    pub async fn ledger(&self) -> Vec<Row> {
        let rows = sqlx::query_as(
            "SELECT campaign, user_id, request_key, code,
                    CASE last_step->>'action' WHEN 'redeemed' THEN last_step->>'order_id' END AS redeemed_by
             FROM coupons WHERE campaign LIKE 'drop-%'",
        );
        rows.fetch_all(&mut self.deployment.database().await).await.unwrap()
    }
}
