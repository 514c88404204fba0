//! Users who claim at a steady rate, repeat themselves, give up, and remember what they were told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::history::{CampaignPlan, Claim, Exchange, History, SCARCE, Told};
use super::operator::Operator;
use super::payments::{self, Payment};
use super::promotion::{self, Visit};
use super::seats::{self, Buyer};
use super::{fair_start, orders};
use crate::api::{self, Api};
use crate::deployment::Deployment;
use crate::wait;

const MAX_WAITING: u32 = 600;
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(10);
const TICKS_PER_BUYER: u32 = 5;
/// A campaign would sell out in this time, if nothing broke.
const SECONDS_OF_STOCK: u32 = 8;
const SCARCE_STOCK: u32 = 30;
const RESTOCK_SCARCE_EVERY: Duration = Duration::from_secs(15);
/// A gateway turns a crowd away by itself only after some hundred denials, which take a slow machine longer.
const LATECOMERS_PER_RESTOCK: u32 = 600;
const MEDDLE_EVERY: Duration = Duration::from_secs(1);
/// A burst fits in one sold-out period, whatever the rate of the other claims.
const BURST: usize = 8;
const BURST_EVERY: Duration = Duration::from_millis(100);

pub struct Crowd {
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
}

struct Shared {
    gateways: Vec<Api>,
    history: Mutex<History>,
    /// By gateway.
    last_wins_sent: Mutex<[Option<Instant>; 2]>,
    last_latecomer: AtomicU32,
    permits: Arc<Semaphore>,
}

impl Crowd {
    pub async fn start(deployment: &Deployment, seed: u64, per_second: u32) -> Self {
        let gateways = deployment.gateways.iter().map(|gateway| gateway.api.clone()).collect();
        let permits = Arc::new(Semaphore::new(MAX_WAITING as usize));
        let (history, last_wins_sent) = Default::default();
        let shared = Arc::new(Shared { gateways, history, last_wins_sent, last_latecomer: (1 << 30).into(), permits });
        shared.open_next_drop(SCARCE_STOCK, SCARCE_STOCK).await;
        shared.ask_all((0..1000).map(|_| shared.latecomer(SCARCE))).await;
        shared.open_usual_drop(per_second).await;
        seats::open_hall(&shared.gateways[0]).await;
        promotion::open(&shared.gateways[0]).await;
        orders::open(&shared.gateways[0]).await;
        fair_start::open(&shared.gateways[0]).await;
        let mut tasks = JoinSet::new();
        tasks.spawn(shared.clone().arrive(StdRng::seed_from_u64(seed), per_second));
        tasks.spawn(shared.clone().meddle(StdRng::seed_from_u64(seed)));
        tasks.spawn(shared.clone().come_late());
        Self { shared, tasks }
    }

    pub async fn restock_scarce(&self) {
        self.shared.restock_scarce().await;
    }

    /// Lets all come to rest, and then claims through each gateway wherever the ledger has stock.
    pub async fn asks_for_what_is_left(&self, deployment: &Deployment) {
        let _quiet = self.hold_back().await;
        deployment.at_rest().await;
        orders::refund_the_rest(deployment).await;
        let with_stock = "SELECT id FROM campaigns WHERE least(quantity, pooled, relayed_stock) - issued >= 2 AND switch = 'running'";
        let (with_stock, drops) = (deployment.texts(with_stock).await, self.shared.history.lock().drops.len());
        for drop in (0..drops).filter(|drop| with_stock.contains(&CampaignPlan::name(*drop))) {
            for gateway in 0..self.shared.gateways.len() {
                let claim = self.shared.latecomer(drop);
                self.shared.ask(claim, gateway, false).await;
                let mut history = self.shared.history.lock();
                if history.exchanges.last().is_some_and(|exchange| exchange.told == Told::No) {
                    history.denied_stock.push(claim);
                }
            }
        }
    }

    pub fn claims_sent(&self) -> usize {
        self.shared.history.lock().exchanges.len()
    }

    pub fn campaign(&self) -> String {
        CampaignPlan::name(self.shared.history.lock().drops.len() - 1)
    }

    pub fn note_database_loss(&self) {
        self.shared.history.lock().database_losses.push(Instant::now());
    }

    /// No request is under way until the permit is dropped.
    pub async fn hold_back(&self) -> OwnedSemaphorePermit {
        self.shared.permits.clone().acquire_many_owned(MAX_WAITING).await.unwrap()
    }

    /// Waits until a coupon is spent for good and a seat has been held, so that the faults meet both.
    pub async fn sees_purchases(&self) {
        wait::until("a redemption and a hold", async || {
            let history = self.shared.history.lock();
            let stands = |payment: &Payment| payment.confirmed.is_some() && !payment.refund_sent;
            history.payments.iter().any(stands) && !history.tenures.is_empty()
        })
        .await;
    }

