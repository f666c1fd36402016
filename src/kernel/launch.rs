//! Checking a launch, and enqueuing it.

use std::{ffi::c_void, fmt, sync::Arc};

use super::{
    Arguments,
    arguments::Erased,
    signature::{Role, Type},
};
use crate::{
    Described, Device, Error, LayoutRight, Result, View, deep_copy,
    runtime::cuda::{Function, Geometry, Module},
};

/// What every CUDA GPU allows along each axis.
const MAX_BLOCKS: [usize; 3] = [i32::MAX as usize, 65_535, 65_535];
const MAX_THREADS: [u32; 3] = [1024, 1024, 64];

/// The block of a launch over a range, if the kernel allows that many.
const RANGE_THREADS: u32 = 256;
/// Once a range fills the GPU, each thread takes this many indices, to pay for finding its first.
const INDICES_PER_THREAD: usize = 8;
/// `Range::for_each` counts the grid's threads in 32 bits.
const MAX_RANGE_THREADS: usize = 1 << 31;

/// `CUDA_ERROR_NOT_FOUND`.
const NO_SUCH_SYMBOL: u32 = 500;

/// The shape of a [`Kernel::launch`].
///
/// ```
/// use stridekit::kernel::Grid;
///
/// let tiles = Grid::linear(1_000_000usize.div_ceil(1024), 256);
/// let patches = Grid { blocks: [40, 30, 1], threads: [32, 8, 1], shared_bytes: 64 << 10 };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// `gridDim`. With no blocks, nothing is launched.
    pub blocks: [usize; 3],
    /// `blockDim`.
    pub threads: [u32; 3],
    /// Dynamic shared memory for each block, up to all that the GPU has.
    pub shared_bytes: usize,
}

impl Grid {
    /// One dimension, with no dynamic shared memory.
    pub fn linear(blocks: usize, threads: u32) -> Grid {
        Grid { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// A loaded kernel, from [`Device::compile`], and the stream that it launches on.
///
/// Clones are cheap, and a kernel may be dropped while its launches are still queued. Its code is
/// unloaded when the next one is loaded.
#[derive(Clone)]
pub struct Kernel {
    device: Device,
    code: Arc<Code>,
}

struct Code {
    name: String,
    function: Function,
    parameters: Vec<Type>,
    max_threads: u32,
    max_shared_bytes: usize,
    checks_bounds: bool,
}

impl Kernel {
    pub(super) fn load(
        device: &Device,
        module: &Arc<Module>,
        name: &str,
        parameters: Vec<Type>,
        checks_bounds: bool,
    ) -> Result<Kernel> {
        let function = module.function(name).map_err(|error| match error {
            Error::Cuda { code: NO_SUCH_SYMBOL, .. } => {
                Error::InvalidArgument(format!("declare `{name}` as extern \"C\" __global__"))
            }
            other => other,
        })?;
        let (max_threads, max_shared_bytes) = function.block_limits()?;
        let name = name.into();
        let code =
            Code { name, function, parameters, max_threads, max_shared_bytes, checks_bounds };
        Ok(Kernel { device: device.clone(), code: Arc::new(code) })
    }

    /// The same kernel, launching on the stream of another handle to its GPU.
    pub fn on(&self, device: &Device) -> Result<Kernel> {
        if !self.reaches(device) {
            return Err(self.refusal("it was compiled for another GPU or context"));
        }
        Ok(Kernel { device: device.clone(), code: self.code.clone() })
    }

    /// Enqueues the kernel and returns. It runs after all earlier work on its views, and before
    /// all later work on them, whichever streams they belong to.
    ///
    /// # Errors
    ///
    /// Before anything runs, if the arguments do not suit the parameters (see
    /// [`Argument`](super::Argument)), or the grid does not suit the GPU or the kernel.
    ///
    /// # Safety
    ///
    /// The kernel reaches only the elements of its views, writes only those of the mutable ones,
    /// leaves valid values in them, and has no data race.
    pub unsafe fn launch(&self, grid: Grid, arguments: impl Arguments) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(grid, &arguments.erased(), 0) }
    }

    /// [`launch`](Self::launch) for a kernel whose first parameter is a `Range<R>`: its `for_each`
    /// visits each index within `extents` once, however many there are. `arguments` are for the
    /// other parameters. Over an empty range they are checked, and nothing is launched.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch).
    pub unsafe fn launch_over<const R: usize>(
        &self,
        extents: [usize; R],
        arguments: impl Arguments,
    ) -> Result<()> {
        let mut arguments = arguments.erased();
        arguments.insert(0, Erased::range(&extents));
        // SAFETY: the caller's promise.
        unsafe { self.run(self.grid_over(&extents)?, &arguments, 1) }
    }

    fn grid_over(&self, extents: &[usize]) -> Result<Grid> {
        let count = extents.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
        if count > isize::MAX as usize {
            return Err(self.refusal(format_args!("the range {extents:?} exceeds isize::MAX")));
        }
        let limits = self.device.queue.gpu.limits;
        let resident = limits.processors * limits.threads_per_processor;
        let threads = (count / INDICES_PER_THREAD).max(resident).min(count).min(MAX_RANGE_THREADS);
        let block = RANGE_THREADS.min(self.code.max_threads);
        Ok(Grid::linear(threads.div_ceil(block as usize), block))
    }

    /// The first `implicit` arguments are not the user's, and messages do not count them.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    unsafe fn run(&self, grid: Grid, arguments: &[Erased], implicit: usize) -> Result<()> {
        self.check_arguments(arguments, implicit)?;
        let Some(geometry) = self.geometry(grid)? else { return Ok(()) };
        if !self.code.checks_bounds {
            // SAFETY: the caller's promise. The kernel does not use the fault's address.
            return unsafe { self.enqueue(geometry, arguments, 0) };
        }
        let mut fault = View::<i64, 1, LayoutRight, Device>::zeros_in([3], &self.device)?;
        // SAFETY: the caller's promise, and `fault` is freed in the order of the kernel's stream.
        unsafe { self.enqueue(geometry, arguments, fault.as_mut_ptr().expose_provenance()) }?;
        let mut report = View::<i64, 1>::zeros([3])?;
        deep_copy(&mut report, &fault)?;
        // The position counts from 1, and is 0 if all went well.
        let [position, axis, index] = [0, 1, 2].map(|field| report[[field]]);
        let Some(position) = (position as usize).checked_sub(1) else { return Ok(()) };
        let view = arguments[position].view.as_ref().expect("only views report");
        let (name, position) = (&self.code.name, position - implicit);
        Err(Error::OutOfRange {
            what: format!("kernel `{name}`, argument {position}: index {index}"),
            axis: axis as usize,
            extent: view.extents[axis as usize],
            view: Described::new(view.label, view.extents),
        })
    }

