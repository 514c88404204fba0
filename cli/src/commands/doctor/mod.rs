mod checks;

use anyhow::Result;

use self::checks::Grade;
use crate::output::{Exit, Format, say};
use crate::servers::Servers;

pub const EXAMPLES: &str = "Exits 1 if any check fails. A warning is fine for a trial, and not for production.

Example:
  firstcome doctor --json";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    servers: Servers,
}

pub async fn run(Arguments { format, servers }: Arguments) -> Result<Exit> {
    let checks = checks::examine(&servers.settings()).await?;
    format.print(&checks, &["server", "name", "grade", "found"])?;
    if !format.json {
        for check in &checks {
            check.fix.iter().for_each(|fix| {
                say!("{}: {} {}: {fix}", format!("{:?}", check.grade).to_lowercase(), check.server, check.name)
            });
        }
    }
    Ok(if checks.iter().any(|check| check.grade == Grade::Failure) { Exit::Failure } else { Exit::Success })
}
