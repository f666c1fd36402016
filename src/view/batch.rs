//! Many copies in one call: between whole views, or planned once between regions of views.

use std::{fmt, marker::PhantomData};

use arrayvec::ArrayVec;

use super::{
    Subview, SubviewMut,
    index::out_of_range,
    overlap::{self, Claim},
    raw::RawView,
};
use crate::{
    Described, Element, Error, Layout, MemSpace, Result, Slices,
    copy::{
        Memory,
        batch::Batch,
        plan::{Offsets, Plan},
    },
    layout::{
        Mapping,
        slicing::{Cut, Positions},
    },
};

/// [`deep_copy`](crate::deep_copy) for any number of `(destination, source)` pairs at once: one
/// launch on a GPU, and one threaded pass on the host. Each pair has extents and strides of its own.
///
/// ```
/// use stridekit::{View, deep_copy_many};
///
/// let u = View::<usize, 2>::from_fn([4, 5], |[i, j]| 10 * i + j)?;
/// let (mut top, mut left) = (View::<usize, 2>::zeros([1, 5])?, View::zeros([4, 1])?);
/// deep_copy_many([(&mut top, u.subview([0..1, 0..5])), (&mut left, u.subview([0..4, 0..1]))])?;
/// assert_eq!(left.to_vec()?, [0, 10, 20, 30]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// Each side is a reference to a view, or a subview. A [`CopyBatch`] plans only once, and can copy
/// between regions of one view.
///
/// # Errors
///
/// As for `deep_copy`. If any pair's extents differ, nothing is written.
pub fn deep_copy_many<'a, T, const R: usize, L, M, K, S>(
    pairs: impl IntoIterator<
        Item = (impl Into<SubviewMut<'a, T, R, L, M>>, impl Into<Subview<'a, T, R, K, S>>),
    >,
) -> Result<()>
where
    T: Element,
    L: Layout,
    M: MemSpace,
    K: Layout,
    S: MemSpace,
{
    let pairs = pairs.into_iter();
    let expected = pairs.size_hint().0;
    let (mut batch, mut memories) =
        (Batch::with_capacity(expected, R), Vec::with_capacity(2 * expected));
    for (number, (dst, src)) in pairs.enumerate() {
        let (dst, src) = (dst.into(), src.into());
        dst.check_extents(&src).map_err(|error| refusal(number, error))?;
        batch.push(&dst.plan_from(&src), (2 * number, 2 * number + 1), Offsets::ZERO);
        // SAFETY: both views are borrowed for `'a`.
        memories.extend(unsafe { [memory_of(&dst.raw), memory_of(&src.raw)] });
    }
    // SAFETY: all the views are borrowed at once, and each destination exclusively.
    unsafe { batch.run(&memories) }
}

/// A view's memory, for longer than its handle lives.
///
/// # Safety
///
/// The view's home stays borrowed for `'a`.
#[inline]
unsafe fn memory_of<'a, T, const R: usize, L, M: MemSpace>(
    raw: &RawView<T, R, L, M>,
) -> Memory<'a> {
    // SAFETY: the caller's promise.
    Memory { start: raw.start.cast(), place: unsafe { raw.home.as_ref() }.space.place() }
}

#[cold]
fn refusal(copy: usize, problem: impl fmt::Display) -> Error {
    Error::InvalidArgument(format!("copy {copy} of the batch: {problem}"))
}

/// One side of a copy in a [`CopyBatch`]: a part of one of the views in a list.
#[derive(Clone, Copy, Debug)]
pub struct Region<const R: usize> {
    view: usize,
    cuts: [Cut; R],
}

impl<const R: usize> Region<R> {
    /// What [`subview`](crate::ViewRef::subview) would give of the view with this place in the list.
    pub fn new(view: usize, slices: impl Slices<R>) -> Self {
        Region { view, cuts: slices.cuts() }
    }

    /// All of the view with this place in the list.
    pub fn whole(view: usize) -> Self {
        Region { view, cuts: [Cut::range(.., 1); R] }
    }

    /// Finds the region in its view.
    fn locate<'v, T: Element, L: Layout, M: MemSpace>(
        &self,
        views: &'v [Subview<T, R, L, M>],
    ) -> Result<Part<'v, R>> {
        let view = views.get(self.view).ok_or_else(|| {
            Error::InvalidArgument(format!("there is no view {} among {}", self.view, views.len()))
        })?;
        let Mapping { extents, strides } = &view.raw.mapping;
        let mut part = Part {
            label: view.label(),
            offset: 0,
            extents: ArrayVec::new(),
            strides: ArrayVec::new(),
            positions: [Positions::default(); R],
        };
        for (axis, &cut) in self.cuts.iter().enumerate() {
            let kept = cut.resolve(extents[axis]);
            let (first, count, step) =
                kept.ok_or_else(|| out_of_range(view.label(), extents, axis, cut))?;
            // These wrap only where the value is not used, as in `Mapping::sliced`.
            let bytes = strides[axis].wrapping_mul(size_of::<T>() as isize);
            part.offset = part.offset.wrapping_add(bytes.wrapping_mul(first as isize));
            part.positions[axis] = Positions::new(first, count, step);
            if let Cut::Range { .. } = cut {
                part.extents.push(count);
                part.strides.push(strides[axis].wrapping_mul(step));
            }
        }
        Ok(part)
    }
}

