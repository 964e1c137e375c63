//! No limit counts the spare room of a list. A crowd that passes through many lists must not leave room in each.

/// Whether a list should give its spare room back.
#[inline]
pub(crate) fn is_mostly_spare(len: usize, capacity: usize) -> bool {
    len < capacity / 4
}
