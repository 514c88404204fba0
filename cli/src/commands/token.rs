use anyhow::Result;
use firstcome_common::ids::UserId;
use firstcome_common::time;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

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

    /// A further claim, as in grade=vip; the same name again makes a list
    #[arg(long = "claim", value_parser = pair)]
    claims: Vec<(String, String)>,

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
    pub fn sign(&self, user: &str, seconds: u32, more: Value) -> Result<String> {
        let expires = time::now().timestamp() + i64::from(seconds);
        let claims = api::fields([
            more,
            json!({ "sub": user, "exp": expires, "iss": self.jwt_issuer, "aud": self.jwt_audience }),
        ]);
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(self.jwt_secret.as_bytes())?)?)
    }
}

pub async fn run(Arguments { user, ttl, claims, signer, format }: Arguments) -> Result<Exit> {
    let claim = |(name, _): &(String, String)| match &Vec::from_iter(
        claims.iter().filter(|(other, _)| other == name).map(|(_, value)| value),
    )[..]
    {
        [one] => (name.clone(), json!(one)),
        several => (name.clone(), json!(several)),
    };
    let token = signer.sign(&user, ttl, claims.iter().map(claim).collect())?;
    if format.json {
        return format.print(&json!({ "token": token }), &[]);
    }
    say!("{token}");
    Ok(Exit::Success)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("give a name and a value, as in grade=vip")
}
