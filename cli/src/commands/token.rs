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

    /// The gateways' shared secret
    #[arg(long, env = "FIRSTCOME_JWT_SECRET", hide_env_values = true)]
    jwt_secret: String,

    /// The token's `iss`
    #[arg(long, env = "FIRSTCOME_JWT_ISSUER")]
    jwt_issuer: Option<String>,

    /// The token's `aud`
    #[arg(long, env = "FIRSTCOME_JWT_AUDIENCE")]
    jwt_audience: Option<String>,

    #[command(flatten)]
    format: Format,
}

pub async fn run(Arguments { user, ttl, jwt_secret, jwt_issuer, jwt_audience, format }: Arguments) -> Result<Exit> {
    let expires = time::now().timestamp() + i64::from(ttl);
    let claims = api::fields([json!({ "sub": user, "exp": expires, "iss": jwt_issuer, "aud": jwt_audience })]);
    let token = jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(jwt_secret.as_bytes())?)?;
    if format.json {
        return format.print(&json!({ "token": token }), &[]);
    }
    say!("{token}");
    Ok(Exit::Success)
}
