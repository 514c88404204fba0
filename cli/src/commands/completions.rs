use anyhow::Result;
use clap::CommandFactory;

use crate::output::{Exit, say};

pub const EXAMPLES: &str = "Examples:
  firstcome completions bash > ~/.local/share/bash-completion/completions/firstcome
  firstcome completions fish > ~/.config/fish/completions/firstcome.fish";

#[derive(clap::Args)]
pub struct Arguments {
    shell: clap_complete::Shell,
}

pub async fn run(Arguments { shell }: Arguments) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Arguments::command(), "firstcome", &mut script);
    say!("{}", String::from_utf8(script)?);
    Ok(Exit::Success)
}
