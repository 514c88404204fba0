//! The consumer group member. It has a thread of its own, because librdkafka's calls block.
//!
//! It works in sessions, each of which starts from the ledger's offsets. Whatever goes wrong, the cure
//! is the same: leave the group, so that a healthy worker gets the partitions, and start again.

mod assignment;
mod session;

use std::time::Duration;

use firstcome_common::Stores;
use firstcome_common::alarm::warn_once_a_second;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::session::Session;

const RESTART_PAUSE: Duration = Duration::from_millis(250);

/// The receiver hears when the thread has finished, and fails if it panicked.
pub fn spawn(
    stores: Stores,
    rush: std::sync::Arc<crate::rush::Rush>,
    stopping: CancellationToken,
) -> oneshot::Receiver<()> {
    let (finished, receiver) = oneshot::channel();
    let runtime = Handle::current();
    std::thread::spawn(move || {
        let mut pace = session::Pace::new(&rush);
        while !stopping.is_cancelled() {
            if let Err(error) = Session::start(&stores, &runtime).and_then(|session| session.run(&mut pace, &stopping))
            {
                warn_once_a_second("waiting to settle claims", &error);
                std::thread::sleep(RESTART_PAUSE);
            }
        }
        let _ = finished.send(());
    });
    receiver
}
