//! Apache Kafka's own jars, fetched once from Maven Central into the user's cache.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::Process;
use crate::process::{create_folder, find_program};

const KAFKA_VERSION: &str = "4.4.0";

/// Fetches the jars if need be, and has Java run one of Kafka's tools from them.
pub fn check_kafka() -> Result<()> {
    let mut java = Command::new(find_program("java", "default-jre-headless")?);
    java.arg("-cp").arg(kafka_classpath()?).args(["kafka.tools.StorageTool", "random-uuid"]);
    ensure!(java.output()?.status.success(), "this `java` cannot run Kafka, which needs Java 17 or later");
    Ok(())
}

pub(crate) fn kafka_classpath() -> Result<PathBuf> {
    let cache = create_folder(&dirs::cache_dir().context("this user has no cache folder")?.join("firstcome"))?;
    let jars = cache.join(format!("kafka-{KAFKA_VERSION}"));
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    if !jars.exists() {
        // The folder gets its name only when it is complete.
        let (partial, pom) = (cache.join("partial"), cache.join("pom.xml"));
        let _ = fs::remove_dir_all(&partial);
        fs::write(&pom, include_str!("kafka.pom.xml"))?;
        let mut maven = Command::new(find_program("mvn", "maven")?);
        maven
            .args(["--batch-mode", "--quiet", "dependency:copy-dependencies", "-DincludeScope=runtime", "--file"])
            .arg(pom);
        maven.arg(format!("-Dkafka.version={KAFKA_VERSION}")).arg(format!("-DoutputDirectory={}", partial.display()));
        Process::run(maven, cache.join("maven.log")).context("cannot fetch Kafka's jars")?;
        fs::rename(partial, &jars)?;
    }
    Ok(jars.join("*"))
}
