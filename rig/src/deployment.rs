//! Real `firstcome` processes on one installation.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use firstcome_common::ServerSettings;
use firstcome_common::connect::kafka::{Kafka, Topic};
use firstcome_stack::{Process, Signal, free_port};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use crate::api::{ADMIN_KEY, Api, JWT_SECRET, PASS_SECRET};
use crate::{servers, wait};

const LOG_LINES_ON_FAILURE: usize = 25;

pub struct Deployment {
    pub gateways: Vec<Gateway>,
    pub workers: Vec<Process>,
    pub settings: ServerSettings,
    /// For every process started from now on.
    pub environment: Vec<(&'static str, String)>,
    program: PathBuf,
    logs: TempDir,
}

pub struct Gateway {
    pub process: Process,
    pub port: u16,
    pub api: Api,
}

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect(self, code: i32) -> String {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self.stdout + &self.stderr
    }

    #[track_caller]
    pub fn json(self, code: i32) -> Value {
        let stdout = self.stdout.clone();
        self.expect(code);
        serde_json::from_str(&stdout).unwrap()
    }
}

impl Deployment {
    /// Nothing is migrated or started yet.
    pub fn new(program: &Path, settings: ServerSettings) -> Self {
        let (program, logs) = (program.into(), servers::scratch_folder());
        Self { gateways: Vec::new(), workers: Vec::new(), settings, environment: Vec::new(), program, logs }
    }

    /// The same program on other servers.
    pub fn elsewhere(&self, settings: ServerSettings) -> Self {
        Self::new(&self.program, settings)
    }

    pub async fn start(mut self, gateways: usize, workers: usize) -> Self {
        self.run(&["migrate"]).await.expect(0);
        (0..workers).for_each(|_| self.add_worker(&[]));
        (0..gateways).for_each(|_| _ = self.add_gateway(&[]));
        self
    }

    pub fn add_gateway(&mut self, environment: &[(&str, &str)]) -> Api {
        let port = free_port();
        let mut command = self.command(&["gateway", "--listen", &format!("127.0.0.1:{port}")]);
        command.envs(environment.iter().copied());
        let process = self.start_process(command, format!("gateway-{port}"), "is listening");
        self.gateways.push(Gateway { process, port, api: Api::new(port) });
        Api::new(port)
    }

    pub fn add_worker(&mut self, environment: &[(&str, &str)]) {
        let mut command = self.command(&["worker"]);
        command.envs(environment.iter().copied());
        let process = self.start_process(command, format!("worker-{}", free_port()), "is running");
        self.workers.push(process);
    }

    fn start_process(&self, command: Command, name: String, ready_line: &'static str) -> Process {
        let mut process =
            Process::new(command, self.logs.path().join(name).with_extension("log"), ready_line, Signal::SIGKILL);
        process.start().unwrap();
        process
    }

