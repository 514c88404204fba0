//! The accept loop. `axum::serve` has no limit on connections, no time-outs and a backlog of 128.

mod activity;
mod connection;
mod cors;
mod date;
mod fast_path;
mod front;
mod plain;
mod trace;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use firstcome_common::alarm::warn_once_a_second;
use futures_util::FutureExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

use self::connection::converse;
pub use self::cors::Cors;
pub use self::front::Front;

const MAX_CONNECTIONS: usize = 50_000;
/// For Redis, Kafka, PostgreSQL and files, which must never lose out to clients.
const RESERVED_DESCRIPTORS: usize = 200;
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
