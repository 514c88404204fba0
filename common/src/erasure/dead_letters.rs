//! Takes ids out of records that no worker could use.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::IgnoredAny;
use sqlx::PgConnection;
use uuid::Uuid;

use super::Erasure;
use crate::Result;
use crate::claim::record::{ClaimRecord, Decoded};
use crate::connect::postgres::sql;
use crate::gate::Ticket;
use crate::text::json;

pub(super) async fn rename(connection: &mut PgConnection, users: &[Erasure]) -> Result<()> {
    let spellings = users.iter().flat_map(|user| [user.user_id.to_string(), json(&user.user_id)]);
    let letters = sqlx::query_as(sql!(
        "SELECT id, payload FROM dead_letters, decode(payload_base64, 'base64') payload
         WHERE EXISTS (SELECT FROM unnest($1::text[]) asked WHERE position(convert_to(asked, 'UTF8') IN payload) > 0)"
    ));
    let letters: Vec<(Uuid, Vec<u8>)> = letters.bind(Vec::from_iter(spellings)).fetch_all(&mut *connection).await?;
    for (id, payload) in letters {
        let renamed = with_aliases(&payload, users)?;
        if renamed.as_bytes() != payload {
            let update = sqlx::query(sql!("UPDATE dead_letters SET payload_base64 = $2, reason = $3 WHERE id = $1"));
            let update = update.bind(id).bind(BASE64_STANDARD.encode(renamed)).bind("it named a user who was erased");
            update.execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// JSON gets the aliases, so that it can still be retried. Any other payload is dropped.
fn with_aliases(payload: &[u8], users: &[Erasure]) -> Result<String> {
    let text = str::from_utf8(payload).ok().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    let text = text.unwrap_or_default().to_owned();
    let Decoded::Claims(mut record) = ClaimRecord::decode(payload) else {
        return Ok(users.iter().fold(text, |text, user| text.replace(&json(&user.user_id), &json(&user.alias))));
    };
    let mut is_changed = false;
    for Ticket { holder, .. } in &mut record.tickets {
        if let Some(user) = users.iter().find(|user| user.user_id == holder.user_id) {
            (*holder, is_changed) = (user.renamed(holder)?, true);
        }
    }
    Ok(if is_changed { json(&record) } else { text })
}

#[test]
fn a_claim_loses_its_key_and_keeps_its_campaign() {
    let (user_id, alias) = ("42".parse().unwrap(), "gone".parse().unwrap());
    let user = Erasure { user_id, alias, salt: "s".into(), actor: "a".into(), begun_at: crate::time::now() };
    let letter = br#"{"v":1,"campaign":"42","epoch":1,"tickets":[[1,"42","cart-of-42"],[2,"7","k"]]}"#;

    let renamed = with_aliases(letter, &[user]).unwrap();

    assert!(renamed.starts_with(r#"{"v":1,"campaign":"42","epoch":1,"tickets":[[1,"gone",""#), "{renamed}");
    assert!(renamed.ends_with(r#"[2,"7","k"]]}"#) && !renamed.contains("cart"), "{renamed}");
}
