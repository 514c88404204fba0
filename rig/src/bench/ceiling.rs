//! A server that does nothing, to show what the machine and the load generator allow.

use std::process::Stdio;

use firstcome_rig::load::{Load, Results};
use tokio::io::{AsyncBufReadExt, BufReader};

/// The server is a process of its own, so that it has its own limit of open files.
pub async fn send(requests: Vec<Vec<u8>>, connections: usize, rate: Option<f64>) -> Results {
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    let mut server = command.arg("ceiling").stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    Load { rate, ..Load::on([port.parse().unwrap()], connections) }.send(requests).await
}

/// Prints its port. It has one thread, like a gateway on two cores.
pub fn serve() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        println!("{}", listener.local_addr().unwrap().port());
        axum::serve(listener, axum::Router::new().fallback(async |_: axum::body::Bytes| "{}")).await.unwrap()
    })
}
