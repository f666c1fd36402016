//! What a body works out about a loop before it starts: whether its indices need checks, and in
//! which order the loop should run.

use std::ops::Range;

use super::{bounds::Bounds, views::Lent};

pub struct Plan<'a> {
    /// None is empty.
    ranges: &'a [Range<usize>],
    /// Whether every index that the body has asked about is in range in every iteration.
    pub(crate) is_proved: bool,
    /// For each loop variable, how far it steps through the view that matters most.
    steps: &'a mut [usize],
}

impl<'a> Plan<'a> {
    #[inline]
    pub(crate) fn new(ranges: &'a [Range<usize>], steps: &'a mut [usize]) -> Self {
        Plan { ranges, is_proved: true, steps }
    }

    #[inline]
    pub fn range(&self, variable: usize) -> Bounds {
        Bounds::between(self.ranges[variable].start, self.ranges[variable].end - 1)
    }

    #[inline]
    pub fn require(&mut self, view: &impl Lent, axis: usize, index: Bounds) {
        let extent = view.extent_bounds(axis).integer();
        let is_within =
            |((low, high), (least, _)): ((i64, i64), (i64, i64))| low >= 0 && high < least;
        self.is_proved &= index.integer().zip(extent).is_some_and(is_within);
    }

    #[inline]
    pub fn follow(&mut self, variable: usize, view: &impl Lent, axis: usize) {
        self.steps[variable] = self.steps[variable].min(view.step(axis));
    }
}

impl Bounds {
    /// The extent of `view` along the axis with these bounds.
    #[inline]
    pub fn extent_of(self, view: &impl Lent) -> Bounds {
        match self.integer() {
            Some((axis, last)) if axis == last => view.extent_bounds(axis as usize),
            _ => Bounds::UNKNOWN,
        }
    }
}

/// Says which checks a body's host code may leave out.
#[derive(Clone, Copy)]
pub struct Proof(bool);

/// A bit for each axis whose index is known to be in range.
#[derive(Clone, Copy)]
pub struct Proved(pub(super) u32);

impl Proof {
    /// # Safety
    ///
    /// As for [`Function::call`](super::Function::call).
    #[inline(always)]
    pub(super) unsafe fn new(is_proved: bool) -> Proof {
        Proof(is_proved)
    }

    /// For an index whose plan asked about these axes.
    #[inline(always)]
    pub fn of_axes(self, axes: u32) -> Proved {
        Proved(if self.0 { axes } else { 0 })
    }
}
