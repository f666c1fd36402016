//! Loops over ranges of indices, whose bodies index the views themselves.
//!
//! Each function here makes its body into a source (`over.rs`) and hands that to `run.rs`.
//! `body.ready()` runs the closure that `body!` has made, which takes the body's captures.

use std::{marker::PhantomData, ops::Range};

use super::{
    Body, Body2, Body3, Destination, Summable, SummableElement, Value,
    destination::Nowhere,
    nest::Role,
    over::{OverRange, Results},
    run, sums,
};
use crate::{DenseLayout, Element, MemSpace, Result, View, layout::Mapping, space::Contents};

/// Calls `body` once for each index in `ranges`, in any order and on many threads at once. There is
/// one range for each axis, so `[1..3, 0..5]` stands for two nested loops, and the body gets
/// `[i, j]`.
///
/// The loop runs where the views are that the [`body!`](crate::body!) uses. On a GPU it is
/// enqueued, and the call returns before it has run. With no views, or with a plain closure, it
/// runs on the host. The [module's page](super) says what a body may hold, and how to use teams of
/// threads.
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
/// If the ranges hold more than `isize::MAX` indices in all, or the views are on different GPUs.
/// On a GPU, also if the kernel cannot be compiled or launched. A check that fails inside the body,
/// such as a bounds check, is returned later, by the next call that waits for the GPU.
///
/// # Panics
///
/// On the host, if the body does.
#[inline]
#[doc(alias("RangePolicy", "MDRangePolicy", "TeamPolicy"))]
pub fn parallel_for<const R: usize>(
    ranges: [Range<usize>; R],
    body: impl Body<[usize; R]>,
) -> Result<()> {
    run::store(
        "parallel_for",
        Nowhere(PhantomData),
        Role::Write,
        OverRange::new(ranges, body.ready(), Results::Dropped),
    )
}

/// The sum of what `body` returns for each index in `ranges`. The body may also write to views, as
/// in [`parallel_for`]. On a GPU, the call waits for the result.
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
    sums::total("parallel_sum", OverRange::new(ranges, body.ready(), Results::Reduced))
}

/// Like [`parallel_sum`], but stores the sum in a view of rank 0, which a later body can read as
/// `total[[]]`.
///
/// On a GPU a sum of floats stays there, and the call does not wait for it. A sum of integers does
/// wait, to learn whether it has overflowed.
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
    sums::totals_into(
        "parallel_sum",
        dst,
        OverRange::new(ranges, body.ready(), Results::Reduced),
        0..R,
    )
}

/// Combines `initial` and what `body` returns for each index into one value, such as a minimum or a
/// product.
///
/// `op` combines two values. They meet in no set order, so it must be associative and commutative,
/// as for [`reduce`](super::reduce()). The body may also write to views, as in [`parallel_for`]. On
/// a GPU, the call waits for the result.
///
/// ```
/// use stridekit::{View, algorithm::parallel_reduce, body};
///
/// let (dx, v) = (0.5, View::<f64, 1>::from_vec([3], vec![1.0, -4.0, 2.0])?);
/// let dt = parallel_reduce(
///     [0..3],
///     f64::INFINITY,
///     body!(|[i]| dx / v[[i]].abs()),
///     body!(|p, q| p.min(q)),
/// )?;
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
    run::reduce(
        "parallel_reduce",
        OverRange::new(ranges, body.ready(), Results::Reduced),
        initial,
        op.ready(),
    )
}

/// Like [`parallel_reduce`], but stores the result in a view of rank 0, or in a tuple of such views
/// if it is a tuple. On a GPU the result stays there, and the call does not wait for it.
#[inline]
pub fn parallel_reduce_into<T: Value, const R: usize, M: MemSpace>(
    dst: impl Destination<0, M, Item = T>,
    ranges: [Range<usize>; R],
    initial: T,
    body: impl Body<[usize; R], Value = T>,
    op: impl Body2<T, T, M, Value = T>,
) -> Result<()> {
    let src = OverRange::new(ranges, body.ready(), Results::Reduced);
    run::reduce_into("parallel_reduce", dst, src, 0..R, initial, op.ready())
}

/// Works out running totals of what `body` returns, and passes them to `then`. Returns the last
/// total.
///
/// The result is that of this loop over the indices in row-major order, but many threads share the
/// work:
///
/// ```text
/// total = initial
/// for each index:
///     after = op(total, body(index))
///     then(index, total, after)
///     total = after
/// ```
///
/// The calls of `body` and `then` come in any order, and `op` must be associative. Both bodies may
/// write to views, as in [`parallel_for`]. On a GPU, the call waits for the result.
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
    let (src, then) = OverRange::scanned(ranges, body.ready(), then.ready())?;
    run::scan("parallel_scan", (Nowhere(PhantomData), then), src, initial, op.ready())
}

impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// Makes a view in `space`, whose element at each index is what `body` returns for that index.
    ///
    /// Unlike [`from_fn`](Self::from_fn), this also works on a GPU, and the calls run in any order
    /// and on many threads at once. No time is spent on zeroing the memory first.
    ///
    /// ```
    /// use stridekit::{Host, View, body};
    ///
    /// let ramp = View::<f32, 2>::from_fn_in([2, 2], &Host, body!(|[i, j]| (2 * i + j) as f32))?;
    /// assert_eq!(ramp.to_vec()?, [0.0, 1.0, 2.0, 3.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "from_shape_fn")]
    pub fn from_fn_in(
        extents: [usize; R],
        space: &M,
        body: impl Body<[usize; R], M, Value = T>,
    ) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L`'s. The loop only writes the view, which is returned only if
        // that has been done. A thread that fails on a GPU still writes its element.
        let mut view = unsafe { Self::allocate(mapping, space, "", Contents::Any) }?;
        let src = OverRange::new(
            extents.map(|extent| 0..extent),
            body.ready(),
            Results::InOrder(L::ORDER),
        );
        run::store("from_fn_in", &mut view, Role::Write, src)?;
        Ok(view)
    }
}
