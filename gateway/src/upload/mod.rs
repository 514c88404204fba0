//! Receives a long list, as CSV or JSON. It goes to a temporary file first, so that a slow client holds no
//! transaction open.

mod coupon_file;
mod json_list;

use std::io::{Read, Seek, SeekFrom};
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::header::CONTENT_TYPE;
use firstcome_common::Error;
use firstcome_common::ids::{Code, TierId, UserId};
use firstcome_sheet::{Header, Sheet};
use futures_util::{Stream, StreamExt, stream};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

pub use self::coupon_file::{CouponColumns, CouponFile};
use crate::extract::BYTE_ORDER_MARK;
use crate::openapi::{Describe, Operation, input_schema};
use crate::parse_errors::in_plain_words;
use crate::problem::{Problem, Result};

const MAX_BYTES: usize = 2 << 30;
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// An import's digest depends on it, so with another a stored import's repeat would be a conflict.
const BATCH_ROWS: usize = 10_000;
/// Each may keep a database connection for a long time.
static ROOM: Semaphore = Semaphore::const_new(2);

/// A value that is uploaded by the million.
pub trait Listed: FromStr<Err = Error> + Deref<Target = str> + DeserializeOwned + Send + 'static {
    const COLUMN: &str;
    const FIELD: &str;
    /// The one other field that its JSON may have.
    const OPTION: &str;
    /// Whether that stands in place of the list, and not beside it.
    const OPTION_IS_ALONE: bool;
    type Option: DeserializeOwned + JsonSchema;
}

impl Listed for Code {
    const COLUMN: &str = "code";
    const FIELD: &str = "codes";
    const OPTION: &str = "generate";
    const OPTION_IS_ALONE: bool = true;
    type Option = i64;
}

impl Listed for UserId {
    const COLUMN: &str = "user_id";
    const FIELD: &str = "user_ids";
    const OPTION: &str = "tier";
    const OPTION_IS_ALONE: bool = false;
    type Option = TierId;
}

pub struct Upload<T> {
    header: Option<Header>,
    file: Arc<std::fs::File>,
    is_json: bool,
    charset: Option<&'static encoding_rs::Encoding>,
    /// The other field of its JSON.
    option: Arc<OnceLock<Value>>,
    ignored_columns: Arc<OnceLock<Vec<String>>>,
    _room: SemaphorePermit<'static>,
    values: PhantomData<fn() -> T>,
}

impl<T: Listed> Describe for Upload<T> {
    fn describe(operation: &mut Operation) {
        let about = format!(
            "A column `{}`. Content-Type may have `header=absent`, and a `charset` other than Unicode.",
            T::COLUMN
        );
        operation.body("text/csv", json!({ "description": about }));
        let list = json!({ "type": "array", "minItems": 1, "items": { "type": ["string", "integer"], "pattern": firstcome_common::text::LINE_PATTERN } });
        let properties = json!({ T::FIELD: list, T::OPTION: input_schema::<T::Option>() });
        let required = Vec::from_iter((!T::OPTION_IS_ALONE).then_some(T::FIELD));
        let object =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        operation.body("application/json", object);
    }
}

impl<S: Sync, T> FromRequest<S> for Upload<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let kind =
            request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("").to_ascii_lowercase();
        if kind.starts_with("multipart/") {
            return Err(Problem::invalid("send the CSV file itself as the body, with `Content-Type: text/csv`"));
        }
        let parameter = |name| kind.split(';').find_map(|part| Some(part.trim().strip_prefix(name)?.trim_matches('"')));
        let charset = parameter("charset=").map(firstcome_sheet::charset).transpose()?;
        let header = parameter("header=").map(str::parse).transpose()?;
        let too_large = || Problem::too_large("the file is larger than 2 GiB");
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
        let mut start = Vec::new();
        file.rewind().and_then(|()| (&file).take(64).read_to_end(&mut start)).map_err(no_disk)?;
        let mark = start.drain(..if start.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }).len();
        // `curl -d` calls JSON a form. As CSV it would be one strange value.
        let is_json = kind.starts_with("application/json") || firstcome_sheet::is_json(&start);
        file.seek(SeekFrom::Start(if is_json { mark as u64 } else { 0 })).map_err(no_disk)?;
        let room = ROOM.acquire().await.map_err(|_| crate::batcher::overloaded())?;
        Ok(Self {
            file: file.into(),
            header,
            is_json,
            charset,
            option: Arc::default(),
            ignored_columns: Arc::default(),
            _room: room,
            values: PhantomData,
        })
    }
}

impl<T: Listed> Upload<T> {
    pub fn values(&self, column: Option<String>) -> impl Stream<Item = Result<Vec<T>, Error>> + Unpin + use<T> {
        let (file, option) = (self.file.clone(), self.option.clone());
        let (is_json, charset, header) = (self.is_json, self.charset, self.header);
        in_batches(move |pass_on| match is_json {
            true if column.is_some() => Err(Error::Invalid("column is for a CSV file, and this is JSON".into())),
            true => json_list::read(file, pass_on, &option),
            false => {
                let mut column = Sheet::open(file, charset)?.column(T::COLUMN, column.as_deref(), header)?;
                while pass_on(column.next_batch(BATCH_ROWS)?) {}
                Ok(())
            }
        })
    }

    /// Known once its values have been read.
    pub fn option(&self) -> Result<Option<T::Option>> {
        let read = self.option.get().cloned().map(serde_json::from_value).transpose();
        read.map_err(|error| Problem::invalid(format!("{}: {}", T::OPTION, in_plain_words(error))))
    }
}

/// A file that is only looked at.
pub struct AnyFile;

impl Describe for Upload<AnyFile> {
    fn describe(operation: &mut Operation) {
        let about = "Content-Type may have `header=absent`, and a `charset` other than Unicode.";
        operation.body("text/csv", json!({ "description": about }));
    }
}

impl Upload<AnyFile> {
    pub async fn read<T: Send + 'static>(
        self,
        read: impl FnOnce(Sheet, Option<Header>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T> {
        let reading = tokio::task::spawn_blocking(move || read(Sheet::open(self.file, self.charset)?, self.header));
        Ok(reading.await.expect("reading does not panic")?)
    }
}

/// Has `read` run on another thread. What it is given passes a batch on, and says whether to go on.
fn in_batches<T: Send + 'static>(
    read: impl FnOnce(&dyn Fn(Vec<T>) -> bool) -> Result<(), Error> + Send + 'static,
) -> impl Stream<Item = Result<Vec<T>, Error>> + Unpin {
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || {
        if let Err(error) = read(&|batch| !batch.is_empty() && sender.blocking_send(Ok(batch)).is_ok()) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context))
}
