use stridekit::{
    Error,
    algorithm::{gather, scatter},
};

use super::*;

on_host_emulator_and_gpu!(gather_and_scatter_follow_strides, bad_indices_are_refused);

fn gather_and_scatter_follow_strides<M: MemSpace>(space: &M) {
    let (rng, shape) = (&mut seeded(12), [310, 270]);
    for round in 0..6 {
        let mut table = Scattered::new(rng, [200_000], round, space, |rng| rng.random::<f64>());
        let mut places =
            Scattered::new(rng, shape, round, space, |r| r.random_range(0..200_000i32));
        let mut picked = Scattered::new(rng, shape, round, space, |rng| rng.random::<f64>());
        gather(picked.view_mut(), &table.view(), &places.view()).unwrap();
        all_indices(shape).for_each(|i| *picked.at(i) = *table.at([*places.at(i) as usize]));
        picked.check();

        // Where an index repeats, so does the value.
        let mut back = Scattered::new(rng, [200_000], round, space, |rng| rng.random::<f64>());
        scatter(&mut back.view_mut(), picked.view(), &places.view()).unwrap();
        all_indices(shape).for_each(|i| *back.at([*places.at(i) as usize]) = *picked.at(i));
        back.check();
    }
}

fn bad_indices_are_refused<M: MemSpace>(space: &M) {
    let (mut table, mut out) = (flat(&[1.0, 2.0], space), flat(&[7.0; 3], space));
    for bad in [2, -1, i32::MIN] {
        let places = flat(&[0, bad, 1], space);
        for result in [gather(&mut out, &table, &places), scatter(&mut table, &out, &places)] {
            let error = result.unwrap_err();
            assert!(matches!(error, Error::OutOfRange { .. }));
            assert!(error.to_string().contains(&format!("index {bad}, at [1]")), "{error}");
        }
    }
    assert!(scatter(&mut table, &out, &flat(&[0, 1], space)).is_err());
    assert!(gather(&mut out, &flat(&[], space), &flat(&[0; 3], space)).is_err());
    assert_eq!((elements(&table), elements(&out)), (vec![1.0, 2.0], vec![7.0; 3]));
}