    /// Waits until a user who first asks from now on is accepted.
    pub async fn sees_a_win(&self) {
        let now = Some(Instant::now());
        wait::until("a new winner", async || self.shared.last_wins_sent.lock().iter().any(|sent| *sent > now)).await;
    }

    /// The same through every gateway, for a second or more.
    pub async fn sees_everybody_win(&self) {
        let later = Some(Instant::now() + Duration::from_secs(1));
        wait::until("new winners", async || self.shared.last_wins_sent.lock().iter().all(|sent| *sent > later)).await;
    }

    /// Like [`Crowd::sees_a_win`], for when another fault may rule it out.
    pub async fn may_see_a_win(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(4), self.sees_a_win()).await;
    }

    /// Brings enough demand to sell everything out, and has everybody who was not turned away ask again.
    pub async fn finish(self) -> History {
        let quiet = self.hold_back().await;
        let Self { shared, mut tasks } = self;
        assert!(tasks.try_join_next().is_none(), "the operator or a user was given a wrong answer");
        tasks.shutdown().await;
        drop(quiet);

        let drops = shared.history.lock().drops.clone();
        for (index, CampaignPlan { quantity, .. }) in drops.into_iter().enumerate() {
            shared.operator(index).offer_all().await;
            wait::for_some("every coupon to be issued", async || {
                let campaign =
                    shared.gateways[0].get(&format!("/v1/campaigns/{}", CampaignPlan::name(index))).await.body;
                shared.ask_all((0..=campaign["remaining"].as_u64()?).map(|_| shared.latecomer(index))).await;
                (campaign["issued"].as_u64()? >= quantity.into()).then_some(())
            })
            .await;
        }
        let hopeful = |exchange: &Exchange| (exchange.told != Told::No).then_some(exchange.claim);
        let claims: BTreeSet<_> = shared.history.lock().exchanges.iter().filter_map(hopeful).collect();
        shared.ask_all(claims.into_iter()).await;
        std::mem::take(&mut *shared.history.lock())
    }
}

