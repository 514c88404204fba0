//! The ways that the three servers are run in production.

use std::path::Path;
use std::process::Command;

use firstcome_rig::deployment::Deployment;
use firstcome_rig::servers::{self, Servers, quick_kafka, redis};
use firstcome_rig::wait;
use firstcome_stack::{Broker, Kafka, KafkaOptions, Postgres, Redis, Stack, free_port};
use serde_json::json;

use crate::shop::{Shop, program, race};

async fn shop_on(redis_url: String) -> Shop {
    let mut shop = Shop::unmigrated().await;
    shop.settings.redis_url = redis_url;
    shop
}

/// Runs half a drop, lets `upset` happen, and runs the rest.
async fn drop_survives(shop: &Deployment, upset: impl AsyncFnOnce()) {
    shop.api(0).campaign("spring", 100, json!({})).await;
    let mut winners = race(shop, "spring", 0..60).await.expect_winners(60);
    upset().await;
    winners.extend(race(shop, "spring", 60..200).await.expect_winners(40));
    assert_eq!(shop.holders("spring", 100).await, winners);
    shop.run(&["doctor"]).await.expect(0);
}

async fn info_has(url: &str, command: &[&str], text: &str) {
    wait::until(text, async || redis::<String>(url, command).await.contains(text)).await;
}

#[tokio::test]
async fn valkey_serves_as_well() {
    let folder = servers::scratch_folder();
    let program = std::env::var_os("FIRSTCOME_TEST_VALKEY").unwrap_or("valkey-server".into());
    let mut valkey = Redis::start(&folder.path().join("valkey"), Some(Path::new(&program)), "").unwrap();
    info_has(&valkey.url(), &["INFO"], "valkey_version").await;
    let shop = shop_on(valkey.url()).await.start(2, 2).await;

    drop_survives(&shop, async || valkey.process.start().unwrap()).await;
}

#[tokio::test]
async fn sentinel_is_followed_to_a_new_primary() {
    let folder = servers::scratch_folder();
    let start = |name: &str, config: &str| Redis::start(&folder.path().join(name), None, config).unwrap();
    let login = "requirepass secret\nmasterauth secret\nrepl-diskless-sync-delay 0";
    let mut primary = start("primary", login);
    let replica = start("replica", &format!("{login}\nreplicaof 127.0.0.1 {}", primary.port));
    info_has(&replica.url().replace("//", "//:secret@"), &["INFO"], "master_link_status:up").await;
    let watch = "sentinel auth-pass shop secret\nsentinel down-after-milliseconds shop 3000\nsentinel failover-timeout shop 5000";
    let sentinel =
        start("sentinel", &format!("requirepass other\nsentinel monitor shop 127.0.0.1 {} 1\n{watch}", primary.port));
    info_has(&sentinel.url().replace("//", "//:other@"), &["INFO"], "slaves=1").await;

    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), sentinel.port);
    let shop =
        shop_on(format!("redis+sentinel://:secret@{hosts}/shop?sentinel_password=other")).await.start(2, 2).await;

    drop_survives(&shop, async || primary.process.kill()).await;
}

#[tokio::test]
async fn a_cluster_serves_through_the_loss_of_a_primary() {
    let folder = servers::scratch_folder();
    let config = "cluster-enabled yes\ncluster-node-timeout 3000\nrepl-diskless-sync-delay 0\ncluster-port";
    let start = |node| {
        Redis::start(&folder.path().join(format!("node-{node}")), None, &format!("{config} {}", free_port())).unwrap()
    };
    let mut nodes: Vec<_> = (0..6).map(start).collect();
    let hosts: Vec<_> = nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)).collect();
    let mut create = Command::new("redis-cli");
    create.args(["--cluster", "create"]).args(&hosts).args(["--cluster-replicas", "1", "--cluster-yes"]);
    firstcome_rig::deployment::finish(create).await.expect(0);
    for (place, node) in nodes.iter().enumerate() {
        info_has(&node.url(), &["CLUSTER", "INFO"], "cluster_state:ok").await;
        info_has(&node.url(), &["INFO"], if place < 3 { "state=online" } else { "master_link_status:up" }).await;
        wait::until("roles to be known", async || {
            redis::<String>(&node.url(), &["CLUSTER", "NODES"]).await.matches("slave").count() == 3
        })
        .await;
    }
    let shop = shop_on(format!("redis://{}", hosts.join(","))).await.start(2, 2).await;

    drop_survives(&shop, async || {
        for node in &mut nodes[..3] {
            if redis::<usize>(&node.url(), &["DBSIZE"]).await > 0 {
                return node.process.kill();
            }
        }
        panic!("no primary has the gate");
    })
    .await;
}

