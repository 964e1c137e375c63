//! The journal as a chain of segments: reading along it, and adding to its end.

use crate::disk::Handle;
use crate::durable::{TempFile, copy_aside, set_aside};
use crate::error::{At, Cause, Error};
use crate::layout::{Layout, Listing};
use crate::watermark::{Reach, Watermark};
use crate::{FORMAT_VERSION, Position, segment};

/// The journal from some position to its end, or to the first damage or gap.
#[derive(Default)]
pub(crate) struct JournalScan {
    pub records: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
    pub end: End,
    /// The damage or the gap, if one stopped the reading.
    pub fault: Option<Error>,
}

/// Where the records that were read stop.
#[derive(Default)]
pub(crate) struct End {
    pub position: Position,
    /// `None` if no segment leads up to that position.
    tail: Option<Tail>,
}

impl End {
    /// The end of a journal that has no segment yet.
    pub fn at(position: Position) -> Self {
        Self { position, tail: None }
    }

    /// The format of the last segment that was read.
    pub fn version(&self) -> Option<u32> {
        self.tail.as_ref().map(|tail| tail.version)
    }
}

/// Where a segment's whole frames stop.
struct Tail {
    start: Position,
    version: u32,
    offset: u64,
    last_frame: Vec<u8>,
    has_bytes_after: bool,
}

/// Opens no segment that lies wholly before `from`.
pub(crate) fn read(layout: &Layout, listing: &Listing, from: Position) -> Result<JournalScan, Error> {
    let mut scan = JournalScan { end: End::at(from), ..JournalScan::default() };
    match read_segments(layout, listing, from, &mut scan) {
        Err(error) if error.is_damage() || matches!(error.cause, Cause::Gap(_)) => scan.fault = Some(error),
        outcome => outcome?,
    }
    Ok(scan)
}

fn read_segments(layout: &Layout, listing: &Listing, from: Position, scan: &mut JournalScan) -> Result<(), Error> {
    let gap = |at| Cause::Gap(at).at(&layout.journal());
    let first = listing.segments.iter().rposition(|&start| start <= from).ok_or_else(|| gap(from))?;
    let mut position = listing.segments[first];
    for &start in &listing.segments[first..] {
        let path = layout.segment(start);
        if start > position {
            return Err(gap(position));
        } else if start < position {
            return Err(Cause::Malformed("it overlaps the segment before it").at(&path));
        }
        let bytes = segment::FORMAT.read(&*layout.disk, &path)?;
        let segment = segment::decode_until_damage(start, &bytes).at(&path)?;
        let skipped = usize::try_from(from.saturating_sub(start)).unwrap_or(usize::MAX);
        scan.records.extend(segment.records.iter().skip(skipped).map(|record| record.to_vec()));
        position += segment.records.len() as u64;
        let has_bytes_after = segment.end < bytes.len();
        if start >= from || position > from {
            let (version, offset) = (segment::FORMAT.version(&bytes).at(&path)?, segment.end as u64);
            let last_frame = bytes[segment.last_frame..segment.end].to_vec();
            scan.end = End { position, tail: Some(Tail { start, version, offset, last_frame, has_bytes_after }) };
        }
        if let Some(damage) = segment.damage {
            return Err(damage.at(&path));
        }
        if has_bytes_after {
            if listing.segments.last() != Some(&start) {
                return Err(Cause::Checksum(segment.end).at(&path));
            }
            scan.warnings.push(format!(
                "{}: dropped a torn end of {} bytes at byte {}",
                path.display(),
                bytes.len() - segment.end,
                segment.end
            ));
        }
    }
    if position < from || listing.checkpoints.last() > listing.segments.last() {
        return Err(gap(position));
    }
    Ok(())
}

/// Renames everything past `end`, so that it is kept when the journal continues from `end` after a loss.
pub(crate) fn set_aside_rest(layout: &Layout, end: &End) -> Result<(), Error> {
    let first_unread = end.tail.as_ref().map_or(end.position, |tail| tail.start + 1);
    for &start in layout.list()?.segments.iter().rev().take_while(|&&start| start >= first_unread) {
        set_aside(&*layout.disk, &layout.segment(start))?;
    }
    match &end.tail {
        Some(tail) if tail.has_bytes_after => copy_aside(&*layout.disk, &layout.segment(tail.start)),
        _ => Ok(()),
    }
}

/// Checks a segment that is not the last, and so may have no torn end.
pub(crate) fn verify(layout: &Layout, start: Position) -> Result<(), Error> {
    let path = layout.segment(start);
    let bytes = segment::FORMAT.read(&*layout.disk, &path)?;
    match segment::decode(start, &bytes).at(&path)?.end {
        end if end < bytes.len() => Err(Cause::Checksum(end).at(&path)),
        _ => Ok(()),
    }
}

