use anyhow::{Context, Result};
use firstcome_common::ids::UserId;
use serde_json::json;

use crate::output::{Exit, Format, say};
use crate::signer::{Settings, Signer};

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