/// A region, once its view is known.
struct Part<'v, const R: usize> {
    label: &'v str,
    /// In bytes.
    offset: isize,
    /// Of the axes that the slices keep.
    extents: ArrayVec<usize, R>,
    strides: ArrayVec<isize, R>,
    positions: [Positions; R],
}

/// Many copies between regions of views, planned once. Each run is one launch on a GPU, or one
/// threaded pass on the host.
///
/// The plan borrows nothing. It knows the views by their places in a list, and each run takes any
/// views with the same extents and strides, in any space.
///
/// ```
/// use stridekit::{CopyBatch, Region, View};
///
/// // Two blocks of a line, each with a ghost cell at the end that faces the other.
/// let mut blocks = [View::<i32, 1>::from_vec([3], vec![1, 2, 0])?, View::from_vec([3], vec![0, 3, 4])?];
/// let mut ghosts = CopyBatch::within(
///     &blocks,
///     [(Region::new(0, 2), Region::new(1, 1)), (Region::new(1, 0), Region::new(0, 1))],
/// )?;
/// ghosts.run_within(&mut blocks)?;
/// assert_eq!((blocks[0][[2]], blocks[1][[0]]), (3, 2));
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// `R` is the rank of the destinations, and `K` that of the sources.
pub struct CopyBatch<T, const R: usize, const K: usize = R> {
    /// Its memories are the destinations, and then the sources.
    batch: Batch,
    dsts: Vec<Mapping<R>>,
    srcs: Vec<Mapping<K>>,
    element: PhantomData<T>,
}

impl<T: Element, const R: usize, const K: usize> CopyBatch<T, R, K> {
    /// Plans `copies`, each to a region of one of `dsts` from a region of one of `srcs`.
    ///
    /// ```
    /// use stridekit::{CopyBatch, Region, View};
    ///
    /// let u = View::<usize, 2>::from_fn([3, 4], |[i, j]| 10 * i + j)?;
    /// let mut buffer = View::<usize, 1>::zeros([7])?;
    /// let row = (Region::new(0, ..4), Region::new(0, (2, ..)));
    /// let column = (Region::new(0, 4..), Region::new(0, (.., 1)));
    /// let mut pack = CopyBatch::new([&buffer], [&u], [row, column])?;
    /// pack.run([&mut buffer], [&u])?;
    /// assert_eq!(buffer.to_vec()?, [20, 21, 22, 23, 1, 11, 21]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a region is out of range, if the two regions of a copy differ in extents, or if two copies
    /// would write one element. The message has their numbers, counted from 0.
    pub fn new<'a, L: Layout, M: MemSpace, N: Layout, S: MemSpace>(
        dsts: impl IntoIterator<Item = impl Into<Subview<'a, T, R, L, M>>>,
        srcs: impl IntoIterator<Item = impl Into<Subview<'a, T, K, N, S>>>,
        copies: impl IntoIterator<Item = (Region<R>, Region<K>)>,
    ) -> Result<Self> {
        let dsts: Vec<_> = dsts.into_iter().map(Into::into).collect();
        let srcs: Vec<_> = srcs.into_iter().map(Into::into).collect();
        let mut claims = Vec::new();
        let mut plan = Self::unchecked(&dsts, (&srcs, dsts.len()), copies, |copy, dst, _| {
            claims.push(Claim { copy, writes: true, view: dst.0, positions: dst.1 });
        })?;
        overlap::check(claims)?;
        plan.srcs = srcs.iter().map(|view| view.raw.mapping).collect();
        Ok(plan)
    }

    /// A plan that may be run only once its copies are known not to overlap. `claim` is told the
    /// number of each, with the view and positions of both sides. The sources are the batch's
    /// memories from `first_src` on.
    pub(super) fn unchecked<L: Layout, M: MemSpace, N: Layout, S: MemSpace>(
        dsts: &[Subview<T, R, L, M>],
        (srcs, first_src): (&[Subview<T, K, N, S>], usize),
        copies: impl IntoIterator<Item = (Region<R>, Region<K>)>,
        mut claim: impl FnMut(usize, (usize, [Positions; R]), (usize, [Positions; K])),
    ) -> Result<Self> {
        // Only a destination that could be written is sure to suit the planner.
        dsts.iter().try_for_each(|view| view.raw.mapping.check_distinct())?;
        let copies = copies.into_iter();
        let mut batch = Batch::with_capacity(copies.size_hint().0, R);
        for (number, (dst, src)) in copies.enumerate() {
            let to = dst.locate(dsts).map_err(|error| refusal(number, error))?;
            let from = src.locate(srcs).map_err(|error| refusal(number, error))?;
            if to.extents[..] != from.extents[..] {
                let destination = Described::new(to.label, &to.extents);
                let source_view = Described::new(from.label, &from.extents);
                return Err(refusal(number, Error::ExtentMismatch { destination, source_view }));
            } else if !to.extents.contains(&0) {
                let plan = Plan::between(size_of::<T>(), &to.extents, &to.strides, &from.strides);
                let shift = Offsets { dst: to.offset, src: from.offset };
                batch.push(&plan, (dst.view, first_src + src.view), shift);
                claim(number, (dst.view, to.positions), (src.view, from.positions));
            }
        }
        let dsts = dsts.iter().map(|view| view.raw.mapping).collect();
        Ok(CopyBatch { batch, dsts, srcs: Vec::new(), element: PhantomData })
    }

    /// Does the copies that [`new`](Self::new) has planned.
    ///
    /// # Errors
    ///
    /// If the views differ in number, extents or strides from those planned for, with nothing
    /// written. Otherwise as for [`deep_copy`](crate::deep_copy).
    pub fn run<'a, L: Layout, M: MemSpace, N: Layout, S: MemSpace>(
        &mut self,
        dsts: impl IntoIterator<Item = impl Into<SubviewMut<'a, T, R, L, M>>>,
        srcs: impl IntoIterator<Item = impl Into<Subview<'a, T, K, N, S>>>,
    ) -> Result<()> {
        let mut memories = Vec::with_capacity(self.dsts.len() + self.srcs.len());
        // SAFETY: all the views are borrowed for `'a`, and each destination exclusively. They are as
        // planned, and the plan's copies do not overlap.
        unsafe {
            let dsts = dsts.into_iter().map(|view| view.into().raw);
            list("destination", dsts, &self.dsts, &mut memories)?;
            let srcs = srcs.into_iter().map(|view| view.into().raw);
            list("source", srcs, &self.srcs, &mut memories)?;
            self.batch.run(&memories)
        }
    }
}

