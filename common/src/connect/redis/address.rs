//! Reads `REDIS_URL`, and opens a connection to whatever it names.

use std::collections::HashMap;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult, Value};

use super::REPLY_TIMEOUT;
use crate::{Error, Result, Server};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection, ConnectionAddr),
    Cluster(ClusterConnection),
}

pub(super) enum Address {
    /// One server, or some nodes of a Cluster.
    Direct(Vec<ConnectionInfo>),
    /// `primary` has all that is needed to connect except the host and port.
    Sentinel { sentinels: Vec<ConnectionInfo>, service: String, primary: Box<ConnectionInfo> },
}

impl Address {
    /// `redis[s][+sentinel]://[user:password@]host:port[,host:port...][/service][/db][?sentinel_password=...]`
    pub fn parse(url: &str) -> Result<Self> {
        let malformed = || Server::Redis.unusable("it is not a URL such as redis://host:6379");
        let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let info = |url: String| -> Result<ConnectionInfo> {
            Ok(url.into_connection_info().map_err(|_| malformed())?.set_tcp_settings(tcp_settings()))
        };

        let Some(scheme) = scheme.strip_suffix("+sentinel") else {
            let nodes = hosts.split(',').map(|host| info(format!("{scheme}://{credentials}{host}{tail}")));
            return nodes.collect::<Result<_>>().map(Self::Direct);
        };
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let path = path.trim_start_matches('/');
        let (service, database) = path.split_once('/').unwrap_or((path, "0"));
        if service.is_empty() {
            return Err(Server::Redis.unusable("name the service, as in redis+sentinel://host:26379/mymaster"));
        }
        let sentinel_login =
            query.strip_prefix("sentinel_password=").map(|password| format!(":{password}@")).unwrap_or_default();
        let sentinels = hosts.split(',').map(|host| info(format!("{scheme}://{sentinel_login}{host}")));
        Ok(Self::Sentinel {
            sentinels: sentinels.collect::<Result<_>>()?,
            service: service.to_owned(),
            primary: Box::new(info(format!("{scheme}://{credentials}primary/{database}"))?),
        })
    }

    pub async fn connect(&self) -> Result<Connection> {
        let candidates = match self {
            Self::Direct(nodes) => nodes.clone(),
            Self::Sentinel { .. } => self.elected().await?.into_iter().collect(),
        };
        let attempts = candidates.iter().map(|info| Box::pin(async move { open(info).await.map(|open| (open, info)) }));
        let ((mut connection, info), _) = futures_util::future::select_ok(attempts).await?;

        // Unlike INFO, HELLO is open to every user.
        let hello: HashMap<String, Value> = redis::cmd("HELLO").query_async(&mut connection).await?;
        if hello.get("mode") != Some(&Value::BulkString(b"cluster".into())) {
            return Ok(Connection::Single(connection, info.addr().clone()));
        }
        let client = ClusterClient::builder(candidates.clone())
            .tcp_settings(tcp_settings())
            .connection_timeout(CONNECT_TIMEOUT)
            .response_timeout(REPLY_TIMEOUT)
            .overall_response_timeout(Some(REPLY_TIMEOUT))
            .retries(4)
            .min_retry_wait(20)
            .max_retry_wait(200)
            .build()?;
        Ok(Connection::Cluster(client.get_async_connection().await?))
    }

    /// The primary that the sentinels name, if there are sentinels.
    pub async fn elected(&self) -> Result<Option<ConnectionInfo>> {
        let Self::Sentinel { sentinels, service, primary } = self else { return Ok(None) };
        let ask = async |sentinel| {
            let mut questions = redis::pipe();
            questions
                .cmd("SENTINEL")
                .arg("MASTER")
                .arg(service)
                .cmd("SENTINEL")
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(service);
            let (state, address): (HashMap<String, String>, (String, u16)) =
                questions.query_async(&mut open(sentinel).await?).await?;
            RedisResult::Ok((state.get("config-epoch").and_then(|epoch| epoch.parse::<u64>().ok()), address))
        };
        // One that is cut off with the old primary still names it, so the latest election counts.
        let answers = futures_util::future::join_all(
            sentinels.iter().map(|sentinel| Server::Redis.within(CONNECT_TIMEOUT, ask(sentinel))),
        )
        .await;
        let latest = answers.into_iter().max_by_key(|answer| answer.as_ref().ok().map(|(election, _)| *election));
        let (_, (host, port)) = latest.ok_or(Error::Timeout(Server::Redis))??;
        Ok(Some(moved(primary, host, port)))
    }
}

fn moved(info: &ConnectionInfo, new_host: String, new_port: u16) -> ConnectionInfo {
    let mut address = info.addr().clone();
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = &mut address {
        (*host, *port) = (new_host, new_port);
    }
    info.clone().set_addr(address)
}

async fn open(info: &ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(CONNECT_TIMEOUT))
        .set_response_timeout(Some(REPLY_TIMEOUT));
    Client::open(info.clone())?.get_multiplexed_async_connection_with_config(&config).await
}

fn tcp_settings() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_url_keeps_its_two_passwords_apart() {
        let url = "redis+sentinel://app:p%40ss@a:1,b:2/shop/3?sentinel_password=other";
        let Address::Sentinel { sentinels, service, primary } = Address::parse(url).unwrap() else { panic!() };
        assert_eq!(service, "shop");
        assert_eq!((primary.redis_settings().password(), primary.redis_settings().db()), (Some("p@ss"), 3));
        assert_eq!(sentinels[1].addr().to_string(), "b:2");
        assert_eq!(sentinels[1].redis_settings().password(), Some("other"));
    }

    #[test]
    fn a_bad_url_is_not_repeated_in_the_error() {
        let error = Address::parse("http://user:hunter2@host").err().unwrap().to_string();
        assert!(error.contains("REDIS_URL") && !error.contains("hunter2"), "{error}");
    }
}
