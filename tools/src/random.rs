//! Seeded random cases.

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};

use super::{Case, Choices, buffers::ELEMENT_SIZES, seeded};

/// Unequal extents whose product is near `len`.
fn shape(rng: &mut Choices, rank: usize, len: usize, spread: f64) -> Vec<usize> {
    let weights: Vec<f64> = (0..rank).map(|_| rng.random_range(1.0..spread)).collect();
    let (mut len, mut weight_left) = (len as f64, weights.iter().sum::<f64>());
    let mut shape = Vec::new();
    for weight in weights {
        let extent = len.powf(weight / weight_left).round().max(1.0);
        (len, weight_left) = (len / extent, weight_left - weight);
        shape.push(extent as usize);
    }
    shape.shuffle(rng);
    shape
}

fn shuffled_axes(rng: &mut Choices, rank: usize) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..rank).collect();
    axes.shuffle(rng);
    axes
}

/// Arrays as programs have them: ranks 2 to 8 in two different axis orders, elements of 1 to 16
/// bytes, any extents, a start up to 15 elements into the buffer and, on one side in three, rows
/// padded by 1 to 4 elements.
pub fn realistic_case(rng: &mut Choices, name: String, bytes: usize) -> Case {
    let element_size = *[1, 1, 2, 2, 3, 4, 4, 8, 8, 12, 16].choose(rng).unwrap();
    let rank = rng.random_range(2..=8);
    let shape = shape(rng, rank, bytes / element_size, 4.0);
    let src_order = shuffled_axes(rng, rank);
    let dst_order =
        std::iter::repeat_with(|| shuffled_axes(rng, rank)).find(|o| *o != src_order).unwrap();
    let [src_strides, dst_strides] = [src_order, dst_order].map(|order| {
        let mut padding = if rng.random_ratio(1, 3) { rng.random_range(1..=4) } else { 0 };
        let (mut strides, mut stride) = (vec![0; rank], 1);
        for axis in order {
            strides[axis] = stride as isize;
            stride *= shape[axis] + std::mem::take(&mut padding);
        }
        strides
    });
    let (src_offset, dst_offset) = (rng.random_range(0..16), rng.random_range(0..16));
    Case { name, element_size, shape, src_strides, dst_strides, src_offset, dst_offset }
}

/// Realistic cases of 50 to 200 MB.
pub fn benchmark_cases(seed: u64, count: usize) -> Vec<Case> {
    let mut rng = seeded(seed);
    let case = |index| {
        let bytes = rng.random_range(50_000_000..200_000_000);
        let case = realistic_case(&mut rng, String::new(), bytes);
        Case {
            name: format!("random{index}_rank{}_{}B", case.shape.len(), case.element_size),
            ..case
        }
    };
    (0..count).map(case).collect()
}

/// Anything that a view can be: any rank, with unit and empty axes, steps, gaps and reversal on
/// both sides, and a source that may repeat or overlap.
pub fn wild_case(rng: &mut Choices, max_bytes: usize) -> Case {
    let sizes: &[usize] = if rng.random() { &ELEMENT_SIZES } else { &[1, 2, 4, 8] };
    let element_size = *sizes.choose(rng).unwrap();
    let rank =
        if rng.random_ratio(1, 12) { rng.random_range(0..=32) } else { rng.random_range(1..=6) };
    let len =
        (max_bytes as f64).powf(rng.random_range(0.0f64..1.0).powf(0.3)) as usize / element_size;
    let spread = *[1.5, 4.0, 20.0].choose(rng).unwrap();
    let mut shape = shape(rng, rank, len.max(1), spread);
    if rng.random_ratio(1, 4) {
        shape.iter_mut().for_each(|extent| *extent = 1 << extent.ilog2());
    }
    if rank > 0 && rng.random_ratio(1, 100) {
        shape[rng.random_range(0..rank)] = 0;
    }
    let mut order = shuffled_axes(rng, rank);
    let [(src_strides, src_offset), (dst_strides, dst_offset)] = [true, false].map(|is_source| {
        // Sharing the fastest axes gives wide blocks and rows.
        let shared = if rng.random_ratio(1, 3) { rng.random_range(0..=rank) } else { 0 };
        order[shared..].shuffle(rng);
        let oddity = *[0.0, 0.0, 0.6, 1.5].choose(rng).unwrap() / rank.max(2) as f64;
        let (mut strides, mut span) = (vec![0; rank], 1);
        let mut offset = if rng.random() { rng.random_range(0..40) } else { 0 };
        for &axis in &order {
            let mut stride = span;
            if rng.random_bool(oddity) {
                stride += *[1, 3, span, 40].choose(rng).unwrap();
            }
            if is_source && rng.random_bool(oddity / 2.0) {
                stride = *[0, 0, stride / 2].choose(rng).unwrap();
            }
            let reach = stride * shape[axis].saturating_sub(1);
            span += reach;
            let reversed = rng.random_bool(oddity);
            offset += if reversed { reach } else { 0 };
            strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
        }
        (strides, offset)
    });
    let case = Case {
        name: "wild".into(),
        element_size,
        shape,
        src_strides,
        dst_strides,
        src_offset,
        dst_offset,
    };
    let fits = case.src_len().max(case.dst_len()) * element_size <= 8 * max_bytes + 4096;
    if fits { case } else { wild_case(rng, max_bytes) }
}
