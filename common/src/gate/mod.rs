//! All that Redis holds: for each live campaign, a fast copy of who has a place.
//!
//! `prelude.lua` describes the keys. Every script first checks that they can be believed; if not, the
//! gate is [`Closed`] until it is rebuilt from the ledger. It is never refilled on its own.

mod admit;
mod arm;
mod asked;
mod busy;
mod fields;
mod holder;
mod lease;
mod read;
mod rename;
mod standing;

use std::sync::Arc;

use redis::{Cmd, FromRedisValue, Value};

pub use self::admit::{Admission, Call, MAX_BATCH, Verdict};
pub use self::arm::LOAD_BATCH;
pub(crate) use self::arm::Loaded;
use self::fields::parse;
pub use self::holder::{Denial, Holder, Ticket};
pub use self::lease::{ABANDONED_AFTER, BLOCK_LIFETIME, Block};
pub use self::read::{Health, OpenGate, Place, time_at};
pub use self::standing::Standing;
use crate::connect::redis::{Redis, Script};
use crate::ids::{CampaignId, Namespace};
use crate::text::words;
use crate::{Error, Result, Server, ServerSettings};

/// A script file, behind the prelude. With a shebang Redis refuses a script before its first line
/// when it is out of memory or read-only, and never half way.
macro_rules! script {
    ($file:literal $(, $flags:literal)?) => {{
        static SCRIPT: std::sync::LazyLock<$crate::connect::redis::Script> = std::sync::LazyLock::new(|| {
            let source = concat!("#!lua", $(" flags=", $flags,)? "\n", include_str!("prelude.lua"), include_str!($file));
            $crate::connect::redis::Script::new(source.into())
        });
        &*SCRIPT
    }};
}
use script;

words!(
    /// Why a gate cannot be believed.
    Closed {
        Missing = "missing",
        /// Redis restarted or failed over, and may have lost writes.
        Restarted = "restarted",
        Loading = "loading",
        /// Its keys disagree with each other, or with what a gateway has seen.
        Inconsistent = "inconsistent",
        Superseded = "superseded",
        /// A gateway did not return its block of places.
        Abandoned = "abandoned",
    }
);

impl Closed {
    pub fn error(self, campaign: &CampaignId) -> Error {
        Error::NotReady(format!("the gate of `{campaign}` is closed ({self}) until a worker has rebuilt it"))
    }
}

#[derive(Clone)]
pub struct Gates {
    redis: Redis,
    namespace: Namespace,
    noted: Arc<busy::Noted>,
}

impl Gates {
    /// Refuses a Redis on which loss could go unnoticed.
    pub async fn connect(settings: &ServerSettings) -> Result<Self> {
        let gates = Self {
            redis: Redis::connect(&settings.redis_url).await?,
            namespace: settings.namespace.clone(),
            noted: Arc::default(),
        };
        match gates.redis.run::<(String, i64)>(script!("probe.lua", "no-writes"), &gates.keys("probe"), |_| ()).await {
            Ok((info, _)) if info.contains("role:master") && info.contains("master_replid:") => Ok(gates),
            Ok(_) => Err(Server::Redis.unusable("it is a replica, or its INFO has no master_replid")),
            Err(Error::Redis(error)) if error.code().is_some() && !error.is_cluster_error() => Err(Server::Redis
                .unusable(format!(
                    "a gate calls INFO and TIME in its scripts, which needs Redis 7 or Valkey, and a user with \
                     `+info +time +@scripting`; Redis Cloud, Redis Software and ElastiCache Serverless bar that. \
                     Redis said: {error}"
                ))),
            Err(error) => Err(Server::Redis.unusable(error)),
        }
    }

    /// Runs a script that may write, which Redis refuses whenever it would refuse a claim's.
    pub async fn check_writable(&self) -> Result<()> {
        let refused = |why: &str| Error::NotReady(format!("Redis {why}"));
        match self.redis.run::<Value>(script!("probe.lua"), &self.keys("probe"), |_| ()).await {
            Err(Error::Redis(error)) if error.code() == Some("OOM") => Err(refused("is out of memory")),
            Err(Error::Redis(error)) if error.code() == Some("MISCONF") => {
                Err(refused("cannot save, and refuses writes"))
            }
            Err(Error::Redis(error)) if error.code() == Some("READONLY") => Err(refused("is read-only")),
            reply => reply.map(drop),
        }
    }

    pub fn redis(&self) -> &Redis {
        &self.redis
    }

    /// In the order of `prelude.lua`.
    fn keys(&self, campaign: &str) -> [String; 6] {
        ["meta", "count", "holders", "outbox", "by_user", "buckets"]
            .map(|key| format!("{}:{{{campaign}}}:{key}", self.namespace))
    }

    /// Every script answers with a word if the gate is closed.
    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        campaign: &CampaignId,
        arguments: impl Fn(&mut Cmd),
    ) -> Result<Result<T, Closed>> {
        Ok(match self.redis.run(script, &self.keys(campaign), arguments).await? {
            why @ Value::BulkString(_) => Err(parse::<String>(why)?.parse()?),
            reply => Ok(parse(reply)?),
        })
    }

    /// For callers that can do nothing with a closed gate.
    async fn run_open<T: FromRedisValue>(
        &self,
        script: &Script,
        campaign: &CampaignId,
        arguments: impl Fn(&mut Cmd),
    ) -> Result<T> {
        self.run(script, campaign, arguments).await?.map_err(|closed| closed.error(campaign))
    }
}
