//! `assign` and `to_standard_layout` beside ndarray's own, on shapes drawn from a seed.
//!
//!     cargo bench --bench ndarray -- [SEED]
//!
//! Each line gives ndarray's time over ours, so over 1 means that stridekit is faster.

use std::hint::black_box;

use ndarray::{Array, ArrayD, ArrayView, Axis, Dimension, Ix1, Ix2, Ix3, Ix4, Ix6, IxDyn, Slice};
use rand::{Rng, RngExt, seq::SliceRandom};
use stridekit::Element;
use support::{geometric_mean, race, repeated};

const SIZES: [(&str, f64); 5] =
    [("12", 12.0), ("200", 200.0), ("5,000", 5e3), ("200,000", 2e5), ("10 million", 1e7)];

/// How the source lies in memory. The destination is always row-major.
#[derive(Clone, Copy, Debug)]
enum Source {
    Alike,
    Permuted,
    Stepped,
    Broadcast,
}

struct Outcome {
    case: String,
    /// ndarray's time over ours, for `assign` and for `to_standard_layout`.
    gains: [f64; 2],
}

/// Extents whose product is near `len`. Half of the shapes are powers of two.
fn shape(rng: &mut impl Rng, rank: usize, len: f64) -> Vec<usize> {
    let (mut left, rounded) = (len, rng.random::<bool>());
    let mut extent = |axes_left: usize| {
        let spread = if axes_left == 1 { 1.0 } else { rng.random_range(0.6..1.6) };
        let extent = (left.powf(1.0 / axes_left as f64) * spread).max(1.0);
        let extent = if rounded { extent.log2().round().exp2() } else { extent.round() };
        left /= extent;
        extent as usize
    };
    (1..=rank).rev().map(&mut extent).collect()
}

fn measure<T: Element, D: Dimension>(src: ArrayView<T, D>) -> [f64; 2] {
    let [mut ours, mut theirs] = [(); 2].map(|()| Array::from_elem(src.raw_dim(), T::zeroed()));
    let src = &src;
    let times = race(
        5,
        &mut [
            &mut repeated(|| stridekit::assign(black_box(&mut ours), black_box(src)).unwrap()),
            &mut repeated(|| black_box(&mut theirs).assign(black_box(src))),
            &mut repeated(|| stridekit::to_standard_layout(black_box(src)).unwrap()),
            &mut repeated(|| black_box(src).as_standard_layout().into_owned()),
        ],
    );
    let bytes =
        |array: &Array<T, D>| bytemuck::cast_slice::<T, u8>(array.as_slice().unwrap()).to_vec();
    assert!(bytes(&ours) == bytes(&theirs), "the results differ");
    [times[1] / times[0], times[3] / times[2]]
}

fn run<T: Element, D: Dimension>(
    rng: &mut impl Rng,
    rank: usize,
    len: f64,
    source: Source,
    value: fn(usize) -> T,
) -> Outcome {
    let extents = shape(rng, rank, len);
    let (mut stored, axis) = (extents.clone(), rng.random_range(0..rank));
    match source {
        Source::Stepped => stored[axis] *= 2,
        Source::Broadcast => stored[axis] = 1,
        Source::Alike | Source::Permuted => {}
    }
    let mut values = (0..).map(value);
    let whole = ArrayD::from_shape_simple_fn(stored, || values.next().unwrap());
    let src = match source {
        Source::Alike => whole.view(),
        Source::Permuted => {
            let mut axes: Vec<usize> = (0..rank).collect();
            while rank > 1 && axes.is_sorted() {
                axes.shuffle(rng);
            }
            whole.view().permuted_axes(axes)
        }
        Source::Stepped => whole.slice_axis(Axis(axis), Slice::new(0, None, 2)),
        Source::Broadcast => whole.broadcast(extents).unwrap(),
    };
    let dimension = if D::NDIM.is_some() { "fixed" } else { "IxDyn" };
    let case = format!(
        "{} {dimension} {:?} strides {:?}",
        std::any::type_name::<T>(),
        src.shape(),
        src.strides()
    );
    Outcome { case, gains: measure(src.into_dimensionality::<D>().unwrap()) }
}

fn main() {
    let seed = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let rng = &mut support::seeded(seed);
    for (name, len) in SIZES {
        for source in [Source::Alike, Source::Permuted, Source::Stepped, Source::Broadcast] {
            let outcomes = [
                run::<f64, Ix1>(rng, 1, len, source, |n| n as f64),
                run::<f64, Ix2>(rng, 2, len, source, |n| n as f64),
                run::<u8, Ix2>(rng, 2, len, source, |n| n as u8),
                run::<f32, Ix3>(rng, 3, len, source, |n| n as f32),
                run::<f32, Ix4>(rng, 4, len, source, |n| n as f32),
                run::<f64, Ix6>(rng, 6, len, source, |n| n as f64),
                run::<f32, IxDyn>(rng, 2, len, source, |n| n as f32),
                run::<f64, IxDyn>(rng, 5, len, source, |n| n as f64),
            ];
            for (call, function) in ["assign", "to_standard_layout"].into_iter().enumerate() {
                let mean = geometric_mean(outcomes.iter().map(|outcome| outcome.gains[call]));
                let worst =
                    outcomes.iter().min_by(|a, b| a.gains[call].total_cmp(&b.gains[call])).unwrap();
                println!(
                    "{name} elements, {source:?}, {function}: {mean:.2}, least {:.2} for {}",
                    worst.gains[call], worst.case
                );
            }
        }
    }
}
