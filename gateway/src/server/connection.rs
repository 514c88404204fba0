//! Gives each of a connection's requests to what answers it most cheaply.
//!
//! A plain request of a crowd goes to [`fast_path`](super::fast_path), and any other plain request to hyper, alone. At a request
//! that is not plain, hyper gets the connection for good. So a connection at rest holds one small buffer.

use std::pin::pin;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::Front;
use super::activity::{Activity, Watched};
use super::fast_path;
use super::plain::{self, Found};

const FIRST_BUFFER_BYTES: usize = 1 << 10;
pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
/// A request that comes in more pieces, or with longer gaps, is left to hyper.
const MAX_PIECES: usize = 8;
const MAX_GAP: Duration = Duration::from_millis(250);

/// The connection is to be closed.
enum Over {
    Gently,
    /// Its answer broke off. In HTTP/1.0, which proxies speak, a gentle close would call that answer whole.
    Abruptly,
}

enum Interruption {
    Stalled,
    Stopping,
}

struct Connection<'a, Watch> {
    reader: Watched<'a, ReadHalf<'a>>,
    writer: Watched<'a, WriteHalf<'a>>,
    host: Host<'a, Watch>,
}

/// The gateway's side of a connection.
struct Host<'a, Watch> {
    front: &'static Front,
    activity: &'a Activity,
    /// Has a waker of its own, so that it is not polled again for every request.
    interruption: FuturesUnordered<Watch>,
}

pub(super) async fn converse(mut stream: TcpStream, front: &'static Front, crowded: impl Fn() -> bool) {
    let _ = stream.set_nodelay(true);
    let (activity, (reader, writer)) = (&Activity::default(), stream.split());
    let interruption = FuturesUnordered::from_iter([async {
        tokio::select! {
            () = activity.stalled(front.app.idle_timeout, crowded) => Interruption::Stalled,
            () = front.app.stopping.cancelled() => Interruption::Stopping,
        }
    }]);
    let (reader, writer) = (Watched { half: reader, activity }, Watched { half: writer, activity });
    let over = Connection { reader, writer, host: Host { front, activity, interruption } }.serve().await;
    let _ = match over {
        Err(Over::Abruptly) => stream.set_zero_linger(),
        // Closing over unread bytes would send only a reset, which can cost the client its answer.
        _ => stream.shutdown().await,
    };
}

impl<Watch: Future<Output = Interruption>> Connection<'_, Watch> {
    async fn serve(&mut self) -> Result<(), Over> {
        let (front, mut received, mut pieces) = (self.host.front, Vec::with_capacity(FIRST_BUFFER_BYTES), 1);
        loop {
            if received.is_empty() && self.host.unless_interrupted(self.reader.read_buf(&mut received)).await? == 0 {
                return Err(Over::Gently);
            }
            let length = match plain::find(&received, |request| fast_path::Request::read(front, request)) {
                Found::Whole(Some(fast), length) => self.answer(fast).await.map(|()| length)?,
                Found::Whole(None, length) => Box::pin(self.lend(&received[..length])).await.map(|()| length)?,
                Found::Unfinished if pieces < MAX_PIECES => {
                    pieces = if Box::pin(self.more_comes(&mut received)).await { pieces + 1 } else { MAX_PIECES };
                    continue;
                }
                Found::Unfinished | Found::Other => return Box::pin(self.hand_over(&received)).await,
            };
            received.drain(..length);
            pieces = 1;
        }
    }

    async fn more_comes(&mut self, received: &mut Vec<u8>) -> bool {
        matches!(timeout(MAX_GAP, self.reader.read_buf(received)).await, Ok(Ok(1..)))
    }

    async fn answer(&mut self, request: fast_path::Request<'_>) -> Result<(), Over> {
        let (answer, closes) = tokio::select! {
            biased;
            answered = request.answer(self.host.front) => answered,
            over = hang_up(&mut self.reader.half) => return Err(over),
        };
        self.host.activity.request_answered();
        self.host.unless_interrupted(self.writer.write_all(&answer)).await?;
        if closes { Err(Over::Gently) } else { Ok(()) }
    }

    /// To hyper, the client seems to have stopped sending after `request`.
    async fn lend(&mut self, request: &[u8]) -> Result<(), Over> {
        tokio::select! {
            biased;
            served = self.host.through_hyper(tokio::io::join(request, &mut self.writer), true) => served,
            over = hang_up(&mut self.reader.half) => Err(over),
        }
    }

    async fn hand_over(&mut self, received: &[u8]) -> Result<(), Over> {
        self.host.through_hyper(tokio::io::join(received.chain(&mut self.reader), &mut self.writer), false).await
    }
}

async fn hang_up(reader: &mut ReadHalf<'_>) -> Over {
    match reader.peek(&mut [0]).await {
        Ok(1..) => std::future::pending().await,
        _ => Over::Gently,
    }
}

impl<Watch: Future<Output = Interruption>> Host<'_, Watch> {
    async fn unless_interrupted<T>(&mut self, transfer: impl Future<Output = std::io::Result<T>>) -> Result<T, Over> {
        tokio::select! {
            biased;
            transferred = transfer => transferred.map_err(|_| Over::Gently),
            _ = self.interruption.next() => Err(Over::Gently),
        }
    }

    async fn through_hyper(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        answers_after_end: bool,
    ) -> Result<(), Over> {
        let Self { front, activity, interruption } = self;
        let service = service_fn(|request: hyper::Request<_>| {
            activity.request_began();
            front.answer(request.map(axum::body::Body::new)).inspect(|_| activity.request_answered())
        });
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_HEAD_BYTES).half_close(answers_after_end);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            // A stop comes first, so that the answers which it brings about say that the connection closes.
            biased;
            why = interruption.next() => if let Some(Interruption::Stopping) = why {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            },
            served = connection.as_mut() => return served.map_err(|error| if error.is_user() { Over::Abruptly } else { Over::Gently }),
        }
        Err(Over::Gently)
    }
}
