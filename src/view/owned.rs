//! The owning handle, and the ways to make one.

use std::{
    alloc, fmt,
    mem::MaybeUninit,
    ops::{Deref, DerefMut},
    ptr::NonNull,
    slice,
};

use super::{
    ViewRef,
    raw::{Home, RawView, UNLABELLED_HOST},
    view_ref::Stored,
};
use crate::{
    DenseLayout, Element, Error, Host, Layout, LayoutRight, MemSpace, Result, Strided,
    layout::Mapping,
    runtime::threads::{self, Shared},
    space::{Allocation, Contents, Owner, Place},
    traverse::for_each_index,
};

/// An array of rank `R` that owns its memory, with layout `L` in space `M`. Its methods are
/// [`ViewRef`]'s.
///
/// ```
/// use stridekit::{LayoutLeft, View};
///
/// let mut density = View::<f64, 3>::zeros([4, 5, 6])?.with_label("density");
/// density[[1, 2, 3]] = 0.5;
/// let ramp = View::<f32, 2, LayoutLeft>::from_fn([3, 2], |[i, j]| (i + j) as f32)?;
/// assert_eq!(ramp[[2, 1]], 3.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// Every constructor returns an error if the size overflows or memory runs out.
pub struct View<T, const R: usize, L = LayoutRight, M = Host> {
    stored: Stored<T, R, L, M>,
    /// Frees the memory, and the home that `stored` points to.
    keeper: Keeper<M>,
    /// The axes from slowest to fastest, once the view has been resized. Its strides cannot tell
    /// that while extents are 0 or 1.
    pub(super) axis_order: Option<[u8; R]>,
}

struct Keeper<M> {
    /// From a `Box`, unless it is the shared one. Kept raw, so that moving the view does not
    /// invalidate `stored`'s copy.
    home: NonNull<Home<M>>,
    owner: Owner,
}

// SAFETY: this owns a `Home<M>`, and memory that any thread may free.
unsafe impl<M: Send> Send for Keeper<M> {}
// SAFETY: a shared `Keeper` gives access to nothing.
unsafe impl<M: Sync> Sync for Keeper<M> {}

impl<M> Keeper<M> {
    /// Host views with no label share one home, which saves each an allocation.
    const SHARED_HOME: NonNull<Home<M>> = NonNull::from_ref(&UNLABELLED_HOST).cast();

    /// # Safety
    ///
    /// This was a keeper's home, and is not used again.
    #[inline]
    unsafe fn free(home: NonNull<Home<M>>) {
        if home != Self::SHARED_HOME {
            // SAFETY: the caller's promise, and the pointer came from `Box::leak`.
            drop(unsafe { Box::from_raw(home.as_ptr()) });
        }
    }
}

impl<M> Drop for Keeper<M> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: no borrow of the view is left.
        unsafe { Self::free(self.home) }
    }
}

impl<T, const R: usize, L, M> Deref for View<T, R, L, M> {
    type Target = ViewRef<T, R, L, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.stored
    }
}

impl<T, const R: usize, L, M> DerefMut for View<T, R, L, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.stored
    }
}

#[cold]
fn enter_span(label: &str, bytes: usize, space: &dyn fmt::Debug) -> tracing::span::EnteredSpan {
    tracing::trace_span!("allocate", label, bytes, ?space).entered()
}

