//! A rehearsal: a campaign of its own, a crowd, and a check of the result.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use firstcome_common::{random_secret, time};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::HumanCount;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::audit;
use crate::api::{self, Api};
use crate::output::{Exit, Format, progress_bar, say};

pub const EXAMPLES: &str = "Example:
  firstcome drop --quantity 100 --users 10000";

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long a user keeps asking, and how long the ledger may stand still.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Arguments {
    /// Coupons to give
    #[arg(long, default_value = "100")]
    quantity: u64,

    /// Users who race for them
    #[arg(long, default_value = "10000", value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    users: u64,

    /// Requests at once
    #[arg(long, default_value = "128", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    connections: u16,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    api: api::Settings,
}

pub async fn run(Arguments { quantity, users, connections, format, api }: Arguments) -> Result<Exit> {
    let api = api.connect()?;
    let id = format!("rehearsal-{}-{}", time::now().format("%Y%m%d"), &random_secret()[..6]);
    api.send(Method::POST, &["campaigns"], json!({ "id": id, "name": "Rehearsal", "quantity": quantity })).await?;

    let (began, bar) = (Instant::now(), progress_bar("Claims", users));
    let claims = stream::iter(1..=users).map(|number| claim(&api, &id, format!("rehearsal-user-{number}")));
    let answers = claims.buffer_unordered(connections.into()).inspect(|_| bar.inc(1));
    let winners: BTreeSet<String> = answers.try_filter_map(async |winner| Ok(winner)).try_collect().await?;
    let answered_in = began.elapsed().as_secs_f64();
    bar.finish_and_clear();

    wait_for_ledger(&api, &id, winners.len() as u64).await?;
    let stored_in = began.elapsed().as_secs_f64();
    let coupons = api.list(&["campaigns", &id, "coupons"]).await?;
    let holders: BTreeSet<_> =
        coupons.iter().filter_map(|coupon| coupon["user_id"].as_str().map(String::from)).collect();
    let reports = audit::after_lag(PATIENCE, async || {
        let page = api.json(api.request(Method::GET, &["audit"]).query(&[("campaign", &id)])).await?;
        Ok(serde_json::from_value(page)?)
    });
    let reports = reports.await?;

    let (accepted, issued) = (winners.len() as u64, coupons.len() as u64);
    if format.json {
        let counts = json!({ "campaign": id, "accepted": accepted, "sold_out": users - accepted, "issued": issued,
            "answered_in_seconds": answered_in, "stored_in_seconds": stored_in, "audit": reports });
        format.print(&counts, &[])?;
    } else {
        let [users, quantity, accepted, lost, issued] =
            [users, quantity, accepted, users - accepted, issued].map(HumanCount);
        say!("{users} users raced for {quantity} coupons of `{id}`, in {answered_in:.2} s:");
        say!("  {accepted} accepted, {lost} sold out");
        say!("  {issued} coupons in PostgreSQL, {stored_in:.2} s after the first request\n");
        audit::print(&reports)?;
    }
    ensure!(issued == quantity.min(users) && holders == winners, "the coupons are not exactly the winners'");
    Ok(audit::exit(&reports))
}

/// The user, if the user won. Repeats the request as a good client would.
async fn claim(api: &Api, campaign: &str, user: String) -> Result<Option<String>> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let response = api
            .answer(api.request(Method::POST, &["campaigns", campaign, "claims"]).json(&json!({ "user_id": user })))
            .await?;
        let (status, body) = (response.status(), response.json::<Value>().await?);
        match (status, body["code"].as_str().or(body["status"].as_str())) {
            (_, Some("accepted" | "issued")) => return Ok(Some(user)),
            (_, Some("sold_out")) => return Ok(None),
            (StatusCode::ACCEPTED | StatusCode::SERVICE_UNAVAILABLE, _) if Instant::now() < deadline => {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            _ => bail!("a claim was answered {status}: {body}"),
        }
    }
}

async fn wait_for_ledger(api: &Api, campaign: &str, winners: u64) -> Result<()> {
    let (bar, mut moved_at) = (progress_bar("Coupons", winners), Instant::now());
    while bar.position() < winners {
        let issued =
            api.get(&["campaigns", campaign]).await?["issued"].as_u64().context("the campaign has no count")?;
        if issued > bar.position() {
            moved_at = Instant::now();
            bar.set_position(issued);
        } else {
            ensure!(moved_at.elapsed() < PATIENCE, "{issued} of {winners} coupons are stored; is a worker running?");
            tokio::time::sleep(POLL).await;
        }
    }
    bar.finish_and_clear();
    Ok(())
}