/// The journal's writing end. The file is durable up to `offset`, and contains only acknowledged frames up to there.
pub(crate) struct Writer {
    layout: Layout,
    file: Box<dyn Handle>,
    watermark: Watermark,
    start: Position,
    position: Position,
    offset: u64,
    owed: Option<PendingRepair>,
}

/// A repair that must be done before anything else is written.
#[derive(Clone, Copy, PartialEq)]
enum PendingRepair {
    /// Bytes of a refused frame may lie past `offset`.
    Rollback,
    /// The current segment must not grow, because a segment at `position` may exist, or because its format is an
    /// earlier one.
    Rotation,
}

impl Writer {
    /// Truncates any torn end, and makes everything that was read durable. Begins a new segment if there is none.
    pub fn resume(layout: &Layout, End { position, tail }: End) -> Result<Self, Error> {
        let Tail { start, version, offset, last_frame, .. } = match tail {
            Some(tail) => tail,
            None => {
                TempFile::write(&*layout.disk, &layout.segment(position), &segment::header(position))?.publish()?;
                let offset = segment::HEADER_BYTES as u64;
                Tail {
                    start: position,
                    version: FORMAT_VERSION,
                    offset,
                    last_frame: Vec::new(),
                    has_bytes_after: false,
                }
            }
        };
        let path = layout.segment(start);
        let mut file = layout.disk.open(&path).at(&path)?;
        file.truncate(offset).at(&path)?;
        // Write the last frame again. If its sync failed, it is only in the page cache, and no later sync would write
        // it.
        file.write_at(offset - last_frame.len() as u64, &last_frame).at(&path)?;
        file.sync().at(&path)?;
        let watermark = Watermark::create(layout, Reach { durable: position, needed: position })?;
        let owed = (version < FORMAT_VERSION).then_some(PendingRepair::Rotation);
        Ok(Self { layout: layout.clone(), file, watermark, start, position, offset, owed })
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn append(&mut self, records: &[Vec<u8>], is_expendable: bool) -> Result<(), Error> {
        self.settle()?;
        if records.is_empty() {
            return Ok(());
        }
        let path = self.layout.segment(self.start);
        if self.file.is_deleted().at(&path)? {
            return Err(Cause::Deleted.at(&path));
        }
        let frame = segment::frame(self.start, self.offset, records).at(&path)?;
        if let Err(error) = self.file.write_at(self.offset, &frame).and_then(|()| self.file.sync()) {
            self.owed = Some(PendingRepair::Rollback);
            // The first error is the one to report. If the rollback fails too, it stays pending.
            let _ = self.roll_back();
            return Err(error).at(&path);
        }
        self.offset += frame.len() as u64;
        let durable = self.position + records.len() as u64;
        self.watermark
            .advance(&self.layout, Reach { durable, needed: if is_expendable { self.position } else { durable } });
        self.position = durable;
        Ok(())
    }

    /// Makes a segment begin at the present position.
    pub fn rotate(&mut self) -> Result<(), Error> {
        self.settle()?;
        self.watermark.sync(&self.layout);
        if self.start == self.position { Ok(()) } else { self.begin_segment() }
    }

    fn settle(&mut self) -> Result<(), Error> {
        match self.owed {
            None => Ok(()),
            Some(PendingRepair::Rollback) => self.roll_back(),
            Some(PendingRepair::Rotation) => self.begin_segment(),
        }
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        let path = self.layout.segment(self.start);
        if let Err(error) = self.file.truncate(self.offset) {
            // Zero the frame's first byte, so that it reads as a torn end if the process crashes before the truncation.
            let _ = self.file.write_at(self.offset, &[0]).and_then(|()| self.file.sync());
            return Err(error).at(&path);
        }
        self.file.sync().at(&path)?;
        self.owed = None;
        Ok(())
    }

    fn begin_segment(&mut self) -> Result<(), Error> {
        let path = self.layout.segment(self.position);
        let temp_file = TempFile::write(&*self.layout.disk, &path, &segment::header(self.position))?;
        self.owed = Some(PendingRepair::Rotation);
        temp_file.publish()?;
        self.file = self.layout.disk.open(&path).at(&path)?;
        self.start = self.position;
        self.offset = segment::HEADER_BYTES as u64;
        self.owed = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.owed == Some(PendingRepair::Rollback) {
            // The last chance to keep a refused batch from being recovered.
            let _ = self.roll_back();
        }
    }
}
