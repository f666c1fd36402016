//! Reading and changing a number that other threads use too. All orderings are relaxed.

use std::sync::atomic::{Ordering::Relaxed, *};

use bytemuck::bytes_of;

use super::Element;

/// A number that [`Atomic`](crate::Atomic) can add to: an integer of up to 64 bits, `f32` or `f64`.
pub trait AtomicAdd: Element + sealed::AtomicAdd {}

pub(crate) mod sealed {
    pub trait AtomicAdd: Sized {
        /// # Safety
        ///
        /// As for [`update`](super::update).
        unsafe fn fetch_add(target: *mut Self, value: Self) -> Self;
        /// What `fetch_add` leaves.
        fn wrapping_sum(self, other: Self) -> Self;
    }
}

/// Runs `$then` with `$cell` as the atomic integer of `T`'s size at `$target`.
macro_rules! with_cell {
    ($target:ident, |$cell:ident| $then:expr) => {
        match size_of::<T>() {
            1 => with_cell!(AtomicU8, $target, $cell, $then),
            2 => with_cell!(AtomicU16, $target, $cell, $then),
            4 => with_cell!(AtomicU32, $target, $cell, $then),
            8 => with_cell!(AtomicU64, $target, $cell, $then),
            _ => unreachable!("no atomic has this size"),
        }
    };
    ($atomic:ident, $target:ident, $cell:ident, $then:expr) => {{
        let $cell = $atomic::from_ptr($target.cast());
        $then
    }};
}

/// # Safety
///
/// `From` and `To` have one size, and the bits of `value` are a `To`.
#[inline(always)]
unsafe fn same_bits<From: Copy, To>(value: From) -> To {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&value) }
}

/// Replaces the value by what `change` makes of it, unless that is `None`. Returns the old value.
///
/// # Safety
///
/// `target` is valid and aligned to its size, which is 1, 2, 4 or 8 bytes. Whatever else reaches it
/// meanwhile does so through this module.
#[inline(always)]
pub(crate) unsafe fn update<T: Element>(target: *mut T, change: impl Fn(T) -> Option<T>) -> T {
    // SAFETY: the caller's promise. The cell has the size of `T`, and only ever holds a `T`.
    unsafe {
        with_cell!(target, |cell| {
            let change = |old| change(same_bits(old)).map(|new| same_bits(new));
            same_bits(cell.fetch_update(Relaxed, Relaxed, change).unwrap_or_else(|old| old))
        })
    }
}

/// # Safety
///
/// As for [`update`].
#[inline(always)]
pub(crate) unsafe fn store<T: Element>(target: *mut T, value: T) {
    // SAFETY: as in `update`.
    unsafe { with_cell!(target, |cell| cell.store(same_bits(value), Relaxed)) }
}

/// Equality as a compare-and-exchange sees it: a NaN equals itself, and -0.0 differs from 0.0.
#[inline(always)]
pub(crate) fn has_same_bits<T: Element>(a: T, b: T) -> bool {
    bytes_of(&a) == bytes_of(&b)
}

macro_rules! atomic_adds {
    ($($number:ty)* => $sum:expr, |$target:ident, $value:ident| $add:expr) => {$(
        impl AtomicAdd for $number {}

        impl sealed::AtomicAdd for $number {
            #[inline(always)]
            unsafe fn fetch_add($target: *mut Self, $value: Self) -> Self {
                #[allow(dead_code, reason = "only `with_cell!` names it")]
                type T = $number;
                // SAFETY: the caller's promise.
                unsafe { $add }
            }

            #[inline(always)]
            fn wrapping_sum(self, other: Self) -> Self {
                $sum(self, other)
            }
        }
    )*};
}

atomic_adds! {
    i8 i16 i32 i64 isize u8 u16 u32 u64 usize
    => Self::wrapping_add, |target, value| with_cell!(target, |cell| same_bits(cell.fetch_add(same_bits(value), Relaxed)))
}
atomic_adds!(f32 f64 => std::ops::Add::add, |target, value| update(target, |old| Some(old + value)));
