//! The copy kernels' source and names.

use super::params::VECTOR;
use crate::{
    Result,
    cuda::{Function, Gpu, Modules, Source},
};

pub(super) const SOURCE: Source = Source {
    name: "copy/entry.cu",
    text: include_str!("../../../kernels/copy/entry.cu"),
    headers: &[
        ("copy/common.cuh", include_str!("../../../kernels/copy/common.cuh")),
        ("copy/rows.cuh", include_str!("../../../kernels/copy/rows.cuh")),
        ("copy/tiles.cuh", include_str!("../../../kernels/copy/tiles.cuh")),
    ],
    options: &[],
};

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    pub kind: Kind,
    pub slot: Slot,
}

impl Kernel {
    const KINDS: [Kind; 3] = [Kind::Rows, Kind::DeepRows, Kind::Tiles];

    /// In the order of `index`.
    pub fn all() -> impl Iterator<Item = Kernel> {
        let single = [1, 2, 4, 8, 16].map(|word| Slot { word, bytes: word });
        let joined = [1, 2, 4, 8].map(|word| Slot { word, bytes: VECTOR });
        single
            .into_iter()
            .chain(joined)
            .flat_map(|slot| Self::KINDS.map(|kind| Kernel { kind, slot }))
    }

    fn index(self) -> usize {
        let joined = if self.slot.words() > 1 { 5 } else { 0 };
        Self::KINDS.len() * (joined + self.slot.word.ilog2() as usize) + self.kind as usize
    }

    pub fn name(self) -> String {
        let kind = ["rows", "deep_rows", "tiles"][self.kind as usize];
        format!("{kind}_{}x{}", self.slot.word, self.slot.words())
    }
}

/// The copy kernels of one GPU.
#[derive(Clone, Copy)]
pub(super) struct Kernels<'a>(&'a [Function]);

impl<'a> Kernels<'a> {
    /// Compiles or loads them on the first call.
    #[inline]
    pub fn of(gpu: &'a Gpu) -> Result<Self> {
        fn load(modules: &Modules) -> Result<Vec<Function>> {
            let module = modules.load(SOURCE)?;
            let names = Kernel::all().map(Kernel::name).chain(["deliver".into()]);
            names.map(|name| module.function(&name)).collect()
        }
        gpu.modules.copy_kernels(load).map(Kernels)
    }

    pub fn get(self, kernel: Kernel) -> &'a Function {
        &self.0[kernel.index()]
    }

    pub fn deliver(self) -> &'a Function {
        &self.0[self.0.len() - 1]
    }
}
