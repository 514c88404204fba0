//! Users who claim at a steady rate, repeat themselves, give up, and remember what they were told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::history::{Claim, Exchange, History, Offer, Payment, Told};
use super::seats::{self, Buyer};
use crate::api::{self, Api};
use crate::deployment::Deployment;
use crate::wait;

const MAX_WAITING: u32 = 600;
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(10);
const TICKS_PER_BUYER: u32 = 5;
/// Stands for no limit, and so for leased admission.
const LEASED: u8 = u8::MAX;
/// A campaign would sell out in this time, if nothing broke.
const SECONDS_OF_STOCK: u32 = 8;

pub struct Crowd {
    shared: Arc<Shared>,
    arrivals: AbortOnDropHandle<()>,
}

struct Shared {
    gateways: Vec<Api>,
    history: Mutex<History>,
    last_win_sent: Mutex<Option<Instant>>,
    room: Arc<Semaphore>,
}

impl Crowd {
    pub async fn start(deployment: &Deployment, seed: u64, per_second: u32) -> Self {
        let gateways = deployment.gateways.iter().map(|gateway| gateway.api.clone()).collect();
        let room = Arc::new(Semaphore::new(MAX_WAITING as usize));
        let shared = Arc::new(Shared { gateways, history: Mutex::default(), last_win_sent: Mutex::default(), room });
        shared.open_next_drop(per_second * SECONDS_OF_STOCK).await;
        seats::open_hall(&shared.gateways[0]).await;
        let arrivals = tokio::spawn(shared.clone().arrive(StdRng::seed_from_u64(seed), per_second));
        Self { shared, arrivals: AbortOnDropHandle::new(arrivals) }
    }

    pub fn claims_sent(&self) -> usize {
        self.shared.history.lock().exchanges.len()
    }

    pub fn campaign(&self) -> String {
        Offer::name(self.shared.history.lock().drops.len() - 1)
    }

    pub fn note_database_loss(&self) {
        self.shared.history.lock().database_losses.push(Instant::now());
    }

    /// No request is under way until the permit is dropped.
    pub async fn hold_back(&self) -> OwnedSemaphorePermit {
        self.shared.room.clone().acquire_many_owned(MAX_WAITING).await.unwrap()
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
        wait::until("a new winner", async || *self.shared.last_win_sent.lock() > now).await;
    }

