use stridekit::{
    LayoutRight, View,
    algorithm::{Random, fill_normal, fill_uniform, transform},
    body,
};

use super::*;

on_host_emulator_and_gpu!(
    published_vectors,
    bodies_draw_what_plain_rust_does,
    fills_follow_strides
);
on_host_and_gpu!(distributions_have_their_shapes);

/// The three for philox4x32-10 in Random123's `kat_vectors`. Each pair of words is one number here,
/// with the first word in its lower half.
fn published_vectors<M: MemSpace>(space: &M) {
    let pi = [0x85a308d3_243f6a88, 0x03707344_13198a2e, 0x299f31d0_a4093822];
    let mut blocks = flat(&[[0u32; 4]; 3], space);
    let draw = body!(|[block, stream, seed]: [u64; 3]| {
        let mut random = Random::new(seed, stream);
        random.seek(block);
        [random.next_u32(), random.next_u32(), random.next_u32(), random.next_u32()]
    });
    transform(&mut blocks, &flat(&[[0; 3], [u64::MAX; 3], pi], space), draw).unwrap();
    let expected = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    assert_eq!(elements(&blocks), expected);
}

#[test]
fn every_kind_of_number_comes_from_the_next_words() {
    let mut random = Random::new(0, 0);
    assert_eq!(random.next_u64(), 0xe169c58d_6627e8d5);
    assert_eq!(random.uniform_f32(), 0xbc57ac as f32 / 16_777_216.0);
    // This one has a word from each of two blocks.
    let mut second = Random::new(0, 0);
    second.seek(1);
    let bits = u64::from(second.next_u32()) << 21 | 0x9b00dbd8 >> 11;
    assert_eq!(random.uniform(), bits as f64 * 0.5f64.powi(53));
    random.seek(0);
    assert_eq!(random.next_u32(), 0x6627e8d5);
}

fn bodies_draw_what_plain_rust_does<M: MemSpace>(space: &M) {
    let seed = 0xFEED_0000_0001;
    let draw = body!(|[i]| {
        let mut random = Random::new(seed, i as u64);
        let mut sum = random.uniform_f32() as f64;
        for _ in 0..i % 7 {
            sum += random.uniform();
        }
        [sum, random.normal()]
    });
    let drawn = View::<_, 1, LayoutRight, M>::from_fn_in([5000], space, draw).unwrap();
    for (i, [sum, normal]) in elements(&drawn).into_iter().enumerate() {
        let mut random = Random::new(seed, i as u64);
        let first = f64::from(random.uniform_f32());
        assert_eq!(sum, (0..i % 7).fold(first, |sum, _| sum + random.uniform()));
        assert!((normal - random.normal()).abs() < 1e-14);
    }
}

fn fills_follow_strides<M: MemSpace>(space: &M) {
    let (extents, len) = ([5, 37, 11], 5 * 37 * 11);
    let streams = || (0..len as u64).map(|position| Random::new(9, position));
    for strides in [[407, 11, 1], [1, -6, 230]] {
        let mut doubles = Spread::new(extents, strides, &vec![5.0; len], -7.0, space);
        fill_uniform(&mut doubles.view_mut(), 9).unwrap();
        doubles.check(&streams().map(|mut random| random.uniform()).collect::<Vec<_>>());

        let mut singles = Spread::new(extents, strides, &vec![5.0; len], -7.0, space);
        fill_uniform(&mut singles.view_mut(), 9).unwrap();
        singles.check(&streams().map(|mut random| random.uniform_f32()).collect::<Vec<_>>());

        fill_normal(&mut singles.view_mut(), 9).unwrap();
        let found = elements(&singles.view());
        singles.check(&found);
        for (found, mut random) in found.into_iter().zip(streams()) {
            assert!((f64::from(found) - random.normal()).abs() < 1e-6);
        }
    }
}

/// Each bound is five standard errors.
fn distributions_have_their_shapes<M: MemSpace>(space: &M) {
    const LEN: usize = 400_000;
    let mut view = Flat::<f64, M>::zeros_in([LEN], space).unwrap();
    let check_share = |all: &[f64], below: f64, expected: f64| {
        let share = all.iter().filter(|&&x| x < below).count() as f64 / LEN as f64;
        let error = (expected * (1.0 - expected) / LEN as f64).sqrt();
        assert!((share - expected).abs() <= 5.0 * error, "{share} are below {below}");
    };
    fill_uniform(&mut view, 1).unwrap();
    let uniform = elements(&view);
    (0..=10).for_each(|tenths| check_share(&uniform, tenths as f64 / 10.0, tenths as f64 / 10.0));

    fill_normal(&mut view, 2).unwrap();
    let normal = elements(&view);
    for (x, tail) in [(0.0, 0.5), (0.5, 0.308538), (1.0, 0.158655), (2.0, 0.02275), (3.0, 0.00135)]
    {
        check_share(&normal, -x, tail);
        check_share(&normal, x, 1.0 - tail);
    }
    // Neighbouring streams are not correlated.
    let products: f64 = normal.windows(2).map(|pair| pair[0] * pair[1]).sum();
    assert!(products.abs() < 5.0 * (LEN as f64).sqrt());
}
