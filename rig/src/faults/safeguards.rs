//! Shows that the fault suite would notice: takes one safeguard out of a copy of the source, and runs its faults.

use std::fs;
use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use super::Fault::{self, *};
use crate::servers;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Safeguard {
    pub name: &'static str,
    file: &'static str,
    /// It stands once in that file.
    code: &'static str,
    without: &'static str,
    faults: &'static [Fault],
}

pub const ALL: &[Safeguard] = &[
    Safeguard {
        name: "epoch-wait",
        file: "common/src/rebuild/mod.rs",
        code: "sleep(EPOCH_LEASE + LEASE_MARGIN)",
        without: "sleep(Duration::ZERO)",
        faults: &[GatewayCutOffOnDeposedRedis, GatewayCutOffOnDeposedRedis],
    },
    Safeguard {
        name: "epoch-lease",
        file: "gateway/src/api/claims/answer.rs",
        code: "published && is_vouched_for()",
        without: "published",
        faults: &[GatewayCutOffOnDeposedRedis],
    },
    Safeguard {
        name: "replication-id",
        file: "common/src/gate/prelude.lua",
        code: "gate.history ~= history()",
        without: "false",
        faults: &[PowerCut],
    },
    Safeguard {
        name: "outbox-sweep",
        file: "worker/src/gates.rs",
        code: "if gate.unpublished > 0 {",
        without: "if false {",
        faults: &[RedisRepliesDropped, GatewayKilled],
    },
    Safeguard {
        name: "compensation",
        file: "worker/src/lib.rs",
        code: "|| compensate::run_once(&stores)",
        without: "|| async { Ok(()) }",
        faults: &[WorkerFrozen],
    },
    Safeguard {
        name: "behind-check",
        file: "common/src/ledger/outbox.rs",
        code: ".any(|entry| self.lacks(entry))",
        without: ".any(|_| false)",
        faults: &[StaleStandby],
    },
    Safeguard {
        name: "writer-answers",
        file: "common/src/ledger/writer/mod.rs",
        code: "challenge: None, term: writer",
        without: "challenge: writer.challenge, term: writer",
        faults: &[LiveCopy],
    },
    Safeguard {
        name: "holder-list",
        file: "gateway/src/admission/sold_out.rs",
        code: "&& !known.holders.may_have(user)",
        without: "",
        faults: &[WorkerFrozen],
    },
    Safeguard {
        name: "ledger-clock",
        file: "common/src/time/clock.rs",
        code: "pub fn now() -> Time {",
        without: "pub fn now() -> Time { return own_clock().trunc_subsecs(3);",
        faults: &[WrongClocks],
    },
    Safeguard {
        name: "coupon-lock",
        file: "common/src/coupon/life.rs",
        code: "CouponState::Locked if locked.is_none() => Err(Denial::Locked),",
        without: "",
        faults: &[WorkerFrozen],
    },
    Safeguard {
        name: "budget-lock",
        file: "common/src/coupon/histories.rs",
        code: "balance::lock(change, &campaigns).await?;",
        without: "",
        faults: &[GatewayFrozen, GatewayFrozen],
    },
];

impl Safeguard {
    /// What the suite said, or `None` if it passed. The copy is built in `target`.
    pub fn try_without(&self, target: &Path, seed: u64) -> Option<String> {
        let copy = servers::scratch_folder();
        let script = r#"git ls-files -co --exclude-standard | tar -cT - | tar -xmC "$0""#;
        assert!(
            Command::new("sh").args(["-c", script]).arg(copy.path()).current_dir(SOURCE).status().unwrap().success()
        );
        let file = copy.path().join(self.file);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(self.code, self.without)).unwrap();
        let mut build = Command::new("cargo");
        build.args(["build", "--locked", "--package", "firstcome", "--target-dir"]).arg(target);
        let built = build.current_dir(copy.path()).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

        let mut soak = Command::new(std::env::current_exe().unwrap());
        soak.args(["soak", "--seed", &seed.to_string(), "--claims", "0", "--rate", "500", "--program"]);
        soak.arg(target.join("debug/firstcome")).arg("--only");
        let run = soak.args(self.faults.iter().map(|fault| fault.to_possible_value().unwrap().get_name().to_owned()));
        let run = run.env("RUST_BACKTRACE", "0").output().unwrap();
        let (progress, complaint) = (String::from_utf8_lossy(&run.stdout), String::from_utf8_lossy(&run.stderr));
        assert!(progress.contains(" claims  ["), "the run ended before its first fault: {complaint}");
        let said = complaint.lines().skip_while(|line| !line.contains("panicked")).skip(1);
        let said = said.take_while(|line| !line.starts_with("note:") && !line.starts_with("---"));
        (!run.status.success()).then(|| Vec::from_iter(said.map(|line| format!("{line:.140}"))).join("\n    "))
    }
}

#[test]
fn each_safeguard_is_still_where_it_is_looked_for() {
    for Safeguard { name, file, code, .. } in ALL {
        assert_eq!(fs::read_to_string(Path::new(SOURCE).join(file)).unwrap().matches(code).count(), 1, "{name}");
    }
}
