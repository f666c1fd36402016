//! The atomic operations of portable code, on the host. `kernels/body/atomics.cuh` has a GPU's.

use super::{
    Arithmetic, Scalar,
    plan::Proved,
    views::{Access, Atomically},
};
use crate::{
    Atomic, Element, Layout, MemSpace, ViewRef,
    element::atomic::{has_same_bits, store, update},
};

/// In place of a proof, for a view that is no capture of its own.
pub struct Unproved;

/// A view whose elements are reached only by these operations.
///
/// # Safety
///
/// `target` gives an element that is aligned to its size, and that nothing reaches in another way.
pub unsafe trait Atomics<T: Element, const R: usize> {
    type Proof;

    fn target(&self, proof: Self::Proof, index: [usize; R]) -> *mut T;

    #[inline(always)]
    #[track_caller]
    fn __atomic_add(&self, proof: Self::Proof, index: [usize; R], value: T) -> T
    where
        T: Arithmetic,
    {
        // SAFETY: the terms of this trait.
        unsafe { T::fetch_add(self.target(proof, index), value) }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_min(&self, proof: Self::Proof, index: [usize; R], value: T) -> T
    where
        T: Arithmetic,
    {
        // SAFETY: as above.
        unsafe {
            update(self.target(proof, index), |old| (value < old || is_nan(old)).then_some(value))
        }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_max(&self, proof: Self::Proof, index: [usize; R], value: T) -> T
    where
        T: Arithmetic,
    {
        // SAFETY: as above.
        unsafe {
            update(self.target(proof, index), |old| (value > old || is_nan(old)).then_some(value))
        }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_compare_exchange(
        &self,
        proof: Self::Proof,
        index: [usize; R],
        expected: T,
        new: T,
    ) -> T
    where
        T: Scalar,
    {
        // SAFETY: as above.
        unsafe {
            update(self.target(proof, index), |old| has_same_bits(old, expected).then_some(new))
        }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_load(&self, proof: Self::Proof, index: [usize; R]) -> T
    where
        T: Scalar,
    {
        // SAFETY: as above.
        unsafe { update(self.target(proof, index), |_| None) }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_store(&self, proof: Self::Proof, index: [usize; R], value: T)
    where
        T: Scalar,
    {
        // SAFETY: as above.
        unsafe { store(self.target(proof, index), value) }
    }
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

// SAFETY: it stands for a mutable borrow, whose alignment was checked, and the macro lets the body
// use no other operation on it.
unsafe impl<T: Element, const R: usize, L: Layout, M: MemSpace> Atomics<T, R>
    for Access<'_, T, R, L, M, Atomically>
{
    type Proof = Proved;

    #[inline(always)]
    #[track_caller]
    fn target(&self, proved: Proved, index: [usize; R]) -> *mut T {
        // SAFETY: the loop's plan has proved those axes.
        unsafe { self.view.address(proved.0, index) }
    }
}

// SAFETY: it holds a mutable borrow, whose alignment was checked, and has no other operations.
unsafe impl<T: Element, const R: usize, L: Layout, M: MemSpace> Atomics<T, R>
    for Atomic<'_, T, R, L, M>
{
    type Proof = Unproved;

    #[inline(always)]
    #[track_caller]
    fn target(&self, _: Unproved, index: [usize; R]) -> *mut T {
        // SAFETY: every axis is checked.
        unsafe { self.elements().address(0, index) }
    }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> Atomic<'_, T, R, L, M> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __lend_views_for_atomics(&self) -> Access<'_, T, R, L, M, Atomically> {
        Access::new(self.elements())
    }
}

/// Nothing has this trait. It is there for its message.
#[diagnostic::on_unimplemented(
    message = "this view is only borrowed for reading, so it has no atomic operations",
    note = "take a `&Atomic`, and pass the function `&bins` after `let bins = view.atomic();`"
)]
pub trait BorrowedForAtomics {}

macro_rules! not_atomic {
    ($($name:ident($($value:ident),*))*) => {
        /// Turns an atomic operation on a plain view into an error that says what to do.
        pub trait NotAtomic<T> {$(
            fn $name<I: BorrowedForAtomics>(&self, _: Unproved, _: I $(, $value: T)*) -> T {
                unreachable!()
            }
        )*}
    };
}

not_atomic! {
    __atomic_add(_value) __atomic_min(_value) __atomic_max(_value) __atomic_store(_value)
    __atomic_load() __atomic_compare_exchange(_expected, _new)
}

impl<T, const R: usize, L, M> NotAtomic<T> for ViewRef<T, R, L, M> {}
