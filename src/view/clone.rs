//! Owning copies in the same space and layout: `clone` and `to_owned`.

use super::{Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef};
use crate::{Element, Layout, MemSpace, error::or_panic};

/// A deep copy, in the same space and with the same strides. This panics if memory runs out, where
/// [`copy_to`](ViewRef::copy_to) returns an error.
impl<T: Element, const R: usize, L: Layout, M: MemSpace> Clone for View<T, R, L, M> {
    #[track_caller]
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: an owner's strides nest, and these are `L`'s.
        let mut copy = or_panic(unsafe { self.copy_under(self.raw.mapping, self.space()) });
        copy.axis_order = self.axis_order;
        copy
    }
}

/// Each handle needs a `to_owned` of its own. Otherwise a call finds `ToOwned::to_owned` first, which
/// only copies a borrow.
macro_rules! to_owned {
    ($($handle:ty),*) => {$(
        impl<T: Element, const R: usize, L: Layout, M: MemSpace> $handle {
            /// An owning copy in the same space and layout, with no gaps.
            ///
            /// # Panics
            ///
            /// If memory runs out, where [`copy_to`](ViewRef::copy_to) returns an error.
            #[track_caller]
            pub fn to_owned(&self) -> View<T, R, L, M> {
                or_panic(self.copy_to(self.space()))
            }
        }
    )*};
}
to_owned!(
    ViewRef<T, R, L, M>,
    Subview<'_, T, R, L, M>,
    SubviewMut<'_, T, R, L, M>,
    ViewGuard<'_, T, R, L, M>,
    ViewGuardMut<'_, T, R, L, M>
);
