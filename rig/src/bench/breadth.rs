//! Times calls and commands of every kind, again at each size of the ledger.

use std::time::{Duration, Instant};

use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use firstcome_rig::api::{ADMIN_KEY, Api, token};
use serde_json::{Value, json};

use super::calls::{COMMANDS, calls};
use super::{Bench, cpu, median, user_id};

const TURNS: usize = 9;

pub struct Survey {
    signer: KeyPair,
    /// What was timed, and its milliseconds at each size.
    rows: Vec<(String, Vec<f64>)>,
}

impl Survey {
    /// Starts the gateway again, with a JWKS.
    pub async fn new(bench: &mut Bench) -> Self {
        let signer = KeyPair::generate(KeySize::Rsa2048).unwrap();
        let PublicKeyComponents::<Vec<u8>> { n, e } = signer.public_key().into();
        let keys = json!({ "keys": [{ "kty": "RSA", "kid": "1", "n": BASE64.encode(n), "e": BASE64.encode(e) }] });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(axum::Json(keys))).into_future());
        bench.deployment.gateways.clear();
        let identity = [("FIRSTCOME_JWKS_URL", &*url), ("FIRSTCOME_JWT_ISSUER", "i"), ("FIRSTCOME_JWT_AUDIENCE", "a")];
        let shop = json!({ "id": "shop", "items": [{ "id": "shoe", "quantity": 1000 }] });
        bench.deployment.add_gateway(&identity).post("/v1/inventories", shop).await.expect("201");
        Self { signer, rows: Vec::new() }
    }

    fn rs256(&self, claims: &Value) -> String {
        let message =
            [r#"{"alg":"RS256","kid":"1"}"#.into(), claims.to_string()].map(|part| BASE64.encode(part)).join(".");
        let mut signature = vec![0; self.signer.public_modulus_len()];
        self.signer
            .sign(&RSA_PKCS1_SHA256, &aws_lc_rs::rand::SystemRandom::new(), message.as_bytes(), &mut signature)
            .unwrap();
        format!("{message}.{}", BASE64.encode(signature))
    }

    pub async fn take(&mut self, bench: &Bench, campaign: &str) {
        bench.quiet().await;
        let (api, mut times) = (bench.deployment.api(0), Vec::<(String, Duration)>::new());
        let file = bench.servers.folder.path().join("out.csv").display().to_string();
        for turn in 0..TURNS {
            let (user, new) = (
                user_id(self.rows.first().map_or(0, |row| row.1.len()) * TURNS + turn),
                format!("n{:x}", rand::random::<u32>()),
            );
            let wallet = api.get(&format!("/v1/users/{user}/coupons?campaign={campaign}")).await.body;
            let known = [
                ("{campaign}", campaign),
                ("{user}", &user),
                ("{new}", &new),
                ("{file}", &file),
                ("{code}", wallet["data"][0]["code"].as_str().unwrap()),
            ];
            let fill = |text: &str| known.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));

            let mut id = String::new();
            for (call, body) in calls() {
                let (took, answer) = time(&api, ADMIN_KEY, &fill(call).replace("{id}", &id), fill(&body)).await;
                id = answer["id"].as_str().unwrap_or_default().into();
                times.push((call.into(), took));
            }
            let claims =
                |kind| json!({ "sub": format!("{kind}{new}"), "exp": 4_000_000_000_u64, "iss": "i", "aud": "a" });
            for (kind, secret) in [("HS256", token(&claims("h"))), ("RS256", self.rs256(&claims("r")))] {
                for call in ["POST campaigns/{campaign}/claims", "users/me/coupons"] {
                    times.push((format!("{call}, {kind}"), time(&api, &secret, &fill(call), String::new()).await.0));
                }
            }
            for command in COMMANDS.iter().filter(|_| turn == TURNS - 1) {
                times.push((
                    format!("firstcome {command}"),
                    bench.time_command(&fill(command).split(' ').collect::<Vec<_>>()).await,
                ));
            }
        }
        self.add_medians(&times);
    }

    fn add_medians(&mut self, times: &[(String, Duration)]) {
        for (name, _) in times {
            if !self.rows.iter().any(|row| row.0 == *name) {
                self.rows.push((name.clone(), Vec::new()));
            }
        }
        for (name, medians) in &mut self.rows {
            let own = times.iter().filter(|time| time.0 == *name).map(|time| time.1.as_secs_f64() * 1000.0);
            medians.push(median(&mut Vec::from_iter(own)));
        }
    }

    pub fn print(&self, sizes: &[&str]) {
        super::report("median milliseconds", sizes.iter().map(|size| format!("{size:>22}")).collect::<String>());
        for (name, medians) in &self.rows {
            super::report(name, medians.iter().map(|median| format!("{median:>22.1}")).collect::<String>());
        }
    }
}

async fn time(api: &Api, secret: &str, call: &str, body: String) -> (Duration, Value) {
    let (method, path) = call.split_once(' ').unwrap_or(("GET", call));
    let began = Instant::now();
    let answer = api.as_bearer(secret).raw(method.parse().unwrap(), &format!("/v1/{path}"), body).await;
    assert!((200..300).contains(&answer.status), "{call}: {}", answer.text);
    (began.elapsed(), answer.body)
}

/// The percentage of a core that the gateway and the worker use while nothing happens.
pub async fn idle_cost(bench: &Bench) -> f64 {
    const SECONDS: u64 = 10;
    let used = || cpu::used_by(&bench.deployment.gateways[0].process) + cpu::used_by(&bench.deployment.workers[0]);
    bench.quiet().await;
    let before = used();
    tokio::time::sleep(Duration::from_secs(SECONDS)).await;
    100.0 * (used() - before).as_secs_f64() / SECONDS as f64
}
