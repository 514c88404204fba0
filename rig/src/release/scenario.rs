//! A small shop that uses everything, including what version 0.1.0 let in and later ones refuse, and is stopped
//! in the middle of its work.

use firstcome_common::connect::kafka::Topic;
use firstcome_stack::Signal;
use serde_json::{Value, json};

use super::{Exchange, Request};
use crate::api::{Api, merged, token};
use crate::deployment::Deployment;
use crate::wait;

/// A page of a grant, and a few users more.
const AUDIENCE: usize = 5020;

struct Shop {
    api: Api,
    reads: Vec<Request>,
    repeats: Vec<Request>,
}

/// The reads and the repeats, with their answers at the end.
pub(super) async fn play(deployment: &mut Deployment) -> (Vec<Exchange>, Vec<Exchange>) {
    let mut shop = Shop { api: deployment.api(0), reads: Vec::new(), repeats: Vec::new() };
    deployment.refuse_coupons_where("NEW.user_id = 'refused'").await;
    shop.access().await;
    shop.claims().await;
    shop.checkout().await;
    shop.odd_terms().await;
    shop.codes().await;
    shop.holds().await;
    shop.dead_letters(deployment).await;
    shop.webhooks().await;
    shop.until("/v1/campaigns/cancelled", "gate", "archived").await;
    let unspent = shop.once(claim("pattern", "kim").with("prefer", "wait=30")).await;
    shop.half_a_grant(deployment).await;

    // With no worker, these stay in the claims topic and the outbox.
    for user in ["late-1", "late-2"] {
        shop.repeatable(claim("spring", user)).await;
    }
    shop.repeatable(claim("leased", "late-3").with("idempotency-key", "k")).await;
    until_blocks_are_back(deployment).await;
    let mut repeats = shop.answers(&shop.repeats).await;
    until_blocks_are_back(deployment).await;
    deployment.relayed().await;
    let last = step(text(&unspent["coupon"]["code"]), "redeem", cart("o-last", 5000));
    shop.once(last.clone()).await;
    repeats.push(last.send(&shop.api).await);

    let lists = ["campaigns", "inventories", "keys", "blocked-users", "webhooks", "dead-letters", "vitals", "audit"];
    shop.read_parts("/v1/", &lists);
    shop.read_parts("/", &["healthz", "readyz"]);
    for user in ["kim", "lee", "refused", "late-1", "g1", "%E2%80%8Bkim"] {
        shop.read_parts(&format!("/v1/users/{user}/"), &["claims", "coupons", "holds"]);
    }
    (shop.answers(&shop.reads).await, repeats)
}

async fn until_blocks_are_back(deployment: &Deployment) {
    let meta = deployment.gate_key("leased", "meta");
    wait::until("the blocks", async || deployment.redis::<String>(&["HGET", &meta, "blocks"]).await == "{}").await;
}

fn post(path: &str, body: Value) -> Request {
    Request::new(format!("POST /v1/{path}"), body)
}

fn claim(campaign: &str, user: &str) -> Request {
    post(&format!("campaigns/{campaign}/claims"), json!({ "user_id": user }))
}

fn step(code: &str, verb: &str, body: Value) -> Request {
    post(&format!("coupons/{code}/{verb}"), body)
}

