//! What workers do with each kind of record, and when they die.

use firstcome_common::connect::kafka::Topic;
use firstcome_rig::wait;
use serde_json::json;
use sqlx::Executor;

use crate::shop::{Shop, race, texts};

#[tokio::test]
async fn a_row_that_a_trigger_refuses_gives_its_place_to_someone_else_once() {
    let mut shop = Shop::with(2, 0).await;
    shop.refuse_coupons_where("NEW.user_id = 'u3'").await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    race(&shop, "spring", 0..10).await.expect_winners(10);
    race(&shop, "spring", 10..200).await.expect_winners(0);

    (0..2).for_each(|_| shop.add_worker(&[]));
    assert!(!shop.holders("spring", 9).await.contains("u3"));
    assert_eq!(shop.api(0).all("/v1/users/u3/claims", 10).await[0]["status"], "refused");
    // Not "already in": a second try takes the place again, and meets the same trigger.
    shop.api(1).waiting().claim("spring", "u3").await.expect_problem("409 refused", "rejected");
    race(&shop, "spring", 10..200).await.expect_winners(1);
    let holders = shop.holders("spring", 10).await;

    // Everything is delivered and compensated again, and now the trigger would let the row in.
    shop.execute("DROP TRIGGER refuse ON coupons; UPDATE offsets SET next = 0; UPDATE refusals SET owed = true").await;
    let redone = "SELECT (SELECT count(*) FROM refusals WHERE owed) + (SELECT (sum(next) = 0)::int FROM offsets)";
    wait::until("the redelivery", async || shop.number(redone).await == 0).await;
    assert_eq!(shop.holders("spring", 10).await, holders);
    shop.api(0).claim("spring", "late").await.expect("409 sold_out");
    assert_eq!(shop.redis::<usize>(&["SCARD", &shop.gate_key("spring", "holders")]).await, 10 + 1);
    assert_eq!(shop.number("SELECT count(*) FROM epochs").await, 1, "no rebuild may hide a second return");
}

#[tokio::test]
async fn skipped_rows_custom_errors_and_deferred_constraints_are_refusals_too() {
    let mut shop = Shop::with(1, 0).await;
    shop.execute(
        "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
         CREATE TRIGGER skip BEFORE INSERT ON coupons FOR EACH ROW WHEN (NEW.user_id = 'u0') EXECUTE FUNCTION skip();
         CREATE FUNCTION object() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'U0001'; END $$;
         CREATE TRIGGER object BEFORE INSERT ON coupons FOR EACH ROW WHEN (NEW.user_id = 'u3') EXECUTE FUNCTION object();
         CREATE TABLE members (id text PRIMARY KEY); INSERT INTO members VALUES ('u0'), ('u2'), ('u3');
         ALTER TABLE coupons ADD FOREIGN KEY (user_id) REFERENCES members DEFERRABLE INITIALLY DEFERRED",
    )
    .await;
    shop.api(0).campaign("spring", 4, json!({})).await;
    race(&shop, "spring", 0..4).await.expect_winners(4);

    shop.add_worker(&[]);

    assert_eq!(shop.holders("spring", 1).await, ["u2".to_owned()].into());
    assert_eq!(shop.api(0).get("/v1/campaigns/spring").await.body["remaining"], 3);
}

#[tokio::test]
async fn the_ledger_keeps_its_limits_whatever_kafka_says() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 2, json!({})).await;
    let epoch = shop.number("SELECT epoch FROM campaigns").await;
    let tickets = json!([[1, "a", ""], [2, "a", ""], [3, "a", "key"], [4, "b", ""], [5, "c", ""]]);
    let forged = json!({ "v": 1, "campaign": "spring", "epoch": epoch, "tickets": tickets });

    shop.kafka().publish(Topic::Claims, "spring", forged.to_string().as_bytes()).await.unwrap();

    assert_eq!(shop.holders("spring", 2).await, ["a", "b"].map(String::from).into());
    assert_eq!(shop.texts("SELECT reason FROM refusals").await, ["over_limit"; 3]);
    shop.api(0).insist("spring", "d").await.expect("409 sold_out");
}

