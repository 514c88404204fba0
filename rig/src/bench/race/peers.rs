//! Builds and starts the programs in `rig/peers`, which speak as much of Firstcome's API as a drop needs.

use std::path::Path;
use std::process::Command;

use firstcome_rig::api::ADMIN_KEY;
use firstcome_rig::deployment::Deployment;
use firstcome_rig::servers::Servers;
use firstcome_stack::{Process, Signal, free_port};

use crate::bench::Target;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");

pub struct Peer {
    pub process: Process,
    pub target: Target,
}

impl Peer {
    pub async fn tuned(servers: &Servers) -> Self {
        build("go", &["go", "build", "-buildvcs=false", "-o", "target/tuned"]);
        Self::start(servers, "tuned", &format!("{FOLDER}/go/target/tuned"), &[]).await
    }

    pub async fn recipe(servers: &Servers) -> Self {
        build("spring", &["mvn", "--batch-mode", "--quiet", "package"]);
        let url = reqwest::Url::parse(&servers.stack.postgres.url("recipe")).unwrap();
        let (port, password) = (url.port().unwrap(), url.password().unwrap());
        let database = format!(
            "--spring.datasource.url=jdbc:postgresql://127.0.0.1:{port}/recipe?user=postgres&password={password}"
        );
        let jar = format!("{FOLDER}/spring/target/recipe.jar");
        Self::start(servers, "recipe", "java", &["-XX:+UseParallelGC", "-Xmx1g", "-jar", &jar, &database]).await
    }

    async fn start(servers: &Servers, name: &str, program: &str, arguments: &[&str]) -> Self {
        let address = std::net::SocketAddr::from(([127, 0, 0, 1], free_port()));
        let mut command = Deployment::new(Path::new(program), servers.installation(name).await).command(arguments);
        command.env("FIRSTCOME_LISTEN", address.to_string()).env("SERVER_PORT", address.port().to_string());
        let log = servers.folder.path().join(name).with_extension("log");
        let mut process = Process::new(command, log, "Started", Signal::SIGKILL);
        process.start().unwrap();
        Self { process, target: Target { address, key: ADMIN_KEY.into() } }
    }
}

fn build(folder: &str, words: &[&str]) {
    let built = Command::new(words[0]).args(&words[1..]).current_dir(Path::new(FOLDER).join(folder)).status();
    assert!(built.is_ok_and(|status| status.success()), "`{}` failed", words.join(" "));
}
