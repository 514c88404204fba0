//! Signs users' tokens, for trials.

use anyhow::Result;
use firstcome_common::time;
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};

use crate::body;

#[derive(clap::Args)]
#[group(skip)]
pub struct Settings {
    /// The gateways' shared secret
    #[arg(long, env = "FIRSTCOME_JWT_SECRET", hide_env_values = true)]
    jwt_secret: Option<String>,

    /// The token's `iss`
    #[arg(long, env = "FIRSTCOME_JWT_ISSUER")]
    jwt_issuer: Option<String>,

    /// The token's `aud`
    #[arg(long, env = "FIRSTCOME_JWT_AUDIENCE")]
    jwt_audience: Option<String>,
}

pub struct Signer {
    pub jwt_secret: String,
    pub jwt_issuer: Option<String>,
    pub jwt_audience: Option<String>,
}

impl Signer {
    pub fn new(Settings { jwt_secret, jwt_issuer, jwt_audience }: Settings) -> Option<Self> {
        Some(Self { jwt_secret: jwt_secret.filter(|secret| !secret.is_empty())?, jwt_issuer, jwt_audience })
    }

    /// Of a token that it has signed, and that is still good.
    pub fn user_of(&self, token: &str) -> Option<String> {
        let validation = Validation { validate_aud: false, ..Validation::default() };
        let key = DecodingKey::from_secret(self.jwt_secret.as_bytes()).ok()?;
        Some(jsonwebtoken::decode::<Value>(token, &key, &validation).ok()?.claims["sub"].as_str()?.into())
    }

    pub fn sign(&self, user: &str, seconds: u32, more: Value) -> Result<String> {
        let expires = time::now().timestamp() + i64::from(seconds);
        let claims = body::fields([
            more,
            json!({ "sub": user, "exp": expires, "iss": self.jwt_issuer, "aud": self.jwt_audience.as_ref().and_then(|all| all.split(',').next()) }),
        ]);
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(self.jwt_secret.as_bytes())?)?)
    }
}