fn cart(order: &str, amount: i64) -> Value {
    json!({ "user_id": "kim", "order_id": order, "amount": amount, "currency": "KRW" })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn kims_token() -> String {
    token(&json!({ "sub": "kim", "exp": 4_000_000_000_u64 }))
}

impl Shop {
    async fn once(&self, request: Request) -> Value {
        let Exchange { status, answer, .. } = request.send(&self.api).await;
        assert!(status < 300, "{}: {answer}", request.route);
        answer
    }

    async fn repeatable(&mut self, request: Request) -> Value {
        self.repeats.push(request.clone());
        self.once(request).await
    }

    fn read(&mut self, path: &str) {
        self.reads.push(Request::new(format!("GET {path}"), Value::Null));
    }

    fn read_parts(&mut self, path: &str, parts: &[&str]) {
        parts.iter().for_each(|part| self.read(&format!("{path}{part}")));
    }

    fn export(&mut self, path: &str) {
        self.reads.push(Request::new(format!("GET {path}"), Value::Null).with("accept", "text/csv"));
    }

    async fn answers(&self, requests: &[Request]) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        for request in requests {
            exchanges.push(request.send(&self.api).await);
        }
        exchanges
    }

    async fn until(&self, path: &str, field: &str, value: impl Into<Value>) {
        let value = value.into();
        wait::until(path, async || self.api.get(path).await.body[field] == value).await;
    }

    async fn campaign(&mut self, id: &str, fields: Value) {
        self.repeatable(post("campaigns", merged(json!({ "id": id, "name": id, "quantity": 10 }), fields))).await;
        self.read_parts(&format!("/v1/campaigns/{id}"), &["", "/status", "/coupons?limit=10", "/grants"]);
    }

    /// Returns its code.
    async fn coupon(&mut self, claim: Request) -> String {
        let code = text(&self.repeatable(claim.with("prefer", "wait=30")).await["coupon"]["code"]).to_owned();
        self.read(&format!("/v1/coupons/{code}"));
        code
    }

    async fn access(&mut self) {
        for (role, is_revoked) in [("read", false), ("server", true)] {
            let key = self.once(post("keys", json!({ "role": role, "name": "till" }))).await;
            if is_revoked {
                self.repeatable(Request::new(format!("DELETE /v1/keys/{}", text(&key["id"])), Value::Null)).await;
            }
            self.reads.push(Request::new("GET /v1/blocked-users", Value::Null).by(text(&key["key"])));
        }
        for route in ["PUT /v1/blocked-users/bot", "PUT /v1/blocked-users/lee", "DELETE /v1/blocked-users/lee"] {
            self.once(Request::new(route, Value::Null)).await;
        }
    }

    async fn claims(&mut self) {
        let window = json!({ "opens_at": "2026-01-01T00:00:00.123456+09:00", "closes_at": "2099-01-01T00:00:00Z" });
        self.campaign("spring", merged(window, json!({ "access": "users", "metadata": { "팀": [1, 2.5, null] } })))
            .await;
        self.coupon(claim("spring", "kim").by(&kims_token())).await;
        self.coupon(claim("spring", "\u{200b}kim")).await;
        assert_eq!(self.api.waiting().claim("spring", "refused").await.gist(), "409 refused");
        self.once(Request::new("PATCH /v1/campaigns/spring", json!({ "quantity": 8, "name": "봄" }))).await;
        self.coupon(claim("spring", "=lee")).await;
        self.export("/v1/campaigns/spring/coupons");

        self.campaign("leased", json!({ "quantity": 100, "admission": "leased", "per_user_limit": null })).await;
        for key in ["k1", "k2"] {
            self.coupon(claim("leased", "lee").with("idempotency-key", key)).await;
        }
        self.campaign("scheduled", json!({ "opens_at": "2099-01-01T00:00:00Z" })).await;
        for (id, verb) in [("paused", "pause"), ("closed", "close"), ("cancelled", "cancel")] {
            self.campaign(id, json!({})).await;
            self.coupon(claim(id, "lee")).await;
            self.once(post(&format!("campaigns/{id}/{verb}"), json!({}))).await;
        }
    }

    async fn checkout(&mut self) {
        let discount = json!({ "percent": 20, "max_amount": 500_000, "currency": "KRW" });
        let terms = json!({ "discount": discount, "min_order": 1000, "valid_days": 30 });
        self.campaign("sale", merged(terms, json!({ "access": "users", "per_user_limit": 9 }))).await;
        let (order, week) = (json!({ "order_id": "o1" }), json!({ "ttl_seconds": 604_800 }));
        let histories = [
            vec![("lock", merged(cart("o1", 10_000), week))],
            vec![("lock", merged(cart("o1", 10_000), json!({ "ttl_seconds": 1 })))],
            vec![("lock", cart("o1", 10_000)), ("release", order.clone())],
            vec![("lock", cart("o1", 1_000_000)), ("redeem", cart("o1", 100_000))],
            vec![("redeem", cart("o1", 9990)), ("refund", merged(order, json!({ "reason": "반품" })))],
            vec![("revoke", json!({ "reason": "fraud" }))],
        ];
        for (number, history) in histories.into_iter().enumerate() {
            let code = self.coupon(claim("sale", "kim").with("idempotency-key", &number.to_string())).await;
            for (verb, body) in &history {
                self.once(step(&code, verb, body.clone())).await;
            }
            // A lock that has run out would be taken again.
            let (verb, body) = history.last().unwrap();
            self.repeats.extend((body["ttl_seconds"] != 1).then(|| step(&code, verb, body.clone())));
            self.reads.push(step(&code, "quote", cart("o2", 20_000)));
            self.reads.push(Request::new(format!("GET /v1/coupons/{code}"), Value::Null).by(&kims_token()));
        }
        self.export("/v1/campaigns/sale/coupons");
    }

    async fn odd_terms(&mut self) {
        for (id, valid_until, time_zone) in [
            ("seoul", "2098-03-31", "Asia/Seoul"),
            ("for-ever", "9999-12-31", "Asia/Calcutta"),
            ("vancouver", "2098-01-15", "America/Vancouver"),
            ("microseconds", "2098-03-31T12:00:00.000123Z", "UTC"),
            ("leap-second", "2098-12-31T23:59:60Z", "UTC"),
            ("expired", "2026-03-31", "Asia/Seoul"),
        ] {
            let discount = json!({ "amount": 300, "currency": "usd" });
            self.campaign(id, json!({ "discount": discount, "valid_until": valid_until, "time_zone": time_zone }))
                .await;
            self.coupon(claim(id, "park")).await;
        }
    }

    async fn codes(&mut self) {
        self.campaign("pool", json!({ "codes": { "source": "pool" }, "per_user_limit": null })).await;
        let codes = ["0017", "AB-C1", "A-BC1", "ABC1", "\u{200b}ABC1", "MÜLLER7", "müller7"];
        self.repeatable(post("campaigns/pool/codes", json!({ "codes": codes }))).await;
        for key in 0..7 {
            self.coupon(claim("pool", "kim").with("idempotency-key", &key.to_string())).await;
        }
        self.repeatable(post("campaigns/pool/codes", json!({ "codes": ["SPARE-1", "SPARE-2"] }))).await;
        self.campaign("pattern", json!({ "codes": { "prefix": "GO-", "pattern": "XXXX-XXXX" } })).await;
        self.coupon(claim("pattern", "park")).await;
    }

    async fn holds(&mut self) {
        let items = json!([{ "id": "A1" }, { "id": "A2" }, { "id": "A3" }, { "id": "shoe", "quantity": 20 }]);
        for (id, seconds) in [("hall", 3600), ("brief", 1)] {
            self.repeatable(post("inventories", json!({ "id": id, "items": items, "hold_seconds": seconds }))).await;
            self.read_parts(&format!("/v1/inventories/{id}"), &["", "/items", "/items/shoe", "/availability"]);
        }
        self.export("/v1/inventories/hall/items");
        let order = |id| json!({ "order_id": id });
        for (key, route, item, fields, steps) in [
            ("", "hall/holds", "A1", json!({}), vec![]),
            ("h1", "hall/holds", "A2", json!({}), vec![("extend", json!({ "seconds": 60 }))]),
            ("h2", "hall/holds", "A3", json!({}), vec![("confirm", order("o1"))]),
            ("h3", "hall/holds", "shoe", json!({}), vec![("release", json!({}))]),
            ("", "hall/sales", "shoe", order("o2"), vec![]),
            ("h4", "hall/sales", "shoe", order("o3"), vec![("refund", json!({}))]),
            ("h5", "brief/holds", "A1", json!({}), vec![]),
        ] {
            let body = merged(json!({ "user_id": "kim", "items": [{ "id": item }] }), fields);
            let hold = self.repeatable(post(&format!("inventories/{route}"), body).with("idempotency-key", key)).await;
            let path = format!("holds/{}", text(&hold["id"]));
            self.read(&format!("/v1/{path}"));
            for (verb, body) in steps {
                self.repeatable(post(&format!("{path}/{verb}"), body).with("idempotency-key", "step")).await;
            }
        }
        self.repeatable(Request::new("PUT /v1/inventories/hall/items/B1", json!({ "quantity": 7 }))).await;
        self.repeatable(post("inventories/brief/pause", json!({}))).await;
    }

    async fn dead_letters(&self, deployment: &Deployment) {
        deployment.kafka().publish(Topic::Claims, "spring", br#"{"hello":1}"#).await.unwrap();
        let parked = "SELECT count(*) FROM dead_letters WHERE state = 'parked'";
        wait::until("the dead letter", async || deployment.number(parked).await == 1).await;
    }

    async fn webhooks(&mut self) {
        // The gateway answers this 405, so the delivery stays pending.
        let webhook =
            post("webhooks", json!({ "url": self.api.url.clone() + "/healthz", "events": ["grant.created"] }));
        let [kept, deleted] = [self.once(webhook.clone()).await, self.once(webhook).await];
        self.once(Request::new(format!("DELETE /v1/webhooks/{}", text(&deleted["id"])), Value::Null)).await;
        let path = format!("/v1/webhooks/{}", text(&kept["id"]));
        self.read_parts(&path, &["", "/deliveries"]);

        self.grant("spring", "whole", json!(["kim", "bot", "choi"])).await;
        self.until("/v1/campaigns/spring/grants/whole", "state", "done").await;
        self.export("/v1/campaigns/spring/grants/whole/results");
        let log = format!("{path}/deliveries");
        wait::until("a delivery", async || self.api.get(&log).await.body["data"][0]["attempts"][0].is_object()).await;
    }

    async fn grant(&mut self, campaign: &str, id: &str, users: Value) {
        let path = format!("/v1/campaigns/{campaign}/grants/{id}");
        self.repeatable(Request::new(format!("PUT {path}"), json!({ "user_ids": users }))).await;
        self.read_parts(&path, &["", "/results?limit=10"]);
    }

    async fn half_a_grant(&mut self, deployment: &mut Deployment) {
        self.campaign("sorry", json!({ "quantity": AUDIENCE })).await;
        // Version 0.1.0 then keeps the pages two seconds apart, and lets events wait, as beside a busy gateway.
        deployment.redis::<()>(&["SET", &format!("{}:rush", deployment.settings.namespace), ""]).await;
        self.grant("sorry", "half", (0..AUDIENCE).map(|number| format!("g{number}")).collect()).await;
        self.until("/v1/campaigns/sorry/grants/half", "granted", 5000).await;
        deployment.workers[0].stop(Signal::SIGKILL);
        assert_eq!(self.api.get("/v1/campaigns/sorry").await.body["admitted"], 5000);
    }
}
