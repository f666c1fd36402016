//! Names the copy kernels, and loads them.
//!
//! Each kernel is compiled once for each kind of [`Slot`], and is named for its family, its word's
//! bytes and its slot's words. So `tiles_4x4` is the tile kernel that joins four words of 4 bytes
//! into each store, and `rows_8x1` is the row kernel that stores single words of 8.
//!
//! All kernels for copies with no cast are in `kernels/copy/plain.cu`, which is compiled as one
//! module on the first copy. `convert.cu` is compiled once for each pair of number types that is
//! used.

use super::params::VECTOR;
use crate::{
    Result,
    copy::{cast::Cast, plan::Side},
    runtime::cuda::{Function, Gpu, KernelSet, NvrtcInput, embedded},
};

const HEADERS: &[(&str, &str)] = embedded![
    "copy/common.cuh",
    "copy/entry.cuh",
    "copy/matrix.cuh",
    "copy/rows.cuh",
    "copy/tiles.cuh",
    "copy/words.cuh",
    "stridekit/numbers.cuh",
    "stridekit/types.cuh"
];

/// Calls `then` with the source of the kernels for this cast, or with that of the plain kernels.
pub(super) fn with_source<R>(cast: Option<&Cast>, then: impl FnOnce(NvrtcInput) -> R) -> R {
    let Some(cast) = cast else {
        let text = include_str!("../../../kernels/copy/plain.cu");
        return then(NvrtcInput { name: "copy/plain.cu", text, headers: HEADERS, options: &[] });
    };
    let (from, to, bytes) = (cast.from.name(), cast.to.name(), cast.to.size());
    let defines =
        format!("-DFROM={from} -DTO={to} -DTO_BYTES={bytes} -DTO_WORDS={}", VECTOR / bytes);
    let options: Vec<&str> = defines.split(' ').chain(["--device-int128"]).collect();
    let text = include_str!("../../../kernels/copy/convert.cu");
    then(NvrtcInput { name: "copy/convert.cu", text, headers: HEADERS, options: &options })
}

/// What a thread stores at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    /// The bytes of the job's word.
    pub word: usize,
    /// The bytes of the slot: one word, or a whole vector.
    pub bytes: usize,
}

impl Slot {
    pub fn words(self) -> usize {
        self.bytes / self.word
    }
}

/// A kernel's algorithm. `kernels/testing/emulate.cpp` has these in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Rows,
    /// The row kernel for more than `FEW_DIGITS` axes, which takes a longer argument.
    DeepRows,
    Tiles,
    /// The matrix kernel with squares of 16 x 16 words.
    SmallSquares,
    /// The matrix kernel with squares of 32 x 32 words.
    LargeSquares,
    Words,
}

/// One compiled variant of a copy kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CopyKernel {
    pub family: Family,
    pub slot: Slot,
}

impl CopyKernel {
    /// The families that `COPY_KERNELS` in `entry.cuh` defines. Only these can convert.
    const FOR_EVERY_SLOT: [Family; 3] = [Family::Rows, Family::DeepRows, Family::Tiles];

    /// All the kernels in the source for `cast`. This must agree with `plain.cu` and `convert.cu`.
    pub fn all(cast: Option<&Cast>) -> impl Iterator<Item = CopyKernel> {
        let single = [1, 2, 4, 8, 16].map(|word| Slot { word, bytes: word });
        let joined = [1, 2, 4, 8].map(|word| Slot { word, bytes: VECTOR });
        let word = cast.map(|cast| cast.size(Side::Dst));
        let slots = single
            .into_iter()
            .chain(joined)
            .filter(move |slot| word.is_none_or(|word| word == slot.word));
        // Each of these families exists for so many of the narrowest words.
        let plain_only = [(Family::SmallSquares, 5), (Family::LargeSquares, 3), (Family::Words, 3)]
            .into_iter()
            .filter(move |_| word.is_none())
            .flat_map(move |(family, words)| {
                single.into_iter().take(words).map(move |slot| CopyKernel { family, slot })
            });
        slots
            .flat_map(|slot| Self::FOR_EVERY_SLOT.map(|family| CopyKernel { family, slot }))
            .chain(plain_only)
    }

    /// The kernel's name in the CUDA source.
    pub fn name(self) -> String {
        let family = ["rows", "deep_rows", "tiles", "small_squares", "large_squares", "words"]
            [self.family as usize];
        format!("{family}_{}x{}", self.slot.word, self.slot.words())
    }
}

/// One GPU's kernels for plain copies, or for one cast.
#[derive(Clone, Copy)]
pub(super) struct LoadedKernels<'a> {
    /// In the order of `CopyKernel::all`, and then, among the plain ones, `deliver`.
    functions: &'a [Function],
    cast: Option<&'a Cast>,
}

impl<'a> LoadedKernels<'a> {
    /// Compiles or loads them on the first call.
    #[inline]
    pub fn of(gpu: &'a Gpu, cast: Option<&'a Cast>) -> Result<Self> {
        let load = || {
            let module = with_source(cast, |source| gpu.modules.load(source))?;
            let names = CopyKernel::all(cast)
                .map(CopyKernel::name)
                .chain(cast.is_none().then(|| "deliver".into()));
            let functions = names.map(|name| module.function(&name)).collect::<Result<_>>()?;
            Ok(KernelSet { functions, checks: 0 })
        };
        // 0 for the plain kernels, and a number of its own for each cast.
        let variant = cast.map_or(0, |cast| 1 << 16 | (cast.from as u64) << 8 | cast.to as u64);
        let key = (std::any::TypeId::of::<CopyKernel>(), variant);
        Ok(LoadedKernels { functions: &gpu.modules.get_or_load(key, &load)?.functions, cast })
    }

    pub fn get(self, kernel: CopyKernel) -> &'a Function {
        &self.functions[CopyKernel::all(self.cast)
            .position(|each| each == kernel)
            .expect("a slot for the word")]
    }

    /// The kernel that writes its argument to memory, for `send`. Only the plain kernels have it.
    pub fn deliver(self) -> &'a Function {
        &self.functions[self.functions.len() - 1]
    }
}
