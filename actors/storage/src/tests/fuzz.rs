//! Both readers under mutation. Inputs are small and counted, so time and memory are bounded by
//! the readers' own caps.

use greenroom_kernel::Random;
use xxhash_rust::xxh3::xxh3_64;

use super::{below, blobs, one_in};
use crate::error::Cause;
use crate::{save, segment};

fn mutate(random: &mut Random, bytes: &mut Vec<u8>) {
    for _ in 0..1 + below(random, 3) {
        let reach = if one_in(random, 2) { bytes.len().min(24) } else { bytes.len() };
        let at = below(random, reach + 1);
        match below(random, 5) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, random.bits() as u8),
            2 => {
                let number = [0, 1, 1 << 23, u64::from(u32::MAX), 1 << 40, u64::MAX][below(random, 6)];
                bytes[at..].iter_mut().zip(number.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            }
            _ if at < bytes.len() => bytes[at] ^= 1 << below(random, 8),
            _ => {}
        }
    }
}

/// A save around any stream, with its lengths and checksum valid.
fn forge_save(count: u64, stream: &[u8]) -> Vec<u8> {
    let mut bytes = save::FORMAT.preamble();
    for number in [(save::HEADER_BYTES + stream.len() + 8) as u64, stream.len() as u64, count] {
        bytes.extend(number.to_le_bytes());
    }
    bytes.extend(stream);
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

fn compress(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

fn plain(sections: &[Vec<u8>]) -> Vec<u8> {
    sections.iter().flat_map(|section| [&(section.len() as u64).to_le_bytes()[..], section].concat()).collect()
}

#[test]
fn mutated_save_with_a_valid_checksum_loads_whole_or_is_refused() {
    let (mut loaded, mut refused) = (0, 0);
    for seed in 0..9000 {
        let random = &mut Random::new(seed, 0);
        let sections = blobs(random);
        let count = sections.len() as u64;
        let (mut inner, mut stream) = (plain(&sections), None);
        let bytes = match seed % 3 {
            0 => {
                mutate(random, &mut inner);
                forge_save(count, stream.insert(compress(&inner)))
            }
            1 => {
                let stream = stream.insert(compress(&inner));
                mutate(random, stream);
                forge_save(count, stream)
            }
            _ => {
                let mut bytes = save::encode(&sections).unwrap();
                bytes.truncate(bytes.len() - 8);
                let mut rest = bytes.split_off(below(random, save::HEADER_BYTES));
                mutate(random, &mut rest);
                bytes.extend(rest);
                bytes.extend(xxh3_64(&bytes).to_le_bytes());
                bytes
            }
        };
        match save::decode(&bytes) {
            Ok(save) => {
                loaded += 1;
                if let Some(stream) = stream {
                    assert_eq!(plain(&save.sections), zstd::decode_all(&stream[..]).unwrap(), "seed {seed}");
                }
            }
            Err(_) => refused += 1,
        }
    }
    assert!(loaded > 500 && refused > 500, "{loaded} loaded, {refused} refused");
}

#[test]
fn small_save_cannot_claim_much_memory() {
    let one_huge = forge_save(1, &compress(&plain(&[vec![0; 64 << 20]])));
    let many_empty = forge_save(u64::MAX, &compress(&vec![0; 16 << 20]));
    for bomb in [one_huge, many_empty] {
        assert!(matches!(save::decode(&bomb), Err(Cause::TooLarge(limit)) if limit < 24 << 20));
    }
}

#[test]
fn save_with_any_bit_flipped_or_any_end_cut_is_refused() {
    let bytes = save::encode(&[b"guard".to_vec(), vec![], vec![7; 300]]).unwrap();
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(save::decode(&flipped).is_err(), "bit {bit}");
        assert!(matches!(save::decode(&bytes[..bit / 8]), Err(Cause::Truncated(_))));
    }
}

const START: u64 = 7;

/// A segment, and where each of its frames ends.
fn segment_of(batches: &[Vec<Vec<u8>>]) -> (Vec<u8>, Vec<usize>) {
    let (mut bytes, mut ends) = (segment::header(START), Vec::new());
    for batch in batches {
        bytes.extend(segment::frame(START, bytes.len() as u64, batch).unwrap());
        ends.push(bytes.len());
    }
    (bytes, ends)
}

#[test]
fn mutated_frame_with_valid_checksums_loads_whole_or_is_refused() {
    let (mut loaded, mut refused) = (0, 0);
    for seed in 0..9000 {
        let random = &mut Random::new(seed, 0);
        let mut frame = segment::frame(START, 0, &blobs(random)).unwrap();
        let mut body = frame.split_off(segment::FRAME_HEADER_BYTES);
        mutate(random, &mut body);
        frame.extend(&body);
        segment::seal(START, segment::HEADER_BYTES as u64, &mut frame);
        let bytes = [segment::header(START), frame].concat();
        match segment::decode(START, &bytes) {
            Ok(segment) => {
                loaded += 1;
                let records = segment.records.iter().map(|record| record.to_vec()).collect();
                assert_eq!(segment_of(&[records]).0, bytes, "seed {seed}");
            }
            Err(_) => refused += 1,
        }
    }
    assert!(loaded > 500 && refused > 500, "{loaded} loaded, {refused} refused");
}

#[test]
fn frame_that_declares_a_huge_body_is_only_short() {
    for length in [1 << 40, u64::MAX - 35, u64::MAX] {
        let (mut bytes, _) = segment_of(&[vec![b"one".to_vec()]]);
        let frame = &mut bytes[segment::HEADER_BYTES..];
        frame[12..20].copy_from_slice(&length.to_le_bytes());
        let checksum = xxhash_rust::xxh3::xxh3_64_with_seed(&frame[..28], START);
        frame[28..36].copy_from_slice(&checksum.to_le_bytes());
        assert!(segment::decode(START, &bytes).unwrap().records.is_empty());
    }
}

#[test]
fn mutated_segment_yields_only_its_first_batches() {
    for seed in 0..4000 {
        let random = &mut Random::new(seed, 0);
        let batches = [blobs(random), blobs(random), blobs(random)];
        let (mut bytes, _) = segment_of(&batches);
        let kept = below(random, bytes.len());
        let mut rest = bytes.split_off(kept);
        mutate(random, &mut rest);
        bytes.extend(rest);
        if let Ok(segment) = segment::decode(START, &bytes) {
            assert!((0..=3).any(|count| batches[..count].concat() == segment.records), "seed {seed}");
        }
    }
}

fn three_batches() -> [Vec<Vec<u8>>; 3] {
    [vec![vec![1; 420], vec![]], vec![vec![2; 30]], vec![vec![3; 600], vec![0; 9]]]
}

#[test]
fn flipped_bit_never_passes_for_a_torn_end() {
    let (bytes, _) = segment_of(&three_batches());
    for tail in [&[][..], &[0; 700], b"GRF"] {
        for bit in 0..bytes.len() * 8 {
            let mut flipped = [&bytes, tail].concat();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(segment::decode(START, &flipped).is_err(), "bit {bit}");
        }
    }
}

#[test]
fn short_or_zero_filled_end_drops_only_its_batch() {
    let batches = three_batches();
    let (bytes, ends) = segment_of(&batches);
    for cut in segment::HEADER_BYTES..bytes.len() {
        let whole = batches[..ends.partition_point(|&end| end <= cut)].concat();
        for length in [cut, bytes.len(), 4096] {
            let mut torn = bytes[..cut].to_vec();
            torn.resize(length, 0);
            assert_eq!(segment::decode(START, &torn).unwrap().records, whole, "cut {cut}");
        }
    }
}

#[test]
fn hole_before_a_good_frame_is_damage() {
    let (mut bytes, ends) = segment_of(&three_batches());
    bytes[ends[0]..ends[1]].fill(0);
    assert!(matches!(segment::decode(START, &bytes), Err(Cause::Checksum(at)) if at == ends[0]));
}
