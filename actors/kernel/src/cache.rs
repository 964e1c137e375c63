//! Fetching memory into the CPU's cache before it is needed. None of these functions waits for the memory or reads it,
//! so an address need not be valid.

const LINE: usize = 64;

/// Starts to fetch the cache line with that address.
#[inline(always)]
pub fn prefetch_line(address: *const u8) {
    // The library takes a slice and an index, which may lie past the slice's end.
    let origin: &[u8] = &[];
    prefetch_index::prefetch_index(origin, address.addr().wrapping_sub(origin.as_ptr().addr()));
}

/// Starts to fetch `count` values.
#[inline(always)]
pub fn prefetch<T>(first: *const T, count: usize) {
    let (start, bytes) = (first.cast::<u8>(), count * size_of::<T>());
    (0..bytes).step_by(LINE).for_each(|offset| prefetch_line(start.wrapping_add(offset)));
    // Values that do not begin at the start of a line can reach into one more.
    if bytes.saturating_sub(1) % LINE >= align_of::<T>() {
        prefetch_line(start.wrapping_add(bytes - 1));
    }
}

/// Starts to fetch an item of a list.
#[inline(always)]
pub fn prefetch_item<T>(list: &[T], index: usize) {
    prefetch(list.as_ptr().wrapping_add(index), 1);
}
