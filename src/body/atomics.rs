//! The atomic operations of portable code, on the host. `kernels/body/atomics.cuh` has a GPU's.
//!
//! The macro turns `bins.atomic_add([k], 1)` into `bins.__atomic_add(proof, [k], 1)`. What that
//! does depends on what `bins` is:
//!
//! | `bins` | Its type here | The add is |
//! | --- | --- | --- |
//! | A captured view | `Access<Atomically>` | Plain in a private copy, or else atomic |
//! | A captured [`Atomic`] | `Access<Shared>` | Atomic |
//! | Scratch | `Access<Writing>` | Plain, since on the host only one thread has it |
//! | A function's parameter | [`Atomic`] | Atomic |
//! | A view that is only borrowed | [`ViewRef`] | A compile error, by [`NotAtomic`] |

use super::{
    Arithmetic, Scalar,
    plan::AccessProof,
    views::{Access, Atomically, Shared, Writing},
};
use crate::{
    Atomic, Element, Layout, MemSpace, ViewRef,
    element::atomic::{has_same_bits, store, update},
};

/// In place of a proof, for a view that is no capture of its own.
#[derive(Clone, Copy)]
pub struct Unproved;

/// A view whose elements are reached only by these operations. All but a store return the old
/// value.
///
/// # Safety
///
/// `target` gives an element that is aligned to its size, and that other threads reach only
/// atomically. `private` gives only memory that no other thread reaches.
pub unsafe trait Atomics<T: Element, const R: usize> {
    type Proof: Copy;

    /// The address of an element, after checking the axes that `proof` does not cover.
    fn target(&self, proof: Self::Proof, index: [usize; R]) -> *mut T;

    /// What stands for `target` in a copy of the view that no other thread reaches, if there is
    /// one.
    #[inline(always)]
    fn private(&self, _: Self::Proof, _target: *mut T) -> Option<*mut T> {
        None
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_add(&self, proof: Self::Proof, index: [usize; R], value: T) -> T
    where
        T: Arithmetic,
    {
        let target = self.target(proof, index);
        // SAFETY: by the terms of this trait, `own` is this thread's alone, and `target` is aligned
        // and reached only atomically.
        unsafe {
            match self.private(proof, target) {
                Some(own) => own.replace(T::wrapping_sum(*own, value)),
                None => T::fetch_add(target, value),
            }
        }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_min(&self, proof: Self::Proof, index: [usize; R], value: T) -> T
    where
        T: Arithmetic,
    {
        // SAFETY: `target` gives an aligned element that is reached only atomically.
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
        // SAFETY: `target` gives an aligned element that is reached only atomically.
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
        // SAFETY: `target` gives an aligned element that is reached only atomically.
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
        // SAFETY: `target` gives an aligned element that is reached only atomically.
        unsafe { update(self.target(proof, index), |_| None) }
    }

    #[inline(always)]
    #[track_caller]
    fn __atomic_store(&self, proof: Self::Proof, index: [usize; R], value: T)
    where
        T: Scalar,
    {
        // SAFETY: `target` gives an aligned element that is reached only atomically.
        unsafe { store(self.target(proof, index), value) }
    }
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// Implements [`Atomics`] for each mode of [`Access`], given the code of its `private`.
macro_rules! captured {
    ($($mode:ty => |$this:pat_param, $proved:pat_param, $target:pat_param| $private:expr;)*) => {$(
        // SAFETY: it stands for a mutable borrow, whose alignment was checked. The macro lets no
        // other kind of access meet an atomic one. Only a view that the body only adds to has
        // copies.
        unsafe impl<T: Element, const R: usize, L: Layout, M: MemSpace> Atomics<T, R>
            for Access<'_, T, R, L, M, $mode>
        {
            type Proof = AccessProof;

            #[inline(always)]
            #[track_caller]
            fn target(&self, proved: AccessProof, index: [usize; R]) -> *mut T {
                // SAFETY: the loop's plan has proved those axes.
                unsafe { self.view.address(proved.axes, index) }
            }

            #[inline(always)]
            fn private(&self, $proved: AccessProof, $target: *mut T) -> Option<*mut T> {
                let $this = self;
                $private
            }
        }
    )*};
}

captured! {
    Shared => |_, _, _| None;
    // This is scratch, which on the host is one thread's.
    Writing => |_, _, target| Some(target);
    Atomically => |this, AccessProof { copy, .. }, target| {
        let offset = target.addr().wrapping_sub(this.view.as_ptr().addr());
        (!copy.is_null()).then_some(copy.wrapping_add(offset).cast())
    };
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
    /// The twin of the method of `LendToWrite`, which an `Atomic` can offer through `&self`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __lend_views_for_atomics(&self) -> Access<'_, T, R, L, M, Shared> {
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
