//! What a leader writes to the world's journal stream, and how a follower turns that back into records.
//!
//! A message is a [`Header`] as one line of JSON, and then a body. Every header describes the whole state of the
//! stream, so the last message alone tells a new process who leads, and where to begin reading.

use serde::{Deserialize, Serialize};

use super::past::{Lineage, Past};

/// How far a history has got. Of two copies of one world, the copy with the greater value is the newer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Progress {
    /// Each leader has a higher term than the leader before it.
    pub term: u64,
    /// The number of journal records.
    pub position: u64,
    /// A folder has gone on from here without `cluster.standby`. The records that it wrote then are not counted, so
    /// they never outrank a leader's.
    pub ran_alone: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// A random number that tells this world from any other world of the same name.
    pub world_id: u64,
    /// Includes the record that this message completes.
    pub progress: Progress,
    /// A random number that tells this term from any other, even if NATS has lost the terms' numbers.
    pub term_id: u64,
    pub past: Past,
    /// The leader's URL.
    pub address: String,
    /// The format version of the leader's release.
    pub format: u32,
    /// The tick of the last record.
    pub tick: u64,
    pub base: Base,
    /// Set once the leader has written its last record.
    pub resignation: Option<Resignation>,
    pub kind: Kind,
}

impl Header {
    pub fn lineage(&self) -> Lineage<'_> {
        Lineage { past: &self.past, end: (self.term_id, self.progress.position) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Resignation {
    /// Another process is to take over.
    HandOver,
    /// A script has called `world.stop` with this status, so the followers end too.
    WorldStopped(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Heartbeat,
    /// Begins a term that continues from the message before it.
    Takeover,
    /// Begins a term whose history came from the leader's folder. Earlier messages no longer count.
    Fill,
    /// The body is a part of a record that is too large for one message.
    Part,
    /// The body is a record, or its last part.
    Record {
        precedes_checkpoint: bool,
    },
    /// The body is a record of the file `sessions.key`.
    Revocation,
    Save {
        name: String,
        save: StoredSave,
    },
}

/// An object in the world's object store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    /// What NATS files the object's chunks under.
    pub nuid: String,
}

/// A named save in the object store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSave {
    pub object: Object,
    /// The checksum with which the file ends.
    pub checksum: u64,
}

/// Where a process with an empty folder starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub checkpoint: Object,
    /// The checkpoint's position and format version.
    pub position: u64,
    pub format: u32,
    /// The world's hash at the checkpoint. A checkpoint that came from a folder has none.
    pub hash: Option<String>,
    /// Records that follow the checkpoint, and that were never in the stream.
    pub records: Option<Object>,
    /// The session key, and the list of named saves.
    pub attachments: Object,
    /// The term in which the base was stored.
    pub term_id: u64,
    /// The first message that follows the checkpoint and `records`.
    pub next_sequence: u64,
}

impl Base {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        [&self.checkpoint, &self.attachments].into_iter().chain(&self.records)
    }
}

#[derive(Clone, Debug)]
pub struct Message {
    pub sequence: u64,
    pub header: Header,
    pub body: Vec<u8>,
}

pub fn encode(head: &impl Serialize, body: &[u8]) -> Vec<u8> {
    [&serde_json::to_vec(head).expect("a header has only strings for keys"), &b"\n"[..], body].concat()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let end = memchr::memchr(b'\n', bytes)?;
    Some((serde_json::from_slice(&bytes[..end]).ok()?, &bytes[end + 1..]))
}

/// Each record as a 4-byte length and its bytes.
pub fn join_records(records: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for record in records {
        bytes.extend((record.len() as u32).to_le_bytes());
        bytes.extend(record);
    }
    bytes
}

pub fn split_records(mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let (record, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        records.push(record.to_vec());
        bytes = rest;
    }
    Some(records)
}

/// What a message adds to the world.
#[derive(Debug, PartialEq)]
pub enum Item {
    /// `is_checkpoint` says that the leader took a checkpoint after this record, and went on leading.
    Record {
        bytes: Vec<u8>,
        is_checkpoint: bool,
    },
    Revocation(Vec<u8>),
    Save(String, StoredSave),
}

/// Reads consecutive messages, and checks that they belong to one history.
pub struct Reader {
    /// Of the last message that was read.
    pub sequence: u64,
    pub position: u64,
    /// `None` before the first message.
    term_id: Option<u64>,
    parts: Vec<u8>,
}

