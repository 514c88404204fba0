//! The processor time that servers use.

use std::time::Duration;

/// Linux counts in these, whatever its own tick.
const TICK: Duration = Duration::from_millis(10);
const QUIET_WINDOW: Duration = Duration::from_millis(300);
/// Of one core.
const QUIET_BELOW: f64 = 0.15;
const MOST_WINDOWS: usize = 100;

/// That of all processes but this one, which makes the load. The machine's own total is sampled, and misses short bursts.
pub fn used() -> Duration {
    let ids =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter_map(used_by_id).sum()
}

pub fn used_by(process: &firstcome_stack::Process) -> Duration {
    process.id().and_then(used_by_id).expect("it is running")
}

fn used_by_id(id: u32) -> Option<Duration> {
    let status = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    // User and system time, and then the same of its children that have ended.
    let times = status.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
    let times = times.skip(if id == std::process::id() { 2 } else { 0 });
    times.map(|time| Some(TICK * time.parse().ok()?)).sum()
}

/// So that work which is put off still counts, and does not run into the next contender's turn.
pub async fn until_quiet() {
    for _ in 0..MOST_WINDOWS {
        let before = used();
        tokio::time::sleep(QUIET_WINDOW).await;
        if used().saturating_sub(before) < QUIET_WINDOW.mul_f64(QUIET_BELOW) {
            return;
        }
    }
}