    fn check_arguments(&self, arguments: &[Erased], implicit: usize) -> Result<()> {
        let parameters = &self.code.parameters;
        match (parameters.first().filter(|first| first.role == Role::Range), implicit) {
            (None, 1) => return Err(self.refusal("`launch_over` needs a Range parameter first")),
            (Some(_), 0) => return Err(self.refusal("it takes a Range, so use `launch_over`")),
            (Some(range), _) if range.mismatch(&arguments[0].type_).is_some() => {
                let given = arguments[0].type_;
                return Err(self.refusal(format_args!("it takes {range}, but was given {given}")));
            }
            _ => {}
        }
        let (parameters, arguments) = (&parameters[implicit..], &arguments[implicit..]);
        let (wanted, given) = (parameters.len(), arguments.len());
        if wanted != given {
            let problem = format!("the argument count is {given}, but it takes {wanted}");
            return Err(self.refusal(problem));
        }
        for (position, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
            if let Some(problem) = self.problem_with(parameter, argument) {
                return Err(self.refusal(format_args!("argument {position} {problem}")));
            }
        }
        Ok(())
    }

    fn problem_with(&self, parameter: &Type, argument: &Erased) -> Option<String> {
        let (given, alignment) = (argument.type_, parameter.alignment);
        if let Some(what) = parameter.mismatch(&given) {
            return Some(format!("has the wrong {what}: expected {parameter}, found {given}"));
        }
        let view = argument.view.as_ref()?;
        if !self.reaches(view.home) {
            return Some("belongs to another GPU or context".into());
        }
        let aligned = view.address.is_multiple_of(alignment) || view.extents.contains(&0);
        (!aligned).then(|| format!("is not aligned to {alignment} bytes, as the kernel's type is"))
    }

    /// `None` for an empty grid.
    fn geometry(&self, Grid { blocks, threads, shared_bytes }: Grid) -> Result<Option<Geometry>> {
        let Code { max_threads, max_shared_bytes, .. } = *self.code;
        let fit = threads.iter().zip(MAX_THREADS).all(|(count, max)| (1..=max).contains(count));
        if !fit || threads.iter().product::<u32>() > max_threads {
            return Err(self.refusal(format_args!(
                "a block has 1 to {max_threads} threads within {MAX_THREADS:?}, not {threads:?}"
            )));
        }
        if shared_bytes > max_shared_bytes {
            return Err(self.refusal(format_args!(
                "{shared_bytes} bytes of dynamic shared memory exceed the {max_shared_bytes} free"
            )));
        }
        if blocks.contains(&0) {
            return Ok(None);
        }
        if blocks.iter().zip(MAX_BLOCKS).any(|(&count, max)| count > max) {
            return Err(self.refusal(format_args!("{blocks:?} blocks exceed {MAX_BLOCKS:?}")));
        }
        let grid = blocks.map(|count| count as u32);
        Ok(Some(Geometry { grid, block: threads, shared_bytes: shared_bytes as u32 }))
    }

    /// # Safety
    ///
    /// As for `launch`, and the arguments have passed `check_arguments`.
    unsafe fn enqueue(&self, geometry: Geometry, arguments: &[Erased], fault: usize) -> Result<()> {
        let mut words = Vec::new();
        let mut starts = Vec::with_capacity(arguments.len());
        for (position, argument) in arguments.iter().enumerate() {
            starts.push(words.len());
            if let Some(view) = &argument.view {
                view.write(fault, position, &mut words);
            }
        }
        let pointer = |(argument, start): (&Erased, usize)| match argument.view {
            Some(_) => words[start..].as_ptr().cast(),
            None => argument.bytes.as_ptr().cast(),
        };
        let pointers: Vec<*const c_void> = arguments.iter().zip(starts).map(pointer).collect();
        let views = arguments.iter().filter_map(|argument| argument.view.as_ref());
        let stream = &self.device.queue.stream;
        stream.in_order_with(views.map(|view| &*view.home.queue.stream), || {
            // SAFETY: each pointer is to a value of its parameter's type. The views are borrowed
            // now, and `in_order_with` puts their later uses and their frees after the kernel.
            unsafe { stream.launch(&self.code.function, geometry, &pointers) }
        })
    }

    fn reaches(&self, device: &Device) -> bool {
        self.device.queue.shares_memory_with(&device.queue)
    }

    #[cold]
    fn refusal(&self, problem: impl fmt::Display) -> Error {
        Error::InvalidArgument(format!("kernel `{}`: {problem}", self.code.name))
    }
}

/// Shows the signature, as C++ spells it.
impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.code.parameters.iter().map(Type::to_string).collect();
        write!(f, "{}({})", self.code.name, parameters.join(", "))
    }
}
