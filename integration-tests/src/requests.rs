//! The requests that rdkafka lacks: those that move a partition's leader, and that for a quota.
//!
//! Their answers are not decoded: the caller looks for the effect.

use std::io::{Read, Result, Write};
use std::net::TcpStream;
use std::time::Duration;

const TIMEOUT_MS: i32 = 5000;
const NO_TAGS: u8 = 0;

/// `AlterPartitionReassignments`, version 0. Its lengths are one more than they count.
pub fn reassign(server: &str, topic: &str, partition: i32, replicas: &[i32]) -> Result<()> {
    let length = |count: usize| i8::try_from(count + 1).expect("a length of one byte") as u8;
    let mut body = vec![NO_TAGS];
    body.extend(TIMEOUT_MS.to_be_bytes());
    body.extend([length(1), length(topic.len())]);
    body.extend(topic.as_bytes());
    body.push(length(1));
    body.extend(partition.to_be_bytes());
    body.push(length(replicas.len()));
    body.extend(replicas.iter().flat_map(|id| id.to_be_bytes()));
    body.extend([NO_TAGS; 3]);
    request(server, 45, &body)
}

/// `ElectLeaders`, version 0.
pub fn elect_preferred(server: &str, topic: &str, partition: i32) -> Result<()> {
    let mut body = Vec::from(1_i32.to_be_bytes());
    body.extend((topic.len() as i16).to_be_bytes());
    body.extend(topic.as_bytes());
    body.extend([1, partition, TIMEOUT_MS].map(i32::to_be_bytes).as_flattened());
    request(server, 43, &body)
}

/// `AlterClientQuotas`, version 0.
pub fn set_produce_quota(server: &str, client_id: &str, bytes_a_second: f64) -> Result<()> {
    let text = |text: &str| [&(text.len() as i16).to_be_bytes()[..], text.as_bytes()].concat();
    let one = || 1_i32.to_be_bytes().to_vec();
    let entity = [one(), one(), text("client-id"), text(client_id)];
    // The two flags are `remove` and `validate_only`.
    let change =
        [one(), text("producer_byte_rate"), bytes_a_second.to_be_bytes().into(), vec![0, 0]];
    request(server, 49, &[entity, change].concat().concat())
}

fn request(server: &str, api_key: i16, body: &[u8]) -> Result<()> {
    // The version, the correlation id and the length of the client's id are all zero.
    let message = [&api_key.to_be_bytes()[..], &[0; 8], body].concat();
    let mut connection = TcpStream::connect(server)?;
    connection.set_read_timeout(Some(Duration::from_millis(TIMEOUT_MS as u64)))?;
    connection.write_all(&[&(message.len() as i32).to_be_bytes()[..], &message].concat())?;
    connection.read_exact(&mut [0; 4])
}
