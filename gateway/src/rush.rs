//! Tells the workers for as long as this gateway is busy, so that grants and events give way.

use std::time::Duration;

use crate::App;

const TICK: Duration = Duration::from_millis(100);
const BUSY_REQUESTS_A_TICK: u64 = 100;

pub async fn report(app: App) {
    loop {
        let before = app.metrics.answered.get();
        tokio::time::sleep(TICK).await;
        if app.metrics.answered.get() - before >= BUSY_REQUESTS_A_TICK {
            app.stores.gates.note_rush().await;
        }
    }
}