/// Writes the elements from position `first` on. Out of line, so that the compiler knows `part` to
/// be apart from whatever `element` reads.
#[inline(never)]
fn initialise<T, const R: usize, L: DenseLayout>(
    part: &mut [MaybeUninit<T>],
    first: usize,
    extents: [usize; R],
    mut element: impl FnMut([usize; R]) -> T,
) {
    for_each_index(extents, L::ORDER, first..first + part.len(), |position, index| {
        // SAFETY: the positions visited are those of `part`.
        unsafe { part.get_unchecked_mut(position - first) }.write(element(index));
    });
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> View<T, R, L, M> {
    /// # Safety
    ///
    /// With its first element `offset` elements into `allocation`, `mapping` keeps the invariants
    /// of [`RawView`] for writing.
    #[inline(always)]
    pub(crate) unsafe fn from_allocation(
        allocation: Allocation,
        offset: isize,
        mapping: Mapping<R>,
        space: M,
    ) -> Self {
        let home = match space.place() {
            // Only `Host` has this place, so the shared home has the right type.
            Place::Host => Keeper::SHARED_HOME,
            _ => NonNull::from(Box::leak(Box::new(Home { label: String::new(), space }))),
        };
        let raw = RawView::new(allocation.start.cast::<T>().wrapping_offset(offset), mapping, home);
        let keeper = Keeper { home, owner: allocation.owner };
        View { stored: Stored::holding(raw), keeper, axis_order: None }
    }

    /// # Safety
    ///
    /// The mapping's strides nest and suit `L`. Unless the contents are zeros, every element is
    /// written before any is read.
    #[inline(always)]
    pub(crate) unsafe fn allocate(
        mapping: Mapping<R>,
        space: &M,
        label: &str,
        contents: Contents,
    ) -> Result<Self> {
        let reach = match L::DENSE {
            // A dense mapping's size is checked when it is made.
            Some(_) => 0..mapping.len() as isize,
            None => mapping.checked_reach(size_of::<T>())?,
        };
        let layout = alloc::Layout::array::<T>(reach.len()).expect("the size has been checked");
        let _span = tracing::span_enabled!(tracing::Level::TRACE)
            .then(|| enter_span(label, layout.size(), space));
        let allocation = space.allocate(layout, contents)?;
        // SAFETY: the allocation covers the mapping's reach, and zeros are a `T`.
        let view =
            unsafe { Self::from_allocation(allocation, -reach.start, mapping, space.clone()) };
        Ok(if label.is_empty() { view } else { view.named(label.into()) })
    }

    fn named(mut self, label: String) -> Self {
        let home = NonNull::from(Box::leak(Box::new(Home { label, space: self.space().clone() })));
        self.stored.raw.home = home;
        let old = std::mem::replace(&mut self.keeper.home, home);
        // SAFETY: this owned the old home, and nothing points to it any more.
        unsafe { Keeper::free(old) };
        self
    }

    pub(crate) fn owner(&mut self) -> &mut Owner {
        &mut self.keeper.owner
    }

    /// The same memory under another mapping.
    ///
    /// # Safety
    ///
    /// `raw` comes from this view, and keeps its invariants for writing.
    pub(super) unsafe fn with_raw<const K: usize, L2>(
        self,
        raw: RawView<T, K, L2, M>,
    ) -> View<T, K, L2, M> {
        View { stored: Stored::holding(raw), keeper: self.keeper, axis_order: None }
    }

    /// Names the view, for error messages, panics, `Debug` and tracing.
    ///
    /// ```
    /// let a = stridekit::View::<u8, 1>::zeros([4])?.with_label("mask");
    /// assert_eq!(a.subview(1..).label(), "mask");
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn with_label(self, label: impl Into<String>) -> Self {
        let label = label.into();
        // The allocation's own span came before its label.
        tracing::trace!(label, bytes = self.len() * size_of::<T>(), space = ?self.space(), "labelled");
        self.named(label)
    }
}

impl<T: Element, const R: usize, L: DenseLayout, M: MemSpace> View<T, R, L, M> {
    /// A view of zeros in any space: `&Host`, a [`Device`](crate::Device), or another view's
    /// [`space`](ViewRef::space).
    ///
    /// ```
    /// use stridekit::{Host, LayoutLeft, View};
    ///
    /// let a = View::<f64, 2, LayoutLeft, _>::zeros_in([2, 3], &Host)?;
    /// assert_eq!(a.to_vec()?, [0.0; 6]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn zeros_in(extents: [usize; R], space: &M) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the mapping is `L`'s.
        unsafe { Self::allocate(mapping, space, "", Contents::Zeros) }
    }
}

impl<T: Element, const R: usize> View<T, R> {
    /// Takes over a vector that holds the elements in row-major order, without copying.
    ///
    /// ```
    /// let a = stridekit::View::<i32, 2>::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a[[1, 0]], 4);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// Only `LayoutRight` has this, so that it always undoes [`to_vec`](ViewRef::to_vec):
    ///
    /// ```compile_fail,E0599
    /// stridekit::View::<i32, 2, stridekit::LayoutLeft>::from_vec([1, 2], vec![1, 2]);
    /// ```
    ///
    /// # Errors
    ///
    /// If the vector's length is not the product of the extents.
    pub fn from_vec(extents: [usize; R], elements: Vec<T>) -> Result<Self> {
        Self::from_vec_memory_order(extents, elements)
    }
}

