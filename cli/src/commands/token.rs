use anyhow::{Context, Result};
use firstcome_common::ids::UserId;
use firstcome_common::time;
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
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
    signing: Settings,

    #[command(flatten)]
    format: Format,
}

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

#[derive(Clone)]
pub struct Signer {
    pub jwt_secret: String,
    pub jwt_issuer: Option<String>,
    pub jwt_audience: Option<String>,
}

impl Signer {
    pub fn new(Settings { jwt_secret, jwt_issuer, jwt_audience }: Settings) -> Option<Self> {
        Some(Self { jwt_secret: jwt_secret?, jwt_issuer, jwt_audience })
    }

    /// Of a token that it has signed, and that is still good.
    pub fn user_of(&self, token: &str) -> Option<String> {
        let validation = Validation { validate_aud: false, ..Validation::default() };
        let key = DecodingKey::from_secret(self.jwt_secret.as_bytes()).ok()?;
        Some(jsonwebtoken::decode::<Value>(token, &key, &validation).ok()?.claims["sub"].as_str()?.into())
    }

    pub fn sign(&self, user: &str, seconds: u32, more: Value) -> Result<String> {
        let expires = time::now().timestamp() + i64::from(seconds);
        let claims = api::fields([
            more,
            json!({ "sub": user, "exp": expires, "iss": self.jwt_issuer, "aud": self.jwt_audience.as_ref().and_then(|all| all.split(',').next()) }),
        ]);
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(self.jwt_secret.as_bytes())?)?)
    }
}

pub async fn run(Arguments { user, ttl, claims, signing, format }: Arguments) -> Result<Exit> {
    let claim = |(name, _): &(String, String)| match &Vec::from_iter(
        claims.iter().filter(|(other, _)| other == name).map(|(_, value)| value),
    )[..]
    {
        [one] => (name.clone(), json!(one)),
        several => (name.clone(), json!(several)),
    };
    let signer = Signer::new(signing).context("FIRSTCOME_JWT_SECRET is not set")?;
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
