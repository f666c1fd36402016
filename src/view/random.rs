//! Filling a host view from one of rand's generators.

use rand::{Rng, distr::Distribution};

use super::{SubviewMut, View, ViewRef, deep_copy};
use crate::{Element, HostSpace, Layout, Strided, error::or_panic};

impl<T: Element, const R: usize, L: Layout, M: HostSpace> ViewRef<T, R, L, M> {
    /// Draws each element from `distribution`. A seed gives the same values in any layout.
    ///
    /// ```
    /// use rand::{SeedableRng, distr::Uniform, rngs::StdRng};
    ///
    /// let mut dice = stridekit::View::<u8, 2>::zeros([10, 10])?;
    /// dice.fill_random(&mut StdRng::seed_from_u64(1), Uniform::new(1, 7).unwrap());
    /// assert!(dice.iter().all(|pips| (1..7).contains(pips)));
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    pub fn fill_random(
        &mut self,
        rng: &mut (impl Rng + ?Sized),
        distribution: impl Distribution<T>,
    ) {
        let draw = &mut |element: &mut T| *element = distribution.sample(rng);
        let steps = self.strides().map(isize::unsigned_abs);
        if steps.is_sorted_by(|outer, inner| outer >= inner) || self.len() * size_of::<T>() <= SLAB
        {
            return self.iter_mut().for_each(draw);
        }
        fill_by_slabs(self.as_layout_mut().expect("any view is strided"), draw)
    }
}

/// The bytes in a slab: enough for long runs in both orders.
const SLAB: usize = 2 << 20;

/// Calls `write` for each element in row-major order, without jumping through memory. It fills
/// one row-major slab at a time, and transposes that into the view.
fn fill_by_slabs<T: Element, const R: usize>(
    mut view: SubviewMut<T, R, Strided, impl HostSpace>,
    write: &mut impl FnMut(&mut T),
) {
    let outermost = view.extents().iter().position(|&extent| extent > 1);
    if let Some(axis) = outermost.filter(|_| view.len() * size_of::<T>() > SLAB) {
        let half = view.extent(axis) / 2;
        let (first, second) = view.split_at_mut(axis, half);
        fill_by_slabs(first, write);
        fill_by_slabs(second, write);
    } else if let Ok(mut slab) = View::<T, R>::zeros(view.extents()) {
        slab.iter_mut().for_each(write);
        or_panic(deep_copy(&mut view, &slab));
    } else {
        view.iter_mut().for_each(write);
    }
}
