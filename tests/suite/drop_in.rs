//! `assign` and `to_standard_layout` on ndarray's own types, against a loop over the indices.

use ndarray::{
    ArcArray, Array, Array1, Array2, ArrayD, ArrayRef, ArrayViewD, ArrayViewMutD, Dimension, Ix0,
    Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn, ShapeBuilder, Slice, arr0, array,
};
use rand::{
    Rng, RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use stridekit::{Element, Error, Subview, View, assign, to_standard_layout};

use crate::support;

/// How an array of some shape lies in a larger one: its axes in another order, each with a step.
struct Placement {
    order: Vec<usize>,
    steps: Vec<isize>,
}

impl Placement {
    fn any(rng: &mut impl Rng, rank: usize) -> Self {
        let mut order: Vec<usize> = (0..rank).collect();
        match rng.random_range(0..3) {
            0 => {}
            1 => order.reverse(),
            _ => order.shuffle(rng),
        }
        let choices: &[isize] = if rng.random() { &[1] } else { &[1, 1, 1, -1, 2, -2] };
        Placement { order, steps: (0..rank).map(|_| *choices.choose(rng).unwrap()).collect() }
    }

    fn whole<T>(&self, shape: &[usize], value: impl FnMut() -> T) -> ArrayD<T> {
        let mut extents = vec![0; shape.len()];
        for (axis, &extent) in shape.iter().enumerate() {
            extents[self.order[axis]] = extent * self.steps[axis].unsigned_abs();
        }
        Array::from_shape_simple_fn(extents, value)
    }

    fn part<'a, T>(&self, whole: &'a mut ArrayD<T>) -> ArrayViewMutD<'a, T> {
        let mut part = whole.view_mut().permuted_axes(self.order.clone());
        part.slice_each_axis_inplace(|axis| Slice::new(0, None, self.steps[axis.axis.0]));
        part
    }
}

fn check<T: Element + PartialEq, D: Dimension>(
    rng: &mut impl Rng,
    rank: usize,
    value: fn(u32) -> T,
) {
    let len: f64 = *[8.0, 100.0, 3000.0, 40_000.0].choose(rng).unwrap();
    let longest = (1.6 * len.powf(1.0 / rank.max(1) as f64)) as usize;
    let shortest = usize::from(rng.random_ratio(19, 20));
    let shape: Vec<usize> = (0..rank).map(|_| rng.random_range(shortest..=longest)).collect();
    // One source in four is broadcast: it lacks leading axes, and has extent 1 on others.
    let mut src_shape = shape.clone();
    if rng.random_ratio(1, 4) {
        src_shape.drain(..rng.random_range(0..=rank));
        src_shape.iter_mut().filter(|_| rng.random_ratio(1, 3)).for_each(|extent| *extent = 1);
    }
    let (to, from) = (Placement::any(rng, rank), Placement::any(rng, src_shape.len()));
    let mut count = (0..).map(value);
    let mut src = from.whole(&src_shape, || count.next().unwrap());
    let mut dst = to.whole(&shape, || count.next().unwrap());
    let src = from.part(&mut src);
    let repeated: ArrayViewD<T> = src.broadcast(shape.clone()).unwrap();

    let mut expected = dst.clone();
    to.part(&mut expected)
        .indexed_iter_mut()
        .for_each(|(index, element)| *element = repeated[index]);
    assign(&mut to.part(&mut dst).into_dimensionality::<D>().unwrap(), &src).unwrap();
    assert!(dst.as_slice() == expected.as_slice(), "{shape:?} from {src_shape:?}");

    let standard =
        to_standard_layout(&repeated.view().into_dimensionality::<D>().unwrap()).unwrap();
    assert_eq!(standard.shape(), shape);
    assert!(standard.as_slice().unwrap().iter().eq(repeated.iter()), "{shape:?}");
}

#[test]
fn any_dimension_and_any_strides() {
    let rng = &mut support::seeded(18);
    for _ in 0..30 {
        check::<u32, Ix0>(rng, 0, |n| n);
        check::<u32, Ix1>(rng, 1, |n| n);
        check::<u32, Ix2>(rng, 2, |n| n);
        check::<u32, Ix3>(rng, 3, |n| n);
        check::<u32, Ix4>(rng, 4, |n| n);
        check::<u32, Ix5>(rng, 5, |n| n);
        check::<u32, Ix6>(rng, 6, |n| n);
        check::<bool, Ix2>(rng, 2, |n| n.count_ones() % 2 == 0);
        check::<[u32; 3], Ix3>(rng, 3, |n| [n, !n, n << 8]);
        for rank in 0..=8 {
            check::<f64, IxDyn>(rng, rank, f64::from);
        }
    }
}

#[test]
fn a_large_transpose_and_more_than_32_axes() {
    let tall = Array2::from_shape_fn((1201, 703), |(i, j)| (1000 * i + j) as u32);
    let wide = to_standard_layout(&tall.t()).unwrap();
    assert!(wide.indexed_iter().all(|((j, i), &x)| x == (1000 * i + j) as u32));

    let mut shape = vec![1; 40];
    (shape[3], shape[38]) = (1201, 703);
    let many = tall.into_shape_with_order(shape).unwrap();
    assert_eq!(to_standard_layout(&many.t()).unwrap().as_slice(), wide.as_slice());

    let mut shape = vec![2; 40];
    shape[39] = 0;
    assert_eq!(to_standard_layout(&ArrayD::<u8>::zeros(shape)).unwrap().len(), 0);
}

#[test]
fn every_kind_of_array_is_taken() {
    fn through_references(dst: &mut ArrayRef<i32, Ix2>, src: &ArrayRef<i32, Ix1>) {
        assign(dst, src).unwrap();
    }
    let shared = ArcArray::from(array![[1, 2], [3, 4]]);
    let mut other = shared.clone();
    through_references(&mut other, &array![7, 8]);
    assert_eq!((&shared, &other), (&array![[1, 2], [3, 4]].into(), &array![[7, 8], [7, 8]].into()));
    assign(&mut other, &shared.t().as_standard_layout()).unwrap();
    assert_eq!(other, array![[1, 3], [2, 4]]);
    assign(&mut other, &arr0(5)).unwrap();
    assert_eq!(other, Array2::from_elem((2, 2), 5));
    assert_eq!(to_standard_layout(&Array2::from_elem((300, 20).f(), ())).unwrap().dim(), (300, 20));
}

#[test]
fn refusals_name_the_cause_and_write_nothing() {
    let mut dst = Array2::from_elem((2, 3), 9);
    let error = assign(&mut dst, &Array2::zeros((3, 2))).unwrap_err();
    assert!(matches!(error, Error::ExtentMismatch { .. }) && error.to_string().contains("[3, 2]"));
    assert!(assign(&mut dst, &ArrayD::zeros(vec![1, 2, 3])).is_err());
    assert_eq!(dst, Array2::from_elem((2, 3), 9));

    let one = Array1::from_elem(1, 0u64);
    let error = to_standard_layout(&one.broadcast(isize::MAX as usize).unwrap()).unwrap_err();
    assert!(matches!(error, Error::SizeOverflow { .. }));
}

#[test]
fn from_ndarray_infers_the_rank() {
    let array = array![[1, 2, 3], [4, 5, 6]];
    assert_eq!(Subview::from_ndarray(array.t()).unwrap().extents(), [3, 2]);
    let error = View::<i32, 3, _>::from_ndarray(array.into_dyn()).unwrap_err();
    assert!(
        matches!(error, Error::RankMismatch { expected: 3, ref shape, .. } if *shape == [2, 3])
    );
}
