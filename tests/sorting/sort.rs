use std::collections::BTreeMap;

use bytemuck::Pod;
use rand::{RngExt, seq::IndexedRandom};
use stridekit::{
    Host,
    algorithm::{Scalar, sort, sort_by_key, sorting_permutation},
    half::{bf16, f16},
};

use super::*;

on_host_and_gpu!(
    any_length_and_stride,
    integer_keys,
    float_keys,
    any_digits_may_vary,
    values_of_any_size,
    repeating_keys_keep_their_order,
    unequal_lengths_are_refused,
);

/// Enough for one block of a GPU to sort with few keys for each thread, with many, and not at all.
const LENGTHS: [usize; 3] = [700, 2500, 40_001];

/// A number that is in the documented order of keys.
fn rank<K: Scalar>(key: K) -> i128 {
    let (float, is_float) = (key.cast::<f64>(), 0.5.cast::<K>().cast::<f64>() == 0.5);
    match () {
        _ if !is_float && float < 0.0 => key.cast::<i64>().into(),
        _ if !is_float => key.cast::<u64>().into(),
        _ if float.is_nan() => i128::MAX,
        _ => float.signum() as i128 * i128::from(float.abs().to_bits()),
    }
}

/// The oracle: each position goes to the end of its key's bucket.
fn stable_order<K: Scalar>(keys: &[K]) -> Vec<usize> {
    let mut buckets = BTreeMap::<i128, Vec<usize>>::new();
    keys.iter().enumerate().for_each(|(at, &key)| buckets.entry(rank(key)).or_default().push(at));
    buckets.into_values().flatten().collect()
}

fn picked<T: Copy>(all: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&at| all[at]).collect()
}

fn line<T: Element, M: MemSpace>(
    all: &[T],
    stride: isize,
    poison: T,
    space: &M,
) -> Spread<T, 1, M> {
    Spread::new([all.len()], [stride], all, poison, space)
}

/// Values of random bytes.
fn noise<T: Pod>(len: usize) -> Vec<T> {
    let (mut rng, mut all) = (seeded(len as u64), vec![T::zeroed(); len]);
    bytemuck::cast_slice_mut::<T, u8>(&mut all).fill_with(|| rng.random());
    all
}

fn check_pairs<K: Scalar, V: Pod + Element>(
    space: &impl MemSpace,
    keys: &[K],
    strides: [isize; 2],
) {
    let (order, values) = (stable_order(keys), noise::<V>(keys.len()));
    let mut key_line = line(keys, strides[0], 77.cast(), space);
    let mut value_line = line(&values, strides[1], noise(1)[0], space);
    sort_by_key(&mut key_line.view_mut(), &mut value_line.view_mut()).unwrap();
    key_line.check(&picked(keys, &order));
    value_line.check(&picked(&values, &order));
}

/// Checks all three functions.
fn check<K: Scalar>(space: &impl MemSpace, keys: &[K], strides: [isize; 2]) {
    let (order, mut key_line) = (stable_order(keys), line(keys, strides[0], 77.cast(), space));
    let found = elements(&sorting_permutation(&key_line.view()).unwrap());
    assert!(found == order, "{} of {}", keys.len(), std::any::type_name::<K>());
    key_line.check(keys);
    sort(&mut key_line.view_mut()).unwrap();
    key_line.check(&picked(keys, &order));
    check_pairs::<K, u32>(space, keys, strides);
}

fn any_length_and_stride<M: MemSpace>(space: &M) {
    let rng = &mut seeded(1);
    // A GPU's tiles are multiples of 128 keys.
    let edges = (1..=130).flat_map(|n| [128 * n, 128 * n + 1]);
    for len in (0..5).chain(edges).chain([300_007]) {
        let keys: Vec<u32> = (0..len).map(|_| rng.random_range(0..=len as u32) * 523).collect();
        check(space, &keys, [0; 2].map(|_| *[1, 1, -1, 3, -2].choose(rng).unwrap()));
    }
}

/// Random bits, with the special keys sprinkled among them.
fn check_type<K: Scalar + Pod>(space: &impl MemSpace, special: &[K]) {
    let rng = &mut seeded(2);
    for (len, stride) in LENGTHS.into_iter().zip([1, -1, 2]) {
        let mut keys = noise::<K>(len);
        (0..len / 4).for_each(|_| keys[rng.random_range(0..len)] = *special.choose(rng).unwrap());
        check(space, &keys, [stride, 1]);
    }
}

fn integer_keys<M: MemSpace>(space: &M) {
    check_type(space, &[0, u8::MAX]);
    check_type(space, &[0, -1, i8::MIN, i8::MAX]);
    check_type(space, &[0, -1, i16::MIN, i16::MAX]);
    check_type(space, &[0, u32::MAX]);
    check_type(space, &[0, -1, i32::MIN, i32::MAX]);
    check_type(space, &[0, -1, i64::MIN, i64::MAX]);
    check_type(space, &[0, usize::MAX]);
    for len in LENGTHS {
        check(space, &noise::<u8>(len).iter().map(|&byte| byte < 99).collect::<Vec<_>>(), [1, 1]);
    }
}

fn float_keys<M: MemSpace>(space: &M) {
    macro_rules! each {
        ($($type:ident)*) => {$(
            let (nan, least) = ($type::NAN, $type::from_bits(1));
            let other_nan = $type::from_bits(nan.to_bits() + 1);
            let special = [$type::from_bits(0), least, $type::MAX, $type::INFINITY, nan, other_nan];
            check_type(space, [special, special.map(|key| -key)].as_flattened());
        )*};
    }
    each!(f16 bf16 f32 f64);

    let mut keys = flat(&[-f32::NAN, 0.0, f32::INFINITY, -0.0, f32::NAN, -1.0, 0.0], space);
    assert_eq!(elements(&sorting_permutation(&keys).unwrap()), [5, 1, 3, 6, 2, 0, 4]);
    sort(&mut keys).unwrap();
    assert!(elements(&keys)[2].is_sign_negative());
}

