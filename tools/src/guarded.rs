//! Memory that touches a guard page, so that one byte too far is a fault.

use std::ops::Range;

use bytemuck::Pod;
use memmap2::MmapMut;

/// A whole number of pages, on any system.
const GUARD: usize = 64 << 10;

pub struct Guarded {
    map: MmapMut,
    bytes: Range<usize>,
}

impl Guarded {
    /// Zeros that end at a guard page, or else start at one.
    pub fn new(len: usize, at_end: bool) -> Guarded {
        let end = GUARD + len.next_multiple_of(GUARD);
        let map = MmapMut::map_anon(end + GUARD).unwrap();
        #[cfg(any(unix, windows))]
        for guard in [0, end] {
            let start = map[guard..].as_ptr();
            // SAFETY: these are whole pages of the map, to which no slice is handed out.
            unsafe { region::protect(start, GUARD, region::Protection::NONE) }.unwrap();
        }
        Guarded { map, bytes: if at_end { end - len..end } else { GUARD..GUARD + len } }
    }

    pub fn elements<T: Pod>(&mut self) -> &mut [T] {
        self.allow_only(Some(0..self.bytes.len()));
        bytemuck::cast_slice_mut(&mut self.map[self.bytes.clone()])
    }

    /// Under `.ci/fuzz`, AddressSanitizer reports any access outside `ranges` until the next call.
    pub fn allow_only(&mut self, ranges: impl IntoIterator<Item = Range<usize>>) -> *mut u8 {
        let start = self.map.as_mut_ptr().wrapping_add(self.bytes.start);
        #[cfg(fuzzing)]
        {
            unsafe extern "C" {
                safe fn __asan_poison_memory_region(start: *mut u8, len: usize);
                safe fn __asan_unpoison_memory_region(start: *mut u8, len: usize);
            }
            __asan_poison_memory_region(start, self.bytes.len());
            for range in ranges {
                __asan_unpoison_memory_region(start.wrapping_add(range.start), range.len());
            }
        }
        #[cfg(not(fuzzing))]
        drop(ranges);
        start
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // The next map may get these addresses.
        self.elements::<u8>();
    }
}
