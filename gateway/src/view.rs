//! The gateway's copy of the campaigns, inventories, queues, keys and blocked users, so that a claim needs no PostgreSQL.
//!
//! The poll that keeps it fresh is also the epoch lease: see [`View::vouches_for`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use firstcome_common::access::key::{self, Role};
use firstcome_common::access::{Access, block};
use firstcome_common::alarm::warn_once_a_second;
use firstcome_common::campaign::{Summary, Switch, store};
use firstcome_common::ids::{CampaignId, InventoryId, QueueId, UserId};
use firstcome_common::inventory::{self, HoldRules, Inventory};
use firstcome_common::ledger::{Incarnation, Ledger};
use firstcome_common::queue::{self, Queue};
use firstcome_common::rebuild::EPOCH_LEASE;
use firstcome_common::{Error, Server};
use parking_lot::RwLock;
use tokio::sync::{Notify, watch};

use crate::problem::{Problem, Result};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// Requests for things that do not exist can cause polls, but no more often than this.
const POLL_GAP: Duration = Duration::from_millis(5);
const POLL_TIMEOUT: Duration = Duration::from_secs(5);
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const REFRESH_WAIT: Duration = Duration::from_secs(1);
const _: () = assert!(POLL_EVERY.as_millis() * 5 <= EPOCH_LEASE.as_millis(), "a few polls may fail within a lease");

#[derive(Default)]
pub struct View {
    snapshot: RwLock<Snapshot>,
    wanted: Notify,
    /// When the last poll to finish began, and whether it worked.
    polled: watch::Sender<Option<(Instant, bool)>>,
}

#[derive(Default)]
struct Snapshot {
    campaigns: HashMap<CampaignId, Arc<Summary>>,
    /// In upper case. It may name a campaign that no longer has the code.
    shared_codes: HashMap<String, CampaignId>,
    inventories: HashMap<InventoryId, Arc<HoldRules>>,
    /// Each with its revision.
    queues: HashMap<QueueId, (Access, i64)>,
    roles_by_digest: HashMap<String, (Role, uuid::Uuid)>,
    blocked: HashSet<UserId>,
    source: Option<(Incarnation, i64)>,
    asked_at: Option<Instant>,
}

impl Snapshot {
    fn is_fresh(&self) -> bool {
        self.asked_at.is_some_and(|asked_at| asked_at.elapsed() < EPOCH_LEASE)
    }
}

impl View {
    /// Whether a claim that Kafka already has may be called `accepted`. If so, any rebuild that closes
    /// its epoch has yet to read the end of the topic, and will settle it first.
    pub fn vouches_for(&self, campaign: &CampaignId, epoch: i64) -> bool {
        let snapshot = self.snapshot.read();
        snapshot.is_fresh() && snapshot.campaigns.get(campaign).is_some_and(|rules| rules.epoch == epoch)
    }

    pub fn is_fresh(&self) -> bool {
        self.snapshot.read().is_fresh()
    }

    pub fn known_rules(&self, campaign: &CampaignId) -> Option<Arc<Summary>> {
        self.snapshot.read().campaigns.get(campaign).cloned()
    }

    pub fn campaigns(&self) -> Vec<CampaignId> {
        self.snapshot.read().campaigns.keys().cloned().collect()
    }

    /// The running campaign with this shared code, if it is spelled as it is stored.
    pub fn sharing(&self, code: &str) -> Option<CampaignId> {
        let (snapshot, code) = (self.snapshot.read(), code.to_ascii_uppercase());
        let campaign = snapshot.campaigns.get(snapshot.shared_codes.get(&code)?)?;
        (running_code(campaign)? == code).then(|| campaign.id.clone())
    }

    pub async fn rules(&self, campaign: &CampaignId) -> Result<Arc<Summary>> {
        self.find(|snapshot| snapshot.campaigns.get(campaign).cloned())
            .await?
            .ok_or_else(|| store::not_found(campaign).into())
    }

    pub async fn inventory(&self, inventory: &InventoryId) -> Result<Arc<HoldRules>> {
        let rules = self.find(|snapshot| snapshot.inventories.get(inventory).cloned()).await?;
        rules.ok_or_else(|| Inventory::not_found(inventory).into())
    }

    pub fn known_queue(&self, queue: &QueueId) -> Option<(Access, i64)> {
        self.snapshot.read().queues.get(queue).copied()
    }

    pub async fn queue(&self, queue: &QueueId) -> Result<(Access, i64)> {
        self.find(|snapshot| snapshot.queues.get(queue).copied()).await?.ok_or_else(|| Queue::not_found(queue).into())
    }

    /// For a definition that names one.
    pub async fn check_queue(&self, queue: Option<&QueueId>) -> Result<()> {
        let Some(queue) = queue else { return Ok(()) };
        let known = self.find(|snapshot| snapshot.queues.get(queue).map(drop)).await?;
        known.ok_or_else(|| Problem::invalid(format!("there is no queue `{queue}`; create it first")))
    }

    pub fn guarded_by(&self, queue: &QueueId) -> (Vec<Arc<Summary>>, Vec<InventoryId>) {
        let snapshot = self.snapshot.read();
        let campaigns = snapshot.campaigns.values().filter(|campaign| campaign.policy.queue.as_ref() == Some(queue));
        let inventories = snapshot.inventories.iter().filter(|(_, rules)| rules.queue.as_ref() == Some(queue));
        (campaigns.cloned().collect(), inventories.map(|(id, _)| id.clone()).collect())
    }

