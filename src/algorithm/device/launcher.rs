//! Getting one loop onto a GPU: its argument, its kernels, its scratch memory and its result.
//!
//! Stores, reductions and scans all call [`Launcher::with`] or [`Launcher::fetching`], which take
//! these steps:
//!
//! 1. Pack the bodies' captures. That also shows which streams their views belong to.
//! 2. The loop will run on the stream of its first view. Make that wait for the others' streams.
//! 3. Complete the argument (`params.rs`), and look up the kernels. The first time, write their
//!    text (`unit.rs`) and compile it.
//! 4. Call back for the launches, which only the caller knows.
//! 5. If there is a result, wait until it is in the *mailbox*: a small piece of pinned host memory
//!    to which the kernel writes directly.
//!
//! Every kernel has two parameters. The first is `Params` of `operands.cuh`, which is the same in
//! all launches of one loop. The second is small, and each kind of loop has its own.

use std::{
    any::TypeId,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Release},
    },
};

use super::{
    Request, params,
    stand_in::{LoopLaunch, StandIn},
    unit::{self, MAX_ARGUMENT, Packing, TranslationUnit},
    walk::KernelShape,
};
use crate::{
    Error, Result,
    algorithm::nest::Nest,
    body::{Packer, Program},
    runtime::cuda::{
        DeviceMemory, Geometry, KernelSet, MAILBOX_BYTES, Queue, REPORT_BYTES, VECTOR,
        WORKSPACE_BYTES, failure_in, register_checks,
    },
};

/// The bytes of shared memory that a block has under a stand-in, as in
/// `kernels/testing/emulate_loops.h`.
const SHARED_PER_BLOCK: usize = 64 << 10;

/// A loop's bodies, with their types forgotten.
pub(super) struct ErasedBodies<'a, 'c> {
    /// The type of the closure `describe`. A closure in a generic function has another type for
    /// each set of type arguments, so this tells the loop's sources, bodies and destinations from
    /// all others.
    id: TypeId,
    /// Adds the bodies to a program, and gives the C++ that ties them to the kernel. This is called
    /// only when a kernel must be compiled.
    describe: &'c dyn Fn(&mut Program) -> String,
    pack: &'c dyn Fn(&mut Packer<'a>),
}

impl<'a, 'c> ErasedBodies<'a, 'c> {
    #[inline(always)]
    pub fn new<F: Fn(&mut Program) -> String>(
        describe: &'c F,
        pack: &'c dyn Fn(&mut Packer<'a>),
    ) -> Self {
        ErasedBodies { id: typeid::of::<F>(), describe, pack }
    }
}

/// What runs the launches. `kernels` or `unit` is set by [`Launcher::prepare`], and `memory` keeps
/// the loop's scratch alive until its launches are enqueued.
enum Executor<'a> {
    Gpu { queue: &'a Queue, kernels: Option<&'a KernelSet>, memory: Vec<DeviceMemory> },
    StandIn { stand_in: &'a dyn StandIn, unit: Option<TranslationUnit>, memory: Vec<Vec<u128>> },
}

/// A loop that is ready for its launches.
pub(super) struct Launcher<'a> {
    executor: Executor<'a>,
    /// The kernels' first argument: the bytes of `Params`, or their address if they are too many.
    argument: Vec<u8>,
    /// The threads and the bytes of dynamic shared memory in each block.
    threads: usize,
    shared_bytes: usize,
    /// The mailbox, if the loop has a result for the host, and else null.
    pub result: *mut u8,
}

/// A result on its way to the host.
pub(super) struct Fetch<'f> {
    /// Where the result ends up, laid out as in C++.
    pub bytes: &'f mut [u8],
    /// Whether the loop does nothing after it has sent the result. Then the host need not wait for
    /// the driver to notice that the kernel has ended, which takes some microseconds.
    pub is_last: bool,
}

/// The bytes of a result in each 8-byte word of the mailbox. `post_to` in `fold.cuh` sets the
/// word's upper half to 1, so each word shows by itself that it has arrived.
const POSTED_BYTES: usize = 4;

