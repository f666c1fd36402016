//! One launch's worth of a copy, and the launch that does it.

use std::ffi::c_void;

use super::{kernels::Kernel, params::VECTOR};
use crate::{
    copy::plan::{Axis, PerAxis, Plan, Side},
    runtime::cuda::{Geometry, Limits},
};

/// The kernels count in 31 bits, so larger copies take several launches.
pub(super) const MAX_JOB_BYTES: usize = 1 << 30;
/// Only the address bits below this can change how a copy is done.
pub(super) const PHASES: usize = 128;

/// All that decides how a copy is launched.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    /// At most `MAX_JOB_BYTES`. Its origin is already part of the addresses.
    pub plan: &'a Plan,
    pub dst: usize,
    pub src: usize,
    pub limits: &'a Limits,
}

impl Job<'_> {
    /// The widest word to which every block is aligned on both sides or, with a cast, one element
    /// of the destination.
    pub fn word(&self) -> usize {
        if let Some(cast) = self.plan.cast {
            return cast.size(Side::Dst);
        }
        let strides = self.plan.axes.iter().fold(0, |bits, axis| bits | axis.src | axis.dst);
        1 << (strides as usize | self.plan.block | self.dst | self.src | VECTOR).trailing_zeros()
    }

    /// Whether the GPU has a thread for each word at once, with room to spare. Such a copy is over
    /// before any preparation in the kernel would pay.
    pub fn is_one_wave(&self) -> bool {
        let blocks = self.plan.bytes() / self.plan.block;
        blocks * (self.plan.block_on(Side::Dst) / self.word())
            <= self.limits.processors * self.limits.threads_per_processor / 3
    }

    /// The furthest past a multiple of `unit` that an address on `side` gets, if it starts `start`
    /// bytes from the first element and moves by any multiples of `strides`.
    pub fn phase(&self, side: Side, start: isize, strides: isize, unit: usize) -> usize {
        let first = if side == Side::Src { self.src } else { self.dst }.wrapping_add_signed(start);
        let step = 1 << (strides as usize | unit).trailing_zeros();
        first % step + unit - step
    }
}

/// Every bit that is set in some stride: its lowest is the alignment that they share.
pub(super) fn stride_bits<'a>(axes: impl IntoIterator<Item = &'a Axis>, side: Side) -> isize {
    axes.into_iter().fold(0, |bits, axis| bits | axis.stride(side))
}

pub(super) fn count(axes: &PerAxis<Axis>) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// A kernel with its argument.
#[derive(Clone, Copy)]
pub(super) struct Launch<P: ?Sized> {
    pub kernel: Kernel,
    pub geometry: Geometry,
    pub plan: P,
}

/// A launch of any of the kernels.
pub(super) type AnyLaunch = Launch<dyn Send>;

impl AnyLaunch {
    pub fn argument(&self) -> *const c_void {
        std::ptr::from_ref(&self.plan).cast()
    }
}
