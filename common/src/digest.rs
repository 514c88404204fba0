//! Digests and secrets.

use aws_lc_rs::digest::{SHA256, digest};

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    digest(&SHA256, bytes.as_ref()).as_ref().try_into().expect("SHA-256 has 32 bytes")
}

/// 256 random bits, in hex.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Tells a repeated request from another one that reuses its id.
pub(crate) fn fingerprint(request: &impl serde::Serialize) -> String {
    hex::encode(sha256(crate::text::json(request)))
}

/// The same id for the same bytes.
pub(crate) fn uuid_of(bytes: impl AsRef<[u8]>) -> uuid::Uuid {
    uuid::Uuid::from_bytes(*sha256(bytes).first_chunk().expect("it has 32 bytes"))
}
