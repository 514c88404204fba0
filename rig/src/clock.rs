//! Gives chosen processes a wall clock that is wrong, and can be set while they run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::process::Command;

use firstcome_stack::Process;
use tempfile::TempDir;

use crate::servers;

pub struct WrongClock {
    offset: File,
    library: String,
    offset_path: String,
    _folder: TempDir,
}

impl WrongClock {
    pub fn ahead_by(seconds: i64) -> Self {
        let folder = servers::scratch_folder();
        let [source, library, offset_path] =
            ["clock.rs", "clock.so", "offset"].map(|name| folder.path().join(name).display().to_string());
        fs::write(&source, include_str!("../examples/wrong_clock.rs")).unwrap();
        let flags = ["-O", "--edition=2024", "--crate-type=cdylib", "-o", &library, &source];
        assert!(Command::new("rustc").args(flags).status().unwrap().success());
        let offset = File::create(&offset_path).unwrap();
        // PostgreSQL may run under another account.
        for path in [folder.path(), library.as_ref(), offset_path.as_ref()] {
            fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        let clock = Self { offset, library, offset_path, _folder: folder };
        clock.set_ahead(seconds);
        clock
    }

    pub fn set_ahead(&self, seconds: i64) {
        self.offset.write_all_at(&seconds.to_ne_bytes(), 0).unwrap();
    }

    /// For a gateway or a worker.
    pub fn environment(&self) -> [(&str, &str); 2] {
        [("LD_PRELOAD", &self.library), ("WRONG_CLOCK", &self.offset_path)]
    }

    /// Restarts PostgreSQL or Redis under this clock.
    pub fn impose_on(&self, server: &mut Process) {
        server.add_environment(&self.environment());
        server.add_environment(&[("WRONG_CLOCK_SERVER", "1")]);
        server.start().unwrap();
    }
}
