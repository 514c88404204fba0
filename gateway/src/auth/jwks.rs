//! An identity provider's public keys, kept up to date.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use firstcome_common::alarm::warn_once_a_second;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use parking_lot::RwLock;
use serde::Deserialize;
use tokio::sync::{Notify, watch};

use super::token::{Expectations, Verifier};
use crate::problem::{Problem, Result};

const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// An unknown `kid` may be a new key, but anybody can send one.
const REFETCH_GAP: Duration = Duration::from_secs(5);
const RETRY_GAP: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Jwks {
    client: reqwest::Client,
    url: String,
    expectations: Expectations,
    by_id: RwLock<HashMap<String, Arc<Verifier>>>,
    wanted: Notify,
    /// When the last fetch after the start ended, and whether it worked.
    fetched: watch::Sender<Option<(Instant, bool)>>,
}

impl Jwks {
    /// A provider that is there and in trouble is no reason not to start.
    pub async fn fetch(url: &str, expectations: Expectations) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        let (by_id, wanted, fetched) = Default::default();
        let jwks = Self { client, url: url.into(), expectations, by_id, wanted, fetched };
        let will_pass = |error: &reqwest::Error| {
            error.is_timeout() || error.status().is_some_and(|status| status.is_server_error() || status == 429)
        };
        match jwks.load().await {
            Err(error) if error.downcast_ref().is_some_and(will_pass) => {
                warn_once_a_second("starting without the JWKS", &error)
            }
            loaded => loaded?,
        }
        Ok(jwks)
    }

    pub async fn verifier(&self, id: Option<&str>) -> Result<Arc<Verifier>> {
        if let Some(known) = self.known(id) {
            return Ok(known);
        }
        let mut fetched = self.fetched.subscribe();
        if fetched
            .borrow_and_update()
            .is_none_or(|(at, worked)| at.elapsed() >= if worked { REFETCH_GAP } else { RETRY_GAP })
        {
            self.wanted.notify_waiters();
            let _ = tokio::time::timeout(FETCH_TIMEOUT, fetched.changed()).await;
        }
        let worked = fetched.borrow().is_some_and(|(at, worked)| worked && at.elapsed() < REFETCH_GAP);
        self.known(id).ok_or_else(|| match worked {
            true => Problem::unauthorized("the token's `kid` is not in the JWKS"),
            false => Problem::unavailable("the identity provider's keys cannot be read; repeat the request"),
        })
    }

    /// Fetches apart from any request, whose caller might hang up. Keys that the provider has withdrawn are dropped.
    pub async fn follow(&self) {
        loop {
            let _ = tokio::time::timeout(REFRESH_EVERY, self.wanted.notified()).await;
            let loaded = self.load().await.inspect_err(|error| warn_once_a_second("keeping the old JWKS", error));
            self.fetched.send_replace(Some((Instant::now(), loaded.is_ok())));
        }
    }

    fn known(&self, id: Option<&str>) -> Option<Arc<Verifier>> {
        let keys = self.by_id.read();
        id.map_or_else(|| keys.values().next().filter(|_| keys.len() == 1), |id| keys.get(id)).cloned()
    }

    async fn load(&self) -> anyhow::Result<()> {
        /// Each key is read by itself, as a set may hold kinds that we do not know.
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<serde_json::Value>,
        }
        let fetch = async { self.client.get(&self.url).send().await?.error_for_status()?.json::<KeySet>().await };
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            let signs = jwk.common.public_key_use != Some(PublicKeyUse::Encryption);
            signs.then(|| (jwk.common.key_id.unwrap_or_default(), Arc::new(Verifier::new(key, &self.expectations))))
        };
        let keys: HashMap<_, _> =
            fetch.await.map_err(reqwest::Error::without_url)?.keys.into_iter().filter_map(usable).collect();
        ensure!(!keys.is_empty(), "it has no public signing key");
        *self.by_id.write() = keys;
        Ok(())
    }
}
