//! Loops over ranges of indices, whose bodies reach the views themselves.

use std::{marker::PhantomData, ops::Range};

use super::{
    Body, Body2, Body3, Destination, Summable, SummableElement, Value,
    counters::{describe_index, join_index},
    destination::Nowhere,
    host::{self, Cursor, Rows},
    nest::{Join, Role},
    run::{self, Consumer},
    source::{Facts, Items},
    sums,
};
use crate::{
    DenseLayout, Element, MemSpace, Order, Result, View,
    body::{Function, Packer, Plan, Program},
    layout::Mapping,
    space::{Contents, Place},
};

/// Calls `body` once for each index of a box, in any order and on many threads at once.
///
/// The views that a [`body!`](crate::body) captures say where it runs. On a GPU the loop is enqueued,
/// and the call returns at once. With no views, or with a plain closure, it runs on the host.
///
/// ```
/// use stridekit::{View, algorithm::parallel_for, body};
///
/// let u = View::<f64, 2>::from_fn([4, 5], |[i, j]| (i * i + j) as f64)?;
/// let mut curvature = View::<f64, 2>::zeros([4, 5])?;
/// parallel_for([1..3, 0..5], body!(|[i, j]| {
///     curvature[[i, j]] = u[[i - 1, j]] - 2.0 * u[[i, j]] + u[[i + 1, j]];
/// }))?;
/// assert_eq!(curvature[[2, 4]], 2.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If the box holds more than `isize::MAX` indices, or the views are on different GPUs.
#[inline]
pub fn parallel_for<const R: usize>(
    ranges: [Range<usize>; R],
    body: impl Body<[usize; R]>,
) -> Result<()> {
    run::store(
        "parallel_for",
        Nowhere(PhantomData),
        Role::Write,
        Over::new(ranges, body.ready(), None),
    )
}

/// The sum of what `body` returns for each index. The body may also write, as in [`parallel_for`].
///
/// ```
/// use stridekit::{View, algorithm::parallel_sum, body};
///
/// let u = View::<f64, 1>::from_vec([3], vec![1.0, 4.0, 8.0])?;
/// assert_eq!(parallel_sum([1..3], body!(|[i]| (u[[i]] - u[[i - 1]]).powi(2)))?, 25.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// As for [`parallel_for`] and [`sum`](super::sum).
#[inline]
pub fn parallel_sum<T: Summable, const R: usize>(
    ranges: [Range<usize>; R],
    body: impl Body<[usize; R], Value = T>,
) -> Result<T> {
    sums::total("parallel_sum", Over::new(ranges, body.ready(), None))
}

/// [`parallel_sum`] into a view of rank 0, which a later body can read as `total[[]]`. On a GPU, a sum
/// of floats does not wait.
///
/// ```
/// use stridekit::{View, algorithm::parallel_sum_into, body};
///
/// let mut total = View::<f64, 0>::zeros([])?;
/// parallel_sum_into(&mut total, [0..4], body!(|[i]| i as f64))?;
/// assert_eq!(total[[]], 6.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn parallel_sum_into<T: SummableElement, const R: usize, M: MemSpace>(
    dst: impl Destination<0, M, Item = T>,
    ranges: [Range<usize>; R],
    body: impl Body<[usize; R], Value = T>,
) -> Result<()> {
    sums::totals_into("parallel_sum", dst, Over::new(ranges, body.ready(), None), 0..R)
}

/// Combines `initial` and what `body` returns for each index with `op`, as [`reduce`](super::reduce)
/// does. The body may also write, as in [`parallel_for`].
///
/// ```
/// use stridekit::{View, algorithm::parallel_reduce, body};
///
/// let (dx, v) = (0.5, View::<f64, 1>::from_vec([3], vec![1.0, -4.0, 2.0])?);
/// let dt = parallel_reduce([0..3], f64::INFINITY, body!(|[i]| dx / v[[i]].abs()), body!(|p, q| p.min(q)))?;
/// assert_eq!(dt, 0.125);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn parallel_reduce<T: Value, B: Body<[usize; R], Value = T>, const R: usize>(
    ranges: [Range<usize>; R],
    initial: T,
    body: B,
    op: impl Body2<T, T, B::Space, Value = T>,
) -> Result<T> {
    run::reduce("parallel_reduce", Over::new(ranges, body.ready(), None), initial, op.ready())
}

/// [`parallel_reduce`] into views of rank 0. On a GPU the result stays there, and the call does not
/// wait.
#[inline]
pub fn parallel_reduce_into<T: Value, const R: usize, M: MemSpace>(
    dst: impl Destination<0, M, Item = T>,
    ranges: [Range<usize>; R],
    initial: T,
    body: impl Body<[usize; R], Value = T>,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    let src = Over::new(ranges, body.ready(), None);
    run::reduce_into("parallel_reduce", dst, src, 0..R, initial, op.ready())
}

