//! A large JSON answer that is compressed once for all who take gzip.

use std::io::Write;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use flate2::Compression;
use flate2::write::GzEncoder;
use tokio::sync::OnceCell;

use crate::headers::weight;

#[derive(Clone, Default)]
pub struct Gzipped(Arc<OnceCell<Bytes>>);

impl Gzipped {
    pub async fn of(&self, pages: impl FnOnce() -> Vec<Bytes>) -> Bytes {
        let compress = |pages: Vec<Bytes>| {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::new(2));
            pages.iter().try_for_each(|page| gzip.write_all(page)).and_then(|()| gzip.finish())
        };
        let aside = || async {
            let pages = pages();
            let compressed =
                tokio::task::spawn_blocking(move || compress(pages)).await.expect("compressing does not panic");
            Bytes::from(compressed.expect("writing to memory cannot fail"))
        };
        self.0.get_or_init(aside).await.clone()
    }
}

pub fn takes_gzip(headers: &HeaderMap) -> bool {
    weight(headers, "accept-encoding", "gzip") > 0.0
}
