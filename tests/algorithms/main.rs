//! The loops of `stridekit::algorithm`, against plain Rust, on the host and on a GPU.

#[macro_use]
extern crate support;

mod indexed;
mod iterators;
mod ranges;
mod reductions;
mod scans;
mod transforms;

use rand::{RngExt, seq::SliceRandom};
use stridekit::{Element, LayoutRight, MemSpace, Strided, Subview, SubviewMut, View, body};
use support::{Choices, Flat, all_indices, elements, gpu, holding, seeded};

fn flat<T: Element, M: MemSpace>(values: &[T], space: &M) -> Flat<T, M> {
    holding([values.len()], values.iter().copied(), space)
}

/// Short, long, odd, unit and empty axes.
const SHAPES: [[usize; 3]; 12] = [
    [1, 1, 1],
    [3, 0, 2],
    [2, 3, 5],
    [1, 70_001, 1],
    [67, 3, 131],
    [30_011, 2, 3],
    [2, 3, 30_011],
    [3, 20_003, 2],
    [600, 1, 530],
    [45, 70, 66],
    [64, 32, 128],
    [17, 1100, 13],
];

/// Random strides over random data, with a copy on the host for the oracle.
struct Scattered<T, const R: usize, M> {
    memory: Flat<T, M>,
    expected: Vec<T>,
    extents: [usize; R],
    strides: [isize; R],
    offset: usize,
}

impl<T: Element + PartialEq, const R: usize, M: MemSpace> Scattered<T, R, M> {
    /// Round 0 is dense and row-major, and round 1 dense in any order. Later ones also have gaps
    /// and reversed axes.
    fn new(
        rng: &mut Choices,
        extents: [usize; R],
        round: usize,
        space: &M,
        value: fn(&mut Choices) -> T,
    ) -> Self {
        let mut order: Vec<usize> = (0..R).rev().collect();
        if round % 2 == 1 {
            order.shuffle(rng);
        }
        let is_odd = |rng: &mut Choices| round > 1 && rng.random_ratio(1, 4);
        let (mut strides, mut span, mut offset) = ([0; R], 1, round / 2);
        for axis in order {
            let stride = span + is_odd(rng) as usize;
            let (reach, is_reversed) = (stride * extents[axis].saturating_sub(1), is_odd(rng));
            strides[axis] = if is_reversed { -(stride as isize) } else { stride as isize };
            offset += if is_reversed { reach } else { 0 };
            span += reach;
        }
        let expected: Vec<T> = (0..span + round / 2 + 3).map(|_| value(rng)).collect();
        Scattered { memory: flat(&expected, space), expected, extents, strides, offset }
    }

    fn view(&self) -> Subview<'_, T, R, Strided, M> {
        self.memory.as_strided(self.extents, self.strides, self.offset).unwrap()
    }

    fn view_mut(&mut self) -> SubviewMut<'_, T, R, Strided, M> {
        self.memory.as_strided_mut(self.extents, self.strides, self.offset).unwrap()
    }

    fn at(&mut self, index: [usize; R]) -> &mut T {
        let offset: isize = (0..R).map(|axis| index[axis] as isize * self.strides[axis]).sum();
        &mut self.expected[self.offset.wrapping_add_signed(offset)]
    }

    /// Checks the gaps too.
    #[track_caller]
    fn check(&self) {
        let wrong = elements(&self.memory).iter().zip(&self.expected).position(|(a, b)| a != b);
        assert_eq!(wrong, None, "extents {:?}, strides {:?}", self.extents, self.strides);
    }
}

/// Each shape with each round of [`Scattered::new`].
fn cases() -> impl Iterator<Item = ([usize; 3], usize)> {
    SHAPES.into_iter().flat_map(|shape| (0..4).map(move |round| (shape, round)))
}

fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}
