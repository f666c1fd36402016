//! The body of a loop over a range, as the source of that loop's items.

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
    body::{Function, Needs, ON_HOST, Packer, Plan, Program, Proof},
    space::Place,
};

/// What a loop does with its body's results.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Results {
    /// There are none to keep, so the loop may follow the layout of the body's views.
    Dropped,
    /// They are combined in any order, so this loop may follow that layout too.
    Reduced,
    /// Their order matters, so the indices come in this order.
    InOrder(Order),
}

/// Whether a body's indices are proved in range, the step of each loop variable in its views, and what
/// else it needs.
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
    let mut plan = Plan::new(ranges, &mut steps, drops_result);
    body.plan(&mut plan);
    let Plan { is_proved, needs, .. } = plan;
    (is_proved, steps, needs)
}

/// The source whose items are what a body returns for the indices of a box.
pub(super) struct OverRange<F, const R: usize> {
    first: [usize; R],
    extents: [usize; R],
    /// The axes from fastest to slowest.
    order: [usize; R],
    is_proved: bool,
    needs: Needs,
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
            // A kernel's key has room for any order of 8 axes.
            _ if R > 8 => {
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

    /// The two bodies of a scan. A GPU runs each iteration of those on one thread.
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
        // One flag serves both, so that a loop has two kernels and not four.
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
            // SAFETY: the caller's promise, each element has an index of its own, and the copies are
            // this thread's.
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
                    // SAFETY: as in `item`, and the fast way is taken only with a proof.
                    |at, index| visit(at, unsafe { self.body.call((index,), proof) }),
                )
            },
        )
    }

    fn describe(&self, program: &mut Program) -> String {
        let index = describe_index(program, R);
        program.is_main_next = true;
        self.body.describe(program, &[&index], self.is_proved)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.body.pack(to)
    }
}

/// The second body of [`parallel_scan`](super::parallel_scan).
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
                    // index of its own, and the fast way is taken only with a proof.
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
        program.operands = 0;
        let index = describe_index(program, R);
        format!("{};", self.body.describe(program, &[&index, "before", "after"], self.is_proved))
    }

    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.body.pack(to)
    }
}