impl Fetch<'_> {
    /// The words of the mailbox that the result fills.
    fn words<'m>(&self, mailbox: &'m [AtomicU64]) -> &'m [AtomicU64] {
        &mailbox[..self.bytes.len().div_ceil(POSTED_BYTES)]
    }

    /// Copies the result, which must have arrived, out of the mailbox.
    fn take(self, mailbox: &[AtomicU64]) {
        for (bytes, word) in self.bytes.chunks_mut(POSTED_BYTES).zip(mailbox) {
            bytes.copy_from_slice(&word.load(Acquire).to_le_bytes()[..bytes.len()]);
        }
    }
}

impl Launcher<'_> {
    /// Prepares a loop, and calls `launches` to enqueue its kernels in order with all other work on
    /// the loop's views.
    pub fn with<'a>(
        request: Request,
        nest: Nest<'a>,
        shape: KernelShape,
        bodies: ErasedBodies<'a, '_>,
        launches: &mut dyn FnMut(&mut Launcher) -> Result<()>,
    ) -> Result<()> {
        Launcher::fetching(request, nest, shape, bodies, None, launches)
    }

    /// Like [`with`](Self::with), but if there is a `fetch`, then waits for the result that the
    /// kernels post to [`result`](Self::result).
    pub fn fetching<'a>(
        request: Request,
        mut nest: Nest<'a>,
        shape: KernelShape,
        bodies: ErasedBodies<'a, '_>,
        fetch: Option<Fetch>,
        launches: &mut dyn FnMut(&mut Launcher) -> Result<()>,
    ) -> Result<()> {
        let mut packer = Packer::new(params::is_wide(&nest), 0);
        (bodies.pack)(&mut packer);
        packer.homes.iter().for_each(|home| nest.add_home(home));
        let homes = std::mem::take(&mut nest.homes);
        let run = |executor, result: *mut u8| {
            let mut launcher = Launcher {
                executor,
                argument: Vec::new(),
                threads: shape.threads,
                shared_bytes: 0,
                result,
            };
            let report = launcher.prepare(&request, &nest, &shape, &bodies, packer)?;
            launches(&mut launcher)?;
            match launcher.executor {
                // SAFETY: the stand-in's scratch lives as long as the launcher, and is done with.
                Executor::StandIn { .. } => unsafe { failure_in(report) },
                Executor::Gpu { .. } => Ok(()),
            }
        };
        if let Some(stand_in) = request.stand_in {
            let mailbox = [const { AtomicU64::new(0) }; MAILBOX_BYTES / 8];
            let result =
                fetch.as_ref().map_or(std::ptr::null_mut(), |_| mailbox.as_ptr().cast_mut().cast());
            run(Executor::StandIn { stand_in, unit: None, memory: Vec::new() }, result)?;
            fetch.into_iter().for_each(|fetch| fetch.take(&mailbox));
            return Ok(());
        }
        let Some(&queue) = homes.first() else {
            return Err(Error::InvalidArgument(
                "the loop has no view to say which GPU it is for".into(),
            ));
        };
        let executor = Executor::Gpu { queue, kernels: None, memory: Vec::new() };
        let Some(fetch) = fetch else {
            return in_order(&homes, || run(executor, std::ptr::null_mut()));
        };
        queue.gpu.with_mailbox(|mailbox| {
            // SAFETY: the mailbox is this long and aligned, and a GPU writes it only in whole
            // words.
            let words = fetch
                .words(unsafe { std::slice::from_raw_parts(mailbox.cast(), MAILBOX_BYTES / 8) });
            words.iter().for_each(|word| word.store(0, Release));
            let enqueued = in_order(&homes, || run(executor, mailbox));
            let has_come = || words.iter().all(|word| word.load(Acquire) >> 32 != 0);
            match fetch.is_last && enqueued.is_ok() {
                true => queue.stream.fence_until(&has_come)?,
                false => queue.fence().and(enqueued)?,
            }
            fetch.take(words);
            Ok(())
        })
    }

    /// Completes the argument, and finds or compiles the kernels. `packer` holds the bodies'
    /// captures. Returns the address at which the kernels report a failed check.
    fn prepare<'a>(
        &mut self,
        request: &Request,
        nest: &Nest,
        shape: &KernelShape,
        bodies: &ErasedBodies<'a, '_>,
        mut packer: Packer<'a>,
    ) -> Result<*mut u8> {
        // Packing may have shown that a captured view needs 64-bit offsets, or is empty and needs a
        // spare element to point to. Both change what is packed, so it is then done again.
        if (packer.needs_wide && !packer.is_wide) || packer.needs_spare_bytes > 0 {
            let spare = self.scratch(packer.needs_spare_bytes, true)?;
            packer = Packer::new(packer.is_wide || packer.needs_wide, spare.expose_provenance());
            (bodies.pack)(&mut packer);
        }
        let (is_wide, label_bytes, mut bytes) =
            (packer.is_wide, packer.label_bytes(), packer.finish());
        let (report, shared_per_block) = match &self.executor {
            Executor::Gpu { queue, .. } => {
                (queue.fault_report()?, queue.gpu.limits.shared_per_block)
            }
            Executor::StandIn { .. } => (self.scratch(REPORT_BYTES, true)?, SHARED_PER_BLOCK),
        };
        // `Params::report` and `Params::checks`. The second is the number under which the kernel's
        // list of checks is registered, and is filled in below, once the kernel is known.
        let list_at = bytes.len() + 8;
        bytes.extend([report.expose_provenance() as u64, 0].map(u64::to_ne_bytes).as_flattened());
        self.shared_bytes = params::write(&mut bytes, nest, shape, is_wide, shared_per_block)
            + params::write_sharing(&mut bytes, request.needs, shape, shared_per_block)?;
        bytes.resize(bytes.len().next_multiple_of(16), 0);

        let write = || {
            TranslationUnit::new(
                request,
                nest,
                shape,
                Packing { is_wide, label_bytes, bytes: bytes.len() },
                bodies.describe,
            )
        };
        let list = match &mut self.executor {
            Executor::Gpu { queue, kernels, .. } => {
                let modules = &queue.gpu.modules;
                let load = || {
                    let unit = write()?;
                    let names: Vec<&str> = unit.kernels.iter().map(String::as_str).collect();
                    let set = KernelSet::load(modules, unit::source(&unit.text), &names)?;
                    Ok(KernelSet { checks: register_checks(&unit.checks), ..set })
                };
                let key = (bodies.id, shape.variant(nest, is_wide, request.facts.is_proved));
                kernels.insert(modules.get_or_load(key, &load)?).checks
            }
            Executor::StandIn { unit, .. } => register_checks(&unit.insert(write()?).checks),
        };
        bytes[list_at..][..8].copy_from_slice(&u64::from(list).to_ne_bytes());
        self.argument = if bytes.len() > MAX_ARGUMENT { self.spill(&bytes)? } else { bytes };
        Ok(report)
    }

    /// For a `Params` that is too large to be an argument: copies it to the GPU's memory, and gives
    /// its address as the argument.
    fn spill(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let memory = self.scratch(bytes.len(), false)?;
        // SAFETY: the scratch is this long. The driver has read pageable memory by the time it
        // returns.
        unsafe {
            match &self.executor {
                Executor::Gpu { queue, .. } => {
                    queue.stream.copy(memory, bytes.as_ptr(), bytes.len())?
                }
                Executor::StandIn { .. } => {
                    memory.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
                }
            }
        }
        Ok((memory.expose_provenance() as u64).to_ne_bytes().into())
    }

    /// Memory for the loop's launches, which is freed after them.
    pub fn scratch(&mut self, bytes: usize, is_zeroed: bool) -> Result<*mut u8> {
        match &mut self.executor {
            Executor::Gpu { queue, memory, .. } => {
                memory.push(match is_zeroed {
                    true => queue.device_memory(bytes, true)?.1,
                    false => queue.gpu.scratch(&queue.stream, bytes)?,
                });
                Ok(memory[memory.len() - 1].as_ptr())
            }
            Executor::StandIn { memory, .. } => {
                memory.push(vec![if is_zeroed { 0 } else { u128::MAX }; bytes.div_ceil(16).max(1)]);
                Ok(memory.last_mut().expect("it was just pushed").as_mut_ptr().cast())
            }
        }
    }

    /// For one launch: the address of a counter that is zero, and which the kernel must leave at
    /// zero, and the address of room for so many bytes. Both come from the stream's workspace if
    /// they fit, which saves allocating and clearing memory for each reduction.
    pub fn counter_and_room(&mut self, bytes: usize) -> Result<[*mut u8; 2]> {
        let counter = match &self.executor {
            Executor::Gpu { queue, .. } => queue.workspace()?,
            Executor::StandIn { .. } => self.scratch(WORKSPACE_BYTES, true)?,
        };
        let fits = VECTOR + bytes <= WORKSPACE_BYTES;
        Ok([counter, if fits { counter.wrapping_add(VECTOR) } else { self.scratch(bytes, false)? }])
    }

    /// Enqueues the kernel with this number in the translation unit. That is 0, except for the
    /// later passes of a reduction along an axis.
    ///
    /// # Safety
    ///
    /// `second` is the bytes of the kernel's second parameter. With it, so many blocks keep within
    /// the loop's operands and scratch.
    pub unsafe fn launch(&self, kernel: usize, blocks: usize, second: &[u8]) -> Result<()> {
        let blocks = check_blocks(blocks)?;
        let (threads, shared_bytes) = (self.threads as u32, self.shared_bytes as u32);
        match &self.executor {
            Executor::Gpu { queue, kernels, .. } => {
                let function = &kernels.expect("the loop is prepared").functions[kernel];
                let geometry =
                    Geometry { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes };
                // SAFETY: the caller's promise, and the unit checks the size of the first argument.
                unsafe {
                    queue.stream.launch(
                        function,
                        geometry,
                        &[self.argument.as_ptr().cast(), second.as_ptr().cast()],
                    )
                }
            }
            Executor::StandIn { stand_in, unit, .. } => {
                let TranslationUnit { text, kernels, .. } =
                    unit.as_ref().expect("the loop is prepared");
                let arguments = [&self.argument, second];
                stand_in.launch(&LoopLaunch {
                    text,
                    kernel: &kernels[kernel],
                    blocks,
                    threads,
                    shared_bytes,
                    arguments,
                })
            }
        }
    }
}

