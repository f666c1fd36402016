//! The kernels of `kernels/batch/copies.cu`, and the table from which they read their copies.
//!
//! Each copy is counted in *words*: the widest unit, up to 16 bytes, to which all its addresses are
//! aligned. It gets one thread block for each 1024 words. The table has three parts, here for
//! copies of 3000, 500 and 2000 words, which make a grid of 3 + 1 + 2 thread blocks:
//!
//! ```text
//! first thread blocks   0, 3, 4        a u32 for each copy, padded to a multiple of 8 bytes
//! records               3 x 32 bytes   a CopyRecord for each copy
//! digits                24 bytes each  the axes of the first copy, then of the second, ..
//! ```
//!
//! Thread block 5 searches the first part, and finds that it is the second block of the last copy.
//! A `Digit` is an axis in the form that the kernel uses to turn a word's number into its
//! addresses.

use std::any::TypeId;

use bytemuck::{Pod, Zeroable};

use crate::{
    Result,
    copy::{
        device::{params::Digit, widest_word},
        plan::Axis,
    },
    runtime::cuda::{Function, Geometry, Gpu, KernelSet, NvrtcInput, embedded},
};

/// Threads in a thread block, and the words that each moves. `copies.cu` has the same numbers.
const THREADS: u32 = 256;
const WORDS_PER_THREAD: usize = 4;
const WORDS_PER_BLOCK: usize = WORDS_PER_THREAD * THREADS as usize;

const SOURCE: NvrtcInput = NvrtcInput {
    name: "batch/copies.cu",
    text: include_str!("../../../kernels/batch/copies.cu"),
    headers: embedded!["copy/common.cuh", "stridekit/numbers.cuh", "stridekit/types.cuh"],
    options: &[],
};

#[derive(Clone, Copy)]
pub(super) enum BatchKernel {
    /// Takes the address of a table in device memory.
    InMemory,
    /// Takes the table itself.
    InArgument,
    /// Takes a pattern, and a table of one copy whose source is that pattern.
    Fill,
}

impl BatchKernel {
    const NAMES: [&str; 3] = ["copies_in_memory", "copies_in_argument", "fill"];

    /// Compiles or loads all three on the first call.
    pub fn on(self, gpu: &Gpu) -> Result<&Function> {
        let load = || KernelSet::load(&gpu.modules, SOURCE, &BatchKernel::NAMES);
        Ok(&gpu.modules.get_or_load((TypeId::of::<BatchKernel>(), 0), &load)?.functions
            [self as usize])
    }
}

/// One copy in the table. This mirrors `Copy` in `copies.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CopyRecord {
    src: u64,
    dst: u64,
    words: u32,
    word_bytes: u32,
    /// Where its digits start, as an index into `Table::data`.
    digits_at: u32,
    digit_count: u32,
}

/// A copy of `block` bytes for each index of `axes`, between two addresses.
#[derive(Clone, Copy)]
pub(super) struct PlacedCopy<'a> {
    pub dst: usize,
    pub src: usize,
    pub block: usize,
    pub axes: &'a [Axis],
}

impl PlacedCopy<'_> {
    /// The widest word to which every block is aligned on both sides.
    pub fn word(&self) -> usize {
        widest_word(self.block, self.axes, self.dst, self.src)
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().fold(self.block, |bytes, axis| bytes * axis.extent)
    }
}

/// The table for some copies, and the launch that does them.
pub(super) struct Table {
    /// The table's bytes. They are `u64`s so that the records and digits are aligned.
    pub data: Vec<u64>,
    pub copies: u32,
    pub geometry: Geometry,
}

impl Table {
    /// Each copy must have under 2^31 words. The table is padded with zeros to at least `room`
    /// bytes, since a launch reads the whole of a parameter that has that size.
    pub fn new(copies: &[PlacedCopy], room: usize) -> Table {
        const RECORD: usize = size_of::<CopyRecord>() / 8;
        let records_at = copies.len().div_ceil(2);
        let mut data = Vec::with_capacity(room / 8);
        data.resize(records_at + RECORD * copies.len(), 0u64);
        let mut blocks = 0;
        for (number, copy) in copies.iter().enumerate() {
            let (word, digits_at) = (copy.word(), data.len());
            // The words within one block make the fastest axis.
            let row = Axis { extent: copy.block / word, src: word as isize, dst: word as isize };
            let mut digit_count = 0;
            for axis in [&row].into_iter().chain(copy.axes).filter(|axis| axis.extent > 1) {
                data.extend(bytemuck::cast::<Digit, [u64; 3]>(axis.into()));
                digit_count += 1;
            }
            let record = CopyRecord {
                src: copy.src as u64,
                dst: copy.dst as u64,
                words: (copy.bytes() / word) as u32,
                word_bytes: word as u32,
                digits_at: digits_at as u32,
                digit_count,
            };
            data[records_at + RECORD * number..][..RECORD]
                .copy_from_slice(&bytemuck::cast::<CopyRecord, [u64; RECORD]>(record));
            bytemuck::cast_slice_mut::<u64, u32>(&mut data)[number] = blocks;
            blocks += record.words.div_ceil(WORDS_PER_BLOCK as u32);
        }
        data.resize(data.len().max(room / 8), 0);
        let geometry = Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 };
        Table { data, copies: copies.len() as u32, geometry }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.data[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn offline_the_batch_kernels_compile() {
        crate::runtime::cuda::assert_compiles(SOURCE, &BatchKernel::NAMES);
    }
}
