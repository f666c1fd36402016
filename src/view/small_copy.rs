//! Host copies that are over before a plan for them could be made.
//!
//! Planning takes tens of nanoseconds, which is longer than it takes to copy a 5 x 7 matrix. So
//! `deep_copy` first looks for a shortcut:
//!
//! - Two dense views of one layout need one `memcpy`.
//! - A few elements are copied one by one, by the *plain loop*.
//! - More go to `copy/host/unplanned.rs`, which calls a vector kernel directly. That declines
//!   copies which are large enough to gain from a plan.
//!
//! This code is inlined into the caller, where the rank, the layouts and the element's size are
//! constants. Most of its tests therefore cost nothing at run time.

use super::{ViewRef, copy::is_traced};
use crate::{
    Element, Layout, MemSpace, Order,
    copy::{plan::Axis, unplanned},
    traverse::advance,
};

/// Up to this many elements, the plain loop is done before the planner would be.
pub(super) const TINY_LEN: usize = 160;
/// The plain loop is only for elements up to this size. It is tested in `const` blocks, so that not
/// even a debug build compiles that loop, with its element on the stack, for larger ones.
pub(super) const TINY_ELEMENT_BYTES: usize = 64;
/// Up to this many bytes with no gap, a slice's own `fill` or copy is as quick as any plan.
pub(crate) const SMALL_FLAT_BYTES: usize = 16 << 10;

/// Up to this many elements, the plain loop is done before a vector kernel would be. A kernel takes
/// longer to start when there are more axes, and gains less on wide elements or a single axis.
const fn too_few_for_kernels(rank: usize, element_size: usize) -> usize {
    match (rank, element_size) {
        (3.., _) | (_, 9..) | (1, 4..) => 48,
        _ => 16,
    }
}

/// Up to this many elements, the plain loop takes a copy that `unplanned` has declined. It is more
/// than [`TINY_LEN`], since such a copy has many axes, which take long to plan. Past rank 4 it is
/// lower again, since the rows are then so short that the plain loop slows down.
const fn too_few_for_a_plan(rank: usize) -> usize {
    if rank <= 4 { 640 } else { 400 }
}

impl<T: Element, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// Copies `src`, whose extents must be this view's, by one of the shortcuts. Returns false, with
    /// nothing written, if none suits.
    #[inline(always)]
    pub(crate) fn copy_if_small<K: Layout, S: MemSpace>(
        &mut self,
        src: &ViewRef<T, R, K, S>,
    ) -> bool {
        if M::IS_DEVICE || S::IS_DEVICE || is_traced() {
            return false;
        }
        let len = self.len();
        if const { L::DENSE.is_some() }
            && L::DENSE == K::DENSE
            && len * size_of::<T>() <= SMALL_FLAT_BYTES
        {
            // SAFETY: both views are on the host, with these extents, in one gapless order.
            unsafe { self.raw.start.copy_from_nonoverlapping(src.raw.start, len) };
            return true;
        }
        // The plain loop is slow if its rows are very short, so then a kernel pays sooner.
        let row =
            if R == 0 { 1 } else { self.extents()[L::DENSE.unwrap_or(Order::RowMajor).axis(0, R)] };
        if len > const { too_few_for_kernels(R, size_of::<T>()) } || (row <= 2 && len > 4) {
            let (extents, to, from) =
                (&self.raw.mapping.extents, &self.raw.mapping.strides, &src.raw.mapping.strides);
            // List the axes that are longer than 1, or all if there are at most three. The list has a
            // byte for each and is packed into one integer, which unlike an array stays in a register.
            let (mut numbers, mut count) = (0u64, 0);
            for (number, &extent) in extents.iter().enumerate() {
                if R <= 3 || extent != 1 {
                    (numbers, count) = (numbers << 8 | number as u64, count + 1);
                }
            }
            // A product can wrap only on an axis of extent 1, whose stride is never used.
            let numbered = |number: usize| Axis {
                extent: extents[number],
                src: from[number].wrapping_mul(size_of::<T>() as isize),
                dst: to[number].wrapping_mul(size_of::<T>() as isize),
            };
            let axis = |place: usize| match (numbers >> (8 * place)) as u8 as usize {
                number if place < count => numbered(number),
                _ => Axis::UNIT,
            };
            let (size, to, from) = (size_of::<T>(), self.raw.start.cast(), src.raw.start.cast());
            // SAFETY: these are all the axes of two views on the host, and this one is exclusive.
            unsafe {
                match count {
                    ..=2 => return unplanned::two_axes(size, &[axis(0), axis(1)], to, from),
                    3 => {
                        return unplanned::three_axes(size, &[axis(0), axis(1), axis(2)], to, from);
                    }
                    _ if len > TINY_LEN => {
                        let axes: [Axis; R] = std::array::from_fn(numbered);
                        if unplanned::many_axes(size, &axes, to, from) {
                            return true;
                        }
                    }
                    _ => {}
                }
            }
        }
        if const { size_of::<T>() <= TINY_ELEMENT_BYTES } && len <= const { too_few_for_a_plan(R) }
        {
            // SAFETY: both views are on the host, with these extents.
            unsafe { self.copy_elements(src.raw.start, src.strides()) };
            return true;
        }
        false
    }

    /// The plain loop: one element at a time, row by row.
    ///
    /// # Safety
    ///
    /// This view is on the host, and `from` with `from_strides` is a view with the same extents.
    #[inline(always)]
    pub(super) unsafe fn copy_elements(&mut self, mut from: *const T, from_strides: [isize; R]) {
        let (mut to, extents, to_strides) = (self.raw.start, self.extents(), self.strides());
        if R == 0 || self.is_empty() {
            // SAFETY: the caller's promise.
            return unsafe { to.copy_from_nonoverlapping(from, self.len()) };
        }
        let order = L::DENSE.unwrap_or(Order::RowMajor);
        let (fastest, mut index) = (order.axis(0, R), [0; R]);
        let outer = (1..R).map(|speed| order.axis(speed, R)).map(|axis| (axis, extents[axis]));
        loop {
            let (mut row_to, mut row_from) = (to, from);
            for _ in 0..extents[fastest] {
                // A volatile read keeps the compiler from vectorising this loop. The checks that it
                // would put before a vectorised loop take longer than a short row does.
                // SAFETY: both pointers are at the same index of their views.
                unsafe {
                    row_to.write(if size_of::<T>() <= 8 {
                        row_from.read_volatile()
                    } else {
                        row_from.read()
                    })
                };
                row_to = row_to.wrapping_offset(to_strides[fastest]);
                row_from = row_from.wrapping_offset(from_strides[fastest]);
            }
            let moved = |axis: usize, places: isize| {
                to = to.wrapping_offset(places * to_strides[axis]);
                from = from.wrapping_offset(places * from_strides[axis]);
            };
            if !advance(&mut index, outer.clone(), moved) {
                return;
            }
        }
    }
}