impl Shared {
    async fn arrive(self: Arc<Self>, mut random: StdRng, per_second: u32) {
        let (mut ticks, mut newest_user, mut tick) = (tokio::time::interval(TICK), 0, 0_u32);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        let mut opening: Option<AbortOnDropHandle<()>> = None;
        let mut visitors = JoinSet::new();
        loop {
            ticks.tick().await;
            while let Some(ended) = visitors.try_join_next() {
                ended.expect("a user was given a malformed answer");
            }
            let (drop, limit, denials) = {
                let history = self.history.lock();
                let current = history.drops.last().unwrap();
                (history.drops.len() - 1, current.limit, current.denials)
            };
            // A sold-out campaign meets about a second of load before the next one opens.
            if denials > per_second && opening.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
                let shared = self.clone();
                let open = async move {
                    let _permit = shared.permits.acquire().await;
                    shared.open_usual_drop(per_second).await;
                };
                opening = Some(AbortOnDropHandle::new(tokio::spawn(open)));
            }
            tick += 1;
            if tick.is_multiple_of(TICKS_PER_BUYER) {
                let number = tick / TICKS_PER_BUYER;
                visitors.spawn(self.clone().shop(
                    number,
                    Buyer::new(number, &mut random),
                    Visit::new(number, &mut random),
                ));
            }
            for _ in 0..per_second.div_ceil(100) {
                newest_user += u32::from(random.random_bool(0.7));
                let user =
                    newest_user.saturating_sub(if random.random_bool(0.1) { random.random_range(0..2000) } else { 0 });
                let claim = Claim { drop, user, key: if limit == 1 { 0 } else { random.random_range(0..=2) } };
                let (gateway, waits) = (random.random_range(0..self.gateways.len()), random.random_bool(0.05));
                let Ok(permit) = self.permits.clone().try_acquire_owned() else { break };
                let shared = self.clone();
                visitors.spawn(async move {
                    if let (true, Some(Some(code))) = (waits, shared.ask(claim, gateway, waits).await) {
                        let payments = payments::spend(&shared.gateways, claim, &code).await;
                        shared.history.lock().payments.extend(payments);
                    }
                    std::mem::drop(permit);
                });
            }
        }
    }

    async fn shop(self: Arc<Self>, number: u32, buyer: Buyer, visit: Visit) {
        let Ok(_permit) = self.permits.try_acquire() else { return };
        let gateways = &self.gateways;
        let (tenure, prizes, purchases, in_line) = tokio::join!(
            buyer.shop(gateways),
            visit.make(gateways),
            orders::buy(number, gateways),
            fair_start::take_part(number, gateways)
        );
        let mut history = self.history.lock();
        history.tenures.extend(tenure);
        history.prizes.extend(prizes);
        history.places.extend(in_line);
        history.purchases.extend(purchases);
    }

    async fn open_usual_drop(&self, per_second: u32) {
        let quantity = per_second * SECONDS_OF_STOCK;
        self.open_next_drop(quantity, quantity * 3 / 4).await;
    }

    async fn open_next_drop(&self, quantity: u32, at_first: u32) {
        let index = self.history.lock().drops.len();
        let offer = CampaignPlan::numbered(index, quantity);
        Operator { gateways: &self.gateways, index, offer }.open(at_first).await;
        self.history.lock().drops.push(offer);
    }

    fn operator(&self, index: usize) -> Operator<'_> {
        Operator { gateways: &self.gateways, index, offer: self.history.lock().drops[index] }
    }

    async fn meddle(self: Arc<Self>, mut random: StdRng) {
        let (mut restocked_at, mut came_before) = (Instant::now(), self.last_latecomer.load(Ordering::Relaxed));
        loop {
            tokio::time::sleep(MEDDLE_EVERY).await;
            let _permit = self.permits.acquire().await;
            let newest = self.history.lock().drops.len() - 1;
            self.operator(newest).meddle(&mut random).await;
            let came = self.last_latecomer.load(Ordering::Relaxed);
            if restocked_at.elapsed() >= RESTOCK_SCARCE_EVERY && came - came_before >= LATECOMERS_PER_RESTOCK {
                self.restock_scarce().await;
                (restocked_at, came_before) = (Instant::now(), came);
            }
        }
    }

    async fn restock_scarce(&self) {
        self.history.lock().drops[SCARCE].quantity += SCARCE_STOCK;
        self.operator(SCARCE).offer_all().await;
    }

    fn latecomer(&self, drop: usize) -> Claim {
        Claim { drop, user: self.last_latecomer.fetch_add(1, Ordering::Relaxed) + 1, key: 0 }
    }

    /// Each burst ends with one of the first to come, who has probably won.
    async fn come_late(self: Arc<Self>) {
        for turn in 0..usize::MAX {
            tokio::time::sleep(BURST_EVERY).await;
            let _permit = self.permits.acquire().await;
            let early = self.history.lock().exchanges[turn % 200].claim;
            for claim in (1..BURST).map(|_| self.latecomer(SCARCE)).chain([early]) {
                if self.ask(claim, turn / 3 % self.gateways.len(), false).await.is_none() {
                    break;
                }
            }
        }
    }

    /// Each until it has a final answer.
    async fn ask_all(&self, claims: impl Iterator<Item = Claim>) {
        let insist = async |(turn, claim): (usize, Claim)| {
            wait::until("a final answer", async || self.ask(claim, turn % self.gateways.len(), false).await.is_some())
                .await;
        };
        stream::iter(claims.enumerate()).for_each_concurrent(128, insist).await;
    }

    /// `None` unless the answer was final; then the coupon's code, if it had one.
    async fn ask(&self, claim: Claim, gateway: usize, waits: bool) -> Option<Option<Box<str>>> {
        let request = self.gateways[gateway]
            .request(Method::POST, &format!("/v1/campaigns/{}/claims", CampaignPlan::name(claim.drop)));
        let request = request
            .header("idempotency-key", claim.key.to_string())
            .header("prefer", format!("wait={}", u8::from(waits)));
        let sent = Instant::now();
        let answer = api::send(request.json(&json!({ "user_id": claim.user_id() })).timeout(PATIENCE)).await;

        let (id, code) =
            (answer.body["id"].as_str().map(Box::from), answer.body["coupon"]["code"].as_str().map(Box::from));
        let told = match &*answer.gist() {
            "200 accepted" | "202 accepted" | "200 issued" | "201 issued" => {
                Told::Won { id: id.unwrap(), code: code.clone() }
            }
            "409 sold_out" | "409 user_limit" | "409 refused" | "409 paused" => Told::No,
            "202 pending" | "503 unavailable" | "0" => Told::Repeat,
            _ => Told::Nonsense(answer.text.clone().into()),
        };
        if answer.status == 202 && told != Told::Repeat && claim.drop != SCARCE {
            let last = &mut self.last_wins_sent.lock()[gateway];
            *last = (*last).max(Some(sent));
        }
        let is_final = told != Told::Repeat;
        let mut history = self.history.lock();
        history.drops[claim.drop].denials += u32::from(answer.gist() == "409 sold_out");
        history.exchanges.push(Exchange { claim, sent, answered: Instant::now(), told });
        is_final.then_some(code)
    }
}
