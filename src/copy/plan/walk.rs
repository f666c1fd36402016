//! Visiting every index of some axes, as a pair of byte offsets.
//!
//! Kernels do the innermost axes of a copy themselves, and use a [`Walk`] for the rest. Axes of
//! extents 2 and 3, with source strides of 8 and 100, give the source offsets 0, 8, 100, 108, 200
//! and 208.

use std::ops::{Add, AddAssign};

use super::{Axis, PerAxis};
use crate::traverse::{advance, unravel};

/// A position on both sides of a copy, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Offsets {
    pub src: isize,
    pub dst: isize,
}

impl Offsets {
    pub const ZERO: Offsets = Offsets { src: 0, dst: 0 };

    /// The offsets of the `index`-th position of `axes`, with the first axis fastest.
    pub fn of(axes: &[Axis], index: usize) -> Offsets {
        let mut offsets = Offsets::ZERO;
        unravel(index, numbered(axes), |axis, at| offsets += axes[axis].at(at));
        offsets
    }
}

impl Add for Offsets {
    type Output = Offsets;

    #[inline(always)]
    fn add(self, other: Offsets) -> Offsets {
        Offsets { src: self.src + other.src, dst: self.dst + other.dst }
    }
}

impl AddAssign for Offsets {
    #[inline(always)]
    fn add_assign(&mut self, other: Offsets) {
        *self = *self + other;
    }
}

/// An iterator over the offsets of each index of some axes, with the first axis fastest. No extent
/// may be 0. With no axes it yields the origin once.
pub(crate) struct Walk<'a> {
    axes: &'a [Axis],
    index: PerAxis<usize>,
    at: Offsets,
    started: bool,
}

impl<'a> Walk<'a> {
    #[inline(always)]
    pub fn new(axes: &'a [Axis], origin: Offsets) -> Self {
        let mut walk = Walk { axes, index: PerAxis::new(), at: origin, started: false };
        for _ in axes {
            walk.index.push(0);
        }
        walk
    }
}

impl Iterator for Walk<'_> {
    type Item = Offsets;

    #[inline(always)]
    fn next(&mut self) -> Option<Offsets> {
        if !std::mem::replace(&mut self.started, true) {
            return Some(self.at);
        }
        let moved = |axis: usize, places: isize| {
            let Axis { src, dst, .. } = self.axes[axis];
            self.at += Offsets { src: src * places, dst: dst * places };
        };
        if advance(&mut self.index, numbered(self.axes), moved) {
            return Some(self.at);
        }
        // The index has wrapped around to zero. With no axes left, the walk cannot start again.
        self.axes = &[];
        None
    }
}

/// The number and the extent of each axis, which is the form that `traverse` takes.
#[inline(always)]
fn numbered(axes: &[Axis]) -> impl Iterator<Item = (usize, usize)> {
    axes.iter().map(|axis| axis.extent).enumerate()
}
