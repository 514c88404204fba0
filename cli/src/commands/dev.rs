//! Everything on one machine, with secrets drawn for the occasion.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use firstcome_common::ids::Namespace;
use firstcome_common::ledger::{Takeover, schema};
use firstcome_common::{ServerSettings, Stores, random_secret};
use firstcome_stack::{Broker, KafkaOptions, Process, Signal, Stack};
use futures_util::FutureExt;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::gateway::Gateway;
use crate::api::Api;
use crate::output::{Exit, say};
use crate::process::{listen, stop_signal};
use crate::signer::Signer;
use crate::{probes, shop};

pub const EXAMPLES: &str = "Example:
  firstcome dev
  set -a; . .firstcome/env; set +a     # in another terminal, once it is ready
  firstcome drop --quantity 100 --users 10000";

const WATCH_SERVERS_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Arguments {
    /// Where data, logs and the `env` file go
    #[arg(long, env = "FIRSTCOME_DIR", default_value = ".firstcome")]
    dir: PathBuf,

    #[arg(long, env = "FIRSTCOME_BROKER", value_enum, default_value = "kafka")]
    broker: BrokerKind,

    /// Prefix of the Redis keys, Kafka topics and consumer group
    #[arg(long, env = "FIRSTCOME_NAMESPACE", default_value = "firstcome")]
    namespace: Namespace,

    /// Only fetch Kafka's jars and check that Java can run them
    #[arg(long)]
    fetch_only: bool,

    #[command(flatten)]
    gateway: Gateway,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum BrokerKind {
    /// Apache Kafka, which needs Java 17 and, the first time, Maven
    Kafka,
    /// In this process, for a trial without Java; nothing is kept
    Memory,
}

pub async fn run(mut arguments: Arguments) -> Result<Exit> {
    if arguments.fetch_only {
        return firstcome_stack::check_kafka().map(|()| Exit::Success);
    }
    let _spans = crate::spans::export("firstcome")?;
    let (dir, env_file) = (arguments.dir.clone(), arguments.dir.join("env"));
    let _lock = claim_folder(&dir)?;
    let _ = fs::remove_file(&env_file);
    let listener = listen(arguments.gateway.listen, "--listen")?;
    let settings = &mut arguments.gateway.settings;
    // No balancer stands in front of it.
    settings.stop_delay = 0;
    for (secret, file) in [
        (&mut settings.admin_key, "admin-key"),
        (&mut settings.jwt_secret, "jwt-secret"),
        (&mut settings.pass_secret, "pass-secret"),
    ] {
        if secret.as_deref().is_none_or(str::is_empty) {
            *secret = Some(lasting_secret(&dir.join(file))?);
        }
    }

    // A ledger must not outlive its topics.
    let throwaway = (arguments.broker == BrokerKind::Memory).then(|| tempfile::tempdir_in(&dir)).transpose()?;
    let folder = throwaway.as_ref().map_or(dir, |throwaway| throwaway.path().into());
    let kafka = throwaway.is_none().then(KafkaOptions::default);
    say!("Starting PostgreSQL, Redis and {} ...", if kafka.is_some() { "Kafka" } else { "an in-process broker" });
    let stopping = stop_signal()?;
    let mut stack = tokio::task::spawn_blocking(move || Stack::start(&folder, kafka.as_ref())).await??;

    let outcome = serve(&arguments, &mut stack, listener, stopping).await;
    let _ = fs::remove_file(&env_file);
    for (server, signal) in servers(&mut stack) {
        server.stop(signal);
    }
    outcome.map(|()| Exit::Success)
}

async fn serve(
    arguments: &Arguments,
    stack: &mut Stack,
    listener: TcpListener,
    stopping: CancellationToken,
) -> Result<()> {
    let settings = ServerSettings {
        database_url: stack.postgres.url("postgres"),
        redis_url: stack.redis.url(),
        kafka_brokers: stack.broker.addresses(),
        kafka_properties: String::new(),
        namespace: arguments.namespace.clone(),
    };
    stack.broker.prepare(&settings.namespace)?;
    let fence = schema::migrate(&settings, Default::default()).await?;
    let (stores, mut registry) = (Stores::connect(&settings).await?, probes::registry());
    if fence.is_some() {
        // It is the same database as last time, on another port.
        stores.ledger.take_over(Takeover::Asked).await?;
    }
    let Gateway { settings: own, probes, webhooks, .. } = &arguments.gateway;
    let mut gateway = firstcome_gateway::start(stores.clone(), own, webhooks.destinations(), &mut registry).await?;
    firstcome_worker::register_metrics(&mut registry);
    probes.serve(stores.ledger.clone(), registry, gateway.faults())?;
    let url = format!("http://{}", listener.local_addr()?);
    // The shop signs anybody in.
    let has_shop = arguments.gateway.listen.ip().is_loopback();
    if let Some(jwt_secret) = own.jwt_secret.clone().filter(|_| has_shop) {
        let signer = Signer { jwt_secret, jwt_issuer: own.jwt_issuer.clone(), jwt_audience: own.jwt_audience.clone() };
        gateway = gateway.also_serving(shop::routes(Api::new(url.parse()?, own.admin_key.clone())?, signer));
    }
    let worker = firstcome_worker::run(Stores::connect(&settings).await?, webhooks.destinations(), stopping.clone());

    let env_file = arguments.dir.join("env");
    write_private(&env_file, &env_lines(&settings, &url, &arguments.gateway.settings))?;
    say!("Ready at {url}. Ctrl-C stops everything.");
    if has_shop {
        say!("  Example shop:    {url}/shop");
    }
    say!("  Console:         {url}/console (sign in with FIRSTCOME_ADMIN_KEY from {})", env_file.display());
    say!("  Other commands:  set -a; . {}; set +a", env_file.display());
    // Without a worker, claims would be accepted and never issued.
    let worker = worker.inspect(|_| stopping.cancel());
    tokio::select! {
        ((), worked) = async { tokio::join!(gateway.until(stopping.clone(), listener), worker) } => worked,
        log = first_to_stop(stack) => bail!("a server stopped; see {}", log.display()),
    }
}

fn env_lines(servers: &ServerSettings, url: &str, gateway: &firstcome_gateway::Settings) -> String {
    let settings = [
        ("DATABASE_URL", &*servers.database_url),
        ("REDIS_URL", &servers.redis_url),
        ("KAFKA_BROKERS", &servers.kafka_brokers),
        ("FIRSTCOME_NAMESPACE", &servers.namespace),
        ("FIRSTCOME_URL", url),
        ("FIRSTCOME_ADMIN_KEY", gateway.admin_key.as_deref().unwrap_or_default()),
        ("FIRSTCOME_PASS_SECRET", gateway.pass_secret.as_deref().unwrap_or_default()),
        ("FIRSTCOME_JWT_SECRET", gateway.jwt_secret.as_deref().unwrap_or_default()),
    ];
    settings.map(|(name, value)| format!("{name}={}\n", quoted(value))).concat()
}

/// For a shell. Quoting libraries also quote URLs, which the other readers of such files would not undo.
fn quoted(value: &str) -> String {
    let is_plain = value.chars().all(|sign| sign.is_ascii_alphanumeric() || "_-.,:/@+=".contains(sign));
    if is_plain { value.into() } else { format!("'{}'", value.replace('\'', r"'\''")) }
}

/// Each with the signal that stops it cleanly.
fn servers(stack: &mut Stack) -> impl Iterator<Item = (&mut Process, Signal)> {
    let brokers = match &mut stack.broker {
        Broker::Kafka(kafka) => kafka.brokers.as_mut_slice(),
        Broker::Memory(_) => &mut [],
    };
    let others = [(&mut stack.postgres.process, Signal::SIGINT), (&mut stack.redis.process, Signal::SIGTERM)];
    brokers.iter_mut().map(|broker| (broker, Signal::SIGTERM)).chain(others)
}

async fn first_to_stop(stack: &mut Stack) -> PathBuf {
    loop {
        tokio::time::sleep(WATCH_SERVERS_EVERY).await;
        for (server, _) in servers(stack) {
            if !server.is_running() {
                return server.log().into();
            }
        }
    }
}

fn claim_folder(dir: &Path) -> Result<File> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .with_context(|| format!("cannot create {}", dir.display()))?;
    let lock = File::create(dir.join("lock")).with_context(|| format!("cannot write to {}", dir.display()))?;
    lock.try_lock().ok().with_context(|| format!("another `firstcome dev` is using {}", dir.display()))?;
    Ok(lock)
}

fn lasting_secret(file: &Path) -> Result<String> {
    if !file.exists() {
        write_private(file, &random_secret())?;
    }
    Ok(fs::read_to_string(file)?)
}

/// The file appears whole, and only its owner can read it.
fn write_private(file: &Path, content: &str) -> Result<()> {
    let mut partial = tempfile::NamedTempFile::new_in(file.parent().context("a file has a folder")?)?;
    partial.write_all(content.as_bytes())?;
    partial.persist(file)?;
    Ok(())
}
