//! Receives packets from the world's JetStream stream. A packet is acknowledged, to NATS and to its sender, only once
//! it is on disk.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use futures_util::StreamExt;
use greenroom_engine::TransportEvent;

use super::Bridge;
use super::connection::{Connection, ConnectionError, json, open_stream};
use super::sending::PartHeader;

pub const CONSUMER: &str = "world";
/// The stream drops older messages. Their sender still has them.
const STREAM_AGE: Duration = Duration::from_secs(300);
/// The stream's size, if the account requires a limit: twice what one sender may have in flight.
const STREAM_BYTES: i64 = 16 << 20;
const BATCH_MESSAGES: usize = 64;

/// The parts of a packet that have arrived so far.
struct PartialPacket {
    process: u64,
    number: u64,
    parts: usize,
    bytes: Vec<u8>,
}

fn split(message: &[u8]) -> Option<(PartHeader, &[u8])> {
    let end = message.iter().position(|&byte| byte == b'\n')?;
    Some((serde_json::from_slice(&message[..end]).ok()?, &message[end + 1..]))
}

impl Bridge {
    /// Creates a new consumer, which immediately gets the messages that an earlier process took and never acknowledged.
    pub(super) async fn open_inbox(&self, connection: &Connection) -> Result<pull::Stream, ConnectionError> {
        let config = stream::Config {
            name: self.names.stream(&self.name),
            subjects: vec![self.names.mail(&self.name)],
            retention: RetentionPolicy::WorkQueue,
            max_age: STREAM_AGE,
            discard: DiscardPolicy::New,
            num_replicas: connection.replicas,
            ..Default::default()
        };
        let stream = open_stream(&connection.jetstream, config, STREAM_BYTES).await?;
        // This fails the first time, when there is no consumer yet.
        drop(stream.delete_consumer(CONSUMER).await);
        let consumer =
            stream.create_consumer(pull::Config { durable_name: Some(CONSUMER.into()), ..Default::default() });
        let (consumer, beat) = (consumer.await?, Duration::from_secs(5));
        Ok(consumer.stream().max_messages_per_batch(BATCH_MESSAGES).heartbeat(beat).messages().await?)
    }

    /// Adds one part. If that completes the next packet in sequence, hands the packet to the engine.
    fn take_part(&self, message: &[u8], partials: &mut BTreeMap<String, PartialPacket>) -> Option<PartHeader> {
        let (label @ PartHeader { incarnation, process, first, number, .. }, bytes) =
            split(message).filter(|(label, _)| label.to == self.incarnation())?;
        let mut peers = self.peers.borrow_mut();
        let known = peers.known.get_mut(&label.world).filter(|known| known.has_compared && known.process == process)?;
        let stored = self.cluster_status().links.get(&label.world).map_or(0, |link| link.received.of(incarnation));
        let due = known.taken.max(stored).saturating_add(1).max(first);
        if number != due {
            self.metrics.repeats.inc_by((number < due && label.part == 0).into());
            return None;
        }
        let is_next =
            |partial: &PartialPacket| (partial.process, partial.number, partial.parts) == (process, number, label.part);
        let mut partial = match label.part {
            0 => PartialPacket { process, number, parts: 0, bytes: Vec::new() },
            _ if partials.get(&label.world).is_some_and(is_next) => partials.remove(&label.world)?,
            // The stream was full and refused an earlier part. The sender will repeat both parts.
            _ => return None,
        };
        partial.bytes.extend(bytes);
        partial.parts += 1;
        if partial.parts < label.parts {
            partials.insert(label.world, partial);
            return None;
        }
        known.taken = number;
        self.engine.submit_transport_event(TransportEvent::Packet {
            world: label.world.clone(),
            incarnation,
            first,
            number,
            bytes: partial.bytes,
        });
        Some(label)
    }

    pub(super) async fn receive(
        &self,
        connection: &Connection,
        mut inbox: pull::Stream,
    ) -> Result<Infallible, ConnectionError> {
        let (mut changes, mut partials, mut unstored) = (self.cluster_status.clone(), BTreeMap::new(), Vec::new());
        let failed = |error| ConnectionError::Away(format!("cannot acknowledge a packet: {error}"));
        loop {
            tokio::select! {
                message = inbox.next() => {
                    let message = message.ok_or_else(|| ConnectionError::Away("the world's stream has gone".into()))??;
                    let (message, acker) = message.split();
                    match self.take_part(&message.payload, &mut partials) {
                        Some(label) => unstored.push((label, acker)),
                        None => acker.ack().await.map_err(failed)?,
                    }
                }
                Ok(()) = changes.changed() => {
                    let (cluster_status, mut senders) = (changes.borrow_and_update().clone(), Vec::new());
                    let is_stored = |label: &PartHeader| {
                        let has_ended = self.peers.borrow().known.get(&label.world).is_none_or(|now| now.incarnation != label.incarnation);
                        let link = cluster_status.links.get(&label.world).filter(|link| link.incarnation == label.incarnation);
                        has_ended || link.is_some_and(|link| link.received.of(link.incarnation) >= label.number)
                    };
                    for (label, acker) in unstored.extract_if(.., |(label, _)| is_stored(label)).collect::<Vec<_>>() {
                        acker.ack().await.map_err(failed)?;
                        if !senders.contains(&label.world) {
                            let receipt = json(&self.ack_for(&label.world));
                            connection.client.publish(self.names.receipts(&label.world), receipt.into()).await?;
                            senders.push(label.world);
                        }
                    }
                }
            }
        }
    }
}
