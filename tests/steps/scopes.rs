//! Whatever a step does, its results are those of plain Rust on vectors.

use std::panic::{self, AssertUnwindSafe};

use rand::RngExt;
use stridekit::{
    Error, MemSpace, Result,
    algorithm::{parallel_for, parallel_sum, parallel_sum_into},
    body, deep_copy, step_scope,
};
use support::{Flat, elements, holding, scaled, seeded};

use crate::{Array, numbered};

on_host_and_gpu!(
    scalars_change_and_views_swap,
    random_programs_branch_allocate_and_read,
    a_total_stays_for_the_next_loop,
    flat_copies_and_fills_at_any_alignment,
    work_before_an_error_or_a_panic_is_done,
    threads_share_a_space,
);

const LEN: usize = 1000;

pub fn counting<M: MemSpace>(space: &M) -> Flat<u64, M> {
    holding([LEN], 0..LEN as u64, space)
}

/// No two of these commute, so a change of order shows.
fn mixed(x: u64, salt: u64) -> u64 {
    (3 * x + salt) % 1_000_003
}

pub fn mix<M: MemSpace>(u: &mut Flat<u64, M>, salt: u64) -> Result<()> {
    parallel_for([0..u.len()], body!(|[i]| u[[i]] = (3 * u[[i]] + salt) % 1_000_003))
}

/// What `counting` holds after a `mix` with each salt.
pub fn after(salts: impl Iterator<Item = u64> + Clone) -> Vec<u64> {
    (0..LEN as u64).map(|x| salts.clone().fold(x, mixed)).collect()
}

fn scalars_change_and_views_swap<M: MemSpace>(space: &M) {
    let (mut u, mut next, mut expected) = (counting(space), counting(space), after(0..0));
    // With no wait between them, many steps are under way while the next changes the graph.
    for salt in 0..500 {
        step_scope(space, || {
            let stencil = body!(|[i]| next[[i]] = (u[[i - 1]] + 2 * u[[i + 1]] + salt) % 1_000_003);
            parallel_for([1..LEN - 1], stencil)?;
            std::mem::swap(&mut u, &mut next);
            u.wrap_ghosts([1])
        })
        .unwrap();
        let inner: Vec<_> =
            expected.windows(3).map(|w| (w[0] + 2 * w[2] + salt) % 1_000_003).collect();
        expected = [&inner[LEN - 3..], &inner, &inner[..1]].concat();
    }
    assert_eq!(elements(&u), expected);
}

/// Few kinds of step, so that each sequence comes often, with other views, sizes and values.
fn random_programs_branch_allocate_and_read<M: MemSpace>(space: &M) {
    let mut rng = seeded(11);
    let (mut views, mut model) = ([0; 3].map(|_| counting(space)), [0; 3].map(|_| after(0..0)));
    let programs: Vec<Vec<u32>> =
        (0..12).map(|len| (0..=len).map(|_| rng.random_range(0..8)).collect()).collect();
    for _ in 0..scaled(400) {
        step_scope(space, || {
            for operation in &programs[rng.random_range(0..programs.len())] {
                let (turn, salt) = (rng.random_range(0..3), rng.random_range(1..1000));
                let len = rng.random_range(1..=LEN);
                views.rotate_left(turn);
                model.rotate_left(turn);
                let ([a, b, _], [x, y, _]) = (&mut views, &mut model);
                match operation {
                    0 => {
                        mix(a, salt)?;
                        x.iter_mut().for_each(|x| *x = mixed(*x, salt));
                    }
                    1 => {
                        deep_copy(&mut a.subview_mut(..len), &b.subview(LEN - len..))?;
                        x[..len].copy_from_slice(&y[LEN - len..]);
                    }
                    2 => {
                        a.subview_mut(..len / 8).fill(salt % 3)?;
                        x[..len / 8].fill(salt % 3);
                    }
                    3 => {
                        // The temporary is dropped while its loops may still be held back.
                        let mut sum = Flat::<u64, M>::zeros_in([LEN], space)?;
                        parallel_for([0..len], body!(|[i]| sum[[i]] += b[[i]] + i as u64))?;
                        parallel_for(
                            [0..LEN],
                            body!(|[i]| a[[i]] = (a[[i]] + sum[[i]]) % 1_000_003),
                        )?;
                        (0..len).for_each(|i| x[i] = (x[i] + y[i] + i as u64) % 1_000_003);
                    }
                    4 => (*a, *x) = (b.clone(), y.clone()),
                    5 => assert_eq!(
                        parallel_sum([0..len], body!(|[i]| a[[i]]))?,
                        x[..len].iter().sum::<u64>()
                    ),
                    6 => assert_eq!(&elements(a), x),
                    _ => {
                        *x = (salt..).take(LEN).collect();
                        step_scope(space, || {
                            deep_copy(
                                a,
                                &holding::<_, 1, stridekit::LayoutRight, _>(
                                    [LEN],
                                    x.clone(),
                                    &stridekit::Host,
                                ),
                            )
                        })?;
                    }
                }
            }
            Ok(())
        })
        .unwrap();
    }
    assert_eq!(views.each_ref().map(|view| elements(view)), model);
}