/// A grid has at most `i32::MAX` blocks along its first axis.
pub(super) fn check_blocks(blocks: usize) -> Result<u32> {
    let too_many = |_| Error::InvalidArgument(format!("{blocks} blocks are too many for a GPU"));
    Ok(i32::try_from(blocks).map_err(too_many)? as u32)
}

/// Runs `enqueue`, which uses the stream of the first of `homes`. Its work comes after all that the
/// other streams hold, and they wait for it in turn. It is an error if they are on different GPUs.
pub fn in_order(homes: &[&Queue], enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
    check_one_gpu(homes)?;
    homes[0].stream.in_order_with(homes[1..].iter().map(|home| &*home.stream), enqueue)
}

/// Checks that all these streams can reach the same memory.
pub fn check_one_gpu(homes: &[&Queue]) -> Result<()> {
    match homes.iter().find(|home| !home.shares_memory_with(homes[0])) {
        None => Ok(()),
        Some(other) => {
            Err(Error::DifferentGpus { ordinals: [homes[0].ordinal(), other.ordinal()] })
        }
    }
}

/// A buffer for a total of so many bytes, or an error if the mailbox cannot carry that many.
pub(super) fn room_for_result(bytes: usize) -> Result<Vec<u8>> {
    const LARGEST: usize = MAILBOX_BYTES / 8 * POSTED_BYTES;
    if bytes <= LARGEST {
        return Ok(vec![0; bytes]);
    }
    Err(Error::InvalidArgument(format!(
        "a total on a GPU takes at most {LARGEST} bytes, and this one takes {bytes}: use `atomic_add` on a view"
    )))
}
