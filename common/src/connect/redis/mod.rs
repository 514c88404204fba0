//! A Redis client that follows the primary: standalone, behind Sentinel, or in a Cluster.

mod address;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{Cmd, FromRedisValue, InfoDict, RedisError, Value};

use self::address::{Address, Connection};
use crate::{Error, Result, Server};

const REPLY_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// A deposed primary may go on answering, so its silence cannot be relied on.
const SENTINEL_POLL: Duration = Duration::from_secs(1);
const LOOK_AGAIN_GAP: Duration = Duration::from_secs(2);

pub struct Script {
    source: String,
    sha: String,
}

impl Script {
    pub fn new(source: String) -> Self {
        Self { sha: redis::Script::new(&source).get_hash().to_owned(), source }
    }
}

#[derive(Clone)]
pub struct Redis(Arc<Shared>);

struct Shared {
    address: Address,
    current: Mutex<Option<Arc<Connection>>>,
    reconnecting: tokio::sync::Mutex<()>,
    looked_at: Mutex<Instant>,
}

impl Redis {
    pub async fn connect(url: &str) -> Result<Self> {
        let address = Address::parse(url)?;
        let redis = Self(Arc::new(Shared {
            address,
            current: Mutex::default(),
            reconnecting: Default::default(),
            looked_at: Instant::now().into(),
        }));
        redis.connection().await.map_err(|error| match error {
            Error::Redis(cause) => Server::Redis.unusable(cause),
            other => Server::Redis.unusable(other),
        })?;
        if matches!(redis.0.address, Address::Sentinel { .. }) {
            tokio::spawn(follow_elections(Arc::downgrade(&redis.0)));
        }
        Ok(redis)
    }

    /// After an error the command may or may not have run.
    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let shared = self.connection().await?;
        let reply = match Connection::clone(&shared) {
            Connection::Single(mut connection, _) => command.query_async(&mut connection).await,
            Connection::Cluster(mut connection) => command.query_async(&mut connection).await,
        };
        if reply.as_ref().is_err_and(needs_new_connection) {
            self.0.discard(&shared);
        }
        Ok(reply?)
    }

    /// Runs a script by its digest, and by its text on a server that does not have it. `SCRIPT LOAD`
    /// would need every node of a Cluster to be up.
    pub async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: &[String],
        arguments: impl Fn(&mut Cmd),
    ) -> Result<T> {
        let call = |name: &str, script: &str| {
            let mut command = redis::cmd(name);
            arguments(command.arg(script).arg(keys.len()).arg(keys));
            command
        };
        match self.query(&call("EVALSHA", &script.sha)).await {
            Err(Error::Redis(error)) if error.code() == Some("NOSCRIPT") => {
                self.query(&call("EVAL", &script.source)).await
            }
            reply => reply,
        }
    }

    /// Connects anew, now and then, for a caller that finds this server out of date: a name or a proxy may
    /// have moved on from a primary that still answers.
    pub fn look_again(&self) {
        let mut looked_at = self.0.looked_at.lock();
        if looked_at.elapsed() >= LOOK_AGAIN_GAP {
            *looked_at = Instant::now();
            self.0.current.lock().take();
        }
    }

    /// `INFO` from the primary, or from each primary of a Cluster.
    pub async fn info(&self) -> Result<Vec<InfoDict>> {
        let texts = match self.query(&redis::cmd("INFO")).await? {
            nodes @ Value::Map(_) => {
                HashMap::<String, String>::from_redis_value(nodes).map(|nodes| nodes.into_values().collect())
            }
            one => String::from_redis_value(one).map(|text| vec![text]),
        };
        Ok(texts.map_err(RedisError::from)?.iter().map(|text| InfoDict::new(text)).collect())
    }

    async fn connection(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.0.current.lock().clone() {
            return Ok(connection);
        }
        let reconnect = async {
            let _alone = self.0.reconnecting.lock().await;
            if let Some(connection) = self.0.current.lock().clone() {
                return Ok::<_, Error>(connection);
            }
            let connection = Arc::new(self.0.address.connect().await?);
            Ok(self.0.current.lock().insert(connection).clone())
        };
        Server::Redis.within(RECONNECT_TIMEOUT, reconnect).await
    }
}

impl Shared {
    fn discard(&self, connection: &Arc<Connection>) {
        self.current.lock().take_if(|current| Arc::ptr_eq(current, connection));
    }
}

fn needs_new_connection(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY")
}

async fn follow_elections(shared: Weak<Shared>) {
    loop {
        tokio::time::sleep(SENTINEL_POLL).await;
        let Some(shared) = shared.upgrade() else { return };
        let Some(current) = shared.current.lock().clone() else { continue };
        if let (Connection::Single(_, address), Ok(Some(elected))) = (&*current, shared.address.elected().await)
            && elected.addr() != address
        {
            tracing::info!(primary = %elected.addr(), "following Sentinel to a new primary");
            shared.discard(&current);
        }
    }
}
