use anyhow::Result;
use firstcome_common::ids::UserId;
use firstcome_common::time;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use crate::api;
use crate::output::{Exit, Format, say};

pub const EXAMPLES: &str = "For trials and support. In production your own login service signs users' tokens.

Example:
  curl -X POST -H \"Authorization: Bearer $(firstcome token alice)\" $FIRSTCOME_URL/v1/campaigns/spring/claims";

#[derive(clap::Args)]
pub struct Arguments {
    /// The token's `sub`
    user: UserId,

    /// Seconds for which it is good
    #[arg(long, default_value = "3600")]
    ttl: u32,

    #[command(flatten)]
    signer: Signer,

    #[command(flatten)]
    format: Format,
}

#[derive(Clone, clap::Args)]
pub struct Signer {
    /// The gateways' shared secret
    #[arg(long, env = "FIRSTCOME_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: String,

    /// The token's `iss`
    #[arg(long, env = "FIRSTCOME_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,

    /// The token's `aud`
    #[arg(long, env = "FIRSTCOME_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,
}

impl Signer {
    pub fn sign(&self, user: &str, seconds: u32) -> Result<String> {
        let expires = time::now().timestamp() + i64::from(seconds);
        let claims =
            api::fields([json!({ "sub": user, "exp": expires, "iss": self.jwt_issuer, "aud": self.jwt_audience })]);
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(self.jwt_secret.as_bytes())?)?)
    }
}

pub async fn run(Arguments { user, ttl, signer, format }: Arguments) -> Result<Exit> {
    let token = signer.sign(&user, ttl)?;
    if format.json {
        return format.print(&json!({ "token": token }), &[]);
    }
    say!("{token}");
    Ok(Exit::Success)
}
