use stridekit::{
    Error, LayoutLeft,
    algorithm::{indices, positions, sum, transform, update, zip},
};

use super::*;

on_host_emulator_and_gpu!(
    narrow_and_deep_transposes,
    three_types_are_zipped_and_summed,
    several_destinations_are_updated_with_indices,
    twelve_views_and_a_repeated_one,
    ranks_zero_and_seven,
    unequal_extents_are_refused,
);

fn three_types_are_zipped_and_summed<M: MemSpace>(space: &M) {
    let rng = &mut seeded(1);
    for (shape, round) in cases() {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<i32>());
        let mut b = Scattered::new(rng, shape, round, space, |rng| rng.random_range(-2e9..2e9));
        let mut c = Scattered::new(rng, shape, round, space, |rng| rng.random::<u8>());
        let mut out = Scattered::new(rng, shape, round, space, |rng| rng.random::<i32>());
        transform(
            out.view_mut(),
            (a.view(), b.view(), c.view()),
            body!(|(a, b, c)| (a as f64 + b + c as f64) as i32),
        )
        .unwrap();
        for i in all_indices(shape) {
            *out.at(i) = (*a.at(i) as f64 + *b.at(i) + *c.at(i) as f64) as i32;
        }
        out.check();
    }
}

fn several_destinations_are_updated_with_indices<M: MemSpace>(space: &M) {
    let rng = &mut seeded(2);
    for (shape, round) in cases() {
        let mut a = Scattered::new(rng, shape, round, space, |rng| rng.random::<u16>());
        let mut b = Scattered::new(rng, shape, round, space, |rng| rng.random::<f32>());
        let scale = rng.random::<f32>();
        let code = zip(indices(shape, space)).map(body!(|[i, j, k]| i * 7 + j * 3 + k));
        let src = (code, positions(shape, space));
        update(
            (a.view_mut(), b.view_mut()),
            src,
            body!(|(a, b), (code, position)| (a ^ code as u16, scale * b + position as f32)),
        )
        .unwrap();
        for (position, index @ [i, j, k]) in all_indices(shape).enumerate() {
            *a.at(index) ^= (i * 7 + j * 3 + k) as u16;
            *b.at(index) = scale * *b.at(index) + position as f32;
        }
        a.check();
        b.check();
    }
}

fn twelve_views_and_a_repeated_one<M: MemSpace>(space: &M) {
    let data = flat(&(0..400).map(|i| i * i).collect::<Vec<i64>>(), space);
    let v = |offset: usize| data.as_strided([19, 21], [offset as isize % 2, 1], offset).unwrap();
    let mut out = View::<i64, 2, LayoutLeft, M>::zeros_in([19, 21], space).unwrap();
    let all = (v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7), v(8), v(9), v(10), v(11));
    transform(
        &mut out,
        all,
        body!(|(a, b, c, d, e, f, g, h, i, j, k, l)| {
            let mut code = 0;
            for next in [a, b, c, d, e, f, g, h, i, j, k, l] {
                code = code * 3 + next;
            }
            code
        }),
    )
    .unwrap();
    let code =
        |[i, j]: [usize; 2]| (0..12).fold(0, |code, k| code * 3 + (k + k % 2 * i + j).pow(2));
    assert!(all_indices([19, 21]).map(|index| code(index) as i64).eq(elements(&out)));
}

fn ranks_zero_and_seven<M: MemSpace>(space: &M) {
    let mut point = View::<i32, 0, LayoutRight, M>::zeros_in([], space).unwrap();
    update(&mut point, (), body!(|old, ()| old + 5)).unwrap();
    assert_eq!(sum(&point).unwrap(), 5);

    let (rng, shape) = (&mut seeded(3), [3, 14, 2, 5, 1, 13, 4]);
    for round in 0..8 {
        let [mut a, mut b] =
            [(); 2].map(|()| Scattered::new(rng, shape, round, space, |r| r.random::<u8>()));
        update(a.view_mut(), b.view(), body!(|a, b| a.wrapping_sub(b))).unwrap();
        all_indices(shape).for_each(|i| *a.at(i) = a.at(i).wrapping_sub(*b.at(i)));
        a.check();
    }
}