impl<T: Element, const R: usize, L: DenseLayout> View<T, R, L> {
    /// A view of zeros on the host.
    ///
    /// ```
    /// let a = stridekit::View::<f64, 3>::zeros([2, 3, 4])?;
    /// assert_eq!((a.len(), a[[1, 2, 3]]), (24, 0.0));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn zeros(extents: [usize; R]) -> Result<Self> {
        Self::zeros_in(extents, &Host)
    }

    /// [`from_vec`](View::from_vec) for elements in the layout's own order: column-major for
    /// `LayoutLeft`.
    ///
    /// ```
    /// use stridekit::{LayoutLeft, View};
    ///
    /// let a = View::<i32, 2, LayoutLeft>::from_vec_memory_order([2, 3], vec![0, 3, 1, 4, 2, 5])?;
    /// assert_eq!(a.to_string(), "[[0, 1, 2],\n [3, 4, 5]]");
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the vector's length is not the product of the extents.
    pub fn from_vec_memory_order(extents: [usize; R], elements: Vec<T>) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        let (expected, found) = (mapping.len(), elements.len());
        if expected != found {
            return Err(Error::LengthMismatch { extents: extents.into(), expected, found });
        }
        // SAFETY: the vector holds exactly the mapping's elements.
        Ok(unsafe { Self::from_allocation(Allocation::from_vec(elements), 0, mapping, Host) })
    }

    /// Calls `element` for each index, in memory order, on this thread.
    ///
    /// ```
    /// let identity = stridekit::View::<f64, 2>::from_fn([2, 2], |[i, j]| (i == j).into())?;
    /// assert_eq!(identity.to_vec()?, [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn from_fn(extents: [usize; R], element: impl FnMut([usize; R]) -> T) -> Result<Self> {
        let fill = |all: &mut [MaybeUninit<T>]| initialise::<T, R, L>(all, 0, extents, element);
        // SAFETY: `fill` writes every element.
        unsafe { Self::filled_by(extents, fill) }
    }

    /// [`from_fn`](Self::from_fn) on the threads of the current rayon pool, in no fixed order.
    ///
    /// ```
    /// let table = stridekit::View::<usize, 2>::par_from_fn([1000, 1000], |[i, j]| i * j)?;
    /// assert_eq!(table[[12, 11]], 132);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn par_from_fn(
        extents: [usize; R],
        element: impl Fn([usize; R]) -> T + Sync,
    ) -> Result<Self> {
        let fill = |all: &mut [MaybeUninit<T>]| {
            let (len, start) = (all.len(), Shared(all.as_mut_ptr()));
            threads::for_each_part(len, threads::available(), &|part| {
                // SAFETY: this part of `all` is this thread's alone.
                let own =
                    unsafe { slice::from_raw_parts_mut(start.get().add(part.start), part.len()) };
                initialise::<T, R, L>(own, part.start, extents, &element);
            });
        };
        // SAFETY: `fill` writes every element.
        unsafe { Self::filled_by(extents, fill) }
    }

    /// # Safety
    ///
    /// If `fill` returns, it has written every element.
    #[inline]
    unsafe fn filled_by(
        extents: [usize; R],
        fill: impl FnOnce(&mut [MaybeUninit<T>]),
    ) -> Result<Self> {
        let mapping = Mapping::dense(extents, L::ORDER, size_of::<T>())?;
        // SAFETY: the view is returned only once `fill` has written it. A panic in that frees it.
        let view = unsafe { Self::allocate(mapping, &Host, "", Contents::Any) }?;
        // SAFETY: the view is dense, and nothing else knows of it.
        fill(unsafe { slice::from_raw_parts_mut(view.raw.start.cast(), mapping.len()) });
        Ok(view)
    }
}

impl<T: Element, const R: usize, M: MemSpace> View<T, R, Strided, M> {
    /// A view of zeros with these strides, in any space. [`Strided::strides`] gives them for an
    /// order of axes and padded rows.
    ///
    /// # Errors
    ///
    /// Unless the strides nest, as for [`ViewRef::as_strided_mut`].
    pub fn zeros_strided_in(extents: [usize; R], strides: [isize; R], space: &M) -> Result<Self> {
        let mapping = Mapping::strided(extents, strides, size_of::<T>())?;
        mapping.check_distinct()?;
        // SAFETY: the strides nest.
        unsafe { Self::allocate(mapping, space, "", Contents::Zeros) }
    }
}

impl<T: Element, const R: usize> View<T, R, Strided> {
    /// [`zeros_strided_in`](Self::zeros_strided_in) on the host.
    ///
    /// ```
    /// use stridekit::{Strided, View};
    ///
    /// // Row-major, with each row of 100 padded to a whole number of cache lines.
    /// let extents = [50, 100];
    /// let a = View::<f32, 2, Strided>::zeros_strided(extents, Strided::strides(extents, [0, 1], 16)?)?;
    /// assert_eq!(a.strides(), [112, 1]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn zeros_strided(extents: [usize; R], strides: [isize; R]) -> Result<Self> {
        Self::zeros_strided_in(extents, strides, &Host)
    }
}
