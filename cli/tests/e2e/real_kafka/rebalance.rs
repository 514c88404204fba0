use firstcome_rig::wait;
use firstcome_stack::Signal;
use serde_json::json;

use crate::shop::{Shop, race};

#[tokio::test]
async fn workers_that_join_and_leave_during_a_drop_leave_exact_totals() {
    let mut shop = Shop::open().await;
    let campaigns = ["a", "b", "c", "d"];
    for campaign in campaigns {
        shop.api(0).campaign(campaign, 1_000_000, json!({})).await;
    }
    let mut users = 0;
    let mut claim_on = async |shop: &Shop| {
        for campaign in campaigns {
            race(shop, campaign, users..users + 10).await.expect_winners(10);
        }
        users += 10;
    };

    for _ in 0..2 {
        shop.add_worker(&[]);
        wait::until("the newcomer to get partitions", async || {
            claim_on(&shop).await;
            shop.workers[2].output().contains("rebalanced")
        })
        .await;
        shop.workers.remove(0).stop(Signal::SIGTERM);
        claim_on(&shop).await;
    }

    for campaign in campaigns {
        assert_eq!(shop.holders(campaign, users).await.len(), users);
    }
}
