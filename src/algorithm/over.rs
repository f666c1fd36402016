//! The body of a loop over a range, as the source of that loop's items.
//!
//! This is what lets `parallel_for` and its kin (`range.rs`) share the loops of `run.rs` with the
//! operations on whole views. The source has one counter for each loop variable, and its item is
//! what the body returns for their values.
//!
//! [`OverRange::new`] first asks the body for its *plan* (`body/plan.rs`). For
//! `parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))`, that finds:
//!
//! - Whether the body is *proved*. `i` lies in `1..n` and `i - 1` in `0..n - 1`, so it is if `y`
//!   has at least `n` elements and `x` at least `n - 1`. Otherwise each access is checked as it
//!   happens.
//! - The *step* of each loop variable: the stride, in the body's views, of the axis that it
//!   indexes. The variable with the smallest step runs fastest, so that the loop follows memory.
//! - Its *needs*: teams, scratch and private copies. This body has none.

use std::ops::Range;

use super::{
    Value,
    consumer::Consumer,
    counters::{describe_index, join_index},
    destination::Nowhere,
    host::{self, Cursor, PrivateCopies, Rows, RunningTotals},
    nest::Join,
    source::{BodyFacts, Items},
};
use crate::{
    Error, Order, Result,
    body::{Function, LoopPlan, Needs, ON_HOST, Packer, Program, Proof},
    space::Place,
};

/// Up to this rank a loop may take its axes in any order, and past it only in row-major or
/// column-major order. Each order has a GPU kernel of its own, and the key of a kernel has room for
/// this many axes.
pub(super) const MAX_ORDERED_AXES: usize = 8;

/// What a loop does with its body's results.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Results {
    /// There are none to keep, so the loop may follow the layout of the body's views.
    Dropped,
    /// They are combined in any order, so this loop may follow that layout too.
    Reduced,
    /// They are scanned or stored in this order, so the indices come in it too.
    InOrder(Order),
}

/// Asks a body for its plan. Returns whether it is proved, the step of each loop variable, and its
/// needs. A variable that indexes no view keeps the step `usize::MAX`, and so runs slowest.
#[inline(always)]
fn plan<A, const R: usize>(
    ranges: &[Range<usize>; R],
    body: &impl Function<A>,
    drops_result: bool,
) -> (bool, [usize; R], Needs) {
    let mut steps = [usize::MAX; R];
    if ranges.iter().any(Range::is_empty) {
        return (false, steps, Needs::default());
    }
    let mut plan = LoopPlan::new(ranges, &mut steps, drops_result);
    body.plan(&mut plan);
    let LoopPlan { is_proved, needs, .. } = plan;
    (is_proved, steps, needs)
}

/// The source whose items are what a body returns for the indices of a box.
pub(super) struct OverRange<F, const R: usize> {
    /// The start of each range.
    first: [usize; R],
    extents: [usize; R],
    /// The axes from fastest to slowest.
    order: [usize; R],
    is_proved: bool,
    needs: Needs,
    /// On the host, the threads' copies of views that the body only adds to. Dropping this source
    /// adds them to those views.
    copies: Option<Box<PrivateCopies>>,
    body: F,
}

impl<F: Function<([usize; R],)>, const R: usize> OverRange<F, R> {
    #[inline(always)]
    pub fn new(ranges: [Range<usize>; R], body: F, results: Results) -> Self {
        let (is_proved, steps, needs) = plan(&ranges, &body, results == Results::Dropped);
        let (first, extents) =
            (ranges.each_ref().map(|range| range.start), ranges.each_ref().map(Range::len));
        let in_order = |order: Order| std::array::from_fn(|speed| order.axis(speed, R));
        let order = match results {
            Results::InOrder(order) => in_order(order),
            _ if R > MAX_ORDERED_AXES => {
                in_order(if steps[0] < steps[R - 1] { Order::ColumnMajor } else { Order::RowMajor })
            }
            _ => {
                let mut axes = in_order(Order::RowMajor);
                axes.sort_by_key(|&axis| steps[axis]);
                axes
            }
        };
        let len = extents.iter().fold(1, |len, &extent| extent.saturating_mul(len));
        let copies = match const { F::PLACES == ON_HOST } {
            true => PrivateCopies::new(&needs.added, len, body.is_heavy() != Some(false)),
            false => None,
        };
        OverRange { first, extents, order, is_proved, needs, copies, body }
    }

