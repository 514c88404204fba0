//! A child process that is never left behind.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;

const START_LIMIT: Duration = Duration::from_secs(120);
const STOP_LIMIT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

pub struct Process {
    /// Away only while it is being spawned.
    command: Option<Command>,
    log: PathBuf,
    log_start: u64,
    ready_line: &'static str,
    fatal_signal: Signal,
    child: Option<Child>,
}

impl Process {
    /// It is ready when it logs `ready_line`. `fatal_signal` must end it, and its own children, at once.
    pub fn new(mut command: Command, log: PathBuf, ready_line: &'static str, fatal_signal: Signal) -> Self {
        // Its own group, so that Ctrl-C reaches only us and we can stop things in order.
        command.stdin(Stdio::null()).process_group(0);
        die_with_parent(&mut command, fatal_signal);
        Self { command: Some(command), log, log_start: 0, ready_line, fatal_signal, child: None }
    }

    /// Runs a program to its end.
    pub fn run(command: Command, log: PathBuf) -> Result<()> {
        let mut process = Self::new(command, log, "", Signal::SIGKILL);
        process.spawn()?;
        let status = process.child.as_mut().context("it was just spawned")?.wait()?;
        ensure!(status.success(), process.failure("failed"));
        Ok(())
    }

    /// Counts from its next start.
    pub fn add_arguments(&mut self, arguments: &[&str]) {
        self.command.iter_mut().for_each(|command| _ = command.args(arguments));
    }

    /// Counts from its next start.
    pub fn add_environment(&mut self, variables: &[(&str, &str)]) {
        self.command.iter_mut().for_each(|command| _ = command.envs(variables.iter().copied()));
    }

    /// Starts it, or starts it again, and waits until it is ready.
    pub fn start(&mut self) -> Result<()> {
        self.spawn()?;
        self.wait_until_ready()
    }

    pub fn spawn(&mut self) -> Result<()> {
        self.kill();
        let log = File::options().create(true).append(true).open(&self.log)?;
        self.log_start = log.metadata()?.len();
        let mut command = self.command.take().context("an earlier start panicked")?;
        command.stdout(log.try_clone()?).stderr(log);
        let (command, child) = spawn_from_lasting_thread(command)?;
        let program = command.get_program().display().to_string();
        self.command = Some(command);
        self.child = Some(child.with_context(|| format!("cannot run {program}"))?);
        Ok(())
    }

    pub fn wait_until_ready(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while !self.output().contains(self.ready_line) {
            if !self.is_running() {
                bail!(self.failure("stopped before it was ready"));
            }
            ensure!(Instant::now() < deadline, self.failure("did not get ready"));
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// All that it has logged since it was last started.
    pub fn output(&self) -> String {
        let mut bytes = Vec::new();
        let _ = File::open(&self.log).and_then(|mut log| {
            log.seek(SeekFrom::Start(self.log_start))?;
            log.read_to_end(&mut bytes)
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    pub fn signal(&mut self, signal: Signal) {
        if let (true, Some(id)) = (self.is_running(), self.id()) {
            let _ = signal::kill(Pid::from_raw(id as i32), signal);
        }
    }

    /// Sends `signal` and waits for the end. It is killed if that takes too long.
    pub fn stop(&mut self, signal: Signal) -> Option<ExitStatus> {
        self.signal(signal);
        self.signal(Signal::SIGCONT);
        let deadline = Instant::now() + STOP_LIMIT;
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
        self.signal(Signal::SIGKILL);
        self.child.take()?.wait().ok()
    }

    pub fn kill(&mut self) {
        self.stop(self.fatal_signal);
    }

    fn failure(&self, what: &str) -> String {
        let (output, log) = (self.output(), self.log.display());
        let last: Vec<_> = output.lines().rev().take(8).collect();
        let name = self.log.file_stem().unwrap_or_default().display();
        format!("{name} {what}; {log} ends:\n{}", last.into_iter().rev().collect::<Vec<_>>().join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program on PATH, or one line on how to get it.
pub(crate) fn find_program(name: &str, package: &str) -> Result<PathBuf> {
    which::which(name).ok().with_context(|| format!("`{name}` is not on PATH; on Debian: apt-get install {package}"))
}

pub(crate) fn create_folder(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder)
        .and_then(|()| folder.canonicalize())
        .with_context(|| format!("cannot create {}", folder.display()))
}

/// Linux sends the death signal when the thread that spawned the child ends, not the process.
fn spawn_from_lasting_thread(command: Command) -> Result<(Command, io::Result<Child>)> {
    type Request = (Command, mpsc::Sender<(Command, io::Result<Child>)>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        std::thread::spawn(|| {
            for (mut command, reply) in requests {
                let child = command.spawn();
                let _ = reply.send((command, child));
            }
        });
        sender
    });
    let (reply, spawned) = mpsc::channel();
    SPAWNER.send((command, reply)).ok().context("the spawning thread is gone")?;
    Ok(spawned.recv()?)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command, signal: Signal) {
    // SAFETY: between fork and exec this makes one system call, and does not allocate.
    unsafe { command.pre_exec(move || Ok(nix::sys::prctl::set_pdeathsig(signal)?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command, _: Signal) {}