    pub fn incarnation(&self) -> Option<Incarnation> {
        self.snapshot.read().source.as_ref().map(|(incarnation, _)| incarnation.clone())
    }

    pub async fn role(&self, secret: &str) -> Result<Option<(Role, uuid::Uuid)>> {
        let digest = key::digest_of(secret);
        self.find(|snapshot| snapshot.roles_by_digest.get(&digest).copied()).await
    }

    pub async fn is_blocked(&self, user: &UserId) -> bool {
        !matches!(self.find(|snapshot| (!snapshot.blocked.contains(user)).then_some(())).await, Ok(Some(())))
    }

    /// Asks the ledger before it says no, so that what another gateway just made is never missed.
    async fn find<T>(&self, look: impl Fn(&Snapshot) -> Option<T>) -> Result<Option<T>> {
        if let Some(found) = look(&self.snapshot.read()) {
            return Ok(Some(found));
        }
        Box::pin(self.refresh()).await?;
        Ok(look(&self.snapshot.read()))
    }

    /// Returns after a poll that began after the call. Callers share polls.
    pub async fn refresh(&self) -> Result<()> {
        let (now, mut polled) = (Instant::now(), self.polled.subscribe());
        self.wanted.notify_one();
        let newer = polled.wait_for(|last| last.is_some_and(|(began, _)| began >= now));
        match tokio::time::timeout(REFRESH_WAIT, newer).await {
            Ok(Ok(last)) if matches!(*last, Some((_, true))) => Ok(()),
            _ => Err(Problem::unavailable("PostgreSQL is unavailable or awaits a replay; repeat the request")),
        }
    }

    pub async fn first_poll(&self) {
        let _ = self.polled.subscribe().wait_for(Option::is_some).await;
    }

    pub async fn follow(&self, shared: &Ledger) {
        let mut ledger = shared.with_own_connection();
        loop {
            let began = Instant::now();
            let outcome = self.poll(&ledger, began).await;
            self.polled.send_replace(Some((began, outcome.is_ok())));
            if let Err(error) = outcome {
                warn_once_a_second("the ledger cannot be polled, so no claim is answered `accepted`", &error);
                if matches!(error, Error::Timeout(_) | Error::NotReady(_)) {
                    // The connection may lead to a server that is gone, or no longer the primary.
                    ledger = shared.with_own_connection();
                }
            }
            tokio::time::sleep(POLL_GAP).await;
            let _ = tokio::time::timeout(POLL_EVERY, self.wanted.notified()).await;
        }
    }

    async fn poll(&self, ledger: &Ledger, began: Instant) -> firstcome_common::Result<()> {
        let head = async { Ok::<_, Error>((ledger.check().await?, ledger.revision().await?)) };
        let source = Server::Postgres.within(POLL_TIMEOUT, head).await?;
        let known = self.snapshot.read().source.clone();
        if known.as_ref() != Some(&source) {
            // Another incarnation may lack what this one had, so it is read whole.
            let since = known.filter(|(incarnation, _)| *incarnation == source.0).map(|(_, revision)| revision);
            Server::Postgres.within(LOAD_TIMEOUT, self.load(ledger, since)).await?;
        }
        let mut snapshot = self.snapshot.write();
        (snapshot.source, snapshot.asked_at) = (Some(source), Some(began));
        Ok(())
    }

    async fn load(&self, ledger: &Ledger, since: Option<i64>) -> firstcome_common::Result<()> {
        let revision = since.unwrap_or(0);
        // In this order: an id that is used again must end up known.
        let deleted = store::deleted_since(ledger, revision).await?;
        let campaigns = store::changed_since(ledger, revision).await?;
        let keys = key::changed_since(ledger, revision).await?;
        let inventories = inventory::read::changed_since(ledger, revision).await?;
        let queues = queue::changed_since(ledger, revision).await?;
        let (blocks, are_all_blocks) = block::changed_since(ledger, revision).await?;

        let mut snapshot = self.snapshot.write();
        if since.is_none() {
            *snapshot = Snapshot::default();
        }
        deleted.iter().for_each(|id| _ = snapshot.campaigns.remove(id));
        for campaign in campaigns {
            snapshot.shared_codes.extend(running_code(&campaign).map(|code| (code, campaign.id.clone())));
            snapshot.campaigns.insert(campaign.id.clone(), campaign.into());
        }
        snapshot.inventories.extend(inventories.into_iter().map(|(id, rules)| (id, rules.into())));
        snapshot.queues.extend(queues.into_iter().map(|queue| (queue.id, (queue.settings.access, queue.revision))));
        for key in keys {
            match key.revoked_at {
                None => snapshot.roles_by_digest.insert(key.digest, (key.role, key.id)),
                Some(_) => snapshot.roles_by_digest.remove(&key.digest),
            };
        }
        if are_all_blocks {
            snapshot.blocked.clear();
        }
        for block in blocks {
            match block.blocked {
                true => snapshot.blocked.insert(block.user_id),
                false => snapshot.blocked.remove(&block.user_id),
            };
        }
        Ok(())
    }
}

fn running_code(campaign: &Summary) -> Option<String> {
    campaign.codes.code.as_ref().filter(|_| campaign.switch < Switch::Closed).map(|code| code.to_ascii_uppercase())
}
