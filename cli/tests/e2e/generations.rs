//! Campaigns in different generations of the indexes on users.

use serde_json::json;

use crate::shop::{Shop, texts};

/// Kim holds a coupon of each of `c`, `a` and `b`, which are in generations 0, 1 and 2.
async fn three_generations() -> Shop {
    let shop = Shop::with(1, 1).await;
    // Stands in for half a million coupons in each.
    shop.execute(
        "CREATE OR REPLACE FUNCTION open_generation() RETURNS integer LANGUAGE sql STABLE
         RETURN (SELECT coalesce(max(generation) + 1, 0) FROM campaigns)",
    )
    .await;
    for campaign in ["c", "a", "b"] {
        shop.api(0).campaign(campaign, 5, json!({})).await;
        shop.api(0).waiting().claim(campaign, "kim").await.expect("201 issued");
    }
    assert_eq!(shop.texts("SELECT campaign || generation FROM coupons ORDER BY 1").await, ["a1", "b2", "c0"]);
    shop
}

#[tokio::test]
async fn a_users_lists_span_them_in_order() {
    let shop = three_generations().await;

    for list in ["coupons", "claims"] {
        let path = format!("/v1/users/kim/{list}");
        assert_eq!(texts(&shop.api(0).all(&path, 2).await, "campaign"), ["a", "b", "c"]);
        assert_eq!(texts(&shop.api(0).all(&format!("{path}?campaign=b"), 2).await, "campaign"), ["b"]);
    }
    shop.api(0).waiting().claim("b", "kim").await.expect("200 issued");
}

#[tokio::test]
async fn a_writer_that_knows_none_is_held_to_one_coupon_a_user() {
    let shop = three_generations().await;
    let insert = async |user: &str| {
        let insert = sqlx::query(
            "INSERT INTO coupons (epoch, sequence, issued_at, slot, campaign, user_id, request_key, code)
             SELECT epoch, 2, now(), 1, id, $1, '', $1 FROM campaigns WHERE id = 'b'",
        );
        insert.bind(user).execute(&mut shop.database().await).await
    };

    assert!(insert("kim").await.unwrap_err().to_string().contains("coupons_one_per_holder"));

    insert("lee").await.unwrap();
    assert_eq!(texts(&shop.api(0).all("/v1/users/lee/coupons?campaign=b", 2).await, "code"), ["lee"]);
    assert_eq!(shop.number("SELECT generation::bigint FROM coupons WHERE user_id = 'lee'").await, 2);
}

#[tokio::test]
async fn a_new_one_opens_after_half_a_million_coupons() {
    let shop = Shop::with(1, 0).await;
    shop.api(0).campaign("large", 1_000_000, json!({})).await;

    for (issued, open) in [(499_999, 0), (500_000, 1)] {
        shop.execute(&format!("UPDATE campaigns SET generation = 0, issued = {issued}")).await;
        assert_eq!(shop.number("SELECT open_generation()::bigint").await, open);
    }
}
