//! A topic's id, which librdkafka knows and the `rdkafka` crate does not expose.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{ClientContext, bindings as native};
use uuid::Uuid;

use super::Description;
use crate::{Error, Result, Server};

/// Asks a broker, not the client's cache. Blocks.
pub(super) fn topic<C: ClientContext>(client: &Client<C>, name: &str, timeout: Duration) -> Result<Description> {
    let native_name = CString::new(name).expect("a namespace has no NUL");
    let timeout_ms = timeout.as_millis() as i32;
    let mut complaint = [0; 256];
    // Left to itself the request goes to "the controller", which may be a broker that is down.
    let metadata = client.fetch_metadata(Some(name), timeout)?;
    let listed = || metadata.brokers().first().map(|broker| broker.id()).ok_or(Error::Timeout(Server::Kafka));
    let broker = if metadata.orig_broker_id() >= 0 { metadata.orig_broker_id() } else { listed()? };

    // SAFETY: the client outlives the call. Each object made here is destroyed once, after its last
    // use, and librdkafka copies the names and the options before `rd_kafka_DescribeTopics` returns.
    let described = unsafe {
        let client = client.native_ptr();
        let options = native::rd_kafka_AdminOptions_new(client, native::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY);
        native::rd_kafka_AdminOptions_set_request_timeout(options, timeout_ms, complaint.as_mut_ptr(), complaint.len());
        native::rd_kafka_AdminOptions_set_broker(options, broker, complaint.as_mut_ptr(), complaint.len());
        let topics = native::rd_kafka_TopicCollection_of_topic_names([native_name.as_ptr()].as_mut_ptr(), 1);
        let queue = native::rd_kafka_queue_new(client);
        native::rd_kafka_DescribeTopics(client, topics, options, queue);

        // An answer always comes, if only the request's own time-out.
        let event = native::rd_kafka_queue_poll(queue, -1);
        let described = read(event);
        native::rd_kafka_event_destroy(event);
        native::rd_kafka_queue_destroy(queue);
        native::rd_kafka_TopicCollection_destroy(topics);
        native::rd_kafka_AdminOptions_destroy(options);
        described
    };
    described.map_err(|code| match code {
        RDKafkaErrorCode::UnknownTopicOrPartition => {
            Error::NotReady(format!("Kafka has no topic `{name}`: run `firstcome migrate`"))
        }
        RDKafkaErrorCode::OperationTimedOut => Error::Timeout(Server::Kafka),
        code => Error::Kafka(format!("describing `{name}`: {code}")),
    })
}

/// # Safety
/// `event` is null, or the live answer to a `DescribeTopics` request.
unsafe fn read(event: *mut native::rd_kafka_event_t) -> Result<Description, RDKafkaErrorCode> {
    if event.is_null() {
        return Err(RDKafkaErrorCode::OperationTimedOut);
    }
    // SAFETY: every pointer read here belongs to the event, and the array's length is checked.
    unsafe {
        match RDKafkaErrorCode::from(native::rd_kafka_event_error(event)) {
            RDKafkaErrorCode::NoError => {}
            code => return Err(code),
        }
        let mut count = 0;
        let result = native::rd_kafka_event_DescribeTopics_result(event);
        let topics = native::rd_kafka_DescribeTopics_result_topics(result, &mut count);
        if count != 1 {
            return Err(RDKafkaErrorCode::BadMessage);
        }
        let error = native::rd_kafka_TopicDescription_error(*topics);
        if !error.is_null() {
            return Err(native::rd_kafka_error_code(error).into());
        }
        native::rd_kafka_TopicDescription_partitions(*topics, &mut count);
        let id = native::rd_kafka_TopicDescription_topic_id(*topics);
        let high = native::rd_kafka_Uuid_most_significant_bits(id) as u64;
        let low = native::rd_kafka_Uuid_least_significant_bits(id) as u64;
        Ok(Description { id: Uuid::from_u64_pair(high, low), partitions: count as i32 })
    }
}
