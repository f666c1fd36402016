//! Many copies as one piece of work: one threaded pass on the host, or one launch on a GPU.
//!
//! A [`Batch`] lists plans, and names the two sides of each by their places in a list of memories
//! that each run supplies. To pack the 26 ghost regions of a field, that list is the buffer and the
//! field, and all 26 plans go from memory 1 to memory 0, each with an origin of its own.
//!
//! A copy that is large enough to keep the machine busy goes *alone*, through [`copy`], whose
//! kernels are faster at that size.

#[cfg(feature = "cuda")]
mod device;
#[cfg(feature = "cuda")]
pub(super) mod fill;
mod host;
#[cfg(feature = "cuda")]
mod table;

use std::ops::Range;

use super::{
    Memory, copy,
    plan::{Axis, Offsets, Plan},
};
use crate::{Result, space::Place};

/// A plan in a fraction of a `Plan`'s room, with the numbers of its two memories.
struct Entry {
    dst: usize,
    src: usize,
    block: usize,
    origin: Offsets,
    /// Its part of `Copies::axes`.
    axes: Range<usize>,
}

#[derive(Default)]
struct Copies {
    entries: Vec<Entry>,
    axes: Vec<Axis>,
}

impl Copies {
    fn axes(&self, entry: &Entry) -> &[Axis] {
        &self.axes[entry.axes.clone()]
    }

    #[inline]
    fn plan(&self, entry: &Entry) -> Plan {
        let axes = self.axes(entry).iter().copied().collect();
        Plan { block: entry.block, cast: None, origin: entry.origin, axes }
    }

    /// Does the entries with these numbers one after another.
    ///
    /// # Safety
    ///
    /// As for [`Batch::run`].
    unsafe fn run_alone(
        &self,
        numbers: impl IntoIterator<Item = usize>,
        memories: &[Memory],
    ) -> Result<()> {
        numbers.into_iter().map(|number| &self.entries[number]).try_for_each(|entry| {
            // SAFETY: the caller's promise.
            unsafe { copy(&self.plan(entry), memories[entry.dst], memories[entry.src]) }
        })
    }
}

/// A list of copies, with what earlier runs have worked out about it.
#[derive(Default)]
pub(crate) struct Batch {
    copies: Copies,
    on_host: Option<host::Pass>,
    #[cfg(feature = "cuda")]
    on_device: device::Launches,
}

impl Batch {
    pub fn with_capacity(copies: usize, axes_each: usize) -> Batch {
        let (entries, axes) = (Vec::with_capacity(copies), Vec::with_capacity(copies * axes_each));
        Batch { copies: Copies { entries, axes }, ..Batch::default() }
    }

    /// Adds a copy with no cast from memory `src` to memory `dst`, whose plan is for pointers that
    /// lie `shift` bytes from their starts.
    #[inline]
    pub fn push(&mut self, plan: &Plan, (dst, src): (usize, usize), shift: Offsets) {
        debug_assert!(plan.cast.is_none());
        if plan.block > 0 {
            let Copies { entries, axes } = &mut self.copies;
            let (first, origin) = (axes.len(), plan.origin + shift);
            axes.extend_from_slice(&plan.axes);
            entries.push(Entry { dst, src, block: plan.block, origin, axes: first..axes.len() });
            self.forget_runs();
        }
    }

    #[cfg(feature = "mpi")]
    pub fn clear(&mut self) {
        self.copies.entries.clear();
        self.copies.axes.clear();
        self.forget_runs();
    }

    #[inline]
    fn forget_runs(&mut self) {
        self.on_host = None;
        #[cfg(feature = "cuda")]
        self.on_device.clear();
    }

    /// How many copies there are, not counting empty ones.
    pub fn len(&self) -> usize {
        self.copies.entries.len()
    }

    /// Does all the copies, in any order. Like [`copy`], it returns once any host side is done with.
    ///
    /// # Safety
    ///
    /// Each plan is valid for [`copy`] between its two memories, and no plan writes a byte that
    /// another reads or writes.
    pub unsafe fn run(&mut self, memories: &[Memory]) -> Result<()> {
        let (copies, are_many) = (&self.copies, self.len() > 1);
        // SAFETY: the caller's promise, and each executor gets only memory that it can reach.
        unsafe {
            if are_many && !memories.iter().any(|memory| matches!(memory.place, Place::Device(_))) {
                let pass = self.on_host.get_or_insert_with(|| host::Pass::new(copies));
                return pass.run(copies, memories);
            }
            #[cfg(feature = "cuda")]
            if are_many && let Some(reach) = device::Reach::of(memories) {
                return self.on_device.run(copies, memories, &reach);
            }
            copies.run_alone(0..copies.entries.len(), memories)
        }
    }
}
