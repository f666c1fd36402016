//! Reading and writing through an index view.

use std::{
    ptr,
    sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed},
};

use super::{
    Destination, Integer, Scalar, Source, Val, argmax, max, nest::Nest, transform, value::Reader,
    zip,
};
use crate::{Error, Layout, MemSpace, Result, ViewRef};

/// Sets `dst[i]` to `src[indices[i]]` for each index `i` of `dst`.
///
/// ```
/// use stridekit::{View, algorithm::gather};
///
/// let palette = View::<f32, 1>::from_vec([3], vec![0.0, 0.5, 1.0])?;
/// let codes = View::<u8, 2>::from_vec([2, 2], vec![2, 0, 1, 2])?;
/// let mut image = View::<f32, 2>::zeros([2, 2])?;
/// gather(&mut image, &palette, &codes)?;
/// assert_eq!(image.as_slice().unwrap(), [1.0, 0.0, 0.5, 1.0]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// If an index is negative or past the end of `src`. The indices are checked in a pass of their own,
/// for which a GPU is waited for, so `dst` is then as it was.
pub fn gather<T: Scalar, I: Integer, const R: usize, M: MemSpace>(
    dst: impl Destination<R, M, Item = Val<T, M>>,
    src: &ViewRef<T, 1, impl Layout, M>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    transform(dst, Addresses::checked(src, indices)?, |address| {
        // SAFETY: the address is that of an element of `src`.
        let load = || unsafe { ptr::with_exposed_provenance::<T>(address.value()).read() };
        Val::apply("load", || [address.term()], load)
    })
}

/// Sets `dst[indices[i]]` to item `i` of `src`. Where an index repeats, any one of its items wins.
///
/// ```
/// use stridekit::{View, algorithm::scatter};
///
/// let values = View::<i32, 1>::from_vec([2], vec![7, 9])?;
/// let places = View::<usize, 1>::from_vec([2], vec![3, 1])?;
/// let mut all = View::<i32, 1>::zeros([4])?;
/// scatter(&mut all, &values, &places)?;
/// assert_eq!(all.as_slice().unwrap(), [0, 9, 0, 7]);
/// # Ok::<(), stridekit::Error>(())
/// ```
///
/// # Errors
///
/// As for [`gather`].
pub fn scatter<T: Scalar, I: Integer, const R: usize, M: MemSpace>(
    dst: &mut ViewRef<T, 1, impl Layout, M>,
    src: impl Source<R, M, Item = Val<T, M>>,
    indices: &ViewRef<I, R, impl Layout, M>,
) -> Result<()> {
    const { assert!(align_of::<T>() == size_of::<T>(), "atomic stores need natural alignment") };
    transform((), (Addresses::checked(dst, indices)?, src), |(address, item)| {
        let store = || {
            let to = ptr::with_exposed_provenance_mut(address.value());
            // SAFETY: the address is that of an element of `dst`, which only this loop touches.
            unsafe { store_racing(to, item.value()) };
            item.value()
        };
        Val::<T, M>::apply("store", || [address.term(), item.term()], store);
    })
}

/// # Safety
///
/// `to` can be written and is aligned to its size, and any thread that touches it calls this.
#[inline(always)]
unsafe fn store_racing<T: Scalar>(to: *mut T, value: T) {
    use bytemuck::cast;
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<T>() {
            1 => AtomicU8::from_ptr(to.cast()).store(cast(value), Relaxed),
            2 => AtomicU16::from_ptr(to.cast()).store(cast(value), Relaxed),
            4 => AtomicU32::from_ptr(to.cast()).store(cast(value), Relaxed),
            _ => AtomicU64::from_ptr(to.cast()).store(cast(value), Relaxed),
        }
    }
}

/// A source of the addresses of `table[indices[i]]`, all in bounds.
struct Addresses<'a, T, L, M, S> {
    table: &'a ViewRef<T, 1, L, M>,
    indices: S,
    start: usize,
    step: usize,
}

impl<'a, T: Scalar, L: Layout, M: MemSpace, I: Integer, const R: usize, LI: Layout>
    Addresses<'a, T, L, M, &'a ViewRef<I, R, LI, M>>
{
    fn checked(table: &'a ViewRef<T, 1, L, M>, indices: &'a ViewRef<I, R, LI, M>) -> Result<Self> {
        // A negative index wraps to more than any extent.
        let unsigned = || zip(indices).map(|index| index.cast::<u64>());
        if !indices.is_empty() && max(unsigned())? >= table.len() as u64 {
            let (at, index) = argmax(unsigned())?.expect("there are indices");
            return Err(Error::OutOfRange {
                what: format!(
                    "index {:?}, at {at:?} of {},",
                    I::of_u64(index),
                    indices.described()
                ),
                axis: 0,
                extent: table.len(),
                view: table.described(),
            });
        }
        let step = (table.strides()[0] as usize).wrapping_mul(size_of::<T>());
        Ok(Addresses { table, indices, start: table.memory().start.expose_provenance(), step })
    }
}

impl<T: Scalar, L: Layout, M: MemSpace, I: Integer, S, const R: usize> Source<R, M>
    for Addresses<'_, T, L, M, S>
where
    S: Source<R, M, Item = Val<I, M>>,
{
    type Item = Val<usize, M>;

    fn join<'a>(&'a self, nest: &mut Nest<'a>) -> Result<()> {
        nest.visit(self.table.memory().place);
        self.indices.join(nest)
    }

    #[inline(always)]
    fn item(&self, from: &mut impl Reader<M>) -> Self::Item {
        self.indices.item(from).cast::<usize>() * self.step + self.start
    }
}
