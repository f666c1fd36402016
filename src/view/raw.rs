//! The one type on which all pointer arithmetic stands.

use std::{marker::PhantomData, ptr::NonNull};

use crate::{
    Host, Layout, Order,
    layout::{MAX_RANK, Mapping},
};

/// What a view's borrows share with its owner.
pub(crate) struct Home<M> {
    pub label: String,
    pub space: M,
}

/// The home of host views with no label, and of those over memory that is not the crate's.
pub(crate) static UNLABELLED_HOST: Home<Host> = Home { label: String::new(), space: Host };

/// A view with no lifetime and no owner. Whoever holds one in a handle keeps these invariants:
///
/// 1. **In bounds.** For each index within the extents, `start` plus the index's offset is an
///    initialised, aligned `T` in the home's space. All lie in one allocation.
/// 2. **No overflow.** The product of the non-zero extents, times the size of `T` or 1, fits an
///    `isize`. So does each offset, in elements and in bytes.
/// 3. **No overlap when mutable.** If the handle can write, the strides nest, and no other live
///    handle reaches its elements. If it can only read, nothing writes them. The gaps between
///    elements may be someone else's.
/// 4. **Empty views.** If an extent is 0, `start` is aligned and not null but may dangle, the
///    strides mean nothing, and `start` is never offset. Nor does a unit axis' stride mean anything.
/// 5. **Dense layouts.** If `L` is dense, the strides that mean something are exactly that layout's.
/// 6. **Home.** `home` is valid and unchanged for as long as the handle is borrowed.
///
/// On a device, "reaches" and "writes" count in the order of the home's stream.
pub(crate) struct RawView<T, const R: usize, L, M> {
    pub start: *mut T,
    pub mapping: Mapping<R>,
    pub home: NonNull<Home<M>>,
    layout: PhantomData<L>,
}

impl<T, const R: usize, L, M> Clone for RawView<T, R, L, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const R: usize, L, M> Copy for RawView<T, R, L, M> {}

// SAFETY: this stands for references to `T`s and to a `Home`, and the handles apply Rust's
// borrowing rules to them.
unsafe impl<T: Send + Sync, const R: usize, L, M: Send + Sync> Send for RawView<T, R, L, M> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync, const R: usize, L, M: Send + Sync> Sync for RawView<T, R, L, M> {}

impl<T, const R: usize, L> RawView<T, R, L, Host> {
    /// A view with no label over memory that the host can reach.
    #[inline(always)]
    pub fn on_host(start: *mut T, mapping: Mapping<R>) -> Self {
        Self::new(start, mapping, NonNull::from(&UNLABELLED_HOST))
    }
}

impl<T, const R: usize, L, M> RawView<T, R, L, M> {
    #[inline(always)]
    pub fn new(start: *mut T, mapping: Mapping<R>, home: NonNull<Home<M>>) -> Self {
        const { assert!(R <= MAX_RANK, "a view's rank is at most 32") };
        RawView { start, mapping, home, layout: PhantomData }
    }

    /// The address of the element at `index`, which must be in range.
    #[inline(always)]
    pub fn element(&self, index: [usize; R]) -> *mut T
    where
        L: Layout,
    {
        self.start.wrapping_offset(self.mapping.offset::<L>(index))
    }

    /// The same, given the index's place in row-major order too. Where that is the offset, loops
    /// lose their index arithmetic and vectorise.
    #[inline(always)]
    pub fn element_at(&self, position: usize, index: [usize; R]) -> *mut T
    where
        L: Layout,
    {
        match L::DENSE {
            Some(Order::RowMajor) => self.start.wrapping_add(position),
            _ => self.element(index),
        }
    }

    /// Another mapping over the same memory, with its first element `offset` from this one's.
    #[inline(always)]
    pub fn remapped<const K: usize, L2>(
        &self,
        mapping: Mapping<K>,
        offset: isize,
    ) -> RawView<T, K, L2, M> {
        // Wrapping, since device memory is no allocation that Rust knows.
        RawView::new(self.start.wrapping_offset(offset), mapping, self.home)
    }
}
