//! What every command needs from the process: logs, a runtime, signals, sockets and an exit code.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::output::Exit;

/// Few sockets are served to the end before the next are looked at, so that they stay in the processor's cache.
const SOCKETS_AT_ONCE: usize = 64;
const MOST_POLLS_A_TICK: u32 = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "Process")]
#[group(skip)]
pub struct Settings {
    /// Threads that do the work [default: half the cores, as the Kafka client and the kernel need the rest]
    #[arg(long, env = "FIRSTCOME_THREADS", global = true)]
    threads: Option<NonZeroUsize>,

    /// What to log: error, warn, info or debug, or a tracing filter
    #[arg(long, env = "FIRSTCOME_LOG", global = true, default_value = "info")]
    log: String,

    /// How to log [default: text on a terminal, otherwise json]
    #[arg(long, env = "FIRSTCOME_LOG_FORMAT", global = true)]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Settings {
    pub fn run(&self, command: impl Future<Output = Result<Exit>>) -> ! {
        // The clients repeat, many times a second, what our own messages already say.
        let filter = format!("librdkafka=off,rdkafka=off,redis=off,sqlx=error,{}", self.log);
        let logs = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter)).with_target(false);
        let (logs, on_terminal) = (logs.with_writer(std::io::stderr), std::io::stderr().is_terminal());
        match self.log_format.unwrap_or(if on_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => logs.with_ansi(on_terminal).init(),
            LogFormat::Json => logs.json().flatten_event(true).init(),
        }

        let half_the_cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2);
        let runtime = match self.threads.map_or_else(half_the_cores, NonZeroUsize::get) {
            0 | 1 => Builder::new_current_thread()
                .max_io_events_per_tick(SOCKETS_AT_ONCE)
                .event_interval(MOST_POLLS_A_TICK)
                .enable_all()
                .build(),
            threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
        };
        let runtime = runtime.expect("the runtime starts");
        let exit = runtime.block_on(command).unwrap_or_else(|error| {
            eprintln!("firstcome: {error:#}");
            Exit::Failure
        });
        // Without unwinding, because closing a Kafka client can wait for ever on a broker that is gone.
        std::process::exit(exit as i32)
    }
}

/// Cancelled by Ctrl-C or SIGTERM.
pub fn stop_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stopping) = (signal(kind)?, stopping.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stopping.cancel();
        });
    }
    Ok(stopping)
}

pub fn listen(address: SocketAddr, setting: &str) -> Result<TcpListener> {
    firstcome_gateway::listen(address).with_context(|| format!("cannot listen on {address} (check {setting})"))
}
