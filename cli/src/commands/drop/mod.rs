//! A rehearsal: a campaign of its own, a crowd, and a check of the result.

mod stand_in;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::HumanCount;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use self::stand_in::StandIn;
use super::audit;
use crate::api::{self, Api};
use crate::output::{Exit, Format, progress_bar, say};
use crate::process::stop_signal;
use crate::signer::Signer;

pub const EXAMPLES: &str =
    "It makes a campaign of its own, and cancels that at the end. Its events and webhooks are real.

Examples:
  firstcome drop --quantity 100 --users 10000
  firstcome drop --file week.json --users 50000";

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long a user keeps asking, and how long the ledger may stand still.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Arguments {
    /// A campaign's definition to rehearse. If its access is `users`, each user has a token.
    #[arg(long, short)]
    file: Option<PathBuf>,

    /// Coupons to give [default: the file's, or 100]
    #[arg(long)]
    quantity: Option<u64>,

    /// Do not cancel the campaign at the end
    #[arg(long)]
    keep: bool,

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

    #[command(flatten)]
    signing: crate::signer::Settings,
}

pub async fn run(
    Arguments { file, quantity, keep, users, connections, format, api, signing }: Arguments,
) -> Result<Exit> {
    let (api, stopping) = (api.connect()?, stop_signal()?);
    let stand_in = StandIn::create(&api, file.as_deref(), quantity, Signer::new(signing)).await?;
    let outcome = stopping.run_until_cancelled(race(&api, &stand_in, (users, connections), format)).await;
    if !keep {
        let cancel = api.send(Method::POST, &["campaigns", &stand_in.id, "cancel"], json!({})).await;
        cancel.with_context(|| format!("`{}` is left running", stand_in.id))?;
    }
    outcome.context("the rehearsal was interrupted")?
}

async fn race(api: &Api, stand_in: &StandIn, (users, connections): (u64, u16), format: Format) -> Result<Exit> {
    let (id, quantity) = (&stand_in.id, stand_in.winners_among(u64::from(u32::MAX)));
    let (began, bar) = (Instant::now(), progress_bar("Claims", users));
    let claims = stream::iter(0..users).map(|nth| claim(api, stand_in, nth));
    let answers = claims.buffer_unordered(connections.into()).inspect(|_| bar.inc(1));
    let winners: BTreeSet<String> = answers.try_filter_map(async |winner| Ok(winner)).try_collect().await?;
    let answered_in = began.elapsed().as_secs_f64();
    bar.finish_and_clear();

    wait_for_ledger(api, id, winners.len() as u64).await?;
    let stored_in = began.elapsed().as_secs_f64();
    let coupons = api.list(&["campaigns", id, "coupons"]).await?;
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
    ensure!(issued == stand_in.winners_among(users) && holders == winners, "the coupons are not exactly the winners'");
    Ok(audit::exit(&reports))
}

/// The user, if the user won. Repeats the request as a good client would.
async fn claim(api: &Api, stand_in: &StandIn, nth: u64) -> Result<Option<String>> {
    let (user, deadline) = (format!("rehearsal-user-{}", nth + 1), Instant::now() + PATIENCE);
    loop {
        let response = api.answer(stand_in.claim(api, nth, &user)?).await?;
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
