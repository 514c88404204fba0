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

use super::token::{Expectations, Verifier};

const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// An unknown `kid` may be a new key, but anybody can send one.
const REFETCH_GAP: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Jwks {
    client: reqwest::Client,
    url: String,
    expectations: Expectations,
    by_id: RwLock<HashMap<String, Arc<Verifier>>>,
    refetched_at: tokio::sync::Mutex<Option<Instant>>,
}

impl Jwks {
    pub async fn fetch(url: &str, expectations: Expectations) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?;
        let jwks = Self { client, url: url.into(), expectations, by_id: RwLock::default(), refetched_at: None.into() };
        jwks.load().await.map(|()| jwks)
    }

    pub async fn verifier(&self, id: Option<&str>) -> Option<Arc<Verifier>> {
        if let Some(known) = self.known(id) {
            return Some(known);
        }
        self.refetch().await;
        self.known(id)
    }

    /// Drops keys that the provider has withdrawn.
    pub async fn follow(&self) {
        loop {
            tokio::time::sleep(REFRESH_EVERY).await;
            self.refetch().await;
        }
    }

    fn known(&self, id: Option<&str>) -> Option<Arc<Verifier>> {
        let keys = self.by_id.read();
        id.map_or_else(|| keys.values().next().filter(|_| keys.len() == 1), |id| keys.get(id)).cloned()
    }

    async fn refetch(&self) {
        let mut refetched_at = self.refetched_at.lock().await;
        if refetched_at.is_none_or(|at| at.elapsed() >= REFETCH_GAP) {
            *refetched_at = Some(Instant::now());
            if let Err(error) = self.load().await {
                warn_once_a_second("keeping the old JWKS", &error);
            }
        }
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
