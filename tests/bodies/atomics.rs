//! The atomic operations.

use stridekit::algorithm::{Arithmetic, Scalar};

use super::*;

on_host_emulator_and_gpu!(
    each_type_adds_and_compares,
    integers_give_the_old_value,
    tiny_floats_are_not_lost
);

fn each_type_adds_and_compares<M: MemSpace>(space: &M) {
    fn check<T: Arithmetic, M: MemSpace>(space: &M) {
        let start = [0, 0, 0, 90, 90, 90, 0, 0, 0, 5, 5, 5, 0].map(Scalar::cast::<T>);
        let mut cells = flat(&start, space);
        let body = body!(|[i]: [usize; 1]| {
            let (bin, value) = (i % 3, (i % 50 + 3).cast::<T>());
            cells.atomic_add([bin], (i % 100 == 0).cast());
            cells.atomic_min([3 + bin], value);
            cells.atomic_max([6 + bin], value);
            let found = cells.atomic_compare_exchange([9 + bin], 5.cast(), (bin + 6).cast());
            cells.atomic_store([12], cells.atomic_load([9 + bin]) - bin.cast());
            (found == 5.cast()) as u32
        });
        assert_eq!(parallel_sum([0..12_000], body).unwrap(), 3, "one thread wins each exchange");
        assert_eq!(
            elements(&cells),
            [40, 40, 40, 3, 3, 3, 52, 52, 52, 6, 7, 8, 6].map(Scalar::cast::<T>)
        );
    }
    macro_rules! each {
        ($($T:ty)*) => { $(check::<$T, M>(space);)* };
    }
    each!(i8 u16 i32 u32 i64 usize f32 f64);
}

fn integers_give_the_old_value<M: MemSpace>(space: &M) {
    let (mut next, mut slots) = (flat(&[0usize], space), flat(&vec![0; 100_000], space));
    parallel_for([0..100_000], body!(|[i]| slots.atomic_store([next.atomic_add([0], 1)], i)))
        .unwrap();
    let mut all = elements(&slots);
    all.sort();
    assert!(all.into_iter().eq(0..100_000));
}

fn tiny_floats_are_not_lost<M: MemSpace>(space: &M) {
    let (tiny, mut cells) = (f32::from_bits(3), flat(&[0.0, f32::NAN], space));
    let body = body!(|[i]| {
        cells.atomic_add([0], tiny);
        cells.atomic_max([1], if i == 7 { f32::NAN } else { i as f32 });
    });
    parallel_for([0..1000], body).unwrap();
    assert_eq!(elements(&cells), [f32::from_bits(3000), 999.0]);
}
