//! What each kernel's planner takes and returns: a [`CopyJob`] goes in, and a [`CopyLaunch`] comes
//! out. Neither touches a GPU, so tests can plan for any GPU and run the result on a CPU.

use std::ffi::c_void;

use super::{kernels::CopyKernel, params::VECTOR};
use crate::{
    copy::plan::{Axis, PerAxis, Plan, Side},
    runtime::cuda::{Geometry, Limits},
};

/// The most bytes in one launch. The kernels count in 31 bits, so a larger copy is cut into parts.
pub(super) const MAX_JOB_BYTES: usize = 1 << 30;

/// All that decides how a copy is launched.
#[derive(Clone, Copy)]
pub(super) struct CopyJob<'a> {
    /// Copies at most `MAX_JOB_BYTES`. Its `origin` has already been added to the two addresses.
    pub plan: &'a Plan,
    /// The addresses of the plan's first block.
    pub dst: usize,
    pub src: usize,
    pub limits: &'a Limits,
}

impl CopyJob<'_> {
    /// The widest word to which every block is aligned on both sides or, with a cast, one element
    /// of the destination.
    pub fn word(&self) -> usize {
        if let Some(cast) = self.plan.cast {
            return cast.size(Side::Dst);
        }
        widest_word(self.plan.block, &self.plan.axes, self.dst, self.src)
    }

    /// Whether the copy has at most a third as many words as the GPU can hold threads at once. It
    /// is then over in a single wave of thread blocks, before any set-up in the kernel could pay.
    pub fn is_one_wave(&self) -> bool {
        let blocks = self.plan.bytes() / self.plan.block;
        blocks * (self.plan.block_on(Side::Dst) / self.word())
            <= self.limits.processors * self.limits.threads_per_processor / 3
    }

    /// The largest `address % unit` among a family of addresses on `side`. The first lies `start`
    /// bytes from the job's own, and the others differ from it by multiples of some strides, which
    /// `strides` gives as their [`stride_bits`]. `unit` is a power of two.
    ///
    /// Rows that start 4 bytes past a sector and lie 40 bytes apart have the phases 4, 12, 20 and
    /// 28 within a sector, so this gives 28. A result of 0 means that all are aligned to `unit`.
    pub fn max_phase(&self, side: Side, start: isize, strides: isize, unit: usize) -> usize {
        let first = if side == Side::Src { self.src } else { self.dst }.wrapping_add_signed(start);
        let step = 1 << (strides as usize | unit).trailing_zeros();
        first % step + unit - step
    }
}

/// The widest word, up to a vector, to which every block of a copy is aligned on both sides. That
/// is the lowest bit that is set in the block's size, in either address or in any stride.
pub(in crate::copy) fn widest_word(block: usize, axes: &[Axis], dst: usize, src: usize) -> usize {
    let strides = axes.iter().fold(0, |bits, axis| bits | axis.src | axis.dst);
    1 << (strides as usize | block | dst | src | VECTOR).trailing_zeros()
}

/// The bitwise or of the strides. Its lowest set bit is the largest power of two that divides all.
pub(super) fn stride_bits<'a>(axes: impl IntoIterator<Item = &'a Axis>, side: Side) -> isize {
    axes.into_iter().fold(0, |bits, axis| bits | axis.stride(side))
}

/// How many indices these axes have together: the product of their extents.
pub(super) fn index_count(axes: &PerAxis<Axis>) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// A kernel with its grid and its argument, ready to launch.
#[derive(Clone, Copy)]
pub(super) struct CopyLaunch<P: ?Sized> {
    pub kernel: CopyKernel,
    pub geometry: Geometry,
    /// The kernel's one argument: one of the structs in `params.rs`.
    pub params: P,
}

/// A launch of any of the kernels. `dyn Send` serves only to erase the argument's type.
pub(super) type AnyLaunch = CopyLaunch<dyn Send>;

impl AnyLaunch {
    pub fn argument(&self) -> *const c_void {
        std::ptr::from_ref(&self.params).cast()
    }
}
