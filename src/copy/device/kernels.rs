//! The copy kernels' source and names.

use super::params::VECTOR;
use crate::{
    Result,
    copy::{cast::Cast, plan::Side},
    runtime::cuda::{Function, Gpu, KernelSet, Source, embedded},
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

/// Lends the source of the plain kernels, or of those for one cast.
pub(super) fn with_source<R>(cast: Option<&Cast>, then: impl FnOnce(Source) -> R) -> R {
    let Some(cast) = cast else {
        let text = include_str!("../../../kernels/copy/plain.cu");
        return then(Source { name: "copy/plain.cu", text, headers: HEADERS, options: &[] });
    };
    let (from, to, bytes) = (cast.from.name(), cast.to.name(), cast.to.size());
    let defines =
        format!("-DFROM={from} -DTO={to} -DTO_BYTES={bytes} -DTO_WORDS={}", VECTOR / bytes);
    let options: Vec<&str> = defines.split(' ').chain(["--device-int128"]).collect();
    let text = include_str!("../../../kernels/copy/convert.cu");
    then(Source { name: "copy/convert.cu", text, headers: HEADERS, options: &options })
}

/// What a thread stores at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    /// The widest word to which every address of the copy is aligned.
    pub word: usize,
    /// One word, or a whole vector.
    pub bytes: usize,
}

impl Slot {
    pub fn words(self) -> usize {
        self.bytes / self.word
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Rows,
    /// Rows under more than a few axes.
    DeepRows,
    Tiles,
    /// The matrix kernel's two sizes.
    SmallSquares,
    LargeSquares,
    Words,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    pub kind: Kind,
    pub slot: Slot,
}

impl Kernel {
    const KINDS: [Kind; 3] = [Kind::Rows, Kind::DeepRows, Kind::Tiles];

    /// The kernels of the source for `cast`.
    pub fn all(cast: Option<&Cast>) -> impl Iterator<Item = Kernel> {
        let single = [1, 2, 4, 8, 16].map(|word| Slot { word, bytes: word });
        let joined = [1, 2, 4, 8].map(|word| Slot { word, bytes: VECTOR });
        let word = cast.map(|cast| cast.size(Side::Dst));
        let slots = single
            .into_iter()
            .chain(joined)
            .filter(move |slot| word.is_none_or(|word| word == slot.word));
        let plain_only = [(Kind::SmallSquares, 5), (Kind::LargeSquares, 3), (Kind::Words, 3)]
            .into_iter()
            .filter(move |_| word.is_none())
            .flat_map(move |(kind, words)| {
                single.into_iter().take(words).map(move |slot| Kernel { kind, slot })
            });
        slots.flat_map(|slot| Self::KINDS.map(|kind| Kernel { kind, slot })).chain(plain_only)
    }

    pub fn name(self) -> String {
        let kind = ["rows", "deep_rows", "tiles", "small_squares", "large_squares", "words"]
            [self.kind as usize];
        format!("{kind}_{}x{}", self.slot.word, self.slot.words())
    }
}

/// One GPU's kernels for plain copies, or for one cast.
#[derive(Clone, Copy)]
pub(super) struct Kernels<'a> {
    /// In the order of `Kernel::all`, and then, among the plain ones, `deliver`.
    functions: &'a [Function],
    cast: Option<&'a Cast>,
}

impl<'a> Kernels<'a> {
    /// Compiles or loads them on the first call.
    #[inline]
    pub fn of(gpu: &'a Gpu, cast: Option<&'a Cast>) -> Result<Self> {
        let load = || {
            let module = with_source(cast, |source| gpu.modules.load(source))?;
            let names =
                Kernel::all(cast).map(Kernel::name).chain(cast.is_none().then(|| "deliver".into()));
            let functions = names.map(|name| module.function(&name)).collect::<Result<_>>()?;
            Ok(KernelSet { functions, checks: 0 })
        };
        let variant = cast.map_or(0, |cast| 1 << 16 | (cast.from as u64) << 8 | cast.to as u64);
        let key = (std::any::TypeId::of::<Kernel>(), variant);
        Ok(Kernels { functions: &gpu.modules.kept(key, &load)?.functions, cast })
    }

    pub fn get(self, kernel: Kernel) -> &'a Function {
        &self.functions
            [Kernel::all(self.cast).position(|each| each == kernel).expect("a slot for the word")]
    }

    pub fn deliver(self) -> &'a Function {
        &self.functions[self.functions.len() - 1]
    }
}
