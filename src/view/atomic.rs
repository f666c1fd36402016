//! Adding to a view's elements from many threads at once.

use std::sync::atomic::{Ordering::Relaxed, *};

use super::{SubviewMut, ViewRef};
use crate::{Element, HostSpace, Layout};

/// A number that [`Atomic`] can add to: an integer of up to 64 bits, `f32` or `f64`.
pub trait AtomicAdd: Element + sealed::AtomicAdd {}

mod sealed {
    pub trait AtomicAdd {
        /// # Safety
        ///
        /// The pointer is aligned and valid, and all access to it meanwhile is by this function.
        unsafe fn fetch_add(target: *mut Self, value: Self) -> Self;
    }
}

macro_rules! atomic_adds {
    ($($number:ty: $atomic:ty),* => |$cell:ident, $value:ident| $add:expr) => {$(
        impl AtomicAdd for $number {}

        impl sealed::AtomicAdd for $number {
            #[inline]
            unsafe fn fetch_add(target: *mut Self, $value: Self) -> Self {
                const { assert!(align_of::<$atomic>() == align_of::<Self>()) };
                // SAFETY: the caller's promise, and both types have one size and alignment.
                let $cell = unsafe { <$atomic>::from_ptr(target.cast()) };
                $add
            }
        }
    )*};
}

atomic_adds! {
    i8: AtomicI8, i16: AtomicI16, i32: AtomicI32, i64: AtomicI64, isize: AtomicIsize,
    u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64, usize: AtomicUsize
    => |cell, value| cell.fetch_add(value, Relaxed)
}

atomic_adds! {
    f32: AtomicU32, f64: AtomicU64
    => |cell, value| {
        let add = |bits| Some((Self::from_bits(bits) + value).to_bits());
        Self::from_bits(cell.fetch_update(Relaxed, Relaxed, add).unwrap_or_else(|bits| bits))
    }
}

/// A view that many threads can add to. Made by [`ViewRef::atomic`].
pub struct Atomic<'a, T, const R: usize, L, M>(SubviewMut<'a, T, R, L, M>);

impl<T: AtomicAdd, const R: usize, L: Layout, M: HostSpace> ViewRef<T, R, L, M> {
    /// Borrows the view for atomic adds, as in a histogram or a scatter.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut histogram = stridekit::View::<u32, 1>::zeros([10])?;
    /// let bins = histogram.atomic();
    /// (0..1000).into_par_iter().for_each(|n| _ = bins.add([n % 10], 1));
    /// assert_eq!(histogram[[3]], 100);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn atomic(&mut self) -> Atomic<'_, T, R, L, M> {
        Atomic(self.view_mut())
    }
}

impl<T: AtomicAdd, const R: usize, L: Layout, M: HostSpace> Atomic<'_, T, R, L, M> {
    /// Adds `value` to an element, and returns what it held. Integers wrap.
    ///
    /// # Panics
    ///
    /// If the index is out of range.
    #[inline]
    #[track_caller]
    pub fn add(&self, index: [usize; R], value: T) -> T {
        self.0.check(index);
        // SAFETY: the index is in range, and this type is the only way to the elements.
        unsafe { T::fetch_add(self.0.raw.element(index), value) }
    }
}