impl<T: Element, const R: usize> CopyBatch<T, R> {
    /// Plans `copies` between regions of `views`, any of which may be both read and written.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), and if any copy would write an element that any reads.
    pub fn within<'a, L: Layout, M: MemSpace>(
        views: impl IntoIterator<Item = impl Into<Subview<'a, T, R, L, M>>>,
        copies: impl IntoIterator<Item = (Region<R>, Region<R>)>,
    ) -> Result<Self> {
        let views: Vec<_> = views.into_iter().map(Into::into).collect();
        let mut claims = Vec::new();
        let plan = Self::unchecked(&views, (&views, 0), copies, |copy, dst, src| {
            claims.push(Claim { copy, writes: true, view: dst.0, positions: dst.1 });
            claims.push(Claim { copy, writes: false, view: src.0, positions: src.1 });
        })?;
        overlap::check(claims).map(|()| plan)
    }

    /// Does the copies that [`within`](Self::within) or [`periodic`](Self::periodic) has planned.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_within<'a, L: Layout, M: MemSpace>(
        &mut self,
        views: impl IntoIterator<Item = impl Into<SubviewMut<'a, T, R, L, M>>>,
    ) -> Result<()> {
        self.run(views, None::<Subview<T, R, L, M>>)
    }
}

/// Adds the memory of each view, after checking that they are the views planned for.
///
/// # Safety
///
/// The views stay borrowed for `'a`.
unsafe fn list<'a, T, const R: usize, L, M: MemSpace>(
    role: &str,
    views: impl Iterator<Item = RawView<T, R, L, M>>,
    planned: &[Mapping<R>],
    memories: &mut Vec<Memory<'a>>,
) -> Result<()> {
    let mut count = 0;
    for view in views {
        if let Some(wanted) = planned.get(count).filter(|&wanted| *wanted != view.mapping) {
            let Mapping { extents, strides } = view.mapping;
            return Err(Error::InvalidArgument(format!(
                "the batch's {role} {count} has extents {extents:?} and strides {strides:?}, but \
                 was planned with {:?} and {:?}",
                wanted.extents, wanted.strides
            )));
        }
        // SAFETY: the caller's promise.
        memories.push(unsafe { memory_of(&view) });
        count += 1;
    }
    if count == planned.len() {
        return Ok(());
    }
    Err(Error::InvalidArgument(format!(
        "the batch was planned for a list of {} {role} views, but was given {count}",
        planned.len()
    )))
}

impl<T, const R: usize, const K: usize> fmt::Debug for CopyBatch<T, R, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CopyBatch")
            .field("copies", &self.batch.len())
            .field("views", &(self.dsts.len() + self.srcs.len()))
            .finish()
    }
}
