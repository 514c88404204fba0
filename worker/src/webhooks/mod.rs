//! Sends webhooks. Each has a task of its own, so a slow receiver delays nobody else.

mod window;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use firstcome_common::ledger::Ledger;
use firstcome_common::webhook::Webhook;
use firstcome_common::webhook::delivery::{self, Attempt, Delivery};
use firstcome_common::webhook::destination::Destinations;
use firstcome_common::webhook::receiver::{self, Receiver};
use firstcome_common::{Result, Server, time};
use parking_lot::Mutex;
use reqwest::Response;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;
use uuid::Uuid;

use self::window::Window;
use crate::metrics::note_failure;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LEASE: Duration = Duration::from_secs(30);
const FAILURES_TO_BACK_OFF: usize = 64;

pub struct Dispatcher {
    sender: Arc<Sender>,
    tasks: Mutex<HashMap<Uuid, JoinHandle<()>>>,
}

struct Sender {
    ledger: Ledger,
    destinations: Destinations,
    /// Its certificates take megabytes, which a shop without webhooks is spared.
    client: OnceCell<reqwest::Client>,
}

/// The client connects only to what this returns, so a name cannot change between check and use.
struct CheckedResolver(Destinations);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let destinations = self.0.clone();
        Box::pin(async move { Ok(Box::new(destinations.resolve(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

impl Dispatcher {
    pub fn new(ledger: Ledger, destinations: Destinations) -> Self {
        Self { sender: Arc::new(Sender { ledger, destinations, client: OnceCell::new() }), tasks: Mutex::default() }
    }

    /// Starts a task for each webhook that has work and none.
    pub async fn run_once(&self) -> Result<()> {
        let webhooks = delivery::webhooks_with_work(&self.sender.ledger).await?;
        let mut tasks = self.tasks.lock();
        tasks.retain(|_, task| !task.is_finished());
        for webhook in webhooks {
            tasks.entry(webhook.id).or_insert_with(|| tokio::spawn(self.sender.clone().drain(webhook)));
        }
        Ok(())
    }
}

impl Sender {
    async fn drain(self: Arc<Self>, webhook: Webhook) {
        if let Err(error) = self.send_all(webhook.into()).await {
            note_failure("sending webhooks", &error);
        }
    }

    /// Until nothing is due, or the receiver is to be left alone.
    async fn send_all(self: &Arc<Self>, webhook: Arc<Webhook>) -> Result<()> {
        let (mut window, mut noted, mut failures_in_a_row) = (Window::default(), None, 0);
        loop {
            if noted <= Some(Receiver::Working) && window.room() > 0 {
                let due = delivery::take(&self.ledger, &webhook, window.room(), LEASE);
                for delivery in Server::Postgres.within(LEASE, due).await? {
                    window.start(self.clone().attempt(webhook.clone(), delivery));
                }
            }
            let Some(answers) = window.answers().await else { return Ok(()) };
            let (attempts, signs): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
            if !attempts.is_empty() {
                Server::Postgres.within(LEASE, delivery::record(&self.ledger, &attempts)).await?;
            }
            for sign in signs {
                failures_in_a_row = if sign == Receiver::Working { 0 } else { failures_in_a_row + 1 };
                if noted < Some(sign) && (sign != Receiver::Failing || failures_in_a_row >= FAILURES_TO_BACK_OFF) {
                    Server::Postgres.within(LEASE, receiver::note(&self.ledger, &webhook, sign, noted)).await?;
                    noted = Some(sign);
                }
            }
        }
    }

    async fn attempt(self: Arc<Self>, webhook: Arc<Webhook>, delivery: Delivery) -> ((Delivery, Attempt), Receiver) {
        let at = time::now();
        let outcome = self.post(&webhook, &delivery, at.timestamp()).await;
        let error = outcome.as_ref().err().map(|error| error.root_cause().to_string());
        let attempt = Attempt { at, status: outcome.as_ref().ok().map(|answer| answer.status().as_u16()), error };
        let sign = match attempt.status {
            _ if attempt.has_delivered() => Receiver::Working,
            Some(410) => Receiver::Gone,
            _ => outcome.ok().as_ref().and_then(retry_after).map_or(Receiver::Failing, Receiver::Busy),
        };
        ((delivery, attempt), sign)
    }

    async fn client(&self) -> reqwest::Result<&reqwest::Client> {
        // A redirect or a proxy would lead somewhere that was not checked.
        let build = async || {
            reqwest::Client::builder()
                .dns_resolver(CheckedResolver(self.destinations.clone()))
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .timeout(REQUEST_TIMEOUT)
                .user_agent("Firstcome")
                .build()
        };
        self.client.get_or_try_init(build).await
    }

    /// The answer's body is never read.
    async fn post(
        &self,
        webhook: &Webhook,
        Delivery { event_id, payload, .. }: &Delivery,
        timestamp: i64,
    ) -> anyhow::Result<Response> {
        let request = (self.client().await?.post(self.destinations.parse(&webhook.url)?))
            .header("content-type", "application/json")
            .header("webhook-id", event_id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", webhook.sign(event_id, timestamp, payload));
        Ok(request.body(payload.clone()).send().await?)
    }
}

fn retry_after(answer: &Response) -> Option<Duration> {
    let text = answer.headers().get("retry-after")?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(time::now().into()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date).filter(|pause| !pause.is_zero())
}
