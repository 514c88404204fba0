//! The tutorial, as it is written.

use std::process::Command;

use firstcome_rig::deployment::finish;
use firstcome_rig::servers;
use firstcome_stack::{Process, Signal};

use crate::shop::program;

const TUTORIAL: &str = include_str!("../../../docs/first-drop.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    TUTORIAL.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[tokio::test]
async fn its_commands_print_what_it_says() {
    let folder = servers::scratch_folder();
    let mut dev = Command::new(program());
    dev.args(["dev", "--listen", "127.0.0.1:0"]).current_dir(&folder);
    dev.envs(std::env::var("FIRSTCOME_TEST_BROKER").map(|broker| ("FIRSTCOME_BROKER", broker)));
    let mut dev = Process::new(dev, folder.path().join("dev.log"), "Ready at", Signal::SIGKILL);
    dev.start().unwrap();

    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", &blocks("sh").collect::<String>()]).current_dir(&folder);
    shell.env("PATH", format!("{}:{}", program().parent().unwrap().display(), std::env::var("PATH").unwrap()));
    let printed = finish(shell).await.expect(0);

    let mut lines = printed.lines();
    assert!(blocks("text").count() > 0);
    for promised in blocks("text").flat_map(str::lines) {
        assert!(lines.any(|line| line.contains(promised)), "no `{promised}` at its place in:\n{printed}");
    }
    dev.stop(Signal::SIGINT);
}
