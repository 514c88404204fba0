use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};

use parking_lot::Mutex;

/// Below the ports that kernels give to outgoing connections, so that none takes a port while its
/// server is starting or restarting.
const PORTS: std::ops::Range<u16> = 10_000..32_000;

/// A loopback port that is free now, and that this process will not hand out again.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    loop {
        let port = rand::random_range(PORTS);
        if GIVEN.lock().insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
            return port;
        }
    }
}
