//! What anybody can work out from a published draw. `docs/draws.md` says the same in words, and it must never change.

use aws_lc_rs::digest::{Context, SHA256};

use crate::sha256;

pub fn commitment(seed: &str) -> String {
    hex::encode(sha256(seed))
}

/// `sorted_ids` are in ascending order.
pub fn entries_digest(sorted_ids: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut digest = EntriesDigest::default();
    sorted_ids.into_iter().for_each(|id| digest.add(id.as_ref()));
    digest.finish()
}

pub(super) struct EntriesDigest(Context);

impl Default for EntriesDigest {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl EntriesDigest {
    pub fn add(&mut self, id: &str) {
        self.0.update(id.as_bytes());
        self.0.update(b"\n");
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}

pub fn key(seed: &str, entries_digest: &str, public_number: Option<&str>) -> String {
    hex::encode(sha256([seed, entries_digest, public_number.unwrap_or_default()].join(":")))
}

/// The lowest ranks first. PostgreSQL works it out by itself, so a check with this is a second opinion.
pub fn score(key: &str, entry_id: &str) -> [u8; 32] {
    sha256([key, entry_id].join(":"))
}
