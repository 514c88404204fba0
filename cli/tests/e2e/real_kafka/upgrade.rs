//! What version 0.1.0 stored opens whole. `firstcome-rig record-release` wrote the recording.

use std::collections::BTreeSet;
use std::path::Path;

use firstcome_common::connect::kafka::Topic;
use firstcome_common::time;
use firstcome_rig::api::Api;
use firstcome_rig::clock::WrongClock;
use firstcome_rig::deployment::Deployment;
use firstcome_rig::release::{Exchange, Recording};
use firstcome_rig::servers::{Servers, quick_kafka};
use firstcome_rig::wait;
use serde_json::{Value, json};

use crate::grants::ended;
use crate::shop::program;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0");

/// What is answered differently on purpose. The changelog has each.
const CHANGED: [&str; 8] = [
    "POST /v1/campaigns/pool/codes: existing was 7, and is 6",
    "POST /v1/campaigns/pool/codes: repeated was 0, and is 1",
    "cancelled: history had 1, and has 2",
    r#"expired: state was "open", and is "closed""#,
    r#"sale: by was "admin", and is "shop""#,
    r#"sale: reason was "fraud", and is "gone""#,
    r#"sale: reason was "반품", and is "gone""#,
    r#"vancouver: expires_at was "2098-01-16T08:00:00Z", and is "2098-01-16T07:00:00Z""#,
];

/// Fields that time alone changes, and the wording for people.
const MOVING: [&str; 5] = ["detail", "server_time", "due_deliveries", "unrelayed_entries", "unannounced_records"];

#[tokio::test]
async fn a_released_installation_answers_as_before_finishes_its_work_and_replays() {
    let Recording { stored, reads, repeats } = Recording::load(Path::new(RELEASE));
    let mut servers = Servers::start(Some(&quick_kafka()));
    // PostgreSQL goes on from when the recording ended, so its locks and holds are live whatever the date.
    let clock = WrongClock::ahead_by(stored.stopped_at + 1 - time::now().timestamp());
    clock.impose_on(&mut servers.stack.postgres.process);
    let shop = Deployment::new(program(), servers.installation(&stored.namespace).await);
    stored.put_back(&servers, &shop).await;

    let mut shop = shop.start(1, 0).await;

    // Readiness takes a worker, and a worker changes what the other reads show.
    let (readiness, reads): (Vec<_>, Vec<_>) = reads.iter().partition(|read| read.request.route == "GET /readyz");
    assert_eq!(differences(&shop.api(0), reads.into_iter().chain(&repeats)).await, CHANGED);

    let sale = shop.api(0).get("/v1/campaigns/sale").await.body;
    let spent = "SELECT sum((last_step ->> 'discount')::bigint)::bigint FROM coupons
                 WHERE campaign = 'sale' AND last_step ->> 'action' = 'redeemed'";
    assert_eq!(sale["given_away"]["KRW"], shop.number(spent).await);
    assert_eq!(shop.api(0).all("/v1/campaigns/sale/report", 9).await[0]["issued"], sale["issued"]);

    shop.execute("DELETE FROM offsets USING ledger WHERE topic = facts_topic").await;
    shop.add_worker(&[]);
    assert_eq!(ended(&shop.api(0), "half").await, json!(["done", 5020, 0]));
    shop.holders("sorry", 5020).await;
    assert!(shop.holders("spring", 6).await.is_superset(&["late-1", "late-2"].map(String::from).into()));
    assert!(shop.holders("leased", 3).await.contains("late-3"));
    wait::until("the events", async || shop.api(0).get("/v1/vitals").await.body["unannounced_records"] == 0).await;
    assert_eq!(differences(&shop.api(0), readiness.into_iter()).await, [""; 0]);
    let (announced, again) = (Vec::from_iter(stored.values(Topic::Events)), shop.records(Topic::Events).await);
    assert_eq!(again[announced.len()..][..announced.len()], announced, "old facts still give the same events");

    assert!(!shop.replayed(&servers, 0).await.contains("snapshot"));
    shop.add_worker(&[]);
    shop.run(&["compact", "--yes"]).await.expect(0);
    assert!(shop.replayed(&servers, 0).await.contains("Loaded a snapshot"));
}

#[test]
fn the_recording_has_every_kind_of_fact_and_every_documented_read() {
    let Recording { stored, reads, .. } = Recording::load(Path::new(RELEASE));
    let list = |value: &Value| value.as_array().unwrap().clone();
    let entries = stored.values(Topic::Facts).flat_map(|record| list(&record["entries"]));
    let facts = entries.flat_map(|entry| list(&entry["facts"]));
    let kinds: BTreeSet<_> = facts.flat_map(|fact| fact.as_object().unwrap().clone()).map(|(kind, _)| kind).collect();
    let released = "audience block campaign dead_letter dead_letter_moved grant grant_page inventory issued key notice \
        pooled refused settled steps traded webhook_deleted";
    assert_eq!(Vec::from_iter(kinds).join(" "), released);

    let document: Value = serde_json::from_slice(&std::fs::read(format!("{RELEASE}/openapi.json")).unwrap()).unwrap();
    for (path, _) in document["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods["get"].is_object()) {
        let wanted: Vec<_> = path.split('/').collect();
        let is_of_path = |read: &Exchange| {
            let parts: Vec<_> = read.request.route.split([' ', '?']).nth(1).unwrap().split('/').collect();
            parts.len() == wanted.len()
                && wanted.iter().zip(parts).all(|(one, part)| one.starts_with('{') || *one == part)
        };
        assert!(reads.iter().any(|read| read.status == 200 && is_of_path(read)), "{path}");
    }
}

/// Sends each request again. A difference is named by the campaign that it is about, or else by its route.
async fn differences(api: &Api, exchanges: impl Iterator<Item = &Exchange>) -> Vec<String> {
    let mut found = BTreeSet::new();
    for before in exchanges {
        let now = before.request.send(api).await;
        let route = &before.request.route;
        compare(route, "status", &before.status.into(), &now.status.into(), &mut found);
        compare(route, "answer", &before.answer, &now.answer, &mut found);
    }
    Vec::from_iter(found)
}

/// A new field is no difference, and neither is one that moves with the clock.
fn compare(about: &str, name: &str, before: &Value, now: &Value, found: &mut BTreeSet<String>) {
    match (before, now) {
        (Value::Object(fields), Value::Object(_)) => {
            let campaign = before["campaign"].as_str().or(before.get("opens_at").and(before["id"].as_str()));
            for (name, value) in fields.iter().filter(|(name, _)| !MOVING.contains(&name.as_str())) {
                compare(campaign.unwrap_or(about), name, value, now.get(name).unwrap_or(&json!("gone")), found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(before, now)| compare(about, name, before, now, found));
        }
        (Value::Array(old), Value::Array(new)) => {
            found.insert(format!("{about}: {name} had {}, and has {}", old.len(), new.len()));
        }
        (Value::String(old), Value::String(new)) if old.contains("\r\n") && only_adds_columns(old, new) => {}
        _ => found.extend((before != now).then(|| format!("{about}: {name} was {before}, and is {now}"))),
    }
}

fn only_adds_columns(old: &str, new: &str) -> bool {
    let goes_on =
        |(old, new): (&str, &str)| new.strip_prefix(old).is_some_and(|rest| rest.is_empty() || rest.starts_with(','));
    old.lines().count() == new.lines().count() && old.lines().zip(new.lines()).all(goes_on)
}
