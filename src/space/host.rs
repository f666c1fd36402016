//! Ordinary memory.

use std::{
    alloc::{self, Layout},
    mem::{ManuallyDrop, MaybeUninit},
    ptr::{self, NonNull},
};

use memmap2::MmapMut;

use super::{Allocation, Contents, HostSpace, MemSpace, Owner, Place, sealed};
use crate::{Error, Result};

/// The unit of scratch memory, which is reached only by pointer.
#[repr(align(64))]
pub(crate) struct CacheLine(#[expect(dead_code, reason = "only the size matters")] [u8; 64]);

/// Allocations of this size and more start on a cache line, but for copies.
const ALIGNED_FROM: usize = 1024;
const HUGE_PAGE: usize = 2 << 20;
/// Allocations of this size and more ask for huge pages. Zeros are then mapped, which touches none.
const LARGE_FROM: usize = 2 * HUGE_PAGE;
/// Below this size the allocator reuses freed memory, which is twice as fast as fresh pages.
const ALWAYS_MAPPED_FROM: usize = 32 << 20;

/// Ordinary, pageable memory. The default space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "HostSpace")]
pub struct Host;

impl Host {
    /// A vector of `len` places, allocated as the memory for a new copy of a view is.
    #[inline]
    pub(crate) fn unwritten_vec<T>(len: usize) -> Result<Vec<MaybeUninit<T>>> {
        let layout = Layout::array::<T>(len).map_err(|_| Error::SizeOverflow {
            extents: vec![len],
            element_size: size_of::<T>(),
        })?;
        let start = ManuallyDrop::new(on_heap(layout, Contents::Copy)?).start;
        // SAFETY: the global allocator gave this pointer for `len` elements, or it is aligned and they
        // take no room. Nothing else frees it, and the places need not be initialised.
        Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
    }
}

impl MemSpace for Host {
    type PreferredLayout = crate::LayoutRight;
}

impl HostSpace for Host {}

impl sealed::MemSpace for Host {
    type Side = Host;

    #[inline]
    fn place(&self) -> Place<'_> {
        Place::Host
    }

    #[inline]
    fn allocate(&self, layout: Layout, contents: Contents) -> Result<Allocation> {
        // Aligning takes longer than a small copy, and no vector could take the memory over.
        if contents == Contents::Copy || layout.size() < ALIGNED_FROM {
            return on_heap(layout, contents);
        }
        aligned(layout, contents)
    }
}

fn out_of_memory(layout: Layout) -> Error {
    Error::OutOfMemory { space: "host", bytes: layout.size() }
}

/// Memory that starts on a cache line or, if it is large, on a huge page.
fn aligned(layout: Layout, contents: Contents) -> Result<Allocation> {
    let to = |align| layout.align_to(align).map_err(|_| out_of_memory(layout));
    let mapped_from = if contents == Contents::Zeros { LARGE_FROM } else { ALWAYS_MAPPED_FROM };
    if !cfg!(any(unix, windows)) || layout.size() < mapped_from {
        return on_heap(to(align_of::<CacheLine>())?, contents);
    }
    let allocation = Allocation::realigned(to(HUGE_PAGE)?, 1, |bytes| {
        let mut map = MmapMut::map_anon(bytes).map_err(|_| out_of_memory(layout))?;
        // A system that gives huge pages unasked would also fill the room around the view.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::NoHugePage);
        Ok((map.as_mut_ptr(), Owner::Host(HostMemory::Mapped(map))))
    })?;
    prefer_huge_pages(allocation.start, layout.size());
    Ok(allocation)
}

#[inline(always)]
fn on_heap(layout: Layout, contents: Contents) -> Result<Allocation> {
    let start = match layout.size() {
        0 => ptr::without_provenance_mut(layout.align()),
        // SAFETY: the size is not zero.
        _ if contents == Contents::Zeros => unsafe { alloc::alloc_zeroed(layout) },
        // SAFETY: as above.
        _ => unsafe { alloc::alloc(layout) },
    };
    let heap = Heap { start: NonNull::new(start).ok_or_else(|| out_of_memory(layout))?, layout };
    prefer_huge_pages(start, layout.size());
    Ok(Allocation { start, owner: Owner::Host(HostMemory::Heap(heap)) })
}

/// A hint, refused where huge pages are off. With them a large copy takes far fewer page faults.
/// It covers only whole huge pages, since one byte in another would make all 2 MiB of that resident.
#[cfg(target_os = "linux")]
#[inline]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    if bytes >= LARGE_FROM {
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
        let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: this advice changes no contents, and the range lies in the allocation.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: *mut u8, _: usize) {}

pub(crate) enum HostMemory {
    Heap(Heap),
    Mapped(#[allow(dead_code, reason = "held only to be dropped")] MmapMut),
}

/// Memory from the global allocator, or none if the layout's size is zero.
pub(crate) struct Heap {
    start: NonNull<u8>,
    layout: Layout,
}

impl Drop for Heap {
    #[inline]
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: the global allocator gave this pointer for this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}

impl Owner {
    /// Gives up memory that a vector could own, whose first `len` elements start at `start`.
    ///
    /// # Safety
    ///
    /// Those elements are initialised.
    pub(crate) unsafe fn take_vec<T>(&mut self, start: *mut T, len: usize) -> Option<Vec<T>> {
        let Owner::Host(HostMemory::Heap(heap)) = self else { return None };
        let capacity = heap.layout.size().checked_div(size_of::<T>())?;
        if heap.start.as_ptr() != start.cast() || Layout::array::<T>(capacity) != Ok(heap.layout) {
            return None;
        }
        heap.layout = Layout::new::<()>();
        // SAFETY: the global allocator gave this pointer for this layout, and `heap` no longer frees it.
        Some(unsafe { Vec::from_raw_parts(start, len, capacity) })
    }
}

impl Allocation {
    /// Takes over a vector's memory.
    pub(crate) fn from_vec<T: Copy>(vec: Vec<T>) -> Allocation {
        let mut vec = ManuallyDrop::new(vec);
        let layout = Layout::array::<T>(vec.capacity()).expect("a vector's capacity has a layout");
        let start = NonNull::new(vec.as_mut_ptr().cast()).expect("a vector's pointer is not null");
        Allocation {
            start: start.as_ptr(),
            owner: Owner::Host(HostMemory::Heap(Heap { start, layout })),
        }
    }
}
