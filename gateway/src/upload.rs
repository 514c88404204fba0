//! Receives a CSV body. It goes to a temporary file first, so that a slow client holds no transaction open.

use std::io::Seek;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::header::CONTENT_TYPE;
use firstcome_common::Error;
use firstcome_common::sheet::{self, Column};
use futures_util::{Stream, StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use crate::problem::{Problem, Result};

const MAX_BYTES: usize = 1 << 30;
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const BATCH_ROWS: usize = 10_000;
/// Each may keep a database connection for a long time.
static ROOM: Semaphore = Semaphore::const_new(2);

pub struct Upload {
    file: std::fs::File,
    charset: Option<&'static encoding_rs::Encoding>,
    room: SemaphorePermit<'static>,
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let kind =
            request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("").to_ascii_lowercase();
        if kind.starts_with("multipart/") || kind.starts_with("application/json") {
            return Err(Problem::invalid("send the CSV file itself as the body, with `Content-Type: text/csv`"));
        }
        let label = kind.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="));
        let charset = label.map(|label| sheet::charset(label.trim_matches('"'))).transpose()?;
        let too_large = || Problem::too_large("the file is larger than 1 GiB");
        if hyper::body::Body::size_hint(request.body()).lower() > MAX_BYTES as u64 {
            return Err(too_large());
        }

        let no_disk = |error| Problem::unavailable(format!("the upload cannot be stored: {error}"));
        let (mut file, mut bytes) = (tokio::fs::File::from_std(tempfile::tempfile().map_err(no_disk)?), 0);
        let mut body = request.into_body().into_data_stream();
        let stalled = |_| Problem::too_slow("the upload stood still for 30 seconds");
        while let Some(chunk) = tokio::time::timeout(SILENCE_LIMIT, body.next()).await.map_err(stalled)? {
            let chunk = chunk.map_err(|error| Problem::invalid(format!("the upload was cut short: {error}")))?;
            bytes += chunk.len();
            if bytes > MAX_BYTES {
                return Err(too_large());
            }
            file.write_all(&chunk).await.map_err(no_disk)?;
        }
        file.flush().await.map_err(no_disk)?;
        let mut file = file.into_std().await;
        file.rewind().map_err(no_disk)?;
        Ok(Self { file, charset, room: ROOM.acquire().await.map_err(|_| crate::batcher::overloaded())? })
    }
}

impl Upload {
    /// The values of one column, in batches, read on another thread.
    pub fn column<T>(self, name: &'static str) -> impl Stream<Item = Result<Vec<T>, Error>>
    where
        T: FromStr<Err = Error> + Send + 'static,
    {
        let (Self { file, charset, room }, (sender, mut receiver)) = (self, mpsc::channel(1));
        tokio::task::spawn_blocking(move || {
            let read = Column::open(file, name, charset).and_then(|mut column| {
                loop {
                    let batch = column.next_batch(BATCH_ROWS)?;
                    if batch.is_empty() || sender.blocking_send(Ok(batch)).is_err() {
                        return Ok(());
                    }
                }
            });
            if let Err(error) = read {
                let _ = sender.blocking_send(Err(error));
            }
        });
        stream::poll_fn(move |context| {
            let _held = &room;
            receiver.poll_recv(context)
        })
    }
}
