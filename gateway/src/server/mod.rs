//! The accept loop. `axum::serve` has no limit on connections, no time-outs and a backlog of 128.

mod activity;
mod front;
mod trace;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use firstcome_common::alarm::warn_once_a_second;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;

use self::activity::{Activity, Watched};
pub use self::front::Front;

const MAX_CONNECTIONS: usize = 50_000;
/// For Redis, Kafka, PostgreSQL and files, which must never lose out to clients.
const RESERVED_DESCRIPTORS: usize = 200;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// The kernel caps it at `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Accepts until it is dropped. Each connection is one of the gateway's tasks.
pub(crate) async fn serve(listener: TcpListener, front: &'static Front) {
    let descriptors = rlimit::increase_nofile_limit((MAX_CONNECTIONS + RESERVED_DESCRIPTORS) as u64).unwrap_or(1024);
    let capacity = (descriptors as usize).saturating_sub(RESERVED_DESCRIPTORS).clamp(1, MAX_CONNECTIONS);
    let room = Arc::new(Semaphore::new(capacity));
    while let Ok(place) = room.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                let (room, connections) = (room.clone(), &front.app.metrics.connections);
                connections.inc();
                let crowded = move || room.available_permits() <= capacity / 10;
                front.app.tasks.spawn(converse(stream, front, crowded).map(|()| drop((place, connections.dec()))));
            }
            Err(error) => {
                warn_once_a_second("cannot accept a connection", &error);
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

enum Interruption {
    Stalled,
    Stopping,
}

async fn converse(stream: TcpStream, front: &'static Front, crowded: impl Fn() -> bool) {
    let _ = stream.set_nodelay(true);
    let activity = Activity::default();
    let service = service_fn(|request: hyper::Request<_>| {
        activity.request_began();
        front.answer(request.map(axum::body::Body::new)).inspect(|_| activity.request_answered())
    });
    let stream = TokioIo::new(Watched { stream, activity: &activity });
    let mut connection = pin!(http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).serve_connection(stream, service));
    let interruption = async {
        tokio::select! {
            () = activity.stalled(crowded) => Interruption::Stalled,
            () = front.app.stopping.cancelled() => Interruption::Stopping,
        }
    };
    // This gives it a waker of its own, so that it is not polled again for every request.
    let mut interruption = FuturesUnordered::from_iter([interruption]);
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        why = interruption.next() => match why {
            Some(Interruption::Stopping) => connection.as_mut().graceful_shutdown(),
            _ => return,
        },
    }
    let _ = connection.await;
}