#[tokio::test]
async fn garbage_is_dead_lettered_once_and_the_partition_moves_on() {
    let shop = Shop::open().await;
    shop.api(0).campaign("spring", 100, json!({})).await;
    let with_nul = json!({ "v": 1, "campaign": "spring", "epoch": 1, "tickets": [[1, "a\0", ""]] }).to_string();
    for (quarter, garbage) in [&b""[..], b"{broken", with_nul.as_bytes()].into_iter().enumerate() {
        race(&shop, "spring", quarter * 25..quarter * 25 + 25).await.expect_winners(25);
        shop.kafka().publish(Topic::Claims, "spring", garbage).await.unwrap();
    }
    race(&shop, "spring", 75..100).await.expect_winners(25);

    shop.holders("spring", 100).await;
    wait::until("the copies", async || {
        shop.number("SELECT count(*) FROM dead_letters WHERE state = 'parked'").await == 3
    })
    .await;
    let before = shop.texts("SELECT code FROM coupons ORDER BY code").await;
    assert!(shop.run(&["replay", "--yes"]).await.expect(0).contains("Applied 0"));

    assert_eq!(shop.texts("SELECT code FROM coupons ORDER BY code").await, before);
    assert_eq!(shop.records(Topic::DeadLetters).await.len(), 3);
    let listed = shop.run(&["dead-letters", "list", "--json"]).await.json(0);
    let reasons = texts(listed.as_array().unwrap(), "reason").join("\n");
    assert!(
        reasons.lines().count() == 3 && reasons.contains("no value") && reasons.contains("control character"),
        "{reasons}"
    );
    assert!(shop.run(&["dead-letters", "retry", "--yes"]).await.expect(0).contains("nothing to retry"));
}

#[tokio::test]
async fn a_claim_on_an_unknown_campaign_can_be_retried_once_it_exists() {
    let shop = Shop::with(1, 1).await;
    let early = json!({ "v": 1, "campaign": "later", "epoch": 1, "tickets": [[1, "a", ""]] });
    shop.kafka().publish(Topic::Claims, "later", early.to_string().as_bytes()).await.unwrap();
    wait::until("the dead letter", async || shop.run(&["dead-letters"]).await.stdout.contains("no campaign `later`"))
        .await;
    shop.api(0).campaign("later", 1, json!({})).await;

    assert!(shop.run(&["dead-letters", "retry", "--dry-run"]).await.expect(0).contains("Would put 1"));
    shop.run(&["dead-letters", "retry", "--yes"]).await.expect(0);

    // No gate of this campaign admitted it, so it gets an outcome and no coupon.
    wait::until("its outcome", async || shop.texts("SELECT reason FROM refusals").await == ["superseded"]).await;
    assert_eq!(shop.run(&["dead-letters", "list", "--json"]).await.json(0), json!([]));
}

#[tokio::test]
async fn a_record_from_a_newer_release_pauses_its_partition() {
    let shop = Shop::with(1, 1).await;
    shop.api(0).campaign("spring", 10, json!({})).await;
    shop.api(0).claim("spring", "before").await.expect("202 accepted");
    shop.kafka().publish(Topic::Claims, "spring", br#"{"v":2}"#).await.unwrap();
    shop.api(0).claim("spring", "after").await.expect("202 accepted");

    wait::until("two alarms", async || shop.workers[0].output().matches("upgrade the workers").count() >= 2).await;

    assert_eq!(shop.texts("SELECT user_id FROM coupons").await, ["before"]);
    assert_eq!(shop.number("SELECT count(*) FROM dead_letters").await, 0);
}

#[tokio::test]
async fn workers_killed_in_the_middle_of_a_batch_lose_and_double_nothing() {
    let mut shop = Shop::open().await;
    shop.execute(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
         CREATE TRIGGER linger AFTER INSERT ON coupons FOR EACH ROW WHEN (NEW.sequence = 250) EXECUTE FUNCTION linger()",
    )
    .await;
    let mut obstacle = shop.database().await;
    obstacle.execute("SELECT pg_advisory_lock(1)").await.unwrap();
    shop.api(0).campaign("spring", 500, json!({})).await;
    let winners = race(&shop, "spring", 0..700).await.expect_winners(500);

    let stuck = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    wait::until("a batch that is half written", async || shop.number(stuck).await == 1).await;
    shop.workers.iter_mut().for_each(|worker| worker.kill());
    drop(obstacle);
    shop.workers.iter_mut().for_each(|worker| worker.start().unwrap());

    assert_eq!(shop.holders("spring", 500).await, winners);
    assert_eq!(shop.number("SELECT count(*) FROM refusals").await, 0);
}
