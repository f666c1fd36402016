//! Flat copies and fills as launches of kernels/runtime/flat.cu, so that they can join a step.

use std::{any::TypeId, ffi::c_void, ptr};

use cudarc::driver::sys;

use super::{Function, Geometry, KernelSet, Source, VECTOR, embedded, module::Modules};
use crate::Result;

const THREADS: u32 = 256;
/// Longer work is left to the driver, since one more submission then hardly counts.
const MAX_WORDS: usize = 1 << 22;

const SOURCE: Source = Source {
    name: "runtime/flat.cu",
    text: include_str!("../../../kernels/runtime/flat.cu"),
    headers: embedded!["stridekit/numbers.cuh", "stridekit/types.cuh"],
    options: &[],
};

/// The kernel's arguments.
pub(super) struct Flat {
    dst: u64,
    src: u64,
    bytes: u32,
    word_bytes: u32,
    byte: u32,
}

impl Flat {
    pub fn kernel(modules: &Modules) -> Result<&Function> {
        let load = || KernelSet::load(modules, SOURCE, &["flat"]);
        Ok(&modules.kept((TypeId::of::<Flat>(), 0), &load)?.functions[0])
    }

    /// `None` if the driver had better do it. That is so if either side is on the host, whose memory
    /// may be gone by the time the step is sent.
    pub fn copy(dst: u64, src: u64, bytes: usize) -> Option<Flat> {
        let word = 1 << ((dst ^ src) | VECTOR as u64).trailing_zeros();
        Flat::new(dst, src, bytes, word, 0).filter(|_| is_on_a_gpu(dst) && is_on_a_gpu(src))
    }

    /// `None` if the driver had better do it.
    pub fn fill(dst: u64, byte: u8, bytes: usize) -> Option<Flat> {
        Flat::new(dst, 0, bytes, VECTOR, byte)
    }

    fn new(dst: u64, src: u64, bytes: usize, word: usize, byte: u8) -> Option<Flat> {
        let (word_bytes, byte) = (word as u32, byte.into());
        (bytes / word <= MAX_WORDS).then_some(Flat {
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
    // SAFETY: the answer is an unsigned int. This call takes any address, even one it does not know.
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
