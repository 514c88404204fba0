use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use firstcome_common::{random_secret, sha256};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{Uid, User};

use crate::process::{create_folder, find_program};
use crate::{Process, Signal, free_port};

const TUNING: [&str; 5] =
    ["shared_buffers=512MB", "max_wal_size=4GB", "max_connections=400", "lc_messages=C", "unix_socket_directories="];

pub struct Postgres {
    pub process: Process,
    pub port: u16,
    password: String,
    /// A restart needs its descriptor.
    _home: Home,
}

/// The server's folder, and the account that it runs under.
struct Home {
    /// As the server must spell it.
    path: PathBuf,
    /// PostgreSQL refuses to run as root, and another account may not be able to reach the folder by
    /// name. So it inherits an open descriptor, and goes through that.
    borrowed_account: Option<(User, File)>,
}

impl Postgres {
    /// Creates the cluster if `folder` has none. With `tls_pem`, a key and its certificate, it offers TLS.
    pub fn start(folder: &Path, tls_pem: Option<&str>) -> Result<Self> {
        let (own, log) = (create_folder(&folder.join("postgres"))?, folder.join("postgres.log"));
        let home = Home::new(&own)?;
        if !own.join("data").exists() {
            let password = random_secret();
            home.put("password", password.as_bytes())?;
            home.put("verifier", scram_verifier(&password).as_bytes())?;
            let _ = fs::remove_dir_all(own.join("new"));
            let mut initdb = home.command("initdb")?;
            initdb.args(["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]);
            initdb.arg("--pwfile").arg(home.path.join("verifier")).arg(home.path.join("new"));
            Process::run(initdb, log.clone())?;
            fs::rename(own.join("new"), own.join("data"))?;
        }

        let port = free_port();
        let mut server = home.command("postgres")?;
        server.arg("-D").arg(home.path.join("data")).args(["-h", "127.0.0.1", "-p", &port.to_string()]);
        server.args(TUNING.iter().flat_map(|setting| ["-c", setting]));
        if let Some(pem) = tls_pem {
            home.put("tls.pem", pem.as_bytes())?;
            server.args(["--ssl=on", "--ssl_cert_file=../tls.pem", "--ssl_key_file=../tls.pem"]);
        }
        let mut process = Process::new(server, log, "ready to accept connections", Signal::SIGQUIT);
        process.start()?;
        Ok(Self { process, port, password: fs::read_to_string(own.join("password"))?, _home: home })
    }

    /// A second server with all that this one has now, as a standby that is promoted.
    pub fn copy_to(&self, folder: &Path) -> Result<Self> {
        let home = Home::new(&create_folder(&folder.join("postgres"))?)?;
        home.put("password", self.password.as_bytes())?;
        let mut backup = home.command("pg_basebackup")?;
        backup.args(["--checkpoint=fast", "--no-sync", "--dbname", &self.url("postgres")]);
        backup.arg("--pgdata").arg(home.path.join("data"));
        Process::run(backup, folder.join("postgres.log"))?;
        Self::start(folder, None)
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://postgres:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// One of PostgreSQL's programs, such as `pg_dump`, of the same version as the server.
    pub fn program(name: &str) -> Result<PathBuf> {
        // Debian keeps the server's programs off PATH.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let servers = versions.filter(|version| version.path().join("bin/initdb").exists());
        match servers.max_by_key(|version| version.file_name().to_string_lossy().parse::<u32>().ok()) {
            Some(newest) => Ok(newest.path().join("bin").join(name)),
            None => find_program(name, "postgresql"),
        }
    }
}

impl Home {
    fn new(folder: &Path) -> Result<Self> {
        if !Uid::effective().is_root() {
            return Ok(Self { path: folder.into(), borrowed_account: None });
        }
        let account = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
        let account = account.context("PostgreSQL does not run as root, and there is no `postgres` account")?;
        chown(folder, Some(account.uid.as_raw()), Some(account.gid.as_raw()))?;
        let descriptor = File::open(folder)?;
        fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::empty()))?;
        Ok(Self {
            path: format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into(),
            borrowed_account: Some((account, descriptor)),
        })
    }

    fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(Postgres::program(program)?);
        if let Some((account, _)) = &self.borrowed_account {
            command.uid(account.uid.as_raw()).gid(account.gid.as_raw()).current_dir("/");
        }
        Ok(command)
    }

    /// Writes a file that only the server can read.
    fn put(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        File::create(&path)?.set_permissions(fs::Permissions::from_mode(0o600))?;
        fs::write(&path, content)?;
        if let Some((account, _)) = &self.borrowed_account {
            chown(&path, Some(account.uid.as_raw()), Some(account.gid.as_raw()))?;
        }
        Ok(())
    }
}

/// With one round of hashing, where PostgreSQL would take 4,096. More add nothing to a random password, and would
/// take a fifth of the tests' time.
fn scram_verifier(password: &str) -> String {
    let sign = |key: &[u8], text: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text);
    let salt = rand::random::<[u8; 16]>();
    let salted = sign(password.as_bytes(), &[&salt[..], &1_u32.to_be_bytes()].concat());
    let (stored, server) = (sha256(sign(salted.as_ref(), b"Client Key")), sign(salted.as_ref(), b"Server Key"));
    let [salt, stored, server] = [&salt[..], &stored, server.as_ref()].map(|bytes| BASE64_STANDARD.encode(bytes));
    format!("SCRAM-SHA-256$1:{salt}${stored}:{server}")
}