fn a_total_stays_for_the_next_loop<M: MemSpace>(space: &M) {
    const LONG: usize = 100_000;
    let mut u: Flat<f64, M> = holding([LONG], (0..LONG).map(|i| (i % 7) as f64), space);
    let (mut total, mut expected) =
        (Array::<f64, 0, M>::zeros_in([], space).unwrap(), elements(&u));
    for _ in 0..20 {
        step_scope(space, || {
            parallel_sum_into(&mut total, [0..LONG], body!(|[i]| u[[i]]))?;
            parallel_for([0..LONG], body!(|[i]| u[[i]] = (u[[i]] * u[[i]] + total[[]]) % 101.0))
        })
        .unwrap();
        // Small whole numbers, whose sum is exact in any order.
        let sum: f64 = expected.iter().sum();
        expected.iter_mut().for_each(|x| *x = (*x * *x + sum) % 101.0);
    }
    assert!(elements(&u) == expected);
}

fn flat_copies_and_fills_at_any_alignment<M: MemSpace>(space: &M) {
    let (mut dst, src): (Flat<u8, M>, Flat<u8, M>) =
        (numbered([9000], 0, space), numbered([9000], 9000, space));
    let (mut expected, source, mut rng) = (elements(&dst), elements(&src), seeded(2));
    for round in 0..scaled(400) {
        let [to, from, blank] = [0; 3].map(|_| rng.random_range(0..64));
        let [len, blanks] = [0; 2].map(|_| rng.random_range(0..[40, 8900][round % 2]));
        step_scope(space, || {
            dst.subview_mut(blank..blank + blanks).fill(round as u8)?;
            deep_copy(&mut dst.subview_mut(to..to + len), &src.subview(from..from + len))
        })
        .unwrap();
        expected[blank..blank + blanks].fill(round as u8);
        expected[to..to + len].copy_from_slice(&source[from..from + len]);
        assert!(
            elements(&dst) == expected,
            "{len} bytes to {to} from {from}, over {blanks} at {blank}"
        );
    }
}

fn work_before_an_error_or_a_panic_is_done<M: MemSpace>(space: &M) {
    let (mut u, short) = (counting(space), Flat::<u64, M>::zeros_in([3], space).unwrap());
    for salt in [0, 3, 6, 9] {
        let refused = step_scope(space, || {
            mix(&mut u, salt)?;
            deep_copy(&mut u, &short)?;
            mix(&mut u, 99)
        });
        assert!(matches!(refused, Err(Error::ExtentMismatch { .. })));
        let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
            step_scope::<()>(space, || {
                mix(&mut u, salt + 1)?;
                panic::resume_unwind(Box::new(salt))
            })
        }));
        assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&salt));
        mix(&mut u, salt + 2).unwrap();
    }
    assert_eq!(elements(&u), after(0..12));
}

/// One thread's step holds the others' launches too, and their reads send its own.
fn threads_share_a_space<M: MemSpace>(space: &M) {
    std::thread::scope(|threads| {
        for thread in 0..4 {
            threads.spawn(move || {
                let mut u = counting(space);
                for salt in (0..300).step_by(2) {
                    let mut work = || {
                        mix(&mut u, salt).and_then(|()| {
                            u = u.clone();
                            mix(&mut u, salt + 1)
                        })
                    };
                    if thread == 0 { work() } else { step_scope(space, work) }.unwrap();
                    if salt % 50 == 2 * thread {
                        assert_eq!(elements(&u), after(0..salt + 2));
                    }
                }
                assert_eq!(elements(&u), after(0..300));
            });
        }
    });
}
