//! Seeded cases that nobody has tuned to.
//!
//! A *cliff* is a shape on which a copy is much slower than on its neighbours. To hunt for them,
//! draw, mend the worst, and draw again with a new seed.

use std::ops::RangeInclusive;

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use support::{Case, Choices, seeded};

/// Dense transposes of ranks 2 to 4, with words of 1 to 16 bytes.
pub fn transposes(seed: u64, count: usize, bytes: RangeInclusive<usize>) -> Vec<Case> {
    draw(seed, count, bytes, |rng, bytes| {
        let element_size = *[1, 2, 4, 8, 16].choose(rng).unwrap();
        let rank = *[2, 2, 2, 3, 3, 4].choose(rng).unwrap();
        let shape = shape(rng, rank, bytes / element_size, 2.0);
        let dst_order: Vec<usize> = (0..rank).rev().collect();
        let mut src_order = dst_order.clone();
        while src_order[0] == dst_order[0] {
            src_order.shuffle(rng);
        }
        let [src, dst] = [src_order, dst_order].map(|order| place(&shape, &order, |_| Twist::None));
        case(element_size, shape, src, dst)
    })
}

/// Ranks 1 to 5 in any two orders, with steps, padding, reversals and broadcasts.
pub fn cliffs(seed: u64, count: usize, bytes: RangeInclusive<usize>) -> Vec<Case> {
    draw(seed, count, bytes, |rng, bytes| {
        let element_size = *[1, 1, 2, 3, 4, 4, 8, 8, 12, 16].choose(rng).unwrap();
        let rank = *[1, 2, 2, 2, 3, 3, 3, 4, 5].choose(rng).unwrap();
        let shape = shape(rng, rank, bytes / element_size, 4.0);
        let mut order: Vec<usize> = (0..rank).rev().collect();
        let [dst, src] = [Twist::IN_DESTINATIONS, Twist::IN_SOURCES].map(|twists| {
            let (twisted, twist) = (rng.random_range(0..rank), *twists.choose(rng).unwrap());
            let side =
                place(&shape, &order, |axis| if axis == twisted { twist } else { Twist::None });
            if rng.random_ratio(2, 3) {
                order.shuffle(rng);
            }
            side
        });
        case(element_size, shape, src, dst)
    })
}

/// Sizes are log-uniform.
fn draw(
    seed: u64,
    count: usize,
    bytes: RangeInclusive<usize>,
    one: impl Fn(&mut Choices, usize) -> Case,
) -> Vec<Case> {
    let mut rng = seeded(seed);
    let (least, most) = ((*bytes.start() as f64).ln(), (*bytes.end() as f64).ln());
    let named = |index| {
        let bytes = rng.random_range(least..=most).exp() as usize;
        Case { name: format!("seed{seed}_{index}"), ..one(&mut rng, bytes) }
    };
    (0..count).map(named).collect()
}

/// Extents whose product is near `len`, and one time in three powers of two. The logarithm of one
/// is at most `spread` times that of another.
fn shape(rng: &mut Choices, rank: usize, len: usize, spread: f64) -> Vec<usize> {
    let weights: Vec<f64> = (0..rank).map(|_| rng.random_range(1.0..spread)).collect();
    let (mut len, mut weight_left) = (len as f64, weights.iter().sum::<f64>());
    let powers_of_two = rng.random_ratio(1, 3);
    let extent = |weight: f64| {
        let exact = len.powf(weight / weight_left);
        let extent =
            if powers_of_two { exact.log2().round().exp2() } else { exact.round() }.max(2.0);
        (len, weight_left) = (len / extent, weight_left - weight);
        extent as usize
    };
    weights.into_iter().map(extent).collect()
}

/// What sets one axis apart from a dense array's.
#[derive(Clone, Copy)]
enum Twist {
    None,
    Step(usize),
    Padding(usize),
    Reversal,
    Broadcast,
}

impl Twist {
    const IN_DESTINATIONS: &[Twist] =
        &[Self::None, Self::None, Self::None, Self::None, Self::Step(2), Self::Padding(3)];
    const IN_SOURCES: &[Twist] = &[
        Self::None,
        Self::None,
        Self::None,
        Self::Step(2),
        Self::Step(3),
        Self::Padding(4),
        Self::Reversal,
        Self::Broadcast,
    ];
}

/// One side's strides, and the offset of its first element.
type Side = (Vec<isize>, usize);

/// Lays out the axes, of which `order` lists the fastest first.
fn place(shape: &[usize], order: &[usize], twist: impl Fn(usize) -> Twist) -> Side {
    let (mut strides, mut offset, mut span) = (vec![0; shape.len()], 0, 1);
    for &axis in order {
        let extent = shape[axis];
        let (step, room) = match twist(axis) {
            Twist::None => (1, extent),
            Twist::Step(step) => (step as isize, step * extent),
            Twist::Padding(padding) => (1, extent + padding),
            Twist::Reversal => (-1, extent),
            Twist::Broadcast => (0, 1),
        };
        strides[axis] = step * span as isize;
        offset += if step < 0 { span * (extent - 1) } else { 0 };
        span *= room;
    }
    (strides, offset)
}

fn case(element_size: usize, shape: Vec<usize>, src: Side, dst: Side) -> Case {
    let ((src_strides, src_offset), (dst_strides, dst_offset)) = (src, dst);
    Case {
        name: String::new(),
        element_size,
        shape,
        src_strides,
        dst_strides,
        src_offset,
        dst_offset,
    }
}
