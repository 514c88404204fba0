//! Takes ids out of records that no worker could use.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::IgnoredAny;
use sqlx::PgConnection;
use uuid::Uuid;

use super::Erasure;
use crate::Result;
use crate::connect::postgres::sql;
use crate::text::json;

/// One that is JSON gets the aliases, so that it can still be retried. Any other loses its payload.
pub(super) async fn rename(connection: &mut PgConnection, users: &[Erasure]) -> Result<()> {
    let spellings = users.iter().flat_map(|user| [user.user_id.to_string(), json(&user.user_id)]);
    let letters = sqlx::query_as(sql!(
        "SELECT id, payload FROM dead_letters, decode(payload_base64, 'base64') payload
         WHERE EXISTS (SELECT FROM unnest($1::text[]) asked WHERE position(convert_to(asked, 'UTF8') IN payload) > 0)"
    ));
    let letters: Vec<(Uuid, Vec<u8>)> = letters.bind(Vec::from_iter(spellings)).fetch_all(&mut *connection).await?;
    for (id, payload) in letters {
        let text = str::from_utf8(&payload).ok().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
        let swap = |text: String, user: &Erasure| text.replace(&json(&user.user_id), &json(&user.alias));
        let renamed = users.iter().fold(text.unwrap_or_default().into(), swap);
        if renamed.as_bytes() != payload {
            let update = sqlx::query(sql!("UPDATE dead_letters SET payload_base64 = $2, reason = $3 WHERE id = $1"));
            let update = update.bind(id).bind(BASE64_STANDARD.encode(renamed)).bind("it named a user who was erased");
            update.execute(&mut *connection).await?;
        }
    }
    Ok(())
}
