use std::sync::Mutex;

use stridekit::{
    Host, LayoutLeft,
    algorithm::{parallel_for, zip_iter},
};

use super::*;

#[test]
fn parallel_for_visits_each_index_once() {
    let seen = Mutex::new(Vec::new());
    with_threads(3, || parallel_for([2..9, 0..31, 5..10], |i| seen.lock().unwrap().push(i)))
        .unwrap();
    let mut seen = seen.into_inner().unwrap();
    seen.sort();
    assert!(all_indices([7, 31, 5]).map(|[i, j, k]| [i + 2, j, k + 5]).eq(seen));
    parallel_for([0..4, 3..3], |_| panic!("the box is empty")).unwrap();
    assert!(parallel_for([0..usize::MAX, 0..2], |_| ()).is_err());
}

/// The caller is one of the pool's threads, so it must serve the broadcast while it waits.
#[test]
fn a_body_may_broadcast_to_its_own_pool() {
    let calls = std::sync::atomic::AtomicUsize::new(0);
    let body = |[i]: [usize; 1]| {
        std::thread::sleep(std::time::Duration::from_millis(20 + 60 * i as u64));
        rayon::broadcast(|_| calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    };
    with_threads(2, || parallel_for([0..2], body)).unwrap();
    assert_eq!(calls.into_inner(), 4);
}

#[test]
fn the_zip_iterator_steps_like_a_range() {
    let rng = &mut seeded(13);
    let a =
        View::<usize, 3, LayoutLeft>::from_fn([3, 4, 5], |[i, j, k]| 20 * i + 5 * j + k).unwrap();
    for _ in 0..200 {
        let (mut found, mut expected) = (zip_iter(&a).unwrap(), 0..60);
        for _ in 0..rng.random_range(0..30) {
            let skip = rng.random_range(0..9);
            let (found_item, expected_item) = match rng.random_range(0..4) {
                0 => (found.next(), expected.next()),
                1 => (found.next_back(), expected.next_back()),
                2 => (found.nth(skip), expected.nth(skip)),
                _ => (found.nth_back(skip), expected.nth_back(skip)),
            };
            assert_eq!((found_item.copied(), found.len()), (expected_item, expected.len()));
        }
        found.for_each(|&item| assert_eq!(Some(item), expected.next()));
        assert!(expected.is_empty());
    }
    assert!(zip_iter((&a, &a.narrow(1, 1..))).is_err());
}

#[test]
fn the_zip_iterator_writes_through() {
    let rng = &mut seeded(14);
    for (shape, round) in cases() {
        let [mut a, mut b] =
            [(); 2].map(|()| Scattered::new(rng, shape, round, &Host, |r| r.random::<u32>()));
        for (a, b) in zip_iter((&mut a.view_mut(), &b.view())).unwrap() {
            *a ^= b;
        }
        zip_iter(&mut b.view_mut())
            .unwrap()
            .par_for_each(|[i, j, k], b| *b ^= (i + 2 * j + 3 * k) as u32);
        for index @ [i, j, k] in all_indices(shape) {
            *a.at(index) ^= *b.at(index);
            *b.at(index) ^= (i + 2 * j + 3 * k) as u32;
        }
        a.check();
        b.check();
    }
}

#[test]
fn even_two_elements_are_shared_out() {
    let (mut pair, meeting) = (View::<usize, 1>::zeros([2]).unwrap(), std::sync::Barrier::new(2));
    let body = |[i]: [usize; 1], element: &mut usize| *element = (meeting.wait(), i + 1).1;
    with_threads(2, || zip_iter(&mut pair).unwrap().par_for_each(body));
    assert_eq!(elements(&pair), [1, 2]);
}

#[test]
fn a_parallel_loop_takes_just_what_is_left() {
    let mut a = View::<u8, 2, LayoutLeft>::zeros([2, 3]).unwrap();
    let mut rest = zip_iter(&mut a).unwrap();
    rest.nth(1);
    rest.par_for_each(|_, element| *element += 1);
    assert_eq!(elements(&a), [0, 0, 1, 1, 1, 1]);
}
