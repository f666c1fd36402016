//! memcpy and memset as launches of `kernels/runtime/flat.cu`, for use inside a step. *Flat* means
//! one contiguous range of bytes.
//!
//! A step's graph holds only kernels, so a call of the driver's own memcpy would split the step in
//! two. While a step is open, `Stream::copy` and `Stream::set_bytes` therefore hold back a launch
//! of this kernel instead.

use std::{any::TypeId, ffi::c_void, ptr};

use cudarc::driver::sys;

use super::{Function, Geometry, KernelSet, NvrtcInput, VECTOR, embedded, loader::Modules};
use crate::Result;

/// Threads in a thread block. Each moves one word of 1 to 16 bytes.
const THREADS: u32 = 256;
/// The most words for this kernel. Longer work is left to the driver, since it takes so long that
/// splitting the step hardly counts.
const MAX_WORDS: usize = 1 << 22;

const SOURCE: NvrtcInput = NvrtcInput {
    name: "runtime/flat.cu",
    text: include_str!("../../../kernels/runtime/flat.cu"),
    headers: embedded!["stridekit/numbers.cuh", "stridekit/types.cuh"],
    options: &[],
};

/// The kernel's arguments.
pub(super) struct FlatArguments {
    dst: u64,
    /// 0 for a fill.
    src: u64,
    bytes: u32,
    /// The widest word that can be aligned on both sides at once.
    word_bytes: u32,
    /// What a fill writes.
    byte: u32,
}

impl FlatArguments {
    /// Compiles or loads the kernel on the first call.
    pub fn kernel(modules: &Modules) -> Result<&Function> {
        let load = || KernelSet::load(modules, SOURCE, &["flat"]);
        Ok(&modules.get_or_load((TypeId::of::<FlatArguments>(), 0), &load)?.functions[0])
    }

    /// `None` if the copy is too long, or if either side is on the host. Host memory may be gone by
    /// the time the step is sent.
    pub fn copy(dst: u64, src: u64, bytes: usize) -> Option<FlatArguments> {
        let word = 1 << ((dst ^ src) | VECTOR as u64).trailing_zeros();
        FlatArguments::new(dst, src, bytes, word, 0)
            .filter(|_| is_on_a_gpu(dst) && is_on_a_gpu(src))
    }

    /// `None` if the fill is too long.
    pub fn fill(dst: u64, byte: u8, bytes: usize) -> Option<FlatArguments> {
        FlatArguments::new(dst, 0, bytes, VECTOR, byte)
    }

    fn new(dst: u64, src: u64, bytes: usize, word: usize, byte: u8) -> Option<FlatArguments> {
        let (word_bytes, byte) = (word as u32, byte.into());
        (bytes / word <= MAX_WORDS).then_some(FlatArguments {
            dst,
            src,
            bytes: bytes as u32,
            word_bytes,
            byte,
        })
    }

    pub fn geometry(&self) -> Geometry {
        let blocks = (self.bytes / self.word_bytes).div_ceil(THREADS).max(1);
        Geometry { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 }
    }

    pub fn arguments(&self) -> [*const c_void; 5] {
        let [dst, src] = [&self.dst, &self.src].map(|field| ptr::from_ref(field).cast());
        let [bytes, word_bytes, byte] =
            [&self.bytes, &self.word_bytes, &self.byte].map(|field| ptr::from_ref(field).cast());
        [dst, src, bytes, word_bytes, byte]
    }
}

fn is_on_a_gpu(address: u64) -> bool {
    let (mut which, mut kind) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0u32);
    let mut answer = (&raw mut kind).cast();
    // SAFETY: the answer is an unsigned int. This call takes any address, even one it does not
    // know.
    let status = unsafe { sys::cuPointerGetAttributes(1, &mut which, &mut answer, address) };
    status.result().is_ok() && kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn offline_the_flat_kernel_compiles() {
        super::super::assert_compiles(super::SOURCE, &["flat"]);
    }
}
