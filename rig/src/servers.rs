//! A stack in a temporary folder, and a fresh database and namespace on it.

use firstcome_common::{ServerSettings, random_secret};
use firstcome_stack::{Broker, Kafka, KafkaOptions, Stack};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

pub struct Servers {
    pub stack: Stack,
    pub folder: TempDir,
}

impl Servers {
    /// With real Kafka, unless the test command found that it cannot be had.
    pub fn for_tests() -> Self {
        let in_memory = std::env::var("FIRSTCOME_TEST_BROKER").is_ok_and(|broker| broker == "memory");
        Self::start((!in_memory).then(quick_kafka).as_ref())
    }

    pub fn start(kafka: Option<&KafkaOptions>) -> Self {
        let folder = scratch_folder();
        Self { stack: Stack::start(folder.path(), kafka).unwrap(), folder }
    }

    pub fn kafka(&mut self) -> &mut Kafka {
        match &mut self.stack.broker {
            Broker::Kafka(kafka) => kafka,
            Broker::Memory(_) => panic!("this needs real Kafka"),
        }
    }

    /// Settings for an installation that shares nothing with any other but the servers.
    pub async fn new_installation(&self) -> ServerSettings {
        self.installation(&format!("rig_{}", &random_secret()[..12])).await
    }

    /// `name` is its database's and its namespace's.
    pub async fn installation(&self, name: &str) -> ServerSettings {
        self.as_superuser(&format!("CREATE DATABASE {name}")).await;
        let settings = ServerSettings {
            database_url: self.stack.postgres.url(name),
            redis_url: self.stack.redis.url(),
            kafka_brokers: self.stack.broker.addresses(),
            kafka_properties: String::new(),
            namespace: name.parse().unwrap(),
        };
        self.stack.broker.prepare(&settings.namespace).unwrap();
        settings
    }

    /// Drops an installation's database, with whoever is connected, and makes an empty one in its place.
    pub async fn lose_database(&self, settings: &ServerSettings) {
        self.as_superuser(&format!("DROP DATABASE {} WITH (FORCE)", database_of(settings))).await;
        self.as_superuser(&format!("CREATE DATABASE {}", database_of(settings))).await;
    }

    /// The same Kafka and namespace, with an empty database and a Redis database of their own.
    pub async fn beside(&self, settings: &ServerSettings) -> ServerSettings {
        let ServerSettings { database_url, redis_url, .. } = self.new_installation().await;
        ServerSettings { database_url, redis_url: format!("{redis_url}/1"), ..settings.clone() }
    }

    /// Like [`Servers::beside`], with all that the database has now.
    pub async fn copy_of(&self, settings: &ServerSettings) -> ServerSettings {
        let copy = self.beside(settings).await;
        self.restore(&copy, &self.dump(settings));
        copy
    }

    pub fn dump(&self, settings: &ServerSettings) -> tempfile::NamedTempFile {
        let dump = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        self.run_tool(
            "pg_dump",
            settings,
            &["--format=custom", "--compress=0", "--file", dump.path().to_str().unwrap()],
        );
        dump
    }

    pub fn restore(&self, settings: &ServerSettings, dump: &tempfile::NamedTempFile) {
        self.run_tool("pg_restore", settings, &["--clean", "--if-exists", dump.path().to_str().unwrap()]);
    }

    pub fn run_tool(&self, program: &str, settings: &ServerSettings, arguments: &[&str]) -> String {
        let mut tool = std::process::Command::new(firstcome_stack::Postgres::program(program).unwrap());
        let output =
            tool.arg("--dbname").arg(self.stack.postgres.url(database_of(settings))).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub async fn as_superuser(&self, statement: &str) {
        let mut connection = PgConnection::connect(&self.stack.postgres.url("postgres")).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
    }
}

fn database_of(settings: &ServerSettings) -> &str {
    settings.database_url.rsplit('/').next().unwrap()
}

pub fn quick_kafka() -> KafkaOptions {
    KafkaOptions { quick_start: true, ..KafkaOptions::default() }
}

pub fn scratch_folder() -> TempDir {
    TempDir::with_prefix("firstcome-").unwrap()
}

/// Sends one command, given as words, on a connection of its own.
pub async fn redis<T: redis::FromRedisValue>(url: &str, words: &[&str]) -> T {
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    let client = redis::Client::open(url).unwrap();
    let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await.unwrap();
    redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await.unwrap()
}
