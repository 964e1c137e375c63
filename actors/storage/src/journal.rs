//! The journal as a chain of segments: reading along it, and adding to its end.

use crate::Position;
use crate::disk::Handle;
use crate::durable::Draft;
use crate::error::{At, Cause, Error};
use crate::layout::{Layout, Listing};
use crate::segment;

/// The journal from some position to its end.
pub(crate) struct Reading {
    pub records: Vec<Vec<u8>>,
    pub warnings: Vec<String>,
    pub end: End,
}

/// Where the last segment's whole frames stop.
#[derive(Default)]
pub(crate) struct End {
    start: Position,
    position: Position,
    offset: u64,
    last_frame: Vec<u8>,
}

/// Opens no segment that lies wholly before `from`.
pub(crate) fn read(layout: &Layout, listing: &Listing, from: Position) -> Result<Reading, Error> {
    let gap = |at| Cause::Gap(at).at(&layout.journal());
    let first = listing.segments.iter().rposition(|&start| start <= from).ok_or_else(|| gap(from))?;
    let mut reading = Reading { records: Vec::new(), warnings: Vec::new(), end: End::default() };
    let mut position = listing.segments[first];
    for &start in &listing.segments[first..] {
        let path = layout.segment(start);
        if start > position {
            return Err(gap(position));
        } else if start < position {
            return Err(Cause::Malformed("it overlaps the segment before it").at(&path));
        }
        let bytes = segment::FORMAT.read(&*layout.disk, &path)?;
        let segment = segment::decode(start, &bytes).at(&path)?;
        let skipped = usize::try_from(from.saturating_sub(start)).unwrap_or(usize::MAX);
        reading.records.extend(segment.records.iter().skip(skipped).map(|record| record.to_vec()));
        position += segment.records.len() as u64;
        let is_last = listing.segments.last() == Some(&start);
        if segment.end < bytes.len() {
            if !is_last {
                return Err(Cause::Checksum(segment.end).at(&path));
            }
            reading.warnings.push(format!(
                "{}: dropped a torn end of {} bytes at byte {}",
                path.display(),
                bytes.len() - segment.end,
                segment.end
            ));
        }
        if is_last {
            let last_frame = bytes[segment.last_frame..segment.end].to_vec();
            reading.end = End { start, position, offset: segment.end as u64, last_frame };
        }
    }
    if position < from || listing.checkpoints.last() > listing.segments.last() {
        return Err(gap(position));
    }
    Ok(reading)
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

/// The writing end. Its file is durable up to `offset`, and holds only acknowledged frames there.
pub(crate) struct Writer {
    layout: Layout,
    file: Box<dyn Handle>,
    start: Position,
    position: Position,
    offset: u64,
    owed: Option<Debt>,
}

/// What must be done before anything else is written.
#[derive(Clone, Copy, PartialEq)]
enum Debt {
    /// Bytes of a refused frame may lie past `offset`.
    Rollback,
    /// A segment at `position` may exist, so the present one must not grow.
    Rotation,
}

impl Writer {
    /// Begins the journal of a new folder.
    pub fn create(layout: &Layout) -> Result<Self, Error> {
        Draft::write(&*layout.disk, &layout.segment(0), &segment::header(0))?.publish()?;
        Self::resume(layout, End { offset: segment::HEADER_BYTES as u64, ..End::default() })
    }

    /// Cuts any torn end, and makes durable all that was read.
    pub fn resume(layout: &Layout, end: End) -> Result<Self, Error> {
        let path = layout.segment(end.start);
        let mut file = layout.disk.open(&path).at(&path)?;
        file.truncate(end.offset).at(&path)?;
        // If its sync failed, the last frame is in the cache alone, and no later sync writes it.
        file.write_at(end.offset - end.last_frame.len() as u64, &end.last_frame).at(&path)?;
        file.sync().at(&path)?;
        Ok(Self {
            layout: layout.clone(),
            file,
            start: end.start,
            position: end.position,
            offset: end.offset,
            owed: None,
        })
    }

    pub fn position(&self) -> Position {
        self.position
    }

    pub fn append(&mut self, records: &[Vec<u8>]) -> Result<(), Error> {
        self.settle()?;
        if records.is_empty() {
            return Ok(());
        }
        let path = self.layout.segment(self.start);
        let frame = segment::frame(self.start, self.offset, records).at(&path)?;
        if let Err(error) = self.file.write_at(self.offset, &frame).and_then(|()| self.file.sync()) {
            self.owed = Some(Debt::Rollback);
            // The first failure is the one to report; a second leaves the debt standing.
            let _ = self.roll_back();
            return Err(error).at(&path);
        }
        self.offset += frame.len() as u64;
        self.position += records.len() as u64;
        Ok(())
    }

    /// Makes a segment begin at the present position.
    pub fn rotate(&mut self) -> Result<(), Error> {
        self.settle()?;
        if self.start == self.position { Ok(()) } else { self.begin_segment() }
    }

    fn settle(&mut self) -> Result<(), Error> {
        match self.owed {
            None => Ok(()),
            Some(Debt::Rollback) => self.roll_back(),
            Some(Debt::Rotation) => self.begin_segment(),
        }
    }

    fn roll_back(&mut self) -> Result<(), Error> {
        let path = self.layout.segment(self.start);
        if let Err(error) = self.file.truncate(self.offset) {
            // A frame that begins with a zero reads as a torn end, should a crash come first.
            let _ = self.file.write_at(self.offset, &[0]).and_then(|()| self.file.sync());
            return Err(error).at(&path);
        }
        self.file.sync().at(&path)?;
        self.owed = None;
        Ok(())
    }

    fn begin_segment(&mut self) -> Result<(), Error> {
        let path = self.layout.segment(self.position);
        let draft = Draft::write(&*self.layout.disk, &path, &segment::header(self.position))?;
        self.owed = Some(Debt::Rotation);
        draft.publish()?;
        self.file = self.layout.disk.open(&path).at(&path)?;
        self.start = self.position;
        self.offset = segment::HEADER_BYTES as u64;
        self.owed = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.owed == Some(Debt::Rollback) {
            // The last chance to keep a refused batch from being recovered.
            let _ = self.roll_back();
        }
    }
}
