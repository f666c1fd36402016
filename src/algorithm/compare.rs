//! Whether two views are equal, in any layouts and spaces.
//!
//! Numbers on one GPU are compared there, by a reduction. All else is compared on the host, where
//! `PartialEq` can run. The views are halved again and again into *slabs*, which the threads share.
//! Where the two slabs of a pair are not slices in the same order, they are first copied into such.

use std::{any::TypeId, sync::OnceLock};

use half::{bf16, f16};

use super::{Scalar, reduce, zip};
use crate::{
    Device, Element, Host, HostSpace, Layout, MemSpace, Result, Strided, Subview, ViewRef, body,
    deep_copy, runtime::threads, space::Place, view::RawView,
};

/// The bytes in a slab of a host view. The copies of both slabs should stay in the L2 cache.
const HOST_SLAB: usize = 256 << 10;
/// The bytes in a slab if a view is on a GPU, which must be enough to pay for starting a transfer.
const DEVICE_SLAB: usize = 3 << 20;
/// `==` compares this many elements one by one before it sets up slabs, which takes about as long.
const SCANNED_FIRST: usize = 256;

impl<T: Element + PartialEq, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Whether the two views have the same extents and equal elements, whatever their layouts and
    /// spaces. For views on the host, `==` does the same.
    ///
    /// Large views of integers or floats on one GPU are compared there. Any other device views are
    /// copied to the host piece by piece, and compared there.
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, View};
    ///
    /// let a = View::<usize, 2>::from_fn([2, 3], |[i, j]| i + j)?;
    /// let b = a.copy_as::<LayoutLeft, _>(&Host)?;
    /// assert!(a.equals(&b)? && a == b);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    #[doc(alias = "array_equal")]
    pub fn equals(&self, other: &ViewRef<T, R, impl Layout, impl MemSpace>) -> Result<bool> {
        if self.extents() != other.extents() {
            return Ok(false);
        }
        let (a, b) = (self.as_layout()?, other.as_layout()?);
        on_one_gpu(a, b).unwrap_or_else(|| all_equal(a, b))
    }
}

/// Compares the views on their GPU. Returns `None` unless they hold primitive numbers on one GPU,
/// and enough of them to pay for a kernel.
fn on_one_gpu<T: Element, const R: usize, A: MemSpace, B: MemSpace>(
    a: Subview<T, R, Strided, A>,
    b: Subview<T, R, Strided, B>,
) -> Option<Result<bool>> {
    let (Place::Device(home), Place::Device(other)) = (a.space().place(), b.space().place()) else {
        return None;
    };
    if !home.shares_memory_with(other) || a.len() * size_of::<T>() < HOST_SLAB {
        return None;
    }
    macro_rules! compare_as {
        ($($scalar:ty)*) => {$(
            if const { A::IS_DEVICE && B::IS_DEVICE && size_of::<T>() == size_of::<$scalar>() }
                && TypeId::of::<T>() == TypeId::of::<$scalar>()
            {
                // SAFETY: the same views, under other names for their element and space.
                return Some(unsafe {
                    scalars_equal::<$scalar, R>(
                        Subview::new(RawView::new(a.raw.start.cast(), a.raw.mapping, a.raw.home.cast())),
                        Subview::new(RawView::new(b.raw.start.cast(), b.raw.mapping, b.raw.home.cast())),
                    )
                });
            }
        )*};
    }
    compare_as!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64);
    None
}

fn scalars_equal<T: Scalar, const R: usize>(
    a: Subview<T, R, Strided, Device>,
    b: Subview<T, R, Strided, Device>,
) -> Result<bool> {
    reduce(zip((a, b)).map(body!(|(a, b)| a == b)), true, body!(|p, q| p & q))
}

