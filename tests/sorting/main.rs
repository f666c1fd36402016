//! Sorting, random numbers and gathering rows, against plain Rust, on the host and on a GPU.

#[macro_use]
extern crate support;

mod random;
mod rows;
mod sort;

use stridekit::{Element, MemSpace, Strided, Subview, SubviewMut};
use support::{Flat, all_indices, elements, holding, seeded};

fn flat<T: Element, M: MemSpace>(values: &[T], space: &M) -> Flat<T, M> {
    holding([values.len()], values.iter().copied(), space)
}

/// A view with chosen strides, whose gaps and surroundings hold `poison`.
struct Spread<T, const R: usize, M> {
    memory: Flat<T, M>,
    extents: [usize; R],
    strides: [isize; R],
    poison: T,
}

impl<T: Element, const R: usize, M: MemSpace> Spread<T, R, M> {
    /// The values are in row-major order.
    fn new(extents: [usize; R], strides: [isize; R], values: &[T], poison: T, space: &M) -> Self {
        let empty = Spread { memory: flat(&[], space), extents, strides, poison };
        Spread { memory: flat(&empty.image(values), space), ..empty }
    }

    /// The place of the first element, which has room for any stride on both sides.
    fn origin(&self) -> usize {
        let reach = |axis: usize| self.extents[axis] * self.strides[axis].unsigned_abs();
        (0..R).map(reach).sum::<usize>() + 1
    }

    fn image(&self, values: &[T]) -> Vec<T> {
        assert_eq!(values.len(), self.extents.iter().product());
        let origin = self.origin();
        let mut image = vec![self.poison; 2 * origin];
        for (index, &value) in all_indices(self.extents).zip(values) {
            let offset = (0..R).map(|axis| index[axis] as isize * self.strides[axis]).sum();
            image[origin.wrapping_add_signed(offset)] = value;
        }
        image
    }

    fn view(&self) -> Subview<'_, T, R, Strided, M> {
        self.memory.as_strided(self.extents, self.strides, self.origin()).unwrap()
    }

    fn view_mut(&mut self) -> SubviewMut<'_, T, R, Strided, M> {
        let origin = self.origin();
        self.memory.as_strided_mut(self.extents, self.strides, origin).unwrap()
    }

    /// Compares bits, and checks the poison too.
    #[track_caller]
    fn check(&self, expected: &[T]) {
        let differs = |(a, b): (&T, &T)| bytemuck::bytes_of(a) != bytemuck::bytes_of(b);
        let wrong = elements(&self.memory).iter().zip(&self.image(expected)).position(differs);
        let name = std::any::type_name::<T>();
        assert_eq!(wrong, None, "{name}, extents {:?}, strides {:?}", self.extents, self.strides);
    }
}
