//! A batch on a GPU: one launch, whose table lists the copies with their addresses.

use std::{ptr, sync::Arc};

use super::{
    Copies,
    table::{Kernel, Placed, Table},
};
use crate::{
    Result,
    copy::{Memory, device, plan::Strategy},
    runtime::cuda::{DeviceMemory, Queue, Stream},
    space::Place,
};

/// The longest table that travels as an argument. Any GPU takes 4096 bytes of arguments.
const IN_ARGUMENT: usize = 4000;
/// A copy of more words takes longer than a launch, and goes alone.
const MAX_WORDS: usize = 1 << 20;
/// The kernel reads a transpose word by word, so one of more bytes than this goes alone.
const MAX_TRANSPOSE: usize = 1 << 20;
/// Such reads cost far more where they cross the link to pinned memory.
const MAX_PINNED_TRANSPOSE: usize = 64 << 10;
/// A program that swaps its views, as between the stages of a step, has a table for each set.
const KEPT: usize = 4;

/// The streams of memories that one GPU can all reach.
pub(super) struct Reach<'a> {
    /// The home that does the work.
    queue: &'a Queue,
    others: Vec<&'a Stream>,
    has_pinned: bool,
}

impl<'a> Reach<'a> {
    /// `None` if there is no such GPU.
    pub fn of(memories: &[Memory<'a>]) -> Option<Reach<'a>> {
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
        Some(Reach { queue: first?, others, has_pinned })
    }
}

/// A batch's launch for one set of addresses.
struct Launch {
    starts: Vec<usize>,
    stream: Arc<Stream>,
    table: Table,
    /// The table, if it is too long for an argument.
    uploaded: Option<DeviceMemory>,
    alone: Vec<usize>,
}

impl Launch {
    fn new(copies: &Copies, memories: &[Memory], reach: &Reach) -> Result<Launch> {
        let Queue { gpu, stream, .. } = reach.queue;
        let starts: Vec<_> = memories.iter().map(|each| each.start.expose_provenance()).collect();
        let max_transpose = if reach.has_pinned { MAX_PINNED_TRANSPOSE } else { MAX_TRANSPOSE };
        let (mut together, mut alone) = (Vec::with_capacity(copies.entries.len()), Vec::new());
        for (number, entry) in copies.entries.iter().enumerate() {
            let copy = Placed {
                dst: starts[entry.dst].wrapping_add_signed(entry.origin.dst),
                src: starts[entry.src].wrapping_add_signed(entry.origin.src),
                block: entry.block,
                axes: copies.axes(entry),
            };
            let bytes = copy.bytes();
            if bytes > MAX_WORDS * copy.word()
                || (bytes > max_transpose && copies.plan(entry).strategy() == Strategy::Tiles)
            {
                // Its kernels must not fail to compile once others have written.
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
            unsafe { stream.copy(memory.as_ptr(), table.words.as_ptr().cast(), table.bytes()) }?;
        }
        Ok(Launch { starts, stream: stream.clone(), table, uploaded, alone })
    }

    fn suits(&self, memories: &[Memory], queue: &Queue) -> bool {
        Arc::ptr_eq(&self.stream, &queue.stream)
            && self.starts.iter().copied().eq(memories.iter().map(|each| each.start.addr()))
    }

    /// # Safety
    ///
    /// The table's copies are valid until the stream has done them.
    unsafe fn enqueue(&self, queue: &Queue) -> Result<()> {
        let Table { words, copies, geometry } = &self.table;
        if *copies == 0 {
            return Ok(());
        }
        let address = self.uploaded.as_ref().map(DeviceMemory::as_ptr);
        let (kernel, table) = match &address {
            Some(address) => (Kernel::InMemory, ptr::from_ref(address).cast()),
            None => (Kernel::InArgument, words.as_ptr().cast()),
        };
        let arguments = [table, ptr::from_ref(copies).cast()];
        // SAFETY: the caller's promise. These are the kernel's parameters, and an uploaded table is
        // freed in the order of this stream.
        unsafe { self.stream.launch(kernel.on(&queue.gpu)?, *geometry, &arguments) }
    }
}

/// A batch's most recent launches, the latest first.
#[derive(Default)]
pub(super) struct Launches(Vec<Launch>);

impl Launches {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// # Safety
    ///
    /// As for `Batch::run`. Any earlier run had the same copies, and `reach` is that of `memories`.
    pub unsafe fn run(
        &mut self,
        copies: &Copies,
        memories: &[Memory],
        reach: &Reach,
    ) -> Result<()> {
        let queue = reach.queue;
        match self.0.iter().position(|launch| launch.suits(memories, queue)) {
            Some(found) => self.0[..=found].rotate_right(1),
            None => {
                self.0.truncate(KEPT - 1);
                self.0.insert(0, Launch::new(copies, memories, reach)?);
            }
        }
        let launch = &self.0[0];
        // SAFETY: the caller's promise. `visiting` puts the launch in order with every home, and the
        // fence below ends its use of pinned memory.
        let enqueued = unsafe {
            let together =
                queue.stream.visiting(reach.others.iter().copied(), || launch.enqueue(queue));
            together.and_then(|()| copies.run_alone(launch.alone.iter().copied(), memories))
        };
        if reach.has_pinned { queue.fence().and(enqueued) } else { enqueued }
    }
}
