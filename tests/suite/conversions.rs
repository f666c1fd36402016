//! `convert_copy`.

use num_traits::AsPrimitive;
use rand::RngExt;
use stridekit::{
    ConvertFrom, Element, Host, LayoutLeft, LayoutRight, MemSpace, Number, View, convert_copy,
    half::{bf16, f16},
    num_complex::{Complex32, Complex64},
};

use crate::{
    elements, holding,
    support::{self, padded},
};

on_host_and_gpu!(
    values_follow_as,
    half_types_round_once,
    shapes_and_spaces,
    bools_and_complex_numbers,
    complex_views_at_half_a_word
);

fn converted<D: ConvertFrom<S>, S: Element, M: MemSpace>(values: &[S], space: &M) -> Vec<D> {
    let src = holding::<S, 1, LayoutRight, M>([values.len()], values.iter().copied(), space);
    let mut dst = View::<D, 1, LayoutRight, M>::zeros_in([values.len()], space).unwrap();
    convert_copy(&mut dst, &src).unwrap();
    elements(&dst)
}

/// Powers of two with their neighbours, and the values that are no ordinary numbers.
fn awkward<S: Number>() -> Vec<S>
where
    f64: AsPrimitive<S>,
    i128: AsPrimitive<S>,
{
    let integers = (0..127)
        .flat_map(|power| [-1, 0, 1, 257].map(|off| (1i128 << power) + off))
        .flat_map(|n| [n, -n]);
    let floats = [
        0.5,
        -0.99,
        2.5,
        255.9,
        -128.7,
        1e-42,
        1e-310,
        3.4028236e38,
        1e300,
        -0.0,
        f64::INFINITY,
        -f64::INFINITY,
        f64::NAN,
    ];
    integers.map(AsPrimitive::as_).chain(floats.map(AsPrimitive::as_)).collect()
}

fn values_follow_as<M: MemSpace>(space: &M) {
    macro_rules! pairs {
        ($($from:ty => $($to:ty)*;)*) => {$($({
            let values = awkward::<$from>();
            for (value, found) in values.iter().zip(converted::<$to, $from, M>(&values, space)) {
                assert_eq!(format!("{found:?}"), format!("{:?}", *value as $to), "{value:?} to {}", stringify!($to));
            }
        })*)*};
    }
    pairs! {
        f64 => f32 i8 u16 i32 u64 i64 i128 f64;
        f32 => f64 u8 i16 u32 i64 u128;
        i8 => u8 u128 f32;
        i16 => f64;
        i32 => f32 u64;
        i64 => f32 i16;
        i128 => f32 f64 u32;
        u8 => i32;
        u16 => i8;
        u32 => f32;
        u64 => f32 f64 isize;
        u128 => f32 i128;
        usize => f64;
    }
}

fn half_types_round_once<M: MemSpace>(space: &M) {
    macro_rules! check {
        ($half:ty) => {
            // Every value, and a hair to each side of the point halfway to the next.
            let finite: Vec<$half> = (0..=<$half>::MAX.to_bits()).map(<$half>::from_bits).collect();
            assert!(
                converted::<f64, _, M>(&finite, space)
                    .into_iter()
                    .eq(finite.iter().map(|x| x.to_f64()))
            );
            let (mut values, mut expected) =
                (vec![1e300, 1e-300], vec![<$half>::INFINITY, <$half>::ZERO]);
            for (index, pair) in finite.windows(2).enumerate() {
                let middle = (pair[0].to_f64() + pair[1].to_f64()) / 2.0;
                values.extend([middle.next_down(), middle, middle.next_up(), -middle.next_up()]);
                expected.extend([pair[0], pair[index % 2], pair[1], -pair[1]]);
            }
            assert!(converted::<$half, f64, M>(&values, space) == expected);
            assert!(converted::<$half, f32, M>(&[f32::NAN, 1.0], space)[0].is_nan());
            assert_eq!(
                converted::<i8, $half, M>(&[<$half>::NAN, <$half>::MIN, <$half>::PI], space),
                [0, -128, 3]
            );
        };
    }
    check!(f16);
    check!(bf16);
    let just_past_a_tie = (1i64 << 60) + (1 << 52) + 1;
    assert_eq!(
        converted::<bf16, _, M>(&[just_past_a_tie, -3], space),
        [2f32.powi(60) + 2f32.powi(53), -3.0].map(bf16::from_f32)
    );
    assert_eq!(
        converted::<f16, u32, M>(&[2049, 2051, 70000], space),
        [2048.0, 2052.0, f32::INFINITY].map(f16::from_f32)
    );
    assert_eq!(
        converted::<bf16, f16, M>(&[f16::MAX, f16::ONE], space),
        [65536.0, 1.0].map(bf16::from_f32)
    );
}

