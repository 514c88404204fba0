//! The processor time that all servers use together.

use std::time::Duration;

/// Linux counts in these, whatever its own tick.
const TICK: Duration = Duration::from_millis(10);
const QUIET_WINDOW: Duration = Duration::from_millis(300);
/// Of one core.
const QUIET_BELOW: f64 = 0.15;
const MOST_WINDOWS: usize = 100;

/// All the machine's busy time, less that of this process, which makes the load.
pub fn used() -> Duration {
    let ticks = |file: &str, columns: &[usize]| -> u32 {
        let text = std::fs::read_to_string(file).unwrap();
        let words = Vec::from_iter(text.split_whitespace());
        columns.iter().map(|column| words[*column].parse::<u32>().unwrap()).sum()
    };
    // User, nice, system, irq and softirq; and this process's user and system.
    TICK * ticks("/proc/stat", &[1, 2, 3, 6, 7]).saturating_sub(ticks("/proc/self/stat", &[13, 14]))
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
