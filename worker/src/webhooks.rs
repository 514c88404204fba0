//! Sends webhooks. Each has a task of its own, so a slow receiver delays nobody else.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use firstcome_common::ledger::Ledger;
use firstcome_common::webhook::Webhook;
use firstcome_common::webhook::delivery::{self, Attempt, Delivery};
use firstcome_common::webhook::destination::Destinations;
use firstcome_common::{Result, Server, time};
use futures_util::future::join_all;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::metrics::note_failure;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LEASE: Duration = Duration::from_secs(30);
/// To one receiver, from one worker.
const REQUESTS_AT_ONCE: usize = 32;

pub struct Dispatcher {
    sender: Arc<Sender>,
    tasks: Mutex<HashMap<Uuid, JoinHandle<()>>>,
}

struct Sender {
    ledger: Ledger,
    destinations: Destinations,
    client: reqwest::Client,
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
    pub fn new(ledger: Ledger, destinations: Destinations) -> reqwest::Result<Self> {
        // A redirect or a proxy would lead somewhere that was not checked.
        let client = reqwest::Client::builder()
            .dns_resolver(CheckedResolver(destinations.clone()))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .timeout(REQUEST_TIMEOUT)
            .user_agent("Firstcome")
            .build()?;
        Ok(Self { sender: Arc::new(Sender { ledger, destinations, client }), tasks: Mutex::default() })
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
        loop {
            match Server::Postgres.within(LEASE, self.send_batch(&webhook)).await {
                Ok(0) => return,
                Ok(_) => {}
                Err(error) => return note_failure("sending webhooks", &error),
            }
        }
    }

    async fn send_batch(&self, webhook: &Webhook) -> Result<usize> {
        let due = delivery::take(&self.ledger, webhook.id, REQUESTS_AT_ONCE, LEASE).await?;
        let attempts = join_all(due.into_iter().map(|delivery| self.attempt(webhook, delivery))).await;
        if !attempts.is_empty() {
            delivery::record(&self.ledger, &attempts).await?;
        }
        Ok(attempts.len())
    }

    async fn attempt(&self, webhook: &Webhook, delivery: Delivery) -> (Delivery, Attempt) {
        let at = time::now();
        let outcome = self.post(webhook, &delivery, at.timestamp()).await;
        let error = outcome.as_ref().err().map(|error| error.root_cause().to_string());
        (delivery, Attempt { at, status: outcome.ok(), error })
    }

    /// The answer's body is never read.
    async fn post(
        &self,
        webhook: &Webhook,
        Delivery { event_id, payload, .. }: &Delivery,
        timestamp: i64,
    ) -> anyhow::Result<u16> {
        let request = (self.client.post(self.destinations.parse(&webhook.url)?))
            .header("content-type", "application/cloudevents+json")
            .header("webhook-id", event_id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", webhook.sign(event_id, timestamp, payload));
        Ok(request.body(payload.clone()).send().await?.status().as_u16())
    }
}