/// Running totals, in row-major order, of what `body` returns for each index. Returns the last total.
///
/// `then` is called for each index with the totals before and after that index's item. The first
/// total is `initial`, and `op` must be associative. Both bodies may write, as in [`parallel_for`].
///
/// ```
/// use stridekit::{View, algorithm::parallel_scan, body};
///
/// // Keeps the positive values, in order.
/// let x = View::<f64, 1>::from_vec([4], vec![2.0, -1.0, -3.0, 5.0])?;
/// let mut kept = View::<f64, 1>::zeros([4])?;
/// let count = parallel_scan(
///     [0..4],
///     0,
///     body!(|[i]| (x[[i]] > 0.0) as usize),
///     body!(|p, q| p + q),
///     body!(|[i], before, after| if after > before { kept.atomic_store([before], x[[i]]) }),
/// )?;
/// assert_eq!(kept.subview(..count).to_vec()?, [2.0, 5.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
#[inline]
pub fn parallel_scan<T: Value, B: Body<[usize; R], Value = T>, const R: usize>(
    ranges: [Range<usize>; R],
    initial: T,
    body: B,
    op: impl Body2<T, T, B::Space, Value = T>,
    then: impl Body3<[usize; R], T, T>,
) -> Result<T> {
    let then = then.ready();
    then.check()?;
    let then = Then { is_proved: plan(&ranges, &then).0, body: then };
    let mut src = Over::new(ranges, body.ready(), Some(Order::RowMajor));
    // One flag serves both, so that a loop has two kernels and not four.
    src.is_proved &= then.is_proved;
    let then = Then { is_proved: src.is_proved, ..then };
    run::scan("parallel_scan", (Nowhere(PhantomData), then), src, initial, op.ready())
}

impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// A view in any space that holds what `body` returns for each index. Its memory is not zeroed
    /// first, and the calls run in any order and on many threads at once.
    ///
    /// ```
    /// use stridekit::{Host, View, body};
    ///
    /// let ramp = View::<f32, 2>::from_fn_in([2, 2], &Host, body!(|[i, j]| (2 * i + j) as f32))?;
    /// assert_eq!(ramp.to_vec()?, [0.0, 1.0, 2.0, 3.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_fn_in(
        extents: [usize; R],
        space: &M,
        body: impl Body<[usize; R], M, Value = T>,
    ) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L`'s. The loop only writes the view, which is returned only if that
        // has been done. A thread that fails on a GPU still writes its element.
        let mut view = unsafe { Self::allocate(mapping, space, "", Contents::Any) }?;
        let src = Over::new(extents.map(|extent| 0..extent), body.ready(), Some(L::ORDER));
        run::store("from_fn_in", &mut view, Role::Write, src)?;
        Ok(view)
    }
}

/// Whether a body's indices are proved in range, and the step of each loop variable in its views.
#[inline(always)]
fn plan<A, const R: usize>(
    ranges: &[Range<usize>; R],
    body: &impl Function<A>,
) -> (bool, [usize; R]) {
    let mut steps = [usize::MAX; R];
    if ranges.iter().any(Range::is_empty) {
        return (false, steps);
    }
    let mut plan = Plan::new(ranges, &mut steps);
    body.plan(&mut plan);
    (plan.is_proved, steps)
}

/// The source whose items are what a body returns for the indices of a box.
pub(super) struct Over<F, const R: usize> {
    first: [usize; R],
    extents: [usize; R],
    /// The axes from fastest to slowest.
    order: [usize; R],
    is_proved: bool,
    body: F,
}

impl<F: Function<([usize; R],)>, const R: usize> Over<F, R> {
    /// With no `order`, the loop follows the layout of what the body writes.
    #[inline(always)]
    fn new(ranges: [Range<usize>; R], body: F, order: Option<Order>) -> Self {
        let (is_proved, steps) = plan(&ranges, &body);
        let (first, extents) =
            (ranges.each_ref().map(|range| range.start), ranges.each_ref().map(Range::len));
        let in_order = |order: Order| std::array::from_fn(|speed| order.axis(speed, R));
        let order = match order {
            Some(order) => in_order(order),
            // A kernel's key has room for any order of 8 axes.
            None if R > 8 => {
                in_order(if steps[0] < steps[R - 1] { Order::ColumnMajor } else { Order::RowMajor })
            }
            None => {
                let mut axes = in_order(Order::RowMajor);
                axes.sort_by_key(|&axis| steps[axis]);
                axes
            }
        };
        Over { first, extents, order, is_proved, body }
    }
}

impl<F: Function<([usize; R],)>, const R: usize> Items<R> for Over<F, R> {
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
        nest.run_in_order(&self.order);
        join_index(nest, self.first, self.extents, Place::Host)
    }

    #[inline(always)]
    fn facts(&self) -> Facts {
        // Of a plain closure nothing is known, so it may be slow.
        Facts {
            is_heavy: self.body.is_heavy() != Some(false),
            is_proved: self.is_proved,
            ..Facts::of(&self.body)
        }
    }

    #[inline(always)]
    unsafe fn item(&self, at: &mut Cursor) -> F::Value {
        // SAFETY: the caller's promise, and each element has an index of its own.
        unsafe { self.body.call((at.index(R),), false) }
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
        rows.for_each_index(
            outputs,
            is_fast,
            #[inline(always)]
            // SAFETY: as in `item`, and the fast way is taken only with a proof.
            |at, index| visit(at, unsafe { self.body.call((index,), is_fast) }),
        )
    }

    fn describe(&self, program: &mut Program) -> String {
        let index = describe_index(program, R);
        self.body.describe(program, &[&index], self.is_proved)
    }

    #[inline(always)]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.body.pack(to)
    }
}

/// The second body of [`parallel_scan`].
struct Then<F> {
    body: F,
    is_proved: bool,
}

impl<T: Value, F: Function<([usize; R], T, T)>, const R: usize> Consumer<T, R> for Then<F> {
    type Slots = Nowhere<T>;
    const PLACES: u8 = F::PLACES;
    const IS_PORTABLE: bool = F::IS_PORTABLE;
    const USES_BEFORE: bool = true;
    const RETURNS_TOTAL: bool = true;

    unsafe fn take(&self, rows: &Rows, totals: &[T]) {
        let totals = &totals[..=rows.elements()];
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
                        this.body.call((index, before, after), is_fast);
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
