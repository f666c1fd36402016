//! The owning handle, and how it gets and frees its memory.

use std::{
    alloc, fmt,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use super::{
    ViewRef,
    raw::{Home, RawView, UNLABELLED_HOST},
    view_ref::Stored,
};
use crate::{
    Element, Host, Layout, LayoutRight, MemSpace, Result,
    layout::Mapping,
    space::{Allocation, Contents, Owner, Place},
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
#[doc(alias = "Array")]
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
