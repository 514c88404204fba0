//! Checks the three servers for what the promises need.

use chrono::TimeDelta;
use firstcome_common::connect::kafka::{Kafka, Topic};
use firstcome_common::connect::postgres::connect_once;
use firstcome_common::gate::Gates;
use firstcome_common::ledger::{Ledger, compacted, heartbeat, relay, schema};
use firstcome_common::time::{Time, own_clock};
use firstcome_common::{Result, Server, ServerSettings};
use futures_util::TryFutureExt;
use redis::InfoDict;
use serde::Serialize;

const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::seconds(1);
const MIN_CLAIMS_RETENTION: TimeDelta = TimeDelta::days(1);
const SETTINGS_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);
const MAX_RELAY_DELAY: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Ok,
    /// Fine for a trial. In production it narrows the faults that the promises survive.
    Warning,
    Failure,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub server: String,
    pub name: String,
    pub grade: Grade,
    pub found: String,
    pub fix: Option<String>,
}

struct Examination {
    server: Server,
    checks: Vec<Check>,
}

/// Goes on past a server that is down.
pub async fn examine(settings: &ServerSettings) -> Result<Vec<Check>> {
    let kafka = Kafka::new(settings)?;
    let mut exam = Examination { server: Server::Postgres, checks: Vec::new() };
    let outcome = exam.postgres(settings, &kafka).await;
    exam.conclude(outcome, Server::Redis);
    let outcome = exam.redis(settings).await;
    exam.conclude(outcome, Server::Kafka);
    let outcome = exam.kafka(&kafka).await;
    exam.conclude(outcome, Server::Kafka);
    Ok(exam.checks)
}

impl Examination {
    /// `concern` is the grade and the fix, for when `passed` is false.
    fn check(&mut self, name: &str, found: impl ToString, passed: bool, concern: (Grade, &str)) {
        let (grade, fix) = if passed { (Grade::Ok, None) } else { (concern.0, Some(concern.1.to_owned())) };
        self.checks.push(Check {
            server: self.server.to_string(),
            name: name.into(),
            grade,
            found: found.to_string(),
            fix,
        });
    }

    fn note(&mut self, name: &str, found: impl ToString) {
        self.check(name, found, true, (Grade::Ok, ""));
    }

    fn conclude(&mut self, outcome: Result<()>, next: Server) {
        if let Err(error) = outcome {
            self.check("usable", error, false, (Grade::Failure, "mend this first; further checks were not run"));
        }
        self.server = next;
    }

    fn clock(&mut self, asked_at: Time, its_time: Time) {
        let skew = (asked_at - its_time).max(its_time - own_clock()).max(TimeDelta::zero());
        let concern = (Grade::Warning, "run NTP on it and here: windows follow Redis's clock, and expiry PostgreSQL's");
        self.check("clock skew", format!("{} ms", skew.num_milliseconds()), skew <= MAX_CLOCK_SKEW, concern);
    }

    async fn postgres(&mut self, settings: &ServerSettings, kafka: &Kafka) -> Result<()> {
        let mut connection = connect_once(settings).await?;
        let asked_at = own_clock();
        let (now, fsync, synchronous_commit, encoding): (Time, String, String, String) = sqlx::query_as(
            "SELECT clock_timestamp(), current_setting('fsync'), current_setting('synchronous_commit'),
                    current_setting('server_encoding')",
        )
        .fetch_one(&mut connection)
        .await?;
        self.clock(asked_at, now);
        self.check("fsync", &fsync, fsync == "on", (Grade::Failure, "set fsync = on"));
        let concern = (Grade::Failure, "set synchronous_commit = on, or a crash can undo commits");
        self.check("synchronous_commit", &synchronous_commit, synchronous_commit != "off", concern);
        let concern = (Grade::Failure, "create the database with ENCODING 'UTF8', or some user ids cannot be stored");
        self.check("encoding", &encoding, ["UTF8", "SQL_ASCII"].contains(&&*encoding), concern);
        self.note("schema version", schema::check(&mut connection, &settings.namespace).await?);

        let ledger = Ledger::connect(settings, kafka.clone()).await?;
        if let Err(error) = ledger.check_patiently().and_then(|()| ledger.check_writable()).await {
            self.check(
                "the writer, level with the facts, and writable",
                error,
                false,
                (Grade::Failure, "see the runbook"),
            );
            return Ok(());
        }
        self.note("the writer, level with the facts, and writable", "yes");
        let delay = relay::delay(&ledger).await?;
        let concern = (Grade::Failure, "mend Kafka, or start a worker: a restore would lose these");
        self.check("facts waiting for Kafka", format!("{delay:.1?}"), delay <= MAX_RELAY_DELAY, concern);
        let is_whole = compacted::is_topic_whole(&ledger).await?;
        let concern = (Grade::Failure, "run `firstcome compact`: Kafka no longer has the whole ledger to replay");
        self.check("Kafka has the whole ledger", if is_whole { "yes" } else { "no" }, is_whole, concern);
        let (found, grade) = match heartbeat::is_any_worker_running(&ledger).await? {
            Some(true) => ("running", Grade::Ok),
            Some(false) => ("none is running", Grade::Failure),
            None => ("none has run yet", Grade::Warning),
        };
        self.check("workers", found, grade == Grade::Ok, (grade, "start one, or no claim becomes a coupon"));
        Ok(())
    }