impl Reader {
    /// `position` is the number of records before the base's first message.
    pub fn new(base: &Base, position: u64) -> Self {
        Self { sequence: base.next_sequence.saturating_sub(1), position, term_id: None, parts: Vec::new() }
    }

    /// Fails unless `last` is the message up to which this reader has read, and ties the reader to its term.
    pub fn arrive_at(&mut self, last: &Message) -> Result<(), Gap> {
        let term_id = *self.term_id.get_or_insert(last.header.term_id);
        let theirs = (last.sequence, last.header.progress.position, last.header.term_id);
        if (self.sequence, self.position, term_id) == theirs { Ok(()) } else { Err(Gap) }
    }

    pub fn take(&mut self, Message { sequence, header, body }: Message) -> Result<Option<Item>, Gap> {
        let takes_over_from =
            |term_id| header.kind == Kind::Takeover && header.past.previous() == Some((term_id, self.position));
        let continues = self.term_id.is_none_or(|term_id| term_id == header.term_id || takes_over_from(term_id));
        let position = self.position + u64::from(matches!(header.kind, Kind::Record { .. }));
        if !continues
            || header.kind == Kind::Fill
            || (sequence, header.progress.position) != (self.sequence + 1, position)
        {
            return Err(Gap);
        }
        (self.sequence, self.position, self.term_id) = (sequence, position, Some(header.term_id));
        Ok(match header.kind {
            Kind::Heartbeat => None,
            // The previous leader never finished the record, so it never acknowledged it.
            Kind::Takeover | Kind::Fill => {
                self.parts.clear();
                None
            }
            Kind::Part => {
                self.parts.extend(body);
                None
            }
            Kind::Record { precedes_checkpoint } => {
                self.parts.extend(body);
                let is_checkpoint = precedes_checkpoint && header.resignation.is_none();
                Some(Item::Record { bytes: std::mem::take(&mut self.parts), is_checkpoint })
            }
            Kind::Revocation => Some(Item::Revocation(body)),
            Kind::Save { name, save } => Some(Item::Save(name, save)),
        })
    }
}

/// The stream does not continue the history that has been read from it.
#[derive(Debug, PartialEq)]
pub struct Gap;

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: Kind = Kind::Record { precedes_checkpoint: false };

    fn message(sequence: u64, term_id: u64, position: u64, kind: Kind, body: &str) -> Message {
        let (progress, past) = (Progress { position, ..Progress::default() }, Past::default().after((1, position)));
        Message { sequence, header: Header { progress, term_id, past, kind, ..Header::default() }, body: body.into() }
    }

    fn reader_in_the_middle_of_a_record() -> Reader {
        let mut reader = Reader::new(&Base { next_sequence: 5, ..Base::default() }, 10);
        assert_eq!(reader.take(message(5, 1, 10, Kind::Part, "first ")), Ok(None));
        reader
    }

    fn record(text: &str) -> Result<Option<Item>, Gap> {
        Ok(Some(Item::Record { bytes: text.into(), is_checkpoint: false }))
    }

    #[test]
    fn parts_are_joined() {
        assert_eq!(reader_in_the_middle_of_a_record().take(message(6, 1, 11, RECORD, "last")), record("first last"));
    }

    #[test]
    fn record_that_a_dead_leader_left_unfinished_is_dropped() {
        let mut reader = reader_in_the_middle_of_a_record();
        assert_eq!(reader.take(message(6, 2, 10, Kind::Takeover, "")), Ok(None));
        assert_eq!(reader.take(message(7, 2, 11, RECORD, "other")), record("other"));
    }

    #[test]
    fn message_of_another_history_is_a_gap() {
        let mut from_another_term = message(6, 3, 10, Kind::Takeover, "");
        from_another_term.header.past = Past::default().after((2, 10));
        let strangers = [
            message(7, 1, 11, RECORD, "a message is missing"),
            message(6, 1, 12, RECORD, "a record is missing"),
            message(6, 2, 11, RECORD, "its leader never took over"),
            message(6, 2, 10, Kind::Fill, ""),
            from_another_term,
        ];
        for stranger in strangers {
            assert_eq!(reader_in_the_middle_of_a_record().take(stranger.clone()), Err(Gap), "{stranger:?}");
        }
    }

    #[test]
    fn records_that_are_cut_short_are_refused() {
        let records = vec![b"one".to_vec(), Vec::new(), b"three".to_vec()];
        let bytes = join_records(&records);
        assert_eq!(split_records(&bytes), Some(records));
        assert_eq!(split_records(&bytes[..bytes.len() - 1]), None);
    }
}