    /// The gateways in turn.
    pub fn api(&self, turn: usize) -> Api {
        self.gateways[turn % self.gateways.len()].api.clone()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let ServerSettings { database_url, redis_url, kafka_brokers, kafka_properties, namespace } = &self.settings;
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| ["PATH", "HOME"].contains(&&**name)));
        command.envs([("DATABASE_URL", database_url), ("REDIS_URL", redis_url), ("KAFKA_BROKERS", kafka_brokers)]);
        command.envs([("KAFKA_PROPERTIES", &**kafka_properties), ("FIRSTCOME_NAMESPACE", namespace)]);
        command.envs([
            ("FIRSTCOME_ADMIN_KEY", ADMIN_KEY),
            ("FIRSTCOME_JWT_SECRET", JWT_SECRET),
            ("FIRSTCOME_PASS_SECRET", PASS_SECRET),
        ]);
        command.envs(self.gateways.first().map(|gateway| ("FIRSTCOME_URL", &gateway.api.url)));
        command.envs(self.environment.clone());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        finish(self.command(arguments)).await
    }

    /// Waits until the audit is clean.
    pub async fn at_rest(&self) {
        wait::until("a clean audit", async || self.run(&["audit"]).await.code == 0).await;
    }

    pub async fn database(&self) -> PgConnection {
        PgConnection::connect(&self.settings.database_url).await.unwrap()
    }

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.database().await).await.unwrap();
    }

    pub async fn number(&self, query: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut self.database().await).await.unwrap()
    }

    pub async fn texts(&self, query: &str) -> Vec<String> {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut self.database().await).await.unwrap()
    }

    /// All the rows that replay must bring back.
    pub async fn contents(&self) -> Vec<String> {
        let tables = self.texts("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1").await;
        let no_facts =
            ["_sqlx_migrations", "ledger", "offsets", "outbox", "revision", "heartbeat", "webhooks", "deliveries"];
        let bookkeeping = "'{changed_at,generation,rebuilding_until,owed,taken_until,locked,locked_discount}'::text[]";
        let mut rows = Vec::new();
        for table in tables.iter().filter(|table| !no_facts.contains(&table.as_str())) {
            let live = if table == "lock_ends" { "WHERE at > now()" } else { "" };
            let query = format!("SELECT (to_jsonb(t) - {bookkeeping})::text FROM {table} t {live} ORDER BY 1");
            rows.extend(self.texts(&query).await);
        }
        rows
    }

    /// Loses the database, replays, and checks that all is back. Returns what `replay` said.
    pub async fn replayed(&mut self, servers: &servers::Servers, exit: i32) -> String {
        self.workers.iter_mut().for_each(|worker| _ = worker.stop(Signal::SIGTERM));
        self.relayed().await;
        let before = self.contents().await;
        servers.lose_database(&self.settings).await;
        self.run(&["migrate"]).await.expect(0);
        let said = self.run(&["replay", "--yes"]).await.expect(exit);
        assert_eq!(self.contents().await, before);
        said
    }

    /// Waits for exactly `count` coupons and a clean audit, and returns their users.
    pub async fn holders(&self, campaign: &str, count: usize) -> BTreeSet<String> {
        let query = format!("SELECT user_id FROM coupons WHERE campaign = '{campaign}'");
        wait::until(&format!("{count} coupons"), async || self.texts(&query).await.len() >= count).await;
        self.at_rest().await;
        let users = self.texts(&query).await;
        assert_eq!(users.len(), count);
        users.into_iter().collect()
    }

    /// Installs an operator's trigger that refuses the coupons for which `condition` holds.
    pub async fn refuse_coupons_where(&self, condition: &str) {
        self.execute(&format!(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not this one'; END $$;
             CREATE TRIGGER refuse BEFORE INSERT ON coupons FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION refuse()"
        ))
        .await;
    }

    /// Waits until Kafka has every fact so far.
    pub async fn relayed(&self) {
        let newest = self.number("SELECT coalesce(max(id), 0) FROM outbox").await;
        let unsent = format!("SELECT count(*) FROM outbox WHERE id <= {newest}");
        wait::until("the outbox to be sent", async || self.number(&unsent).await == 0).await;
    }

    pub fn gate_key(&self, campaign: &str, key: &str) -> String {
        format!("{}:{{{campaign}}}:{key}", self.settings.namespace)
    }

    pub async fn redis<T: redis::FromRedisValue>(&self, words: &[&str]) -> T {
        servers::redis(&self.settings.redis_url, words).await
    }

    /// What FLUSHALL does, but only to this installation.
    pub async fn lose_gates(&self) {
        let script = "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end";
        self.redis::<()>(&["EVAL", script, "0", &format!("{}:*", self.settings.namespace)]).await;
    }

    pub fn kafka(&self) -> Kafka {
        Kafka::new(&self.settings).unwrap()
    }

    /// The records of a topic's first partition.
    pub async fn records(&self, topic: Topic) -> Vec<Value> {
        let kafka = self.kafka();
        let mut reader = kafka.read(topic, 0, kafka.extent(topic).await.unwrap().partitions[0].clone());
        let mut all = Vec::new();
        while let Some(records) = reader.next().await.unwrap() {
            all.extend(records.iter().map(|record| serde_json::from_slice::<Value>(&record.payload).unwrap()));
        }
        all
    }

    pub fn kafka_admin(&self) -> rdkafka::admin::AdminClient<rdkafka::client::DefaultClientContext> {
        rdkafka::ClientConfig::new().set("bootstrap.servers", &self.settings.kafka_brokers).create().unwrap()
    }

    pub async fn recreate_topic(&self, topic: Topic) {
        let kafka = self.kafka();
        let old = wait::for_some("the topic's id", async || kafka.describe(topic).await.ok()).await;
        self.kafka_admin().delete_topics(&[&kafka.name(topic)], &Default::default()).await.unwrap().remove(0).unwrap();
        wait::until("a new topic", async || {
            self.run(&["migrate"]).await.code == 0 && kafka.describe(topic).await.is_ok_and(|new| new.id != old.id)
        })
        .await;
    }
}

pub async fn finish(command: Command) -> Output {
    let output = tokio::process::Command::from(command)
        .stdin(std::process::Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// The most memory that a running process has had.
pub fn peak_megabytes(process_id: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kilobytes.parse::<f64>().ok()? / 1024.0)
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for process in self.gateways.iter().map(|gateway| &gateway.process).chain(&self.workers) {
            let log = std::fs::read_to_string(process.log()).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                process.log().display(),
                lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..].join("\n")
            );
        }
    }
}