    async fn redis(&mut self, settings: &ServerSettings) -> Result<()> {
        let gates = Gates::connect(settings).await?;
        self.note("INFO and TIME in scripts", "allowed");
        let refusal = gates.check_writable().await.err().map(|error| error.to_string());
        let concern = (Grade::Failure, "claims get 503 until it takes writes again");
        self.check("writable", refusal.as_deref().unwrap_or("yes"), refusal.is_none(), concern);
        let asked_at = own_clock();
        let primaries = gates.redis().info().await?;
        for info in &primaries {
            self.clock(
                asked_at,
                info.get("server_time_usec").and_then(Time::from_timestamp_micros).unwrap_or_default(),
            );
        }
        primaries.iter().for_each(|info| self.redis_primary(info));
        Ok(())
    }

    fn redis_primary(&mut self, info: &InfoDict) {
        let policy: String = info.get("maxmemory_policy").unwrap_or_default();
        let concern = (Grade::Failure, "set maxmemory-policy noeviction: each evicted key closes a gate");
        // The volatile policies evict only keys that expire, and no gate's does.
        self.check("eviction policy", &policy, policy == "noeviction" || policy.starts_with("volatile-"), concern);

        let number = |field| info.get::<u64>(field).unwrap_or(0);
        let (used, limit) = (number("used_memory"), number("maxmemory"));
        let concern = (Grade::Warning, "raise maxmemory: a million winners take about 100 MB");
        self.check("memory", format!("{} MB used", used >> 20), limit == 0 || used < limit / 10 * 8, concern);

        let saved = info.get::<String>("rdb_last_bgsave_status").is_none_or(|status| status == "ok");
        let concern = (Grade::Failure, "free its disk, or turn snapshots off: Redis refuses writes meanwhile");
        self.check("snapshots", if saved { "not failing" } else { "failing" }, saved, concern);
        self.note("replicas", number("connected_slaves"));
    }

    async fn kafka(&mut self, kafka: &Kafka) -> Result<()> {
        self.note("brokers", kafka.reach().await?);
        for topic in Topic::ALL {
            let name = kafka.describe(topic).await.map(|_| kafka.name(topic))?;
            let layout = match Server::Kafka.within(SETTINGS_TIMEOUT, kafka.layout(topic)).await {
                Ok(layout) => layout,
                Err(error) => {
                    let fix = "allow this user DescribeConfigs on the topics; the in-process broker has no settings";
                    self.check("topic settings", error, false, (Grade::Warning, fix));
                    break;
                }
            };
            let setting = |key: &str| layout.settings.get(key).map_or("", String::as_str);
            let number = |key| setting(key).parse::<i64>().unwrap_or(0);

            let found = format!("{} replicas, {} in sync", layout.replicas, number("min.insync.replicas"));
            let safe = layout.replicas >= 3 && number("min.insync.replicas") >= 2;
            let concern = (Grade::Warning, "use 3 replicas and min.insync.replicas=2, so that one broker can be lost");
            self.check(&format!("{name}: replication"), found, safe, concern);

            let policies = (setting("cleanup.policy"), setting("unclean.leader.election.enable"));
            let found = format!("cleanup {}, unclean election {}", policies.0, policies.1);
            let concern = (Grade::Failure, "set cleanup.policy=delete and unclean.leader.election.enable=false");
            self.check(&format!("{name}: policies"), found, policies == ("delete", "false"), concern);

            let (millis, bytes) = (number("retention.ms"), number("retention.bytes"));
            let (long_enough, fix) = match topic {
                _ if topic.is_permanent() => (millis < 0, "set retention.ms=-1 and retention.bytes=-1"),
                _ => (
                    millis < 0 || millis >= MIN_CLAIMS_RETENTION.num_milliseconds(),
                    "keep at least a day, with no size limit",
                ),
            };
            let time = if millis < 0 { "for ever".into() } else { format!("{} minutes", millis / 60_000) };
            let found = if bytes < 0 { time } else { format!("{time}, at most {bytes} bytes") };
            self.check(&format!("{name}: retention"), found, long_enough && bytes < 0, (Grade::Warning, fix));
        }
        Ok(())
    }
}
