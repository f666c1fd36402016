//! Writes each way of looking at a view's elements, such as `narrow` or `transposed`, for every
//! kind of borrow.
//!
//! All of these work out a new start, extents and strides, and copy nothing. But a caller may want
//! the result for reading or for writing, and for as long as it borrows the handle or for as long
//! as the handle itself borrows the owner. That makes four methods which differ only in their
//! signatures. For `narrow` they are:
//!
//! | On | Method | Gives |
//! | --- | --- | --- |
//! | `ViewRef` | `narrow(&self)` | A `Subview` that borrows `self` |
//! | `ViewRef` | `narrow_mut(&mut self)` | A `SubviewMut` that borrows `self` |
//! | `Subview<'a>` | `narrow(&self)` | A `Subview<'a>`, which may outlive `self` |
//! | `SubviewMut<'a>` | `into_narrow(self)` | A `SubviewMut<'a>` |
//!
//! The last two let calls be chained, as in `a.narrow(0, 1..).transposed()`, where the handle in
//! the middle is a temporary.

use super::{Subview, SubviewMut, raw::RawView};
use crate::Result;

/// Writes the four methods of the table above from one definition:
///
/// ```text
/// in_four_forms! {
///     /// The documentation of the first form. The others link to it.
///     fn reshape, reshape_mut, into_reshape
///     generics [const K: usize]
///     (view, extents: [usize; K], order: Order) -> Result<Borrow<'a, T, K, Strided, M>> {
///         view.reshaped(extents, order)
///     }
/// }
/// ```
///
/// - `view` stands for `self`, as a `&ViewRef<T, R, L, M>`.
/// - `Borrow` stands for `Subview` or `SubviewMut`, and `'a` for the lifetime that suits the form.
/// - `generics [..]` and `where [..]` may be left out. The brackets tell the macro where they end.
/// - The body gives a [`RawView`], or a `Result` of one if the methods return a `Result`.
///
/// # Safety
///
/// The body's raw view must keep the invariants that `view` has: it reaches only elements of
/// `view`, and none of them twice.
macro_rules! in_four_forms {
    (
        $(#[$attribute:meta])*
        fn $shared:ident, $mutable:ident, $consuming:ident
        $(generics [$($generics:tt)*])?
        $(where [$($bounds:tt)*])?
        ($view:ident $(, $argument:ident: $type:ty)*) -> $result:ty $body:block
    ) => {
        // The forms for reading. The block keeps this meaning of `Borrow` apart from the next.
        const _: () = {
            use $crate::{Subview as Borrow, view::forms::FromRaw};

            impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
                $(#[$attribute])*
                #[inline]
                #[track_caller]
                pub fn $shared<'a, $($($generics)*)?>(&'a self, $($argument: $type),*) -> $result
                $(where $($bounds)*)?
                {
                    let $view = self;
                    let raw = $body;
                    // SAFETY: these are elements of `self`, which is borrowed for `'a`.
                    unsafe { FromRaw::from_raw(raw) }
                }
            }

            impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Borrow<'a, T, R, L, M> {
                #[doc = concat!("[`ViewRef::", stringify!($shared), "`], with a result that may outlive this handle.")]
                #[inline]
                #[track_caller]
                pub fn $shared<$($($generics)*)?>(&self, $($argument: $type),*) -> $result
                $(where $($bounds)*)?
                {
                    let $view: &ViewRef<T, R, L, M> = self;
                    let raw = $body;
                    // SAFETY: these are elements of `self`, which may be read throughout `'a`.
                    unsafe { FromRaw::from_raw(raw) }
                }
            }
        };

        // The forms for writing.
        const _: () = {
            use $crate::{SubviewMut as Borrow, view::forms::FromRaw};

            impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
                #[doc = concat!("[`", stringify!($shared), "`](Self::", stringify!($shared), "), for writing.")]
                #[inline]
                #[track_caller]
                pub fn $mutable<'a, $($($generics)*)?>(&'a mut self, $($argument: $type),*) -> $result
                $(where $($bounds)*)?
                {
                    let $view: &ViewRef<T, R, L, M> = self;
                    let raw = $body;
                    // SAFETY: these are distinct elements of `self`, which is exclusively borrowed
                    // for `'a`.
                    unsafe { FromRaw::from_raw(raw) }
                }
            }

            impl<'a, T: Element, const R: usize, L: Layout, M: MemSpace> Borrow<'a, T, R, L, M> {
                #[doc = concat!("[`ViewRef::", stringify!($mutable), "`], with a result that takes this handle's place.")]
                #[inline]
                #[track_caller]
                pub fn $consuming<$($($generics)*)?>(self, $($argument: $type),*) -> $result
                $(where $($bounds)*)?
                {
                    let $view: &ViewRef<T, R, L, M> = &self;
                    let raw = $body;
                    // SAFETY: these are distinct elements of `self`, which is given up.
                    unsafe { FromRaw::from_raw(raw) }
                }
            }
        };
    };
}
pub(super) use in_four_forms;

/// Puts a raw view into the borrowing handle that the caller's signature asks for.
pub(super) trait FromRaw<Raw> {
    /// # Safety
    ///
    /// The raw view keeps its invariants throughout the handle's lifetime: those for writing, if
    /// the handle can write.
    unsafe fn from_raw(raw: Raw) -> Self;
}

impl<T, const R: usize, L, M> FromRaw<RawView<T, R, L, M>> for Subview<'_, T, R, L, M> {
    #[inline(always)]
    unsafe fn from_raw(raw: RawView<T, R, L, M>) -> Self {
        // SAFETY: `new` asks what this function asks.
        unsafe { Self::new(raw) }
    }
}

impl<T, const R: usize, L, M> FromRaw<RawView<T, R, L, M>> for SubviewMut<'_, T, R, L, M> {
    #[inline(always)]
    unsafe fn from_raw(raw: RawView<T, R, L, M>) -> Self {
        // SAFETY: `new` asks what this function asks.
        unsafe { Self::new(raw) }
    }
}

impl<Raw, Handle: FromRaw<Raw>> FromRaw<Result<Raw>> for Result<Handle> {
    #[inline(always)]
    unsafe fn from_raw(raw: Result<Raw>) -> Self {
        // SAFETY: the caller's promise is about the view inside.
        Ok(unsafe { Handle::from_raw(raw?) })
    }
}
