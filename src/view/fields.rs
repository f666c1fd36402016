//! The parts of each element as views: a struct's field, and an array's components.

use bytemuck::Pod;

use super::{ViewRef, forms::in_four_forms, raw::RawView};
use crate::{
    Element, Error, Layout, MemSpace, OneLess, OneMore, Rank, Result, Strided, layout::Mapping,
};

in_four_forms! {
    /// One field of each element. `pick` is called once, on an element of zeros, to find it.
    ///
    /// ```
    /// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    /// #[repr(C)]
    /// struct Particle {
    ///     position: [f64; 3],
    ///     mass: f64,
    /// }
    ///
    /// let mut particles = stridekit::View::<Particle, 1>::zeros([100])?;
    /// particles.field_mut(|p| &p.mass)?.fill(2.0)?;
    /// assert_eq!(particles[[7]].mass, 2.0);
    /// assert_eq!(particles.field_components(|p| &p.position)?.extents(), [100, 3]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `pick` returns something outside the element, misaligned or of size 0, or if the element's
    /// size is no multiple of the field's, since strides count whole elements.
    fn field, field_mut, into_field
    generics [F: Element + Pod]
    where [T: Pod]
    (view, pick: impl FnOnce(&T) -> &F) -> Result<Borrow<'a, F, R, Strided, M>> {
        view.part_of_each(|element| std::slice::from_ref(pick(element)))
    }
}

in_four_forms! {
    /// An array field of each element, with its components along a new last axis.
    fn field_components, field_components_mut, into_field_components
    generics [F: Element + Pod, const N: usize, const K: usize]
    where [T: Pod, Rank<R>: OneMore<K>]
    (view, pick: impl FnOnce(&T) -> &[F; N]) -> Result<Borrow<'a, F, K, Strided, M>> {
        view.part_of_each(|element| pick(element)).and_then(|first| with_components(first, N))
    }
}

in_four_forms! {
    /// A view of arrays, with their components along a new last axis.
    ///
    /// ```
    /// let points = stridekit::View::<[f64; 3], 1>::from_fn([10], |[i]| [i as f64, 0.0, 1.0])?;
    /// let table = points.components()?;
    /// assert_eq!((table.extents(), table[[4, 0]]), ([10, 3], 4.0));
    /// assert_eq!(table.as_arrays::<3, _>()?[[4]], [4.0, 0.0, 1.0]);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    fn components, components_mut, into_components
    generics [F: Element + Pod, const K: usize]
    where [T: Pod + Array<Component = F>, Rank<R>: OneMore<K>]
    (view) -> Result<Borrow<'a, F, K, Strided, M>> {
        view.part_of_each(T::components).and_then(|first| with_components(first, T::LEN))
    }
}

in_four_forms! {
    /// The last axis as arrays of `N`: the reverse of [`components`](Self::components).
    ///
    /// # Errors
    ///
    /// Unless that axis is contiguous with extent `N`, and the other strides are multiples of `N`.
    fn as_arrays, as_arrays_mut, into_arrays
    generics [const N: usize, const K: usize]
    where [T: Pod, Rank<R>: OneLess<K>]
    (view) -> Result<Borrow<'a, [T; N], K, Strided, M>> {
        view.last_axis_as_arrays()
    }
}

/// `[T; N]`, for any `T` and `N`.
pub trait Array {
    type Component;
    const LEN: usize;
    fn components(&self) -> &[Self::Component];
}

impl<T, const N: usize> Array for [T; N] {
    type Component = T;
    const LEN: usize = N;

    fn components(&self) -> &[T] {
        self
    }
}

/// Adds the axis of the components that follow each element of `first`.
fn with_components<F, const R: usize, const K: usize, M>(
    first: RawView<F, R, Strided, M>,
    count: usize,
) -> Result<RawView<F, K, Strided, M>> {
    let Mapping { extents, strides } = first.mapping.with_axis(R, count, 1);
    Ok(first.remapped(Mapping::strided(extents, strides, size_of::<F>())?, 0))
}

impl<T: Element + Pod, const R: usize, L: Layout, M: MemSpace> ViewRef<T, R, L, M> {
    /// The first `F` of the slice that `pick` finds within each element.
    fn part_of_each<F: Pod>(
        &self,
        pick: impl FnOnce(&T) -> &[F],
    ) -> Result<RawView<F, R, Strided, M>> {
        let sample: Box<T> = bytemuck::zeroed_box();
        let picked = pick(&sample);
        let offset = picked.as_ptr().addr().wrapping_sub((&raw const *sample).addr());
        let (part, whole) = (std::any::type_name::<F>(), std::any::type_name::<T>());
        let refuse = |why: &str| {
            Err(Error::InvalidArgument(format!("no view of the {part} in each {whole}: {why}")))
        };
        if offset > size_of::<T>() || size_of_val(picked) > size_of::<T>() - offset {
            return refuse("the closure must return a part of its argument");
        }
        if align_of::<F>() > align_of::<T>() || !offset.is_multiple_of(align_of::<F>()) {
            return refuse("it is not aligned");
        }
        if size_of::<F>() == 0 || !size_of::<T>().is_multiple_of(size_of::<F>()) {
            return refuse(
                "its size must divide the element's; for an array, use `field_components`",
            );
        }
        // Only strides that mean nothing can wrap.
        let strides = self
            .strides()
            .map(|stride| stride.wrapping_mul((size_of::<T>() / size_of::<F>()) as isize));
        let start =
            self.raw.start.cast::<F>().wrapping_byte_add(if self.is_empty() { 0 } else { offset });
        Ok(RawView::new(start, Mapping { extents: self.extents(), strides }, self.raw.home))
    }

    fn last_axis_as_arrays<const N: usize, const K: usize>(
        &self,
    ) -> Result<RawView<[T; N], K, Strided, M>> {
        let Mapping { extents, strides } = self.raw.mapping.without_axis::<K>(K);
        let whole = |axis: usize| extents[axis] == 1 || strides[axis] % N as isize == 0;
        let adjoining = N == 1 || self.strides()[K] == 1;
        if N == 0 || self.extent(K) != N || !(self.is_empty() || (adjoining && (0..K).all(whole))) {
            return Err(self.layout_mismatch(format!("is not made of arrays of {N}")));
        }
        let strides = strides.map(|stride| stride / N as isize);
        Ok(RawView::new(self.raw.start.cast(), Mapping { extents, strides }, self.raw.home))
    }
}
