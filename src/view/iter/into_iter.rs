//! `for x in &view`, `for x in &mut view` and `for x in view`, for every handle.

use super::{IndexWalk, IntoIter, Iter, IterMut};
use crate::{
    Element, HostSpace, Layout, Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef,
};

macro_rules! iterable {
    ($($handle:ty),* => $iterator:ident, $item:ty) => {$(
        impl<'a, T: Element, const R: usize, L: Layout, M: HostSpace> IntoIterator for $handle {
            type Item = $item;
            type IntoIter = $iterator<'a, T, R, L>;

            fn into_iter(self) -> Self::IntoIter {
                // SAFETY: each handle listed below may read its elements throughout `'a`. Those that
                // give `&mut T` are exclusive and are given up here.
                unsafe { IndexWalk::new(self.extents(), self.elements()) }
            }
        }
    )*};
}

iterable! {
    &'a ViewRef<T, R, L, M>, &'a View<T, R, L, M>, &'a Subview<'_, T, R, L, M>,
    &'a SubviewMut<'_, T, R, L, M>, &'a ViewGuard<'_, T, R, L, M>, &'a ViewGuardMut<'_, T, R, L, M>,
    Subview<'a, T, R, L, M>
    => Iter, &'a T
}

iterable! {
    &'a mut ViewRef<T, R, L, M>, &'a mut View<T, R, L, M>, &'a mut SubviewMut<'_, T, R, L, M>,
    &'a mut ViewGuardMut<'_, T, R, L, M>, SubviewMut<'a, T, R, L, M>
    => IterMut, &'a mut T
}

impl<T: Element, const R: usize, L: Layout, M: HostSpace> IntoIterator for View<T, R, L, M> {
    type Item = T;
    type IntoIter = IntoIter<T, R, L, M>;

    fn into_iter(self) -> Self::IntoIter {
        // SAFETY: these are the view's own extents, and the items are copies.
        unsafe { IndexWalk::new(self.extents(), self) }
    }
}
