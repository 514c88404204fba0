//! The librdkafka options that all clients share, with the operator's on top.

use rdkafka::ClientConfig;

use super::MAX_RECORD_BYTES;
use crate::{Result, Server, ServerSettings};

pub(super) fn client_config(settings: &ServerSettings) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &settings.kafka_brokers)
        .set("client.id", "firstcome")
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("message.max.bytes", MAX_RECORD_BYTES.to_string())
        .set("socket.keepalive.enable", "true")
        .set("socket.timeout.ms", "10000")
        .set("socket.connection.setup.timeout.ms", "5000")
        .set("reconnect.backoff.max.ms", "500")
        .set("topic.metadata.refresh.interval.ms", "5000");
    for (key, value) in parse(&settings.kafka_properties)? {
        config.set(key, value);
    }
    Ok(config)
}

/// A separator counts only before the next `some.key=`, so that values can hold commas.
fn parse(text: &str) -> Result<Vec<(&str, String)>> {
    let is_key = |key: &str| {
        (key.contains('.') || ["debug", "acks", "retries", "partitioner"].contains(&key))
            && key.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._".contains(&byte))
    };
    let mut pairs: Vec<(&str, String)> = Vec::new();
    for piece in text.split_inclusive([',', ';', '\n']) {
        match (piece.split_once('=').filter(|(key, _)| is_key(key.trim())), pairs.last_mut()) {
            (Some((key, value)), _) => pairs.push((key.trim(), value.to_owned())),
            (None, Some((_, value))) => value.push_str(piece),
            (None, None) if piece.trim().is_empty() => {}
            (None, None) => return Err(Server::Kafka.unusable("write properties as security.protocol=ssl,key=value")),
        }
    }
    let tidy = |value: &str| value.trim().strip_suffix([',', ';']).unwrap_or(value).trim().to_owned();
    Ok(pairs.into_iter().map(|(key, value)| (key, tidy(&value))).collect())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn values_may_hold_separators() {
        let pairs = parse("security.protocol=sasl_ssl, sasl.password=a,b=c;d\ndebug=broker,topic\n").unwrap();
        let expected = [("security.protocol", "sasl_ssl"), ("sasl.password", "a,b=c;d"), ("debug", "broker,topic")];
        assert_eq!(pairs, expected.map(|(key, value)| (key, value.to_owned())));
        assert_eq!(parse("sasl.password=x,retries=3").unwrap()[0].1, "x");
        assert!(parse("").unwrap().is_empty());
        assert!(parse("ssl").is_err());
    }
}
