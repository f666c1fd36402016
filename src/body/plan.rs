//! What a body works out about a loop before it starts: whether its indices need checks, in which
//! order the loop should run, and what else it needs.

use std::ops::Range;

use super::{
    Value,
    added::{Added, MAX_COPIED, OnlyAddedTo},
    bounds::Bounds,
    nested::Scratch,
    views::Lent,
};
use crate::{Element, Error, Result};

/// The most threads in a team, which is the most that a block can have on any GPU.
const WIDEST_TEAM: usize = 1024;
/// The most scratch for one iteration. A GPU has less.
const MOST_SCRATCH: usize = 1 << 20;

pub struct Plan<'a> {
    /// None is empty.
    ranges: &'a [Range<usize>],
    /// Whether every index that the body has asked about is in range in every iteration.
    pub(crate) is_proved: bool,
    /// For each loop variable, how far it steps through the view that matters most.
    steps: &'a mut [usize],
    pub(crate) needs: Needs,
    /// Whether the loop drops what the body returns.
    drops_result: bool,
}

/// What a body asks of its loop.
#[derive(Default)]
pub struct Needs {
    /// The width of a team, if the user has given one.
    pub(crate) team: Option<usize>,
    /// The iterations of the longest loop inside the body whose length is known, and whether there is
    /// one whose length is not.
    pub(crate) longest_nested: u64,
    pub(crate) has_unknown_nested: bool,
    pub(crate) scratch_bytes: usize,
    pub(crate) added: Vec<Added>,
    /// An index that the proof against races relies on could wrap around.
    may_wrap: bool,
}

impl Needs {
    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        let is_odd = |team: usize| !team.is_power_of_two() || team > WIDEST_TEAM;
        let problem = match self.team {
            Some(team) if is_odd(team) => {
                format!("a team has 1, 2, 4 and so on up to {WIDEST_TEAM} threads, not {team}")
            }
            _ if self.scratch_bytes > MOST_SCRATCH => format!(
                "the body asks for {} bytes of scratch, and the limit is {MOST_SCRATCH}",
                self.scratch_bytes
            ),
            _ if self.may_wrap => "the product in a written index could overflow".into(),
            _ => return Ok(()),
        };
        Err(Error::InvalidArgument(problem))
    }
}

impl<'a> Plan<'a> {
    #[inline]
    pub(crate) fn new(
        ranges: &'a [Range<usize>],
        steps: &'a mut [usize],
        drops_result: bool,
    ) -> Self {
        Plan { ranges, is_proved: true, steps, needs: Needs::default(), drops_result }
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

    /// For an index `variable * step + k`, whose values must all be distinct.
    #[inline]
    pub fn require_blocks(&mut self, variable: usize, step: Bounds) {
        self.needs.may_wrap |= self.range(variable).times(step).plus(step).integer().is_none();
    }

    #[inline]
    pub fn follow(&mut self, variable: usize, view: &impl Lent, axis: usize) {
        self.steps[variable] = self.steps[variable].min(view.step(axis));
    }

    #[inline]
    pub fn set_team(&mut self, width: usize) {
        self.needs.team = Some(width);
    }

    /// For a loop inside the body, with the most iterations that each of its axes has.
    #[inline]
    pub fn nest(&mut self, counts: &[Option<u64>]) {
        match counts.iter().try_fold(1u64, |all, &count| all.checked_mul(count?)) {
            Some(count) => self.needs.longest_nested = self.needs.longest_nested.max(count),
            None => self.needs.has_unknown_nested = true,
        }
    }

    #[inline]
    pub fn reserve<T: Element + Value, const R: usize>(&mut self, scratch: &Scratch<T, R>) {
        self.needs.scratch_bytes = self.needs.scratch_bytes.saturating_add(scratch.bytes());
    }

    /// For a view that the body only adds to. `copy` is its number among such views. With
    /// `is_returned`, the body returns what some add has found there.
    #[inline]
    pub fn only_adds(&mut self, copy: usize, view: &impl OnlyAddedTo, is_returned: bool) {
        if copy < MAX_COPIED && (self.drops_result || !is_returned) {
            self.needs.added.extend(view.added(copy));
        }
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

/// For each view that a body only adds to, the first element of a copy that is this thread's, or null.
pub(crate) type Copies = [*mut u8; MAX_COPIED];

/// Says which checks a body's host code may leave out, and which adds need not be atomic.
#[derive(Clone, Copy)]
pub struct Proof {
    is_proved: bool,
    copies: Copies,
    /// The numbers of the captures that the copies are of.
    copied: &'static [usize],
}

/// The same for one access.
#[derive(Clone, Copy)]
pub struct Proved {
    /// A bit for each axis whose index is known to be in range.
    pub(super) axes: u32,
    pub(super) copy: *mut u8,
}

impl Proof {
    pub(crate) const NONE: Proof = Proof::new(false, [std::ptr::null_mut(); _]);

    /// [`Function::call`](super::Function::call) says what must hold for a use of it.
    #[inline(always)]
    pub(crate) const fn new(is_proved: bool, copies: Copies) -> Proof {
        Proof { is_proved, copies, copied: &[] }
    }

    #[inline(always)]
    pub fn with_copies_of(self, copied: &'static [usize]) -> Proof {
        Proof { copied, ..self }
    }

    /// For an index into the capture with this number, whose plan asked about these axes.
    #[inline(always)]
    pub fn of_access(&self, capture: usize, axes: u32) -> Proved {
        let (mut copy, mut number) = (std::ptr::null_mut(), 0);
        while number < self.copied.len() && number < MAX_COPIED {
            if self.copied[number] == capture {
                copy = self.copies[number];
            }
            number += 1;
        }
        Proved { axes: if self.is_proved { axes } else { 0 }, copy }
    }
}
