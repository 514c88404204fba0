//! Apache Kafka in KRaft mode, with each broker also a controller.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::jars::kafka_classpath;
use crate::process::{create_folder, find_program};
use crate::{Process, Signal, free_port};

pub struct KafkaOptions {
    pub brokers: usize,
    /// Starts a second sooner and runs slower, which suits tests.
    pub quick_start: bool,
    /// More lines for each `server.properties`. Clients use the listener `CLIENT`.
    pub properties: String,
    /// The ports that clients are told, for a proxy in front of each broker.
    pub advertised_ports: Vec<u16>,
}

impl Default for KafkaOptions {
    fn default() -> Self {
        Self { brokers: 1, quick_start: false, properties: String::new(), advertised_ports: Vec::new() }
    }
}

pub struct Kafka {
    pub brokers: Vec<Process>,
    pub ports: Vec<u16>,
}

impl Kafka {
    pub fn start(folder: &Path, options: &KafkaOptions) -> Result<Self> {
        let (java, classpath) = (find_program("java", "default-jre-headless")?, kafka_classpath()?);
        let draw_ports = || (0..options.brokers).map(|_| free_port()).collect::<Vec<_>>();
        let (ports, controller_ports) = (draw_ports(), draw_ports());
        // An id that began with `-` would be read as an option.
        let cluster_id = BASE64_URL_SAFE_NO_PAD.encode((rand::random::<u128>() >> 1).to_be_bytes());

        let mut brokers = Vec::new();
        for (node, port) in ports.iter().enumerate() {
            let own = create_folder(&folder.join(format!("kafka-{node}")))?;
            fs::write(own.join("server.properties"), properties(options, node, *port, &controller_ports))?;
            let jvm = |quick_start: bool| {
                let mut command = Command::new(&java);
                command.current_dir(&own).args(["-Xmx512m", "-XX:-UsePerfData", "-cp"]).arg(&classpath);
                command
                    .args(quick_start.then_some(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]).into_iter().flatten());
                command
            };
            let log = own.with_extension("log");
            if !own.join("data/meta.properties").exists() {
                let mut format = jvm(true);
                format.args(["kafka.tools.StorageTool", "format", "-c", "server.properties", "-t", &cluster_id]);
                Process::run(format, log.clone())?;
            }
            let mut server = jvm(options.quick_start);
            server.args(["kafka.Kafka", "server.properties"]);
            let mut broker = Process::new(server, log, "Kafka Server started", Signal::SIGKILL);
            broker.spawn()?;
            brokers.push(broker);
        }
        brokers.iter_mut().try_for_each(Process::wait_until_ready)?;
        Ok(Self { brokers, ports })
    }

    pub fn addresses(&self) -> String {
        self.ports.iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
    }
}

fn properties(options: &KafkaOptions, node: usize, port: u16, controller_ports: &[u16]) -> String {
    let voters: Vec<_> =
        controller_ports.iter().enumerate().map(|(node, port)| format!("{node}@127.0.0.1:{port}")).collect();
    let (voters, controller_port, peer_port) = (voters.join(","), controller_ports[node], free_port());
    let (advertised_port, replicas, extra) =
        (options.advertised_ports.get(node).unwrap_or(&port), options.brokers.min(3), &options.properties);
    // The short broker session lets a killed broker come back, or be replaced, in seconds.
    format!(
        "process.roles=broker,controller
         node.id={node}
         controller.quorum.voters={voters}
         listeners=CLIENT://127.0.0.1:{port},PEER://127.0.0.1:{peer_port},CONTROLLER://127.0.0.1:{controller_port}
         advertised.listeners=CLIENT://127.0.0.1:{advertised_port},PEER://127.0.0.1:{peer_port}
         listener.security.protocol.map=CLIENT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT
         inter.broker.listener.name=PEER
         controller.listener.names=CONTROLLER
         log.dirs=data
         log.cleaner.dedupe.buffer.size=8388608
         auto.create.topics.enable=false
         offsets.topic.replication.factor={replicas}
         offsets.topic.num.partitions=1
         group.initial.rebalance.delay.ms=0
         broker.session.timeout.ms=3000
         broker.heartbeat.interval.ms=500
         {extra}\n"
    )
}