#[tokio::test]
async fn a_redis_that_bars_info_in_scripts_or_evicts_is_called_out() {
    let folder = servers::scratch_folder();
    let config = "maxmemory-policy allkeys-lru\nuser managed on >secret ~* +@all -@dangerous";
    let server = Redis::start(&folder.path().join("redis"), None, config).unwrap();
    let mut shop = shop_on(server.url()).await.start(0, 0).await;
    assert!(shop.run(&["doctor"]).await.expect(1).contains("maxmemory-policy noeviction"));

    shop.settings.redis_url = server.url().replace("//", "//managed:secret@");

    for service in ["gateway", "worker"] {
        let said = shop.run(&[service]).await.expect(1);
        assert!(said.contains("INFO and TIME in its scripts") && said.contains("REDIS_URL"), "{said}");
    }
}

#[tokio::test]
async fn all_three_servers_take_tls_and_passwords() {
    let folder = servers::scratch_folder();
    let [certificate, key, both, bundle] = ["certificate.pem", "key.pem", "both.pem", "bundle.pem"]
        .map(|name| folder.path().join(name).display().to_string());
    for (name, file) in [("/CN=other", &bundle), ("/CN=test", &certificate)] {
        let mut openssl = Command::new("openssl");
        openssl.args(["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", name, "-out", file, "-keyout", &key]);
        openssl.args(["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]);
        firstcome_rig::deployment::finish(openssl).await.expect(0);
    }
    std::fs::write(&bundle, [&bundle, &certificate].map(|file| std::fs::read(file).unwrap()).concat()).unwrap();
    let pem = std::fs::read_to_string(&key).unwrap() + &std::fs::read_to_string(&certificate).unwrap();
    std::fs::write(&both, &pem).unwrap();

    let postgres = Postgres::start(folder.path(), Some(&pem));
    let config = format!(
        "port 0\ntls-port {{port}}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no\nrequirepass secret"
    );
    let redis = Redis::start(&folder.path().join("redis"), None, &config).unwrap();
    let properties = format!(
        "listener.security.protocol.map=CLIENT:SASL_SSL,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT
         ssl.keystore.type=PEM\nssl.keystore.location={both}\nsasl.enabled.mechanisms=PLAIN
         listener.name.client.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_app=\"se,cret\";"
    );
    let kafka = Kafka::start(folder.path(), &KafkaOptions { properties, ..quick_kafka() }).unwrap();
    let servers = Servers { stack: Stack { postgres: postgres.unwrap(), redis, broker: Broker::Kafka(kafka) }, folder };

    let mut settings = servers.new_installation().await;
    let verified = |roots: &str| format!("{}?sslmode=verify-full&sslrootcert={roots}", settings.database_url);
    let (with_bundle, with_one) = (verified(&bundle), verified(&certificate));
    settings.database_url = with_one;
    settings.redis_url = settings.redis_url.replace("redis://", "rediss://:secret@");
    settings.kafka_properties = format!(
        "security.protocol=sasl_ssl,sasl.mechanism=PLAIN,sasl.username=app,sasl.password=se,cret,ssl.ca.location={certificate}"
    );
    let mut shop = Deployment::new(program(), settings).start(0, 0).await;
    shop.run(&["migrate", "--database-url", &with_bundle]).await.expect(0);
    assert!(shop.run(&["worker"]).await.expect(1).contains("certificate"), "an unknown certificate must be refused");
    shop.environment.push(("SSL_CERT_FILE", certificate));
    shop.environment.push(("DATABASE_URL", with_bundle));
    let mut shop = shop.start(2, 2).await;

    drop_survives(&shop, async || ()).await;
    shop.settings.kafka_properties = shop.settings.kafka_properties.replace("se,cret", "wrong");
    assert!(shop.run(&["worker"]).await.expect(1).contains("uthentication"));
}