/// A GPU skips the bytes on which all keys agree.
fn any_digits_may_vary<M: MemSpace>(space: &M) {
    let masks =
        [0u64, 0xFF, 0x100, 0xFF << 56, 0xF0_0F00, 0x1F_FFFF, 0xFF00_FF00_00FF_00FF, !0 >> 8];
    for (len, mask) in LENGTHS.into_iter().flat_map(|len| masks.map(|mask| (len, mask))) {
        let mut keys = noise::<usize>(len);
        keys.iter_mut().for_each(|key| *key = (*key & mask as usize) ^ (usize::MAX / 3));
        check(space, &keys, [1, 1]);
        // One key is enough to make a byte count.
        keys[len - 1] ^= 1 << 30;
        check_pairs::<_, u32>(space, &keys, [1, 1]);
    }
}

fn values_of_any_size<M: MemSpace>(space: &M) {
    for (len, stride) in [0, 1].into_iter().chain(LENGTHS).zip([1, 5, -1, 1, -2]) {
        let keys: Vec<u32> = noise::<u32>(len).iter().map(|key| key & 0x0303_0303).collect();
        macro_rules! each {
            ($($type:ty),*) => { $(check_pairs::<_, $type>(space, &keys, [-1, stride]);)* };
        }
        each!(u8, [u8; 3], [u16; 3], [f32; 2], f64, [u8; 35], [u16; 17], [f32; 9], u128, [f64; 3]);
        each!([f64; 5]);
        let mut alone = flat(&keys, space);
        sort_by_key(&mut alone, &mut Flat::<(), M>::zeros_in([len], space).unwrap()).unwrap();
        assert!(elements(&alone) == picked(&keys, &stable_order(&keys)));
    }
}

fn repeating_keys_keep_their_order<M: MemSpace>(space: &M) {
    let one = flat(&[5u32], space);
    for len in LENGTHS {
        let order = sorting_permutation(&one.broadcast([len]).unwrap()).unwrap();
        assert!(elements(&order).into_iter().eq(0..len));
        for keys in [(0..len as u32).collect::<Vec<_>>(), (0..len as u32).rev().collect()] {
            check(space, &keys.iter().map(|key| key / 100).collect::<Vec<_>>(), [1, 1]);
        }
    }
}

fn unequal_lengths_are_refused<M: MemSpace>(space: &M) {
    let mut keys = flat(&[3u32, 1, 2], space).with_label("cells");
    let mut values = flat(&[9u32, 8], space).with_label("masses");
    let message = sort_by_key(&mut keys, &mut values).unwrap_err().to_string();
    assert!(message.contains("\"cells\" with extents [3]"), "{message}");
    assert!(message.contains("\"masses\" with extents [2]"), "{message}");
    assert_eq!((elements(&keys), elements(&values)), (vec![3, 1, 2], vec![9, 8]));
}

#[test]
fn any_number_of_threads() {
    let keys: Vec<i16> = noise(150_001);
    for threads in [1, 3, 7] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| check(&Host, &keys, [1, -1]));
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_pinned_views_and_other_streams() {
    let (first, second) = (support::gpu(), support::gpu());
    let keys: Vec<u32> = noise(2_000_003);
    check_pairs::<_, u32>(&first.pinned(), &keys[..50_000], [1, 2]);
    let (order, values) = (stable_order(&keys), noise::<[f64; 3]>(keys.len()));
    let (mut on_first, mut on_second) = (flat(&keys, &first), flat(&values, &second));
    sort_by_key(&mut on_first, &mut on_second).unwrap();
    let found = elements(&on_second);
    assert!(
        bytemuck::cast_slice::<_, u8>(&found) == bytemuck::cast_slice(&picked(&values, &order))
    );
    assert!(elements(&on_first) == picked(&keys, &order));
}

/// From 2^30 keys on, a GPU counts in 64 bits. This needs 26 GiB of its memory.
#[cfg(target_pointer_width = "64")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_more_keys_than_32_bits_can_count() {
    use stridekit::{algorithm::parallel_sum, body};

    let gpu = support::gpu();
    for len in [(1 << 30) - 1, 1 << 30, (1 << 32) + 12_345] {
        // Key `k` stands at the positions 250 - k, 501 - k, and so on.
        let key = body!(|[i]| 250 - (i % 251) as u8);
        let mut keys = Flat::<u8, _>::from_fn_in([len], &gpu, key).unwrap();
        let (each, longer) = (len / 251, len % 251);
        let short = (251 - longer) * each;
        if len == 1 << 30 {
            // Within a key, each position is 251 past the one before.
            let order = sorting_permutation(&keys).unwrap();
            let is_next = body!(|[i]| (order[[i]] == order[[i - 1]] + 251) as usize);
            assert_eq!(parallel_sum([1..len], is_next).unwrap(), len - 251);
            let is_rise = body!(|[i]| (keys[[order[[i]]]] == keys[[order[[i - 1]]]] + 1) as usize);
            assert_eq!(parallel_sum([1..len], is_rise).unwrap(), 250);
        }
        sort(&mut keys).unwrap();
        let is_wrong = body!(|[i]| {
            let key = if i < short { i / each } else { 251 - longer + (i - short) / (each + 1) };
            (keys[[i]] as usize != key) as u64
        });
        assert_eq!(parallel_sum([0..len], is_wrong).unwrap(), 0);
    }
}
