//! The consumer group member. It has a thread of its own, because librdkafka's calls block.
//!
//! It works in sessions, each of which starts from the ledger's offsets. Whatever goes wrong, the cure
//! is the same: leave the group, so that a healthy worker gets the partitions, and start again.

mod assignment;
mod session;

use std::time::Duration;

use firstcome_common::Stores;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::session::Session;
use crate::metrics::note_failure;

const RESTART_PAUSE: Duration = Duration::from_millis(250);

/// The receiver hears when the thread has finished, and fails if it panicked.
pub fn spawn(stores: Stores, stopping: CancellationToken) -> oneshot::Receiver<()> {
    let (finished, receiver) = oneshot::channel();
    let runtime = Handle::current();
    std::thread::spawn(move || {
        let _pools_need_it = runtime.enter();
        // Outlives a session, so that a batch that was too much for the ledger is not tried again whole.
        let mut batch_limit = session::BATCH_RECORDS;
        while !stopping.is_cancelled() {
            if let Err(error) =
                Session::start(&stores, &runtime).and_then(|session| session.run(&mut batch_limit, &stopping))
            {
                note_failure("waiting to settle claims", &error);
                std::thread::sleep(RESTART_PAUSE);
            }
        }
        let _ = finished.send(());
    });
    receiver
}
