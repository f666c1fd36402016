//! `==` between any two handles. Each pair hands over to the comparison of two [`ViewRef`]s, which
//! is a loop and so lives in `algorithm/compare.rs`.

use super::{Subview, SubviewMut, View, ViewGuard, ViewGuardMut, ViewRef};

/// `$left == $right`, for each left type and each right type.
macro_rules! compare_each {
    ([$($left:ty),*] with $rights:tt) => {
        $(compare_each!($left, $rights);)*
    };
    ($left:ty, [$($right:ty),*]) => {$(
        impl<T, const R: usize, L, M, L2, M2> PartialEq<$right> for $left
        where
            ViewRef<T, R, L, M>: PartialEq<ViewRef<T, R, L2, M2>>,
        {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                <ViewRef<T, R, L, M> as PartialEq<ViewRef<T, R, L2, M2>>>::eq(self, other)
            }
        }
    )*};
}

compare_each! {
    [
        View<T, R, L, M>, Subview<'_, T, R, L, M>, SubviewMut<'_, T, R, L, M>,
        ViewGuard<'_, T, R, L, M>, ViewGuardMut<'_, T, R, L, M>,
        ViewRef<T, R, L, M>, &ViewRef<T, R, L, M>
    ] with [
        View<T, R, L2, M2>, Subview<'_, T, R, L2, M2>, SubviewMut<'_, T, R, L2, M2>,
        ViewGuard<'_, T, R, L2, M2>, ViewGuardMut<'_, T, R, L2, M2>
    ]
}

// Two `ViewRef`s, or two references to them, compare already.
compare_each! {
    [
        View<T, R, L, M>, Subview<'_, T, R, L, M>, SubviewMut<'_, T, R, L, M>,
        ViewGuard<'_, T, R, L, M>, ViewGuardMut<'_, T, R, L, M>
    ] with [ViewRef<T, R, L2, M2>, &ViewRef<T, R, L2, M2>]
}

macro_rules! total_equality {
    ($($handle:ty),*) => {$(
        impl<T: Eq, const R: usize, L, M> Eq for $handle where ViewRef<T, R, L, M>: PartialEq {}
    )*};
}

total_equality!(
    View<T, R, L, M>,
    Subview<'_, T, R, L, M>,
    SubviewMut<'_, T, R, L, M>,
    ViewGuard<'_, T, R, L, M>,
    ViewGuardMut<'_, T, R, L, M>,
    ViewRef<T, R, L, M>
);
