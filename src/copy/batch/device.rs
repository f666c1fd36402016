//! A batch on a GPU: one launch, whose kernel reads the copies from a table.
//!
//! The table holds absolute addresses, so it serves only one set of memories.
//! [`RecentLaunches::run`] looks for a [`PreparedLaunch`] with the addresses of this run, and makes
//! one if there is none. A time loop that swaps two views thus builds two tables, and from then on
//! only launches.
//!
//! A table of up to 4,000 bytes, which holds 47 two-dimensional copies, travels as the kernel's
//! argument. A longer one is uploaded once, and stays in device memory.

use std::{ptr, sync::Arc};

use super::{
    Copies,
    table::{BatchKernel, PlacedCopy, Table},
};
use crate::{
    Result,
    copy::{Memory, device, plan::Strategy},
    runtime::cuda::{DeviceMemory, Queue, Stream},
    space::Place,
};

/// The bytes of the longest table that travels as an argument. Any GPU takes 4096 bytes of
/// arguments. `copies_in_argument` in `kernels/batch/copies.cu` has the same number.
const IN_ARGUMENT: usize = 4000;
/// A copy of more words goes alone. It takes longer than a launch, so a batch saves it little.
const MAX_WORDS: usize = 1 << 20;
/// A transpose of more bytes goes alone. The batch kernel has no tiles, and so reads a transpose's
/// source by scattered words.
const MAX_TRANSPOSE: usize = 1 << 20;
/// The same limit for a batch with pinned memory, where scattered words cross the link.
const MAX_PINNED_TRANSPOSE: usize = 64 << 10;
/// How many sets of addresses a batch keeps a table for. A program that cycles through more sets
/// than this builds a table on every run.
const KEPT_LAUNCHES: usize = 4;

/// The home streams of a batch's memories, if one GPU can reach them all.
pub(super) struct Homes<'a> {
    /// The home of the first device memory. The kernel is launched there.
    queue: &'a Queue,
    /// The other homes, with whose work the launch must be put in order.
    others: Vec<&'a Stream>,
    has_pinned: bool,
}

impl<'a> Homes<'a> {
    /// `None` if a memory is in ordinary host memory, if they are on two GPUs, or if none is on a
    /// GPU.
    pub fn of(memories: &[Memory<'a>]) -> Option<Homes<'a>> {
        let (mut first, mut others, mut has_pinned) = (None, Vec::<&Stream>::new(), false);
        for memory in memories {
            match memory.place {
                Place::Host => return None,
                Place::Pinned => has_pinned = true,
                Place::Device(home) => {
                    let queue = *first.get_or_insert(home);
                    if ptr::eq(queue, home) || others.iter().any(|&s| ptr::eq(s, &*home.stream)) {
                        continue;
                    } else if !queue.shares_memory_with(home) {
                        return None;
                    }
                    others.push(&home.stream);
                }
            }
        }
        Some(Homes { queue: first?, others, has_pinned })
    }
}

/// A batch's launch for one set of addresses.
struct PreparedLaunch {
    /// The address of each memory. With `stream`, this is what a later run must match.
    starts: Vec<usize>,
    stream: Arc<Stream>,
    table: Table,
    /// The table, if it is too long for an argument.
    uploaded: Option<DeviceMemory>,
    /// The entries that are too large for the table.
    alone: Vec<usize>,
}

impl PreparedLaunch {
    fn new(copies: &Copies, memories: &[Memory], homes: &Homes) -> Result<PreparedLaunch> {
        let Queue { gpu, stream, .. } = homes.queue;
        let starts: Vec<_> = memories.iter().map(|each| each.start.expose_provenance()).collect();
        let max_transpose = if homes.has_pinned { MAX_PINNED_TRANSPOSE } else { MAX_TRANSPOSE };
        let (mut together, mut alone) = (Vec::with_capacity(copies.entries.len()), Vec::new());
        for (number, entry) in copies.entries.iter().enumerate() {
            let copy = PlacedCopy {
                dst: starts[entry.dst].wrapping_add_signed(entry.origin.dst),
                src: starts[entry.src].wrapping_add_signed(entry.origin.src),
                block: entry.block,
                axes: copies.axes(entry),
            };
            let bytes = copy.bytes();
            if bytes > MAX_WORDS * copy.word()
                || (bytes > max_transpose && copies.plan(entry).strategy() == Strategy::Tiles)
            {
                // Compile its kernels now, so that a failure comes before any copy has written.
                device::prepare(gpu, &copies.plan(entry))?;
                alone.push(number);
            } else {
                together.push(copy);
            }
        }
        let (table, mut uploaded) = (Table::new(&together, IN_ARGUMENT), None);
        if table.bytes() > IN_ARGUMENT {
            let memory = uploaded.insert(gpu.scratch(stream, table.bytes())?);
            // SAFETY: both are this long. The driver has read pageable memory when it returns.
            unsafe { stream.copy(memory.as_ptr(), table.data.as_ptr().cast(), table.bytes()) }?;
        }
        Ok(PreparedLaunch { starts, stream: stream.clone(), table, uploaded, alone })
    }

    fn suits(&self, memories: &[Memory], queue: &Queue) -> bool {
        Arc::ptr_eq(&self.stream, &queue.stream)
            && self.starts.iter().copied().eq(memories.iter().map(|each| each.start.addr()))
    }

    /// Launches the kernel for the copies in the table.
    ///
    /// # Safety
    ///
    /// The table's copies are valid until the stream has done them.
    unsafe fn enqueue(&self, queue: &Queue) -> Result<()> {
        let Table { data, copies, geometry } = &self.table;
        if *copies == 0 {
            return Ok(());
        }
        let address = self.uploaded.as_ref().map(DeviceMemory::as_ptr);
        let (kernel, table) = match &address {
            Some(address) => (BatchKernel::InMemory, ptr::from_ref(address).cast()),
            None => (BatchKernel::InArgument, data.as_ptr().cast()),
        };
        let arguments = [table, ptr::from_ref(copies).cast()];
        // SAFETY: the caller's promise. These are the kernel's parameters, and an uploaded table is
        // freed in the order of this stream.
        unsafe { self.stream.launch(kernel.on(&queue.gpu)?, *geometry, &arguments) }
    }
}

/// A batch's most recent launches, the latest first.
#[derive(Default)]
pub(super) struct RecentLaunches(Vec<PreparedLaunch>);

impl RecentLaunches {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Enqueues the table's copies and then those that go alone. It waits only if a memory is
    /// pinned.
    ///
    /// # Safety
    ///
    /// As for `Batch::run`. Any earlier run had the same copies, and `homes` are those of
    /// `memories`.
    pub unsafe fn run(
        &mut self,
        copies: &Copies,
        memories: &[Memory],
        homes: &Homes,
    ) -> Result<()> {
        let queue = homes.queue;
        match self.0.iter().position(|launch| launch.suits(memories, queue)) {
            Some(found) => self.0[..=found].rotate_right(1),
            None => {
                self.0.truncate(KEPT_LAUNCHES - 1);
                self.0.insert(0, PreparedLaunch::new(copies, memories, homes)?);
            }
        }
        let launch = &self.0[0];
        // SAFETY: the caller's promise. `in_order_with` puts the launch in order with every home, and
        // the fence below ends its use of pinned memory.
        let enqueued = unsafe {
            let together =
                queue.stream.in_order_with(homes.others.iter().copied(), || launch.enqueue(queue));
            together.and_then(|()| copies.run_alone(launch.alone.iter().copied(), memories))
        };
        if homes.has_pinned { queue.fence().and(enqueued) } else { enqueued }
    }
}