    /// The same, for when another fault may rule it out.
    pub async fn may_see_a_win(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(4), self.sees_a_win()).await;
    }

    /// Brings enough demand to sell everything out, and has everybody who was not turned away ask again.
    pub async fn finish(self) -> History {
        let Self { shared, arrivals } = self;
        drop(arrivals);
        drop(shared.room.acquire_many(MAX_WAITING).await);

        let drops = shared.history.lock().drops.clone();
        for (index, Offer { quantity, .. }) in drops.into_iter().enumerate() {
            let mut latecomers = (1 << 30..).map(|user| Claim { drop: index, user, key: 0 });
            wait::within(Duration::from_secs(300), "every coupon to be issued", async || {
                let campaign = shared.gateways[0].get(&format!("/v1/campaigns/{}", Offer::name(index))).await.body;
                shared.ask_all(latecomers.by_ref().take(campaign["remaining"].as_u64()? as usize + 1)).await;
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
        loop {
            ticks.tick().await;
            let (drop, limit, denials) = {
                let history = self.history.lock();
                let current = history.drops.last().unwrap();
                (history.drops.len() - 1, current.limit, current.denials)
            };
            // A sold-out campaign meets about a second of load before the next one opens.
            if denials > per_second && opening.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
                let shared = self.clone();
                let open = async move { shared.open_next_drop(per_second * SECONDS_OF_STOCK).await };
                opening = Some(AbortOnDropHandle::new(tokio::spawn(open)));
            }
            tick += 1;
            if tick.is_multiple_of(TICKS_PER_BUYER) {
                self.clone().send_buyer(Buyer::new(tick / TICKS_PER_BUYER, &mut random));
            }
            for _ in 0..per_second.div_ceil(100) {
                newest_user += u32::from(random.random_bool(0.7));
                let user =
                    newest_user.saturating_sub(if random.random_bool(0.1) { random.random_range(0..2000) } else { 0 });
                let claim = Claim { drop, user, key: if limit == 1 { 0 } else { random.random_range(0..=2) } };
                let (gateway, waits) = (random.random_range(0..self.gateways.len()), random.random_bool(0.05));
                let Ok(place) = self.room.clone().try_acquire_owned() else { break };
                let shared = self.clone();
                tokio::spawn(async move {
                    if let (true, Some(Some(code))) = (waits, shared.ask(claim, gateway, waits).await) {
                        shared.spend(claim, &code).await;
                    }
                    std::mem::drop(place);
                });
            }
        }
    }

    fn send_buyer(self: Arc<Self>, buyer: Buyer) {
        let Ok(place) = self.room.clone().try_acquire_owned() else { return };
        tokio::spawn(async move {
            let tenure = buyer.shop(&self.gateways).await;
            self.history.lock().tenures.extend(tenure);
            drop(place);
        });
    }

    async fn open_next_drop(&self, quantity: u32) {
        let index = self.history.lock().drops.len();
        let limit = [1, LEASED, 2][index % 3];
        let mut body =
            json!({ "id": Offer::name(index), "name": "Faults", "quantity": quantity, "per_user_limit": limit });
        if limit == LEASED {
            (body["per_user_limit"], body["admission"]) = (json!(null), json!("leased"));
        }
        for gateway in self.gateways.iter().cycle() {
            let answer = api::send(gateway.request(Method::POST, "/v1/campaigns").json(&body).timeout(PATIENCE)).await;
            if !answer.says_repeat() {
                assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
                break;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        self.history.lock().drops.push(Offer { quantity, limit, denials: 0 });
    }

    /// Each until it has a final answer.
    async fn ask_all(&self, claims: impl Iterator<Item = Claim>) {
        let insist = async |(turn, claim): (usize, Claim)| {
            wait::until("a final answer", async || self.ask(claim, turn % self.gateways.len(), false).await.is_some())
                .await;
        };
        stream::iter(claims.enumerate()).for_each_concurrent(128, insist).await;
    }

    /// Two orders race for the coupon through two gateways, twice. Some are refunded.
    async fn spend(&self, claim: Claim, code: &str) {
        let pay = async |gateway: &Api, refund_sent: bool| {
            let order = rand::random::<u64>();
            let call = |verb, body| {
                api::send(
                    gateway.request(Method::POST, &format!("/v1/coupons/{code}/{verb}")).json(&body).timeout(PATIENCE),
                )
            };
            let answer = call(
                "redeem",
                json!({ "user_id": claim.user_id(), "amount": 1000, "currency": "KRW", "order_id": order }),
            )
            .await;
            let confirmed = (answer.status == 200).then(Instant::now);
            self.history.lock().payments.push(Payment { code: code.into(), order, confirmed, refund_sent });
            if refund_sent {
                call("refund", json!({ "order_id": order })).await;
            }
        };
        for refunded in [claim.user.is_multiple_of(3), false] {
            futures_util::future::join_all(self.gateways.iter().map(|gateway| pay(gateway, refunded))).await;
        }
    }

    /// `None` unless the answer was final; then the coupon's code, if it had one.
    async fn ask(&self, claim: Claim, gateway: usize, waits: bool) -> Option<Option<Box<str>>> {
        let request =
            self.gateways[gateway].request(Method::POST, &format!("/v1/campaigns/{}/claims", Offer::name(claim.drop)));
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
            "409 sold_out" | "409 user_limit" | "409 refused" => Told::No,
            "202 pending" | "503 unavailable" | "0" => Told::Repeat,
            _ => Told::Nonsense(answer.text.clone().into()),
        };
        if answer.status == 202 && told != Told::Repeat {
            let mut last = self.last_win_sent.lock();
            *last = (*last).max(Some(sent));
        }
        let is_final = told != Told::Repeat;
        let mut history = self.history.lock();
        history.drops[claim.drop].denials += u32::from(answer.gist() == "409 sold_out");
        history.exchanges.push(Exchange { claim, sent, answered: Instant::now(), told });
        is_final.then_some(code)
    }
}
