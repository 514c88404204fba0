//! Notices a connection that takes up room without getting on.
//!
//! hyper's own time-out cannot tell a request that trickles in from a keep-alive connection at rest.

use std::io;
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const TICK: Duration = Duration::from_secs(5);
const HEAD_LIMIT: Duration = Duration::from_secs(10);

const IDLE: u8 = 0;
const READING_HEAD: u8 = 1;
const SERVING: u8 = 2;

#[derive(Default)]
pub(super) struct Activity {
    phase: AtomicU8,
    writes: AtomicU32,
}

impl Activity {
    pub fn request_began(&self) {
        self.phase.store(SERVING, Relaxed);
    }

    pub fn request_answered(&self) {
        self.phase.store(IDLE, Relaxed);
    }

    /// Returns when the connection should be closed. A gateway that is nearly full waits one tick only. The idle
    /// limit also ends a client that does not read.
    pub async fn stalled(&self, idle_limit: Duration, crowded: impl Fn() -> bool) {
        let (mut last, mut unchanged_for) = ((IDLE, 0), Duration::ZERO);
        loop {
            tokio::time::sleep(TICK).await;
            let now = (self.phase.load(Relaxed), self.writes.load(Relaxed));
            unchanged_for = if now == last { unchanged_for + TICK } else { Duration::ZERO };
            last = now;
            let limit = match now.0 {
                // Handlers have their own limits.
                SERVING => continue,
                _ if crowded() => TICK,
                READING_HEAD => HEAD_LIMIT,
                _ => idle_limit,
            };
            if unchanged_for >= limit {
                return;
            }
        }
    }
}

/// One half of a connection.
pub(super) struct Watched<'a, Half> {
    pub half: Half,
    pub activity: &'a Activity,
}

impl<Half: AsyncRead + Unpin> AsyncRead for Watched<'_, Half> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.half).poll_read(context, buffer));
        self.activity.phase.fetch_max(READING_HEAD, Relaxed);
        Poll::Ready(read)
    }
}

impl<Half: AsyncWrite + Unpin> AsyncWrite for Watched<'_, Half> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.half).poll_write(context, bytes));
        self.activity.writes.fetch_add(1, Relaxed);
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.half).poll_flush(context)
    }

    /// The connection outlives hyper's use of it, and closes when it is dropped.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