/// Compares views of equal extents slab by slab, on several threads, and stops once a pair differs.
fn all_equal<T: Element + PartialEq, const R: usize, A: MemSpace, B: MemSpace>(
    a: Subview<T, R, Strided, A>,
    b: Subview<T, R, Strided, B>,
) -> Result<bool> {
    let slab = if A::IS_DEVICE || B::IS_DEVICE { DEVICE_SLAB } else { HOST_SLAB };
    let bytes = a.len() * size_of::<T>();
    let slabs = bytes.div_ceil(slab).next_power_of_two();
    let verdict = OnceLock::new();
    threads::share(slabs, threads::worth_using(bytes, slab / 2), &|claims| {
        for number in claims.take_while(|_| verdict.get().is_none()) {
            // Each bit of the slab's number picks a half.
            let (mut a, mut b) = (a, b);
            for bit in (0..slabs.ilog2()).rev() {
                // Cutting the axis that is slow in both keeps the runs of both long.
                let reach = |&axis: &usize| {
                    let step =
                        a.strides()[axis].unsigned_abs().min(b.strides()[axis].unsigned_abs());
                    (a.extent(axis) > 1, step.saturating_mul(a.extent(axis)))
                };
                let Some(axis) = (0..R).max_by_key(reach) else { break };
                let (extent, half) = (a.extent(axis), a.extent(axis) / 2);
                let kept = if number >> bit & 1 == 0 { 0..half } else { half..extent };
                (a, b) = (a.narrow(axis, kept.clone()), b.narrow(axis, kept));
            }
            match slabs_equal(a, b) {
                Ok(true) => {}
                other => _ = verdict.set(other),
            }
        }
    });
    verdict.into_inner().unwrap_or(Ok(true))
}

fn slabs_equal<T: Element + PartialEq, const R: usize>(
    a: Subview<T, R, Strided, impl MemSpace>,
    b: Subview<T, R, Strided, impl MemSpace>,
) -> Result<bool> {
    if a.strides() == b.strides()
        && let (Some(first), Some(second)) = (a.host_slice(), b.host_slice())
    {
        return Ok(slices_equal(first, second));
    }
    let (first, mut second) = (a.copy_to(&Host)?, a.mirror(&Host)?);
    deep_copy(&mut second, &b)?;
    let [first, second] = [&first, &second].map(|slab| slab.host_slice().expect("it has no gaps"));
    Ok(slices_equal(first, second))
}

#[inline]
fn slices_equal<T: PartialEq>(first: &[T], second: &[T]) -> bool {
    // Eight at a time with no early exit, which vectorises, and is quick in a debug build too.
    let (mut first, mut second) = (first, second);
    while let ([a, b, c, d, e, f, g, h, rest @ ..], [i, j, k, l, m, n, o, p, other_rest @ ..]) =
        (first, second)
    {
        if !((*a == *i)
            & (*b == *j)
            & (*c == *k)
            & (*d == *l)
            & (*e == *m)
            & (*f == *n)
            & (*g == *o)
            & (*h == *p))
        {
            return false;
        }
        (first, second) = (rest, other_rest);
    }
    first == second
}

impl<T: Element + PartialEq, const R: usize, L: Layout, M: HostSpace, L2: Layout, M2: HostSpace>
    PartialEq<ViewRef<T, R, L2, M2>> for ViewRef<T, R, L, M>
{
    #[inline]
    fn eq(&self, other: &ViewRef<T, R, L2, M2>) -> bool {
        // Views that differ at all tend to differ at once.
        if self.extents() != other.extents() || self.get([0; R]) != other.get([0; R]) {
            return false;
        }
        if self.len() * size_of::<T>() <= HOST_SLAB
            && self.strides() == other.strides()
            && let (Some(first), Some(second)) = (self.host_slice(), other.host_slice())
        {
            return slices_equal(first, second);
        }
        let one_by_one = |len| self.iter().take(len).eq(other.iter().take(len));
        one_by_one(SCANNED_FIRST)
            && (self.len() <= SCANNED_FIRST
                || self.equals(other).unwrap_or_else(|_| one_by_one(usize::MAX)))
    }
}
