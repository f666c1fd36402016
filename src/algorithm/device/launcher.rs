//! Getting one loop onto a GPU: its argument, its kernels and its scratch memory.

use std::{
    any::TypeId,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Release},
    },
};

use super::{
    Request, params,
    stand_in::{Launch, StandIn},
    unit::{self, MAX_ARGUMENT, Packing, TranslationUnit},
    walk::KernelShape,
};
use crate::{
    Error, Result,
    algorithm::nest::Nest,
    body::{Packer, Program},
    runtime::cuda::{
        DeviceMemory, Geometry, KernelSet, MAILBOX, Queue, REPORT, VECTOR, WORKSPACE, failure_in,
        register_checks,
    },
};

/// What a stand-in says that its blocks can have.
const SHARED_PER_BLOCK: usize = 64 << 10;

/// A loop's bodies, with their types forgotten.
pub(super) struct ErasedBodies<'a, 'c> {
    /// The type of `describe`. That closure's type follows from all the loop's own.
    id: TypeId,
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

enum Executor<'a> {
    Gpu { queue: &'a Queue, kernels: Option<&'a KernelSet>, memory: Vec<DeviceMemory> },
    StandIn { stand_in: &'a dyn StandIn, unit: Option<TranslationUnit>, memory: Vec<Vec<u128>> },
}

/// A loop that is ready for its launches.
pub(super) struct Launcher<'a> {
    executor: Executor<'a>,
    /// `Params`, or else their address.
    argument: Vec<u8>,
    threads: usize,
    shared_bytes: usize,
    /// Where the kernels write a result for the host, if they have one.
    pub result: *mut u8,
}

/// A result on its way to the host.
pub(super) struct Fetch<'f> {
    pub bytes: &'f mut [u8],
    /// Whether the loop does nothing after it has sent the result. Then the host need not wait for the
    /// driver to notice that the kernel has ended, which takes some microseconds.
    pub is_last: bool,
}

/// The kernel's `post_to` sends each 4 bytes of a result in a word, whose upper half is then 1.
const POSTED_BYTES: usize = 4;

impl Fetch<'_> {
    fn words<'m>(&self, mailbox: &'m [AtomicU64]) -> &'m [AtomicU64] {
        &mailbox[..self.bytes.len().div_ceil(POSTED_BYTES)]
    }

    fn take(self, mailbox: &[AtomicU64]) {
        for (bytes, word) in self.bytes.chunks_mut(POSTED_BYTES).zip(mailbox) {
            bytes.copy_from_slice(&word.load(Acquire).to_le_bytes()[..bytes.len()]);
        }
    }
}

impl Launcher<'_> {
    /// Calls `launches` in order with all other work on the loop's views.
    pub fn with<'a>(
        request: Request,
        nest: Nest<'a>,
        shape: KernelShape,
        bodies: ErasedBodies<'a, '_>,
        launches: &mut dyn FnMut(&mut Launcher) -> Result<()>,
    ) -> Result<()> {
        Launcher::fetching(request, nest, shape, bodies, None, launches)
    }

    /// [`with`](Self::with), and then waits for a result.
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
            let mailbox = [const { AtomicU64::new(0) }; MAILBOX / 8];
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
            // SAFETY: the mailbox is this long and aligned, and a GPU writes it only in whole words.
            let words =
                fetch.words(unsafe { std::slice::from_raw_parts(mailbox.cast(), MAILBOX / 8) });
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

    /// Completes the argument, and finds the kernels. Returns where they report a failure.
    fn prepare<'a>(
        &mut self,
        request: &Request,
        nest: &Nest,
        shape: &KernelShape,
        bodies: &ErasedBodies<'a, '_>,
        mut packer: Packer<'a>,
    ) -> Result<*mut u8> {
        // The first packing has shown what the views need.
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
            Executor::StandIn { .. } => (self.scratch(REPORT, true)?, SHARED_PER_BLOCK),
        };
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
                kernels.insert(modules.kept(key, &load)?).checks
            }
            Executor::StandIn { unit, .. } => register_checks(&unit.insert(write()?).checks),
        };
        bytes[list_at..][..8].copy_from_slice(&u64::from(list).to_ne_bytes());
        self.argument = if bytes.len() > MAX_ARGUMENT { self.spill(&bytes)? } else { bytes };
        Ok(report)
    }

    /// Puts the bytes in the GPU's memory, and gives their address.
    fn spill(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        let memory = self.scratch(bytes.len(), false)?;
        // SAFETY: the scratch is this long. The driver has read pageable memory by the time it returns.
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

    /// For one launch: a zeroed counter, which the kernel must leave so, and room for so many bytes.
    pub fn counter_and_room(&mut self, bytes: usize) -> Result<[*mut u8; 2]> {
        let counter = match &self.executor {
            Executor::Gpu { queue, .. } => queue.workspace()?,
            Executor::StandIn { .. } => self.scratch(WORKSPACE, true)?,
        };
        let fits = VECTOR + bytes <= WORKSPACE;
        Ok([counter, if fits { counter.wrapping_add(VECTOR) } else { self.scratch(bytes, false)? }])
    }

    /// Launches the unit's kernel with this number.
    ///
    /// # Safety
    ///
    /// `second` is the kernel's second parameter, and with it so many blocks keep within the loop's
    /// operands and scratch.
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
                stand_in.launch(&Launch {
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

pub(super) fn check_blocks(blocks: usize) -> Result<u32> {
    let too_many = |_| Error::InvalidArgument(format!("{blocks} blocks are too many for a GPU"));
    Ok(i32::try_from(blocks).map_err(too_many)? as u32)
}

/// Runs `enqueue`, which uses the first home's stream, in order with all the others'.
pub fn in_order(homes: &[&Queue], enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
    check_one_gpu(homes)?;
    homes[0].stream.visiting(homes[1..].iter().map(|home| &*home.stream), enqueue)
}

pub fn check_one_gpu(homes: &[&Queue]) -> Result<()> {
    match homes.iter().find(|home| !home.shares_memory_with(homes[0])) {
        None => Ok(()),
        Some(other) => {
            Err(Error::DifferentGpus { ordinals: [homes[0].ordinal(), other.ordinal()] })
        }
    }
}

/// Room for a result of so many bytes.
pub(super) fn room_for_result(bytes: usize) -> Result<Vec<u8>> {
    const LARGEST: usize = MAILBOX / 8 * POSTED_BYTES;
    if bytes <= LARGEST {
        return Ok(vec![0; bytes]);
    }
    Err(Error::InvalidArgument(format!(
        "a total on a GPU takes at most {LARGEST} bytes, and this one takes {bytes}: use `atomic_add` on a view"
    )))
}
