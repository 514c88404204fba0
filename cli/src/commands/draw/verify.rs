//! Checks a draw by what is published alone.

use anyhow::{Context, Result, ensure};
use firstcome_common::draw::proof;
use firstcome_common::draw::read::Entry;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::api::Api;

#[derive(Deserialize)]
struct Published {
    state: String,
    commitment: String,
    entries: usize,
    /// A draw for stock has none.
    quantity: Option<usize>,
    awaits: Option<String>,
    entries_digest: Option<String>,
    public_number: Option<String>,
    seed: Option<String>,
}

#[derive(Serialize)]
pub struct Checked {
    entries: usize,
    winners: usize,
    /// Those above the last winner who got nothing.
    passed_over: usize,
    rank_of_entry: Option<i64>,
}

pub async fn published(api: &Api, path: &[&str], noted: Option<String>, own: Option<Uuid>) -> Result<Checked> {
    let draw: Published = serde_json::from_value(api.get(path).await?)?;
    ensure!(draw.state == "done", "the draw is not done yet: its state is `{}`", draw.state);
    ensure!(noted.is_none_or(|noted| noted == draw.commitment), "the commitment is not the one that you noted");
    let request = api.request(Method::GET, &[path, &["entries"]].concat()).header("accept", "text/csv");
    let file = api.succeed(request).await?.bytes().await?;
    let entries: Vec<Entry> = csv::Reader::from_reader(&*file).deserialize().collect::<Result<_, _>>()?;

    let rank_of = |id| entries.iter().find(|entry| entry.entry_id == id).and_then(|entry| entry.rank);
    let rank_of_entry = own.map(|id| rank_of(id).context("that entry is not in the draw")).transpose()?;
    check(&draw, &entries).map(|checked| Checked { rank_of_entry, ..checked })
}

fn check(draw: &Published, entries: &[Entry]) -> Result<Checked> {
    let (seed, digest) = draw.seed.as_ref().zip(draw.entries_digest.as_ref()).context("the seed is not published")?;
    ensure!(proof::commitment(seed) == draw.commitment, "the seed is not the one that was committed to");
    ensure!(draw.awaits.is_some() == draw.public_number.is_some(), "it has a public number only if it awaited one");
    let mut ids = Vec::from_iter(entries.iter().map(|entry| entry.entry_id));
    ids.sort_unstable();
    ids.dedup();
    ensure!(
        ids.len() == draw.entries && entries.len() == draw.entries,
        "the list does not have {} entries, each once",
        draw.entries
    );
    ensure!(
        proof::entries_digest(ids.iter().map(Uuid::to_string)) == *digest,
        "the entries do not have the published digest"
    );

    let (key, mut above) = (proof::key(seed, digest, draw.public_number.as_deref()), None);
    for (rank, Entry { entry_id, rank: published, .. }) in (1..).zip(entries) {
        let score = Some(proof::score(&key, &entry_id.to_string()));
        ensure!(
            *published == Some(rank) && std::mem::replace(&mut above, score) < score,
            "rank {rank} does not follow from the seed"
        );
    }
    let winners = entries.iter().filter(|entry| entry.won).count();
    if let Some(quantity) = draw.quantity {
        let in_turn = entries.iter().filter(|entry| !entry.passed_over).take(quantity);
        let is_unfinished =
            in_turn.clone().take_while(|entry| entry.won).count() == winners && winners < in_turn.clone().count();
        ensure!(
            !is_unfinished,
            "only the first {winners} of {quantity} have won so far; if stock was just added, try again"
        );
        ensure!(
            in_turn.clone().all(|entry| entry.won) && in_turn.count() == winners,
            "the winners are not the first {quantity} in the ranking"
        );
    }
    let passed_over = entries.iter().rposition(|entry| entry.won).map_or(0, |last| last + 1 - winners);
    Ok(Checked { entries: entries.len(), winners, passed_over, rank_of_entry: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_tampering_is_named() {
        let fault_after = |tamper: fn(&mut Published, &mut Vec<Entry>)| {
            let mut ids = Vec::from_iter((1..=9).map(Uuid::from_u128));
            let digest = proof::entries_digest(ids.iter().map(Uuid::to_string));
            ids.sort_by_key(|id| proof::score(&proof::key("seed", &digest, None), &id.to_string()));
            let entry = |(rank, entry_id)| Entry { entry_id, rank: Some(rank), won: rank <= 2, passed_over: false };
            let mut entries = (1..).zip(ids).map(entry).collect();
            let draw = serde_json::json!({
                "state": "done", "commitment": proof::commitment("seed"), "entries": 9, "quantity": 2, "entries_digest": digest, "seed": "seed",
            });
            let mut draw = serde_json::from_value(draw).unwrap();
            tamper(&mut draw, &mut entries);
            check(&draw, &entries).map_or_else(|fault| fault.to_string(), |_| "none".into())
        };
        assert_eq!(fault_after(|_, _| {}), "none");
        assert!(fault_after(|draw, _| draw.seed = Some("other".into())).contains("committed"));
        assert!(fault_after(|draw, _| draw.public_number = Some("7".into())).contains("public number"));
        assert!(fault_after(|_, entries| entries.truncate(8)).contains("9 entries"));
        assert!(fault_after(|_, entries| entries[8].entry_id = Uuid::nil()).contains("digest"));
        assert!(
            fault_after(
                |_, entries| (entries[0].entry_id, entries[5].entry_id) = (entries[5].entry_id, entries[0].entry_id)
            )
            .contains("rank")
        );
        assert!(fault_after(|_, entries| (entries[0].won, entries[5].won) = (false, true)).contains("winners"));
        assert!(fault_after(|_, entries| entries[2].won = true).contains("winners"));
    }
}
