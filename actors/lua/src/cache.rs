//! Fetching an actor's memory ahead of its turn. In a large world a turn would spend most of its time waiting for it.

use greenroom_kernel::{prefetch, prefetch_line};

use crate::Lua;
use crate::layout::Trail;

/// A main thread, and the part of the global state after it that every turn reads.
const STATE_BYTES: usize = 512;

/// What a turn is likely to do.
#[derive(Clone, Copy, Default)]
pub struct PrefetchHint {
    pub starts_a_task: bool,
    pub resumes_a_task: bool,
}

impl Lua {
    #[inline(always)]
    fn for_trails(&self, hint: PrefetchHint, mut each: impl FnMut(*const Trail)) {
        // SAFETY: `home` lives as long as `self`.
        let first = unsafe { &raw const (*self.home).vm.trails }.cast::<Trail>();
        if hint.starts_a_task {
            each(first);
        }
        if hint.resumes_a_task {
            each(first.wrapping_add(1));
        }
    }

    /// Fetches what can be found without reading any of the state.
    #[inline]
    pub fn prefetch_state(&self, hint: PrefetchHint) {
        prefetch(self.home.cast::<[u64; 14]>(), 1);
        prefetch(self.state.cast::<u8>(), STATE_BYTES);
        self.for_trails(hint, |trail| prefetch(trail, 1));
    }

    /// Fetches the objects that such turns have used before. It reads what [`Self::prefetch_state`] fetches.
    #[inline]
    pub fn prefetch_heap(&self, hint: PrefetchHint) {
        self.for_trails(hint, |trail| {
            // SAFETY: no Lua code is running that could change it.
            let Trail { count, lines, .. } = unsafe { &*trail };
            let fetch = |&line: &i32| prefetch_line(self.home.cast::<u64>().wrapping_offset(line as isize).cast());
            let (eights, rest) = lines[..lines.len().min(usize::from(*count))].as_chunks::<8>();
            eights.iter().for_each(|lines| lines.iter().for_each(fetch));
            rest.iter().for_each(fetch);
        });
    }
}
