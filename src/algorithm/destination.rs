//! What loops write: the trait for destinations, and its forms for views and tuples.
//!
//! A destination mirrors a source (`source.rs`). `(&mut p, &mut q)` joins a nest as operands 0 and
//! 1, and takes a pair for each index, of which it stores one part in each view.

use std::marker::PhantomData;

use super::{
    host::Cursor,
    nest::{Join, Role},
};
use crate::{
    Element, Layout, LayoutRight, MemSpace, Result, SubviewMut, View, ViewRef,
    body::{for_tuples, place_of},
};

/// What an operation such as [`transform`](super::transform()) writes: `&mut view`, a
/// [`SubviewMut`], or a tuple of up to 12 destinations. All have rank `R` and lie in space `M`. A
/// tuple takes a tuple of values for each index, so that one pass can fill several views.
pub trait Destination<const R: usize, M: MemSpace>: Slots<R> {
    /// A new view of zeros with the extents, space and label of this one, for results that must be
    /// checked before they are stored. A tuple has none.
    #[doc(hidden)]
    fn twin<A: Element>(&self) -> Option<Result<View<A, R, LayoutRight, M>>> {
        None
    }
}

/// The part of a [`Destination`] that names the type that it takes. Only this crate can implement
/// it.
pub trait Slots<const R: usize> {
    /// What a body returns for each index.
    type Item;

    /// How many views it has. They are the first operands of their nest.
    #[doc(hidden)]
    const OPERANDS: usize;
    /// `ON_HOST` or `ON_DEVICE`, or 0 if it has no view.
    #[doc(hidden)]
    const PLACES: u8;

    /// Adds its views to a nest.
    #[doc(hidden)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>, role: Role) -> Result<()>;

    /// Stores one item on the host, and moves the cursor past this destination's operands.
    ///
    /// # Safety
    ///
    /// The cursor's next operands are those that `join` added, and its element is this thread's.
    #[doc(hidden)]
    unsafe fn write(at: &mut Cursor, item: Self::Item);

    /// The item that the views hold at the cursor, for `update`.
    ///
    /// # Safety
    ///
    /// As for `write`, and the role was `Update`.
    #[doc(hidden)]
    unsafe fn read(at: &mut Cursor) -> Self::Item;

    /// Calls `each` with the bytes of each view's part of `item`.
    #[doc(hidden)]
    fn parts(item: &Self::Item, each: &mut dyn FnMut(&[u8]));

    /// `item` is a C++ expression. This adds to `parts` the C++ for each view's part of it, such as
    /// `item.f_0` and `item.f_1` for a pair. It returns the C++ that does what `read` does.
    #[doc(hidden)]
    fn describe(item: &str, parts: &mut Vec<String>) -> String;
}

macro_rules! view_destinations {
    ($($handle:ty),*) => {$(
        impl<T: Element, const R: usize, L: Layout, M: MemSpace> Destination<R, M> for $handle {
            fn twin<A: Element>(&self) -> Option<Result<View<A, R, LayoutRight, M>>> {
                Some(View::zeros_in(self.extents(), self.space()).map(|twin| twin.with_label(self.label())))
            }
        }

        impl<T: Element, const R: usize, L: Layout, M: MemSpace> Slots<R> for $handle {
            type Item = T;
            const OPERANDS: usize = 1;
            const PLACES: u8 = place_of::<M>();

            #[inline(always)]
            fn join<'a>(&'a self, nest: &mut impl Join<'a>, role: Role) -> Result<()> {
                nest.add_view(self.erased(), role)
            }

            #[inline(always)]
            unsafe fn write(at: &mut Cursor, item: T) {
                // SAFETY: the caller's promise.
                unsafe { at.write(item) }
            }

            #[inline(always)]
            unsafe fn read(at: &mut Cursor) -> T {
                // SAFETY: the caller's promise.
                unsafe { at.read() }
            }

            fn parts(item: &T, each: &mut dyn FnMut(&[u8])) {
                each(bytemuck::bytes_of(item))
            }

            fn describe(item: &str, parts: &mut Vec<String>) -> String {
                parts.push(item.into());
                format!("in.f{}", parts.len() - 1)
            }
        }
    )*};
}
view_destinations!(
    &mut ViewRef<T, R, L, M>,
    &mut View<T, R, L, M>,
    &mut SubviewMut<'_, T, R, L, M>,
    SubviewMut<'_, T, R, L, M>
);

macro_rules! tuples {
    ($($name:ident $field:tt)*) => {
        impl<const R: usize, M: MemSpace, $($name: Destination<R, M>),*> Destination<R, M> for ($($name,)*) {}

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<const R: usize, $($name: Slots<R>),*> Slots<R> for ($($name,)*) {
            type Item = ($($name::Item,)*);
            const OPERANDS: usize = 0 $(+ $name::OPERANDS)*;
            const PLACES: u8 = 0 $(| $name::PLACES)*;

            #[inline(always)]
            fn join<'a>(&'a self, nest: &mut impl Join<'a>, role: Role) -> Result<()> {
                $(self.$field.join(nest, role)?;)*
                Ok(())
            }

            #[inline(always)]
            unsafe fn write(at: &mut Cursor, item: Self::Item) {
                // SAFETY: the caller's promise.
                unsafe { $($name::write(at, item.$field);)* }
            }

            #[inline(always)]
            unsafe fn read(at: &mut Cursor) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($($name::read(at),)*) }
            }

            fn parts(item: &Self::Item, each: &mut dyn FnMut(&[u8])) {
                $($name::parts(&item.$field, each);)*
            }

            fn describe(item: &str, parts: &mut Vec<String>) -> String {
                let held: &[String] = &[$($name::describe(&format!("{item}.f_{}", $field), parts)),*];
                format!("tuple({})", held.join(", "))
            }
        }
    };
}
tuples!();
for_tuples!(tuples);

/// The destination of a loop that has no views to store its items in. It takes any item, and drops
/// it.
pub(super) struct Nowhere<T>(pub PhantomData<fn(T)>);

impl<T, const R: usize> Slots<R> for Nowhere<T> {
    type Item = T;
    const OPERANDS: usize = 0;
    const PLACES: u8 = 0;

    #[inline(always)]
    fn join<'a>(&'a self, _: &mut impl Join<'a>, _: Role) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn write(_: &mut Cursor, _: T) {}

    unsafe fn read(_: &mut Cursor) -> T {
        unreachable!("it is never updated")
    }

    fn parts(_: &T, _: &mut dyn FnMut(&[u8])) {}

    fn describe(_: &str, _: &mut Vec<String>) -> String {
        String::new()
    }
}