fn bools_and_complex_numbers<M: MemSpace>(space: &M) {
    let (no, yes) = (false, true);
    assert_eq!(converted::<f64, _, M>(&[yes, no], space), [1.0, 0.0]);
    assert_eq!(converted::<u8, _, M>(&[yes, no], space), [1, 0]);
    assert_eq!(converted::<f16, _, M>(&[yes, no], space), [f16::ONE, f16::ZERO]);
    assert_eq!(converted::<bool, _, M>(&[yes, no], space), [yes, no]);
    let floats = [0.0, -0.0, 0.25, 1e-310, f64::NAN];
    assert_eq!(converted::<bool, _, M>(&floats, space), [no, no, yes, yes, yes]);
    assert_eq!(
        converted::<bool, _, M>(&[f16::MIN_POSITIVE_SUBNORMAL, -f16::ZERO], space),
        [yes, no]
    );
    assert_eq!(converted::<bool, i128, M>(&[1 << 100, 0, -1], space), [yes, no, yes]);
    // Any other byte than 0 or 1 would be no `bool`.
    assert_eq!(
        bytemuck::cast_slice::<_, u8>(&converted::<bool, u8, M>(&[0, 2, 255], space)),
        [0, 1, 1]
    );

    let (single, double) = (Complex32::new, Complex64::new);
    assert_eq!(
        converted::<Complex64, _, M>(&[-2i8, 3], space),
        [double(-2.0, 0.0), double(3.0, 0.0)]
    );
    assert_eq!(converted::<Complex64, _, M>(&[f16::MAX], space), [double(65504.0, 0.0)]);
    assert_eq!(
        converted::<Complex32, _, M>(&[yes, no], space),
        [single(1.0, 0.0), single(0.0, 0.0)]
    );
    assert_eq!(converted::<Complex32, _, M>(&[0.1f64], space), [single(0.1, 0.0)]);
    assert_eq!(
        converted::<Complex32, _, M>(&[double(0.1, -1e300)], space),
        [single(0.1, -f32::INFINITY)]
    );
    assert_eq!(
        converted::<Complex64, _, M>(&[single(0.1, -2.5)], space),
        [double(0.1f32.into(), -2.5)]
    );
    assert_eq!(
        converted::<bool, _, M>(&[double(0.0, -0.0), double(0.0, 1e-300), double(2.0, 0.0)], space),
        [no, yes, yes]
    );
}

/// A complex number is aligned as its parts are, so a view can start halfway through a GPU's word.
fn complex_views_at_half_a_word<M: MemSpace>(space: &M) {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Narrow(f32, Complex32, f32);
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Wide(f64, Complex64, f64);

    fn check(extents: [usize; 2], to: &impl MemSpace, from: &impl MemSpace) {
        let value = |[i, j]: [usize; 2]| (i as f32, -(j as f32));
        let src = View::<_, 2>::from_fn(extents, |index| {
            Wide(9.0, Complex64::new(value(index).0.into(), value(index).1.into()), 9.0)
        });
        let src = src.unwrap().copy_to(from).unwrap();
        let dst = View::<_, 2, LayoutLeft>::from_fn(extents, |_| Narrow(7.0, Complex32::ONE, 8.0));
        let mut dst = dst.unwrap().copy_to(to).unwrap();
        convert_copy(&mut dst.field_mut(|x| &x.1).unwrap(), &src.field(|x| &x.1).unwrap()).unwrap();
        let found = dst.copy_to(&Host).unwrap();
        assert!(
            found
                .indexed_iter()
                .all(|(index, x)| (x.0, (x.1.re, x.1.im), x.2) == (7.0, value(index), 8.0))
        );

        let mut back = View::<Complex64, 2, LayoutRight, _>::zeros_in(extents, from).unwrap();
        convert_copy(&mut back, &dst.field(|x| &x.1).unwrap().copy_to(to).unwrap()).unwrap();
        assert!(elements(&back) == elements(&src.field(|x| &x.1).unwrap()));
    }
    for extents in [[3, 5], [1001, 703]] {
        check(extents, space, space);
        check(extents, space, &Host);
        check(extents, &Host, space);
    }
}

