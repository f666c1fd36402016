//! What loops read: the trait for sources, and its forms for views and tuples. `zip.rs`,
//! `counters.rs` and `over.rs` have the others.
//!
//! A source is a tree, whose leaves are operands. Its methods all visit the leaves in the same
//! order, and that order is the only link between them. For `(&a, &b)` in a loop with one output:
//!
//! ```text
//! join        adds a as operand 1 of the nest, and b as operand 2
//! item        on the host, reads the cursor's next operand twice, and returns the pair
//! describe    for a GPU, returns the C++ `tuple(in.f1, in.f2)`
//! ```

use super::{
    host::{Cursor, Rows},
    nest::{Join, Role},
};
use crate::{
    Element, Layout, MemSpace, Result, Subview, SubviewMut, View, ViewRef,
    body::{Function, Needs, Packer, Program, for_tuples, place_of},
};

/// What an operation such as [`transform`](super::transform()) or [`sum`](super::sum) reads. It is
/// like a view of rank `R` in space `M`, but its elements, called *items*, may be worked out as
/// they are read.
///
/// | Source | Item |
/// | --- | --- |
/// | `&view` of `T`s, or a [`Subview`] | `T` |
/// | A tuple of up to 12 sources | The tuple of their items |
/// | [`indices`](super::indices), [`positions`](super::positions) | `[usize; R]`, `usize` |
/// | [`zip`](super::zip())`(source).map(body)` | What `body` returns |
///
/// A function can return one as `impl Source<2, M, Item = f64>`.
pub trait Source<const R: usize, M: MemSpace>: Items<R> {}

/// What is known of the bodies in a loop, taken together.
#[derive(Clone, Copy, Default)]
pub struct BodyFacts {
    /// One item may take long, so that even a few are worth sharing between threads.
    pub(super) is_heavy: bool,
    /// The file and line of the first `body!`.
    pub(super) location: Option<(&'static str, u32)>,
    /// The body of a loop over a range has shown that its indices are in bounds.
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

    /// The facts of a loop that has the bodies of both.
    #[inline(always)]
    pub(super) fn and(self, other: BodyFacts) -> BodyFacts {
        BodyFacts {
            is_heavy: self.is_heavy || other.is_heavy,
            location: self.location.or(other.location),
            is_proved: self.is_proved || other.is_proved,
        }
    }
}

/// The part of a [`Source`] that names its type of item. Only this crate can implement it.
pub trait Items<const R: usize>: Sync {
    /// What a body is given for each index.
    type Item;

    /// `ON_HOST` or `ON_DEVICE` if its views or bodies tie it to one of those, and else 0.
    #[doc(hidden)]
    const PLACES: u8;
    /// Whether it can be written as C++, which is so unless it has a plain closure.
    #[doc(hidden)]
    const IS_PORTABLE: bool = true;
    /// Whether it is the body of a loop over a range. Such a source is much faster through
    /// `for_each` than through `item`.
    #[doc(hidden)]
    const IS_INDEXED: bool = false;

    /// The extents of its first operand, if it has any.
    #[doc(hidden)]
    fn extents(&self) -> Option<[usize; R]>;

    /// Adds its operands to a nest, and checks that its bodies may run.
    #[doc(hidden)]
    fn join<'a>(&'a self, nest: &mut impl Join<'a>) -> Result<()>;

    #[doc(hidden)]
    #[inline(always)]
    fn facts(&self) -> BodyFacts {
        BodyFacts::default()
    }

    /// What the body of a loop over a range asks for: teams, scratch and private copies.
    #[doc(hidden)]
    #[inline(always)]
    fn needs(&self) -> Option<&Needs> {
        None
    }

    /// Makes one item on the host, and moves the cursor past this source's operands.
    ///
    /// # Safety
    ///
    /// The cursor's next operands are those that `join` added, and no other call has its element.
    #[doc(hidden)]
    unsafe fn item(&self, at: &mut Cursor) -> Self::Item;

    /// Whether `for_each` may run the form of the loop that is built for speed on these rows: with
    /// vector instructions, and for the body of a range with no checks of the proved indices.
    #[doc(hidden)]
    #[inline(always)]
    fn is_fast(&self, _: &Rows, _outputs: usize) -> bool {
        true
    }

    /// Calls `visit` with a cursor at each element of the rows, and the item for that element.
    ///
    /// # Safety
    ///
    /// The first `outputs` operands of the rows are the destination's, and this source's come next.
    /// No other call has their elements. `is_fast` is true only if the method of that name says so.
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

    /// Adds its bodies to `program`, and gives the C++ expression for an item. That finds the
    /// element of operand `k` in `in.f{k}`.
    #[doc(hidden)]
    fn describe(&self, program: &mut Program) -> String;

    /// Packs the captures of its bodies into a kernel's argument, in the order in which `describe`
    /// asks the program for them.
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
