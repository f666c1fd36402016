//! What loops read: views, and their lazy combinations.

use super::{
    host::{Cursor, Rows},
    nest::{Join, Role},
};
use crate::{
    Element, Layout, MemSpace, Result, Subview, SubviewMut, View, ViewRef,
    body::{Function, Needs, Packer, Program, for_tuples, place_of},
};

/// Gives an `Item` for each index of some extents of rank `R`, in space `M`.
///
/// | Source | Item |
/// | --- | --- |
/// | `&view` of `T`s, or a [`Subview`] | `T` |
/// | A tuple of up to 12 sources | The tuple of their items |
/// | [`indices`](super::indices), [`positions`](super::positions) | `[usize; R]`, `usize` |
/// | [`zip`]`(source).map(body)` | What `body` returns |
///
/// A function can return one as `impl Source<2, M, Item = f64>`.
pub trait Source<const R: usize, M: MemSpace>: Items<R> {}

/// What is known of the bodies in a loop.
#[derive(Clone, Copy, Default)]
pub struct BodyFacts {
    /// One item may take long, so that even a few are worth sharing between threads.
    pub(super) is_heavy: bool,
    /// The file and line of the first `body!`.
    pub(super) location: Option<(&'static str, u32)>,
    /// A loop over a range has proved its indices in range.
    pub(super) is_proved: bool,
}

impl BodyFacts {
    #[inline(always)]
    pub(super) fn of<A>(function: &impl Function<A>) -> BodyFacts {
        BodyFacts {
            is_heavy: function.is_heavy() == Some(true),
            location: function.location(),
            is_proved: false,
        }
    }

    #[inline(always)]
    pub(super) fn and(self, other: BodyFacts) -> BodyFacts {
        BodyFacts {
            is_heavy: self.is_heavy || other.is_heavy,
            location: self.location.or(other.location),
            is_proved: self.is_proved || other.is_proved,
        }
    }
}

/// A source, as the loops see it.
pub trait Items<const R: usize>: Sync {
    /// What a body is given for each index.
    type Item;

    /// Where its views lie, and where its bodies can run.
    #[doc(hidden)]
    const PLACES: u8;
    /// It has no plain closure.
    #[doc(hidden)]
    const IS_PORTABLE: bool = true;
    /// It is the body of a loop over a range, and is best read by `for_each`.
    #[doc(hidden)]
    const IS_INDEXED: bool = false;

    /// Those of its first operand.
    #[doc(hidden)]
    fn extents(&self) -> Option<[usize; R]>;

    #[doc(hidden)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()>;

    #[doc(hidden)]
    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        BodyFacts::default()
    }

    /// Those of the body of a loop over a range.
    #[doc(hidden)]
    #[inline(always)]
    fn needs(&self) -> Option<&Needs> {
        None
    }

    /// # Safety
    ///
    /// The cursor's next operands are those that `join` added, and no other call has its element.
    #[doc(hidden)]
    unsafe fn item(&self, at: &mut Cursor) -> Self::Item;

    /// Whether `for_each` can take its fast way through these rows.
    #[doc(hidden)]
    #[inline(always)]
    fn is_fast(&self, _: &Rows, _outputs: usize) -> bool {
        true
    }

    /// Calls `visit` with each element of the rows, and its item.
    ///
    /// # Safety
    ///
    /// The rows have so many `outputs` and then this source's operands, and no other call has their
    /// elements. `is_fast` is true only if the method of that name says so.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn for_each(
        &self,
        rows: &Rows,
        outputs: usize,
        _is_fast: bool,
        mut visit: impl FnMut(Cursor, Self::Item),
    ) {
        rows.for_each(
            #[inline(always)]
            // SAFETY: the caller's promise.
            |at| visit(at, unsafe { self.item(&mut at.after(outputs)) }),
        )
    }

    /// The C++ for an item, which reads the operands from `in`.
    #[doc(hidden)]
    fn describe(&self, program: &mut Program) -> String;

    /// Packs just what `describe` asks the program for.
    #[doc(hidden)]
    #[inline(always)]
    fn pack<'a>(&'a self, _: &mut Packer<'a>) {}
}

/// The C++ for the next operand.
pub(super) fn next_operand(program: &mut Program) -> String {
    program.operands += 1;
    format!("in.f{}", program.operands - 1)
}

macro_rules! view_sources {
    ($($handle:ty),*) => {$(
        impl<T: Element, const R: usize, L: Layout, M: MemSpace> Source<R, M> for $handle {}

        impl<T: Element, const R: usize, L: Layout, M: MemSpace> Items<R> for $handle {
            type Item = T;
            const PLACES: u8 = place_of::<M>();

            #[inline(always)]
            fn extents(&self) -> Option<[usize; R]> {
                Some(ViewRef::extents(self))
            }

            #[inline(always)]
            fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
                nest.add_view(self.erased(), Role::Read)
            }

            #[inline(always)]
            unsafe fn item(&self, at: &mut Cursor) -> T {
                // SAFETY: the caller's promise.
                unsafe { at.read() }
            }

            fn describe(&self, program: &mut Program) -> String {
                next_operand(program)
            }
        }
    )*};
}
view_sources!(
    &ViewRef<T, R, L, M>,
    &View<T, R, L, M>,
    &Subview<'_, T, R, L, M>,
    &SubviewMut<'_, T, R, L, M>,
    Subview<'_, T, R, L, M>
);

macro_rules! tuples {
    ($($name:ident $field:tt)*) => {
        impl<const R: usize, M: MemSpace, $($name: Source<R, M>),*> Source<R, M> for ($($name,)*) {}

        #[allow(unused_variables, unused_unsafe, clippy::unused_unit, reason = "the empty tuple")]
        impl<const R: usize, $($name: Items<R>),*> Items<R> for ($($name,)*) {
            type Item = ($($name::Item,)*);
            const PLACES: u8 = 0 $(| $name::PLACES)*;
            const IS_PORTABLE: bool = true $(&& $name::IS_PORTABLE)*;

            #[inline(always)]
            fn extents(&self) -> Option<[usize; R]> {
                None$(.or(self.$field.extents()))*
            }

            #[inline(always)]
            fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()> {
                $(self.$field.join(nest)?;)*
                Ok(())
            }

            #[inline(always)]
            fn facts(&self) -> BodyFacts {
                BodyFacts::default()$(.and(self.$field.facts()))*
            }

            #[inline(always)]
            unsafe fn item(&self, at: &mut Cursor) -> Self::Item {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$field.item(at),)*) }
            }

            fn describe(&self, program: &mut Program) -> String {
                let parts: &[String] = &[$(self.$field.describe(program)),*];
                format!("tuple({})", parts.join(", "))
            }

            #[inline(always)]
            fn pack<'a>(&'a self, to: &mut Packer<'a>) {
                $(self.$field.pack(to);)*
            }
        }
    };
}
tuples!();
for_tuples!(tuples);
