//! The kernels of kernels/batch/copies.cu, and the table from which they read their copies.

use std::any::TypeId;

use bytemuck::{Pod, Zeroable};

use crate::{
    Result,
    copy::{device::params::Digit, plan::Axis},
    runtime::cuda::{Function, Geometry, Gpu, KernelSet, Source, VECTOR, embedded},
};

const THREADS: u32 = 256;
const WORDS_PER_BLOCK: usize = 4 * THREADS as usize;

const SOURCE: Source = Source {
    name: "batch/copies.cu",
    text: include_str!("../../../kernels/batch/copies.cu"),
    headers: embedded!["copy/common.cuh", "stridekit/numbers.cuh", "stridekit/types.cuh"],
    options: &[],
};

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    InMemory,
    InArgument,
    Fill,
}

impl Kernel {
    const NAMES: [&str; 3] = ["copies_in_memory", "copies_in_argument", "fill"];

    /// Compiles or loads all three on the first call.
    pub fn on(self, gpu: &Gpu) -> Result<&Function> {
        let load = || KernelSet::load(&gpu.modules, SOURCE, &Kernel::NAMES);
        Ok(&gpu.modules.kept((TypeId::of::<Kernel>(), 0), &load)?.functions[self as usize])
    }
}

/// `Copy` in the kernels.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    src: u64,
    dst: u64,
    words: u32,
    word_bytes: u32,
    digits_at: u32,
    digit_count: u32,
}

/// A copy of `block` bytes for each index of `axes`, between two addresses.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub dst: usize,
    pub src: usize,
    pub block: usize,
    pub axes: &'a [Axis],
}

impl Placed<'_> {
    /// The widest word to which every block is aligned on both sides.
    pub fn word(&self) -> usize {
        let strides = self.axes.iter().fold(0, |bits, axis| bits | axis.src | axis.dst);
        1 << (strides as usize | self.block | self.dst | self.src | VECTOR).trailing_zeros()
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().fold(self.block, |bytes, axis| bytes * axis.extent)
    }
}

pub(super) struct Table {
    pub words: Vec<u64>,
    pub copies: u32,
    pub geometry: Geometry,
}

impl Table {
    /// Each copy has under 2^31 words. The table is padded with zeros to at least `room` bytes.
    pub fn new(copies: &[Placed], room: usize) -> Table {
        const RECORD: usize = size_of::<Record>() / 8;
        let records_at = copies.len().div_ceil(2);
        let mut words = Vec::with_capacity(room / 8);
        words.resize(records_at + RECORD * copies.len(), 0u64);
        let mut blocks = 0;
        for (number, copy) in copies.iter().enumerate() {
            let (word, digits_at) = (copy.word(), words.len());
            let row = Axis { extent: copy.block / word, src: word as isize, dst: word as isize };
            let mut digit_count = 0;
            for axis in [&row].into_iter().chain(copy.axes).filter(|axis| axis.extent > 1) {
                words.extend(bytemuck::cast::<Digit, [u64; 3]>(axis.into()));
                digit_count += 1;
            }
            let record = Record {
                src: copy.src as u64,
                dst: copy.dst as u64,
                words: (copy.bytes() / word) as u32,
                word_bytes: word as u32,
                digits_at: digits_at as u32,
                digit_count,
            };
            words[records_at + RECORD * number..][..RECORD]
                .copy_from_slice(&bytemuck::cast::<Record, [u64; RECORD]>(record));
            bytemuck::cast_slice_mut::<u64, u32>(&mut words)[number] = blocks;
            blocks += record.words.div_ceil(WORDS_PER_BLOCK as u32);
        }
        words.resize(words.len().max(room / 8), 0);
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 };
        Table { words, copies: copies.len() as u32, geometry }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn offline_the_batch_kernels_compile() {
        crate::runtime::cuda::assert_compiles(SOURCE, &Kernel::NAMES);
    }
}
