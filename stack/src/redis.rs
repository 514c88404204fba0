use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::{create_folder, find_program};
use crate::{Process, Signal, free_port};

pub struct Redis {
    pub process: Process,
    pub port: u16,
}

impl Redis {
    /// Starts `program`, or the Redis or Valkey on PATH. It saves nothing unless told to.
    /// `config` adds lines to its configuration, with `{port}` for its port; `sentinel` lines make it one.
    pub fn start(folder: &Path, program: Option<&Path>, config: &str) -> Result<Self> {
        let program = match program {
            Some(program) => program.into(),
            None => find_program("redis-server", "redis-server")
                .or_else(|error| which::which("valkey-server").or(Err(error)))?,
        };
        let (folder, port) = (create_folder(folder)?, free_port());
        let config =
            format!("bind 127.0.0.1\nport {{port}}\nsave \"\"\n{config}\n").replace("{port}", &port.to_string());
        fs::write(folder.join("redis.conf"), &config)?;

        let is_sentinel = config.contains("\nsentinel ");
        let mut command = Command::new(program);
        command.current_dir(&folder).arg("redis.conf").args(is_sentinel.then_some("--sentinel"));
        let ready_line = if is_sentinel { "+monitor" } else { "Ready to accept connections" };
        let mut process = Process::new(command, folder.with_extension("log"), ready_line, Signal::SIGKILL);
        process.start()?;
        Ok(Self { process, port })
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }
}