/// Neither side of a tile is one long axis.
fn narrow_and_deep_transposes<M: MemSpace>(space: &M) {
    fn check<const R: usize, M: MemSpace>(extents: [usize; R], space: &M) {
        let rows =
            holding::<u32, R, LayoutRight, _>(extents, (0..).take(extents.iter().product()), space);
        let mut columns = View::<u32, R, LayoutLeft, M>::zeros_in(extents, space).unwrap();
        transform(&mut columns, &rows, body!(|x| x + 1)).unwrap();
        assert!(elements(&columns).into_iter().eq(1..=rows.len() as u32), "{extents:?}");
    }
    [[5001, 8], [3, 7001], [9000, 2]].into_iter().for_each(|extents| check(extents, space));
    check([24, 4, 3, 4, 5, 4], space);
}

#[test]
fn a_plain_closure_takes_any_element() {
    let mut letters = View::<char, 1>::zeros([3]).unwrap();
    let words = ["ab", "cd", "ef"].map(String::from);
    transform(&mut letters, positions([3], &stridekit::Host), |k| words[k].chars().last().unwrap())
        .unwrap();
    assert_eq!(elements(&letters), ['b', 'd', 'f']);
}

fn unequal_extents_are_refused<M: MemSpace>(space: &M) {
    let mut out = flat(&[1, 2, 3], space).with_label("out");
    let (three, four) = (flat(&[0; 3], space), flat(&[0; 4], space).with_label("four"));
    let error = transform(&mut out, (&three, &four), body!(|(a, b)| a + b)).unwrap_err();
    assert!(matches!(error, Error::ExtentMismatch { .. }) && error.to_string().contains("four"));
    assert!(transform(&mut out, indices([2], space), body!(|[i]| i as i32)).is_err());
    let error = sum(zip((&three, &four)).map(body!(|(a, b)| a * b))).unwrap_err();
    assert!(error.to_string().contains("extents differ"));
    assert_eq!(elements(&out), [1, 2, 3]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_operands_on_other_streams_are_waited_for() {
    let len = 50_000_000;
    let [mut a, mut b] = [gpu(), gpu()].map(|home| Flat::<u32, _>::zeros_in([len], &home).unwrap());
    for _ in 0..10 {
        update(&mut a, &b, body!(|_, b| b + 1)).unwrap();
        update(&mut b, &a, body!(|_, a| a + 1)).unwrap();
    }
    assert_eq!(sum(zip((&a, &b)).map(body!(|(a, b)| (a + b) as usize))).unwrap(), 39 * len);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_offsets_pass_32_bits() {
    let (gpu, extents) = (gpu(), [4096, 33, 32768]);
    let mut big = View::<u8, 3, LayoutLeft, _>::zeros_in(extents, &gpu).unwrap();
    transform(&mut big, indices(extents, &gpu), body!(|[i, j, k]| (i % 3 + j + k % 5) as u8))
        .unwrap();
    assert_eq!(elements(&big.subview((4094.., 32, 32767))), [36, 34]);
    let total = |extent: usize, modulus| {
        (0..extent).map(|i| i % modulus).sum::<usize>() * (big.len() / extent)
    };
    let expected = total(4096, 3) + total(33, 33) + total(32768, 5);
    assert_eq!(sum(zip(&big).map(body!(|x| x as usize))).unwrap(), expected);
    let over_a_range = body!(|[i, j, k]| big[[i, j, k]] as usize);
    assert_eq!(
        stridekit::algorithm::parallel_sum(extents.map(|n| 0..n), over_a_range).unwrap(),
        expected
    );
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_contexts_do_not_mix() {
    let context = stridekit::cudarc::driver::CudaContext::new_non_primary(0, 0).unwrap();
    let other = stridekit::Device::from_cuda_stream(context.new_stream().unwrap()).unwrap();
    let (mut here, there) = (flat(&[1, 2], &gpu()), flat(&[3, 4], &other));
    let error = transform(&mut here, &there, body!(|x| x)).unwrap_err();
    assert!(error.to_string().contains("different GPUs"));
    assert_eq!(elements(&here), [1, 2]);
}
