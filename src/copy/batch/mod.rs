//! Many copies as one piece of work: one threaded pass on the host, or one launch on a GPU.
//! `CopyBatch`, `deep_copy_many` and MPI's packing stand on this.
//!
//! A small copy takes less time than launching a kernel or waking a thread, so a [`Batch`] pays
//! that cost once for a whole list of plans. The plans hold no addresses. Each names its two sides
//! by their positions in a list of memories, which every run supplies anew. To pack the 26 ghost
//! regions of a field into one buffer:
//!
//! ```text
//! memories, given to each run:   0: the buffer    1: the field
//! entries, pushed once:          26 plans from memory 1 to memory 0, each with its own origin
//! ```
//!
//! [`Batch::run`] picks one of three ways by where the memories are:
//!
//! | The memories are | Way |
//! | --- | --- |
//! | All on the host | `host.rs` cuts the copies into pieces, and shares those between threads |
//! | On one GPU, and perhaps pinned | `device.rs` launches one kernel, on a table from `table.rs` |
//! | Anywhere else | One copy after another |
//!
//! The first two keep what they have worked out for the next run. Both leave out any copy that is
//! large enough to keep the machine busy by itself. Such a copy goes *alone*, through [`copy`],
//! whose kernels are faster at that size.
//!
//! `fill.rs` uses the same GPU kernel for small fills.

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

/// One copy of a batch. A `Plan` has room for the most axes that a view can have, so this is far
/// smaller.
struct Entry {
    /// The positions of the destination and the source in the list of memories.
    dst: usize,
    src: usize,
    block: usize,
    origin: Offsets,
    /// Its part of `Copies::axes`.
    axes: Range<usize>,
}

/// The copies of a batch, with the axes of all in one list.
#[derive(Default)]
struct Copies {
    entries: Vec<Entry>,
    axes: Vec<Axis>,
}

impl Copies {
    fn axes(&self, entry: &Entry) -> &[Axis] {
        &self.axes[entry.axes.clone()]
    }

    /// Turns an entry back into the plan that was pushed.
    #[inline]
    fn plan(&self, entry: &Entry) -> Plan {
        let axes = self.axes(entry).iter().copied().collect();
        Plan { block: entry.block, cast: None, origin: entry.origin, axes }
    }

    /// Does the entries with these indices one after another, each as an ordinary copy.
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
    on_host: Option<host::HostPass>,
    #[cfg(feature = "cuda")]
    on_device: device::RecentLaunches,
}

impl Batch {
    pub fn with_capacity(copies: usize, axes_each: usize) -> Batch {
        let (entries, axes) = (Vec::with_capacity(copies), Vec::with_capacity(copies * axes_each));
        Batch { copies: Copies { entries, axes }, ..Batch::default() }
    }

    /// Adds a copy from the memory at position `src` to that at `dst`. The plan has no cast, and is
    /// for pointers that lie `shift` bytes past the memories' starts. An empty copy is left out.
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

    /// Drops what earlier runs have worked out, which no longer fits once the list changes.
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

    /// Does all the copies, in any order. Like [`copy`], it returns once all host memory has been
    /// read or written, while work within a GPU may only be enqueued.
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
                let pass = self.on_host.get_or_insert_with(|| host::HostPass::new(copies));
                return pass.run(copies, memories);
            }
            #[cfg(feature = "cuda")]
            if are_many && let Some(homes) = device::Homes::of(memories) {
                return self.on_device.run(copies, memories, &homes);
            }
            copies.run_alone(0..copies.entries.len(), memories)
        }
    }
}
