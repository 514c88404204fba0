//! Gives each of a connection's requests to what answers it most cheaply.
//!
//! A plain claim goes to [`express`](super::express), and any other plain request to hyper, alone. At a request
//! that is not plain, hyper gets the connection for good. So a connection at rest holds one small buffer.

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::Front;
use super::activity::{Activity, Watched};
use super::express::Claim;
use super::plain::{self, Found};

const FIRST_BUFFER_BYTES: usize = 1 << 10;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// A request that comes in more pieces, or with longer gaps, is left to hyper.
const MAX_PIECES: usize = 8;
const MAX_GAP: Duration = Duration::from_millis(250);

enum Interruption {
    Stalled,
    Stopping,
}

/// Each method gives `None` when the connection is over.
struct Connection<'a, Watch> {
    front: &'static Front,
    activity: &'a Activity,
    reader: Watched<'a, ReadHalf<'a>>,
    writer: Watched<'a, WriteHalf<'a>>,
    /// Has a waker of its own, so that it is not polled again for every request.
    interruption: FuturesUnordered<Watch>,
}

pub(super) async fn converse(mut stream: TcpStream, front: &'static Front, crowded: impl Fn() -> bool) {
    let _ = stream.set_nodelay(true);
    let (activity, (reader, writer)) = (&Activity::default(), stream.split());
    let interruption = FuturesUnordered::from_iter([async {
        tokio::select! {
            () = activity.stalled(crowded) => Interruption::Stalled,
            () = front.app.stopping.cancelled() => Interruption::Stopping,
        }
    }]);
    let (reader, writer) = (Watched { half: reader, activity }, Watched { half: writer, activity });
    Connection { front, activity, reader, writer, interruption }.serve().await;
}

impl<Watch: Future<Output = Interruption>> Connection<'_, Watch> {
    async fn serve(&mut self) -> Option<()> {
        let (front, mut received, mut pieces) = (self.front, Vec::with_capacity(FIRST_BUFFER_BYTES), 1);
        loop {
            if received.is_empty() {
                unless(&mut self.interruption, self.reader.read_buf(&mut received)).await.filter(|bytes| *bytes > 0)?;
            }
            let length = match plain::find(&received, |request| Claim::read(front, request)) {
                Found::Whole(Some(claim), length) => {
                    let (answer, closes) = claim.answer(front).await;
                    unless(&mut self.interruption, self.writer.write_all(&answer)).await.filter(|()| !closes)?;
                    length
                }
                Found::Whole(None, length) => Box::pin(self.lend(&received[..length])).await.map(|()| length)?,
                Found::Unfinished if pieces < MAX_PIECES => {
                    let more = Box::pin(timeout(MAX_GAP, self.reader.read_buf(&mut received))).await;
                    pieces = if matches!(more, Ok(Ok(1..))) { pieces + 1 } else { MAX_PIECES };
                    continue;
                }
                Found::Unfinished | Found::Other => return Box::pin(self.hand_over(&received)).await,
            };
            self.activity.request_answered();
            received.drain(..length);
            pieces = 1;
        }
    }

    /// To hyper, the client seems to have stopped sending after `request`.
    async fn lend(&mut self, request: &[u8]) -> Option<()> {
        let Self { front, activity, reader, writer, interruption } = self;
        let hung_up = async {
            if let Ok(1..) = reader.half.peek(&mut [0]).await {
                std::future::pending().await
            }
        };
        let mut builder = http1::Builder::new();
        let stream = tokio::io::join(request, writer);
        tokio::select! {
            biased;
            served = through_hyper(builder.half_close(true), stream, front, activity, interruption) => served,
            () = hung_up => None,
        }
    }

    async fn hand_over(&mut self, received: &[u8]) -> Option<()> {
        let Self { front, activity, reader, writer, interruption } = self;
        let (mut builder, stream) = (http1::Builder::new(), tokio::io::join(received.chain(reader), writer));
        through_hyper(builder.max_buf_size(MAX_HEAD_BYTES), stream, front, activity, interruption).await
    }
}

async fn unless<T>(
    interruption: &mut FuturesUnordered<impl Future>,
    transfer: impl Future<Output = std::io::Result<T>>,
) -> Option<T> {
    tokio::select! {
        biased;
        transferred = transfer => transferred.ok(),
        _ = interruption.next() => None,
    }
}

async fn through_hyper(
    builder: &http1::Builder,
    stream: impl tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin,
    front: &'static Front,
    activity: &Activity,
    interruption: &mut FuturesUnordered<impl Future<Output = Interruption>>,
) -> Option<()> {
    let service = service_fn(|request: hyper::Request<_>| {
        activity.request_began();
        front.answer(request.map(axum::body::Body::new)).inspect(|_| activity.request_answered())
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        biased;
        served = connection.as_mut() => return served.ok(),
        why = interruption.next() => match why? {
            Interruption::Stopping => connection.as_mut().graceful_shutdown(),
            Interruption::Stalled => return None,
        },
    }
    let _ = connection.await;
    None
}
