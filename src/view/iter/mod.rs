//! The iterators over a view's elements, lanes and slabs.
//!
//! Each is an [`IndexWalk`], which steps through indices in row-major order and makes one item for
//! each. The aliases here name the kinds, for a struct's field or a function's result:
//!
//! ```
//! use stridekit::{View, iter::Iter};
//!
//! fn after_first(a: &View<i32, 2>) -> Iter<'_, i32, 2> {
//!     let mut elements = a.iter();
//!     elements.next();
//!     elements
//! }
//!
//! let a = View::from_vec([2, 2], vec![1, 2, 3, 4])?;
//! let rest = after_first(&a);
//! assert_eq!((rest.clone().sum::<i32>(), rest.count()), (9, 3));
//! # Ok::<(), stridekit::Error>(())
//! ```

mod into_iter;
mod items;
mod methods;
mod parallel;

use std::fmt;

use self::items::{Elements, Indexed, ItemMaker, JustIndex, Parts};
pub use self::parallel::ParIter;
use crate::{
    Host, LayoutRight, Strided, Subview, SubviewMut, View,
    traverse::{self, iterates_over_indices},
};

/// From [`iter`](crate::ViewRef::iter).
pub type Iter<'a, T, const R: usize, L = LayoutRight> = IndexWalk<Elements<T, R, L, &'a T>, R>;
/// From [`iter_mut`](crate::ViewRef::iter_mut).
pub type IterMut<'a, T, const R: usize, L = LayoutRight> =
    IndexWalk<Elements<T, R, L, &'a mut T>, R>;
/// From `into_iter` on a [`View`], which it owns. It yields the elements by value.
pub type IntoIter<T, const R: usize, L = LayoutRight, M = Host> = IndexWalk<View<T, R, L, M>, R>;
/// From [`indexed_iter`](crate::ViewRef::indexed_iter).
pub type IndexedIter<'a, T, const R: usize, L = LayoutRight> =
    IndexWalk<Indexed<Elements<T, R, L, &'a T>>, R>;
/// From [`indexed_iter_mut`](crate::ViewRef::indexed_iter_mut).
pub type IndexedIterMut<'a, T, const R: usize, L = LayoutRight> =
    IndexWalk<Indexed<Elements<T, R, L, &'a mut T>>, R>;
/// From [`indices`](crate::ViewRef::indices).
pub type Indices<const R: usize> = IndexWalk<JustIndex, R>;
/// From [`lanes`](crate::ViewRef::lanes) and [`rows`](crate::ViewRef::rows) of a view of rank `R`.
pub type Lanes<'a, T, const R: usize, M = Host> =
    IndexWalk<Parts<T, 1, M, R, Subview<'a, T, 1, Strided, M>>, R>;
/// From [`lanes_mut`](crate::ViewRef::lanes_mut) and [`rows_mut`](crate::ViewRef::rows_mut).
pub type LanesMut<'a, T, const R: usize, M = Host> =
    IndexWalk<Parts<T, 1, M, R, SubviewMut<'a, T, 1, Strided, M>>, R>;
/// From [`axis_iter`](crate::ViewRef::axis_iter). It yields views of rank `K`.
pub type AxisIter<'a, T, const K: usize, M = Host> =
    IndexWalk<Parts<T, K, M, 1, Subview<'a, T, K, Strided, M>>, 1>;
/// From [`axis_iter_mut`](crate::ViewRef::axis_iter_mut).
pub type AxisIterMut<'a, T, const K: usize, M = Host> =
    IndexWalk<Parts<T, K, M, 1, SubviewMut<'a, T, K, Strided, M>>, 1>;

/// Yields one item for each index of rank `R`, in row-major order. Name it by one of the aliases in
/// [this module](self).
///
/// It can run backwards, skip ahead at no cost and tell its length, and if it borrows its view,
/// `into_par_iter` hands it to rayon. It can be cloned unless its items can write. `for_each`, `sum` and
/// the like are faster than a `for` loop, because they go row by row.
#[must_use = "an iterator does nothing until it is run"]
pub struct IndexWalk<S, const R: usize> {
    items: S,
    indices: traverse::Indices<R>,
}

impl<S: ItemMaker<R>, const R: usize> IndexWalk<S, R> {
    /// # Safety
    ///
    /// `items` can make an item for each index within `extents`, and those items may be in use at
    /// the same time.
    unsafe fn new(extents: [usize; R], items: S) -> Self {
        IndexWalk { items, indices: traverse::Indices::new(extents) }
    }

    /// # Safety
    ///
    /// The position and its index come from `self.indices`, which gives each once.
    #[inline(always)]
    unsafe fn item(&self, (position, index): (usize, [usize; R])) -> S::Item {
        // SAFETY: the index is within the extents that `new` was given.
        unsafe { self.items.make(position, index) }
    }
}

iterates_over_indices!([S: ItemMaker<R>, const R: usize] IndexWalk<S, R> => S::Item);

// A clone yields the same items again. That is safe just where the items could be copied anyway.
impl<S: ItemMaker<R, Item: Copy> + Clone, const R: usize> Clone for IndexWalk<S, R> {
    fn clone(&self) -> Self {
        IndexWalk { items: self.items.clone(), indices: self.indices.clone() }
    }
}

impl<S, const R: usize> fmt::Debug for IndexWalk<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexWalk")
            .field("extents", &self.indices.extents)
            .field("positions", &self.indices.positions())
            .finish()
    }
}
