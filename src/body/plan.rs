//! What a body works out about a loop over a range before it starts: whether its indices need
//! checks, in which order the axes should run, and what else it needs.
//!
//! `algorithm/over.rs` makes a [`LoopPlan`] and passes it to the body's planning closure, which the
//! macro has written. For `y[[i]] = x[[i - 1]]` over `1..10`, with 10 elements in each view:
//!
//! ```text
//! plan.require(x, 0, plan.range(0).minus(1));   0..=8 lies within 0..10
//! plan.require(y, 0, plan.range(0));            1..=9 lies within 0..10
//! plan.follow(0, y, 0);                         `i` steps through axis 0 of `y`
//! ```
//!
//! Both requirements hold, so the loop is *proved*. The host then passes each iteration a [`Proof`]
//! that says so, and a GPU gets a kernel with `IS_PROVED = true`.
//!
//! Over `0..10`, `i - 1` could wrap around, so its bounds are unknown and the loop is not proved.
//! That is no error: the loop runs with all its checks, and fails only if it does reach a bad
//! index.

use std::ops::Range;

use super::{
    Value,
    added::{AddedView, MAX_COPIED, OnlyAddedTo},
    bounds::Bounds,
    nested::Scratch,
    views::Lent,
};
use crate::{Element, Error, Result};

/// The most threads in a team, which is the most that a block can have on any GPU.
const WIDEST_TEAM: usize = 1024;
/// The most bytes of scratch for one iteration, in any space. A GPU's shared memory sets a lower
/// limit.
const MOST_SCRATCH: usize = 1 << 20;

/// Collects a body's answers for one run of a loop.
pub struct LoopPlan<'a> {
    /// The range of each loop variable. None of them is empty.
    ranges: &'a [Range<usize>],
    /// Whether every index that the body has asked about is in range in every iteration.
    pub(crate) is_proved: bool,
    /// For each loop variable, its stride in the view that the order of the loop follows, as
    /// `Lent::step` gives it. The variable with the least runs fastest.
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
    /// The most iterations of any inner loop whose length is known before the loop starts.
    pub(crate) longest_nested: u64,
    /// Whether the length of some inner loop is not known, as for the rows of a sparse matrix.
    pub(crate) has_unknown_nested: bool,
    /// The scratch of one iteration.
    pub(crate) scratch_bytes: usize,
    /// The views that could have private copies.
    pub(crate) added: Vec<AddedView>,
    /// An index that the proof against races relies on could wrap around.
    may_wrap: bool,
}

impl Needs {
    /// Refuses a body that asks for what no loop can give.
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

impl<'a> LoopPlan<'a> {
    #[inline]
    pub(crate) fn new(
        ranges: &'a [Range<usize>],
        steps: &'a mut [usize],
        drops_result: bool,
    ) -> Self {
        LoopPlan { ranges, is_proved: true, steps, needs: Needs::default(), drops_result }
    }

    /// The bounds of the loop variable with this number.
    #[inline]
    pub fn range(&self, variable: usize) -> Bounds {
        Bounds::between(self.ranges[variable].start, self.ranges[variable].end - 1)
    }

    /// Keeps the loop proved only if `index` surely lies within that axis of `view`. For an array
    /// of views, it must fit the shortest.
    #[inline]
    pub fn require(&mut self, view: &impl Lent, axis: usize, index: Bounds) {
        let extent = view.extent_bounds(axis).integer();
        let is_within =
            |((low, high), (least, _)): ((i64, i64), (i64, i64))| low >= 0 && high < least;
        self.is_proved &= index.integer().zip(extent).is_some_and(is_within);
    }

    /// Backs the race proof for a written index `variable * step + k`. Different values of the
    /// variable have separate blocks only if that sum cannot wrap around.
    #[inline]
    pub fn require_blocks(&mut self, variable: usize, step: Bounds) {
        self.needs.may_wrap |= self.range(variable).times(step).plus(step).integer().is_none();
    }

    /// Notes that a loop variable moves along this axis of `view`.
    #[inline]
    pub fn follow(&mut self, variable: usize, view: &impl Lent, axis: usize) {
        self.steps[variable] = self.steps[variable].min(view.step(axis));
    }

    #[inline]
    pub fn set_team(&mut self, width: usize) {
        self.needs.team = Some(width);
    }

    /// Notes an inner loop. `counts` has the most iterations of each of its axes, where that is
    /// known.
    #[inline]
    pub fn nest(&mut self, counts: &[Option<u64>]) {
        match counts.iter().try_fold(1u64, |all, &count| all.checked_mul(count?)) {
            Some(count) => self.needs.longest_nested = self.needs.longest_nested.max(count),
            None => self.needs.has_unknown_nested = true,
        }
    }

    /// Adds one scratch view to what an iteration needs.
    #[inline]
    pub fn reserve<T: Element + Value, const R: usize>(&mut self, scratch: &Scratch<T, R>) {
        self.needs.scratch_bytes = self.needs.scratch_bytes.saturating_add(scratch.bytes());
    }

    /// Offers a view that the body only adds to for private copies. `copy` is its number among such
    /// views. With `is_returned`, the body returns the old value from some add. That value would be
    /// wrong in a copy, so the offer then stands only if the loop drops it.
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

/// For each view that a body only adds to, element `[0, 0, ..]` of this thread's private copy, or
/// null if it has none.
pub(crate) type Copies = [*mut u8; MAX_COPIED];

/// Says which checks a body's host code may leave out, and which adds need not be atomic.
#[derive(Clone, Copy)]
pub struct Proof {
    is_proved: bool,
    copies: Copies,
    /// The numbers of the captures that the copies are of.
    copied: &'static [usize],
}

/// What a [`Proof`] says about one access to one view.
#[derive(Clone, Copy)]
pub struct AccessProof {
    /// A bit for each axis whose index is known to be in range.
    pub(super) axes: u32,
    /// This thread's private copy of the view, or null.
    pub(super) copy: *mut u8,
}

impl Proof {
    /// Every index is checked, and every add is atomic.
    pub(crate) const NONE: Proof = Proof::new(false, [std::ptr::null_mut(); _]);

    /// Making a proof is safe. Using one is not: [`Function::call`](super::Function::call) has the
    /// terms.
    #[inline(always)]
    pub(crate) const fn new(is_proved: bool, copies: Copies) -> Proof {
        Proof { is_proved, copies, copied: &[] }
    }

    /// Names the captures that the copies stand for, which only the expansion knows.
    #[inline(always)]
    pub fn with_copies_of(self, copied: &'static [usize]) -> Proof {
        Proof { copied, ..self }
    }

    /// The proof for an index into the capture with this number. `axes` has a bit for each axis
    /// that the plan asked about. The expansion passes constants, so that this can fold away when
    /// inlined.
    #[inline(always)]
    pub fn of_access(&self, capture: usize, axes: u32) -> AccessProof {
        let (mut copy, mut number) = (std::ptr::null_mut(), 0);
        while number < self.copied.len() && number < MAX_COPIED {
            if self.copied[number] == capture {
                copy = self.copies[number];
            }
            number += 1;
        }
        AccessProof { axes: if self.is_proved { axes } else { 0 }, copy }
    }
}