    /// The source and the consumer of [`parallel_scan`](super::parallel_scan), from its two bodies.
    /// A GPU runs each of their iterations on one thread, so their needs for teams and private
    /// copies are dropped.
    #[inline(always)]
    pub fn scanned<A, G: Function<A>>(
        ranges: [Range<usize>; R],
        body: F,
        then: G,
    ) -> Result<(Self, ThenBody<G>)> {
        then.check()?;
        let (is_proved, _, needs) = plan(&ranges, &then, true);
        let mut this = OverRange::new(ranges, body, Results::InOrder(Order::RowMajor));
        for needs in [needs, std::mem::take(&mut this.needs)] {
            needs.check()?;
            if needs.scratch_bytes > 0 {
                return Err(Error::InvalidArgument(
                    "the bodies of a scan cannot have scratch".into(),
                ));
            }
        }
        // Both bodies count as proved, or neither, so that a loop has two forms of its kernel and
        // not four.
        this.is_proved &= is_proved;
        let is_proved = this.is_proved;
        Ok((this, ThenBody { body: then, is_proved }))
    }
}

impl<F: Function<([usize; R],)>, const R: usize> Items<R> for OverRange<F, R> {
    type Item = F::Value;
    const PLACES: u8 = F::PLACES;
    const IS_PORTABLE: bool = F::IS_PORTABLE;
    const IS_INDEXED: bool = true;

    #[inline(always)]
    fn extents(&self) -> Option<[usize; R]> {
        Some(self.extents)
    }

    #[inline(always)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
        self.body.check()?;
        self.needs.check()?;
        nest.run_in_order(&self.order);
        // `Host` only means that these counters name no GPU. The body's views say where it runs.
        join_index(nest, self.first, self.extents, Place::Host)
    }

    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        // Of a plain closure nothing is known, so it may be slow.
        BodyFacts {
            is_heavy: self.body.is_heavy() != Some(false),
            is_proved: self.is_proved,
            ..BodyFacts::of(&self.body)
        }
    }

    #[inline(always)]
    fn needs(&self) -> Option<&Needs> {
        Some(&self.needs)
    }

    #[inline(always)]
    unsafe fn item(&self, at: &mut Cursor) -> F::Value {
        let mut item = None;
        PrivateCopies::lend(self.copies.as_deref(), |copies| {
            // SAFETY: the caller's promise, each element has an index of its own, and the copies
            // are this thread's.
            item = Some(unsafe { self.body.call((at.index(R),), &Proof::new(false, copies)) })
        });
        item.expect("the body has run")
    }

    #[inline(always)]
    fn is_fast(&self, rows: &Rows, outputs: usize) -> bool {
        self.is_proved && rows.runs_along_an_end::<R>(outputs)
    }

    #[inline(always)]
    unsafe fn for_each(
        &self,
        rows: &Rows,
        outputs: usize,
        is_fast: bool,
        mut visit: impl FnMut(Cursor, F::Value),
    ) {
        PrivateCopies::lend(
            self.copies.as_deref(),
            #[inline(always)]
            |copies| {
                let proof = &Proof::new(is_fast, copies);
                rows.for_each_index(
                    outputs,
                    is_fast,
                    #[inline(always)]
                    // SAFETY: as in `item`. `is_fast` is true only if the body is proved.
                    |at, index| visit(at, unsafe { self.body.call((index,), proof) }),
                )
            },
        )
    }

    fn describe(&self, program: &mut Program) -> String {
        let index = describe_index(program, R);
        // Only this function, and not those that it calls, shares its inner loops among a team.
        program.is_main_next = true;
        self.body.describe(program, &[&index], self.is_proved)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.body.pack(to)
    }
}

/// The consumer of [`parallel_scan`](super::parallel_scan), which calls that loop's `then`.
pub(super) struct ThenBody<F> {
    body: F,
    is_proved: bool,
}

impl<T: Value, F: Function<([usize; R], T, T)>, const R: usize> Consumer<T, R> for ThenBody<F> {
    type Slots = Nowhere<T>;
    const PLACES: u8 = F::PLACES;
    const IS_PORTABLE: bool = F::IS_PORTABLE;
    const USES_BEFORE: bool = true;
    const RETURNS_TOTAL: bool = true;

    unsafe fn take(&self, rows: &Rows, totals: RunningTotals<T, impl Fn(T) -> T>) {
        let totals = &totals.finished()[..=rows.elements()];
        host::vectorised(
            self.is_proved && rows.runs_along_an_end::<R>(0),
            self,
            rows,
            #[inline(always)]
            move |this, rows, is_fast| {
                rows.for_each_index(
                    0,
                    is_fast,
                    #[inline(always)]
                    // SAFETY: there is a total on each side of every element, each element has an
                    // index of its own, and `is_fast` is true only if the body is proved.
                    |at, index| unsafe {
                        let [before, after] =
                            [0, 1].map(|side| *totals.get_unchecked(at.number() + side));
                        this.body.call(
                            (index, before, after),
                            &Proof::new(is_fast, [std::ptr::null_mut(); _]),
                        );
                    },
                )
            },
        )
    }

    fn describe(&self, program: &mut Program) -> String {
        // This body reads the same counters as the first, and there are no outputs before them.
        program.operands = 0;
        let index = describe_index(program, R);
        format!("{};", self.body.describe(program, &[&index, "before", "after"], self.is_proved))
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.body.pack(to)
    }
}