/// The cases' strides serve as they are, in elements, with poison in the destination's gaps.
fn shapes_and_spaces<M: MemSpace>(space: &M) {
    fn check<D: Number + PartialEq, S: Number + AsPrimitive<D>>(
        case: &support::Case,
        spaces: (&impl MemSpace, &impl MemSpace),
    ) where
        usize: AsPrimitive<S> + AsPrimitive<D>,
    {
        let (shape, to, from) = (
            padded::<_, 6>(&case.shape, 1),
            padded(&case.dst_strides, 0),
            padded(&case.src_strides, 0),
        );
        let values = View::<S, 1>::from_fn([case.src_len()], |[i]| {
            (i.wrapping_mul(2654435761) >> 9 & 0xFFFFF).as_()
        })
        .unwrap();
        let mut expected = View::<D, 1>::from_fn([case.dst_len()], |_| 77usize.as_()).unwrap();
        let (mut dst, src) =
            (expected.copy_to(spaces.0).unwrap(), values.copy_to(spaces.1).unwrap());
        let mut part = dst.as_strided_mut(shape, to, case.dst_offset).unwrap();
        convert_copy(&mut part, &src.as_strided(shape, from, case.src_offset).unwrap()).unwrap();
        let values = values.as_strided(shape, from, case.src_offset).unwrap();
        let mut oracle = expected.as_strided_mut(shape, to, case.dst_offset).unwrap();
        oracle.indexed_iter_mut().for_each(|(index, element)| *element = values[index].as_());
        assert!(
            elements(&dst) == elements(&expected),
            "{} bytes from {}: {case:?}",
            size_of::<D>(),
            size_of::<S>()
        );
    }
    let mut rng = support::seeded(33);
    for round in 0..400 {
        let case = support::wild_case(&mut rng, if round % 40 < 3 { 12 << 20 } else { 1 << 20 });
        if case.shape.len() > 6 {
            continue;
        }
        macro_rules! between {
            ($spaces:expr) => {
                match rng.random_range(0..5) {
                    0 => check::<f32, f64>(&case, $spaces),
                    1 => check::<f64, f32>(&case, $spaces),
                    2 => check::<f32, i32>(&case, $spaces),
                    3 => check::<i32, u8>(&case, $spaces),
                    _ => check::<i16, i64>(&case, $spaces),
                }
            };
        }
        match round % 4 {
            0 => between!((space, &Host)),
            1 => between!((&Host, space)),
            _ => between!((space, space)),
        }
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn through_pinned_memory_gpu() {
    let gpu = support::gpu();
    for extents in [[3, 5], [1001, 703]] {
        let len = (extents[0] * extents[1]) as u32;
        let mut pinned =
            holding::<f64, 2, LayoutRight, _>(extents, (0..len).map(f64::from), &gpu.pinned());
        let mut narrow = View::<f32, 2, LayoutLeft, _>::zeros_in(extents, &gpu).unwrap();
        convert_copy(&mut narrow, &pinned)
            .and(pinned.fill(0.0))
            .and(convert_copy(&mut pinned, &narrow))
            .unwrap();
        assert!(pinned.iter().copied().eq((0..len).map(f64::from)));
    }
}
