//! Two gateways and two workers, with a proxy on every link to a server.

use std::path::Path;

use firstcome_stack::{KafkaOptions, Redis};

use super::history::Row;
use crate::deployment::Deployment;
use crate::proxy::Proxy;
use crate::servers::{self, Servers, quick_kafka};
use crate::wait;

/// The operator's trigger refuses these users, so that compensation meets every fault too.
pub const REFUSED_SUFFIX: &str = "00";

pub struct World {
    pub deployment: Deployment,
    pub servers: Servers,
    pub to_postgres: Proxy,
    pub to_kafka: Vec<Proxy>,
    /// The first gateway's alone, and everybody else's.
    pub to_redis: [Proxy; 2],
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

        let to_postgres = Proxy::to(servers.stack.postgres.port).await;
        let to_redis = [Proxy::to(servers.stack.redis.port).await, Proxy::to(servers.stack.redis.port).await];
        let mut settings = servers.new_installation().await;
        let first_gateways_redis = to_redis[0].in_url(&settings.redis_url);
        settings.redis_url = to_redis[1].in_url(&settings.redis_url);

        let mut deployment = Deployment::new(program, settings);
        deployment.environment.push(("DATABASE_URL", to_postgres.in_url(&deployment.settings.database_url)));
        let mut deployment = deployment.start(0, 2).await;
        deployment.add_gateway(&[("REDIS_URL", &first_gateways_redis)]);
        deployment.add_gateway(&[]);
        deployment.refuse_coupons_where(&format!("NEW.user_id LIKE '%{REFUSED_SUFFIX}'")).await;
        Self { deployment, servers, to_postgres, to_kafka, to_redis }
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        servers::redis(&self.servers.stack.redis.url(), words).await
    }

    /// A server with all that the primary has now, and none of what it gets from now on.
    pub async fn promoted_replica(&self) -> Redis {
        self.redis::<()>(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
        let folder = self.servers.folder.path().join(format!("redis-{}", firstcome_stack::free_port()));
        let replica = Redis::start(&folder, None, "").unwrap();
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

    pub async fn ledger(&self) -> Vec<Row> {
        let rows = sqlx::query_as(
            "SELECT campaign, user_id, request_key, code,
                    CASE last_step->>'action' WHEN 'redeemed' THEN last_step->>'order_id' END AS redeemed_by
             FROM coupons",
        );
        rows.fetch_all(&mut self.deployment.database().await).await.unwrap()
    }
}
