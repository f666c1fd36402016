//! The crate's one error type.

use std::fmt;

/// A `Result` whose error is [`Error`] unless stated otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. A refused operation leaves its destination as it was.
///
/// ```
/// use stridekit::{Error, View, deep_copy};
///
/// let mut dst = View::<f32, 1>::zeros([3])?.with_label("pressure");
/// let error = deep_copy(&mut dst, &View::<f32, 1>::zeros([4])?).unwrap_err();
/// assert!(matches!(error, Error::ExtentMismatch { .. }));
/// assert!(error.to_string().contains("pressure"));
/// # Ok::<(), stridekit::Error>(())
/// ```
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Two views that must have equal extents do not.
    #[error("extents differ: the destination is {destination}, the source is {source_view}")]
    ExtentMismatch {
        /// The view that would be written.
        destination: Described,
        /// The view that would be read.
        source_view: Described,
    },
    /// A view's extents do not go with those of the other arguments of a loop, a sort or a gather.
    #[error("extents differ: {view} should have extents {expected:?}, {reason}")]
    UnexpectedExtents {
        /// The view that does not fit.
        view: Described,
        /// The extents that it should have.
        expected: Box<[usize]>,
        /// Why it should have them.
        reason: Box<str>,
    },
    /// A view cannot be repeated to fill these extents.
    #[error("{view} does not broadcast to {extents:?}")]
    NotBroadcastable {
        /// The view.
        view: Described,
        /// The extents asked for.
        extents: Vec<usize>,
    },
    /// An array, a tensor or a file has another number of axes than the view that should hold it.
    #[error("{origin} has shape {shape:?}, which is not of rank {expected}")]
    RankMismatch {
        /// Where the data comes from, such as a file's path.
        origin: String,
        /// The data's extents.
        shape: Vec<usize>,
        /// The view's rank.
        expected: usize,
    },
    /// A tensor or a file holds another type of element than the view that should hold it.
    #[error("{origin} holds {found}, not {expected}")]
    ElementMismatch {
        /// Where the data comes from, such as a file's path.
        origin: String,
        /// The type of the data's elements.
        found: Box<str>,
        /// The type of the view's elements.
        expected: Box<str>,
    },
    /// The elements do not lie in memory as the operation needs them to. A copy of the view, made
    /// with [`copy_as`](crate::ViewRef::copy_as), can lie differently.
    #[error("{view} and strides {strides:?} {problem}")]
    LayoutMismatch {
        /// The view.
        view: Described,
        /// Its strides.
        strides: Box<[isize]>,
        /// What cannot be done with these strides.
        problem: Box<str>,
    },
    /// The element count or the size in bytes does not fit in an `isize`.
    #[error("size overflow: extents {extents:?} of {element_size}-byte elements exceed isize::MAX")]
    SizeOverflow {
        /// The extents asked for.
        extents: Vec<usize>,
        /// Bytes per element.
        element_size: usize,
    },
    /// The data does not hold as many elements as the extents call for.
    #[error("extents {extents:?} call for {expected} elements, but the data holds {found}")]
    LengthMismatch {
        /// The extents asked for.
        extents: Vec<usize>,
        /// Their product.
        expected: usize,
        /// The number of elements given.
        found: usize,
    },
    /// Strides and an offset reach outside the memory they are laid over.
    #[error(
        "extents {extents:?} with strides {strides:?} at offset {offset} reach out of bounds \
         of {len} elements"
    )]
    StridesOutOfBounds {
        /// The extents asked for.
        extents: Vec<usize>,
        /// The strides asked for.
        strides: Vec<isize>,
        /// The position of the first element.
        offset: usize,
        /// The number of elements available.
        len: usize,
    },
    /// The strides of a mutable view could give two indices the same element.
    #[error(
        "extents {extents:?} with strides {strides:?} may overlap: in a mutable view, each stride \
         must step past all that the smaller strides reach"
    )]
    OverlappingStrides {
        /// The extents asked for.
        extents: Vec<usize>,
        /// The strides asked for.
        strides: Vec<isize>,
    },
    /// An index or a range lies outside an axis.
    #[error("{what} is out of range for axis {axis}, of extent {extent}, in {view}")]
    OutOfRange {
        /// The index or range, in words.
        what: String,
        /// The axis it was applied to.
        axis: usize,
        /// That axis' extent.
        extent: usize,
        /// The view.
        view: Described,
    },
    /// An axis was named that the view, or the source of a loop, does not have.
    #[error("there is no axis {axis} in {within}, which has rank {rank}")]
    NoSuchAxis {
        /// The axis asked for.
        axis: usize,
        /// The number of axes that there are.
        rank: usize,
        /// The view or the source, in words.
        within: String,
    },
    /// A new order of axes leaves one out, or names one twice.
    #[error("{axes:?} must name each of the axes 0..{} once", axes.len())]
    NotAPermutation {
        /// The order asked for.
        axes: Vec<usize>,
    },
    /// A sum of integers does not fit in their type.
    #[error("the sum does not fit in {element}: cast the items to a wider type first")]
    SumOverflow {
        /// The name of that type.
        element: &'static str,
    },
    /// The views of one loop are on different GPUs, or in different CUDA contexts on one GPU.
    #[error(
        "the operands are on different GPUs or contexts, of ordinals {} and {}: `deep_copy` them \
         to one",
        ordinals[0],
        ordinals[1]
    )]
    DifferentGpus {
        /// The ordinals of two of those GPUs.
        ordinals: [usize; 2],
    },
    /// An argument is wrong in a way that only a change to the program can mend, such as a step of
    /// 0. The message names it.
    #[error("{0}")]
    InvalidArgument(String),
    /// A loop's body failed on a GPU, where the host would have panicked: a bad index, a division by
    /// zero or an assertion. The first call that waits for the loop returns this. What the loop
    /// wrote is unspecified, and the GPU stays usable.
    #[error("the loop body at {file}:{line} failed on the GPU: {problem}")]
    BodyFailed {
        /// The source file of the words that failed.
        file: &'static str,
        /// Their line.
        line: u32,
        /// What went wrong. For an index, that names the view's label, the axis and the index.
        problem: String,
    },
    /// Memory could not be allocated. Nothing is lost, and work can go on.
    #[error("out of {space} memory: cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// `"host"`, `"pinned"` or `"device"`.
        space: &'static str,
        /// The size of the request.
        bytes: usize,
    },
    /// A file could not be read or written, or is damaged.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What went wrong.
        #[source]
        cause: std::io::Error,
    },
    /// A reader or a writer failed, or what was read from it is damaged.
    #[error("{cause}")]
    Io {
        /// What went wrong.
        #[source]
        cause: std::io::Error,
    },
    /// Another MPI process could not do its part. Its own error names the cause.
    #[error("rank {rank} could not do its part: see the error on that rank")]
    PeerFailed {
        /// That process' rank in the communicator.
        rank: i32,
    },
    /// The NVIDIA driver is missing or too old.
    #[error("no usable CUDA driver ({0}): install NVIDIA's driver, version 525 or later")]
    NoDriver(String),
    /// There is no GPU with this ordinal.
    #[error(
        "no CUDA GPU with ordinal {ordinal}: the driver sees {count} \
         (check nvidia-smi and CUDA_VISIBLE_DEVICES)"
    )]
    NoGpu {
        /// The ordinal asked for.
        ordinal: usize,
        /// How many GPUs the driver sees.
        count: usize,
    },
    /// NVRTC, which compiles the kernels, is missing or does not suit this GPU or driver.
    #[error(
        "no usable NVRTC ({0}): run `pip install nvidia-cuda-nvrtc-cu12`, which suits CUDA 12 and \
         CUDA 13 drivers, or install a CUDA toolkit that is no newer than the driver"
    )]
    NoNvrtc(String),
    /// The crate was built without its `cuda` feature.
    #[error("stridekit was built without GPU support: turn on its `cuda` feature")]
    CudaDisabled,
    /// NVRTC rejected a kernel.
    #[error("the kernel does not compile:\n{log}")]
    Compile {
        /// NVRTC's log.
        log: String,
    },
    /// The CUDA driver reported a failure.
    #[error("CUDA error {code}: {message}")]
    Cuda {
        /// The driver's `CUresult`.
        code: u32,
        /// The driver's name and description for it.
        message: String,
    },
    /// A .npz archive has no array of this name.
    #[error("{origin} has no array named {name:?}: its arrays are {present:?}")]
    NoSuchArray {
        /// The archive, by its path if it has one.
        origin: String,
        /// The name asked for.
        name: Box<str>,
        /// The names of the arrays that it has.
        present: Box<[String]>,
    },
}

impl Error {
    /// `reason` continues the sentence "the view should have these extents, ...".
    #[cold]
    pub(crate) fn unexpected_extents(view: Described, expected: &[usize], reason: String) -> Error {
        Error::UnexpectedExtents { view, expected: expected.into(), reason: reason.into() }
    }
}

/// For the calls that panic on bad input: the value, or a panic with the error's message.
#[inline(always)]
#[track_caller]
pub(crate) fn or_panic<V>(result: Result<V>) -> V {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn fail(error: Error) -> ! {
        panic!("{error}")
    }
    match result {
        Ok(value) => value,
        Err(error) => fail(error),
    }
}

// `main() -> Result` and `unwrap` print `Debug`, and the message is what a person needs there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A view as an [`Error`] names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    /// The view's label, empty if it has none.
    pub label: Box<str>,
    /// The view's extents.
    pub extents: Box<[usize]>,
}

impl Described {
    pub(crate) fn new(label: &str, extents: &[usize]) -> Self {
        Self { label: label.into(), extents: extents.into() }
    }
}

impl fmt::Display for Described {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.label {
            "" => write!(f, "an unlabelled view with extents {:?}", self.extents),
            label => write!(f, "{label:?} with extents {:?}", self.extents),
        }
    }
}
