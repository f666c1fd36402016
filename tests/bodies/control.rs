//! Statements, patterns and the order of evaluation.
#![allow(clippy::all, unused_assignments, reason = "the code is meant to be odd")]

use super::*;

on_host_emulator_and_gpu!(
    branches,
    patterns,
    loops,
    sequences,
    evaluation_order,
    references,
    assertions
);

const LIMIT: i32 = 7;

fn branches<M: MemSpace>(space: &M) {
    same_as_rust!(space, -3..12, |x: i32| {
        if x == 9 {
            return [9; 4];
        }
        let sign = if x < 0 {
            -1
        } else if x == 0 {
            0
        } else {
            1
        };
        let late;
        if x > 4 && 12 / x < 2 || x != 0 && 12 / x == 4 {
            late = 5
        } else {
            late = x
        }
        let x = {
            let x = x + 1;
            x * x
        } + x;
        let early = 'found: {
            if x > 30 {
                break 'found 1;
            }
            if x > 10 { return [x; 4] } else { 2 }
        };
        [sign, late, x, early]
    });
}

fn patterns<M: MemSpace>(space: &M) {
    same_as_rust!(space, -3..14, |x: i32| {
        let (a, [b, _, c], ..) = (x, [x + 1, 0, x + 2], true, 1.5);
        let kind = match x {
            ..-2 | 0 => 0,
            -2..=1 => 1,
            LIMIT => 2,
            small @ 2..5 if small % 2 == 0 => small * 10,
            i32::MAX => unreachable!(),
            other if other > 11 => return [other; 5],
            _ => 3,
        };
        let pair = match (x > 5, [x % 2, x % 3]) {
            (true, [0, rest]) => rest,
            (false, [_, 0]) | (true, [1, 1]) => 7,
            (_, [first, ..]) => first - 9,
        };
        let Some(half) = (if x % 2 == 0 { Some(x / 2) } else { None }) else {
            return [a, b, c, kind, pair];
        };
        let chained = if let Some(third) = x.checked_div(half)
            && third > 1
            && let 2 | 4 = half
        {
            third
        } else {
            -1
        };
        [kind, pair, half, chained, matches!(x, 4 | 6 if half > 2) as i32]
    });
}

fn loops<M: MemSpace>(space: &M) {
    same_as_rust!(space, 1..40u64, |start: u64| {
        let (mut x, mut steps) = (start, 0);
        while x != 1 {
            steps += 1;
            if x % 2 == 0 {
                x /= 2;
                continue;
            }
            x = 3 * x + 1;
        }
        let root = loop {
            x += 1;
            if x * x > start {
                break x - 1;
            }
        };
        let mut code = 0;
        'rows: for i in 0..start {
            for j in 0..6 {
                match (i + j) % 7 {
                    3 => continue 'rows,
                    5 if i > 20 => break 'rows,
                    6 => break,
                    _ => code = code * 3 % 1009 + j,
                }
            }
        }
        let mut left = start;
        while let Some(less) = left.checked_sub(7) {
            left = less;
        }
        let mut long = 0;
        for i in 0..start * 5000 {
            long ^= i;
        }
        [steps, root, code, left, long]
    });
}

fn sequences<M: MemSpace>(space: &M) {
    let table = [3i8, -1, 4];
    same_as_rust!(space, [-128, -5, 0, 1, 2, 9, 127], |n: i8| {
        let mut codes = [0i64; 9];
        for i in -4..n {
            codes[0] = codes[0] * 3 % 1009 + i as i64
        }
        for i in n..=i8::MAX {
            codes[1] = codes[1] * 3 % 1009 + i as i64
        }
        for i in (i8::MIN..=n).rev() {
            codes[2] = codes[2] * 3 % 1009 + i as i64
        }
        for i in (-9..n).step_by(4).rev() {
            codes[3] = codes[3] * 3 % 1009 + i as i64
        }
        for i in (0..=20).rev().step_by(n.unsigned_abs() as usize) {
            codes[4] = codes[4] * 3 % 1009 + i
        }
        for (k, &x) in table.iter().enumerate().rev() {
            codes[5] = codes[5] * 3 + k as i64 * x as i64
        }
        for (x, k) in table.into_iter().zip(n as i64..2) {
            codes[6] = codes[6] * 3 + k * x as i64
        }
        for i in (0..=u64::MAX).rev().step_by(1 << 62) {
            codes[7] = codes[7] * 3 + (i % 1009) as i64
        }
        // The loop goes over a copy, and the counter does not steer it.
        let mut own = [[1, 2], [3, 4]];
        for [a, mut b] in own {
            own[1][0] += 10;
            b *= 2;
            codes[8] = codes[8] * 7 + a + b + own[1][0];
        }
        codes
    });
}

fn evaluation_order<M: MemSpace>(space: &M) {
    same_as_rust!(space, 0..4usize, |n: usize| {
        let mut x = n;
        let sum = x + {
            x += 10;
            x
        } * {
            x *= 2;
            x
        };
        let tuple = (
            x,
            {
                x += 1;
                x
            },
            x,
        );
        let most = x.max({
            x = 3;
            5
        });
        x += {
            x = 100;
            1
        };
        let (mut a, mut k) = ([1, 2, 3, 4], 0);
        a[{
            k += 1;
            k
        }] = {
            k += 1;
            k * 10
        };
        (a[0], [a[1], _], x) = (a[1], [a[0], 9], x + a[n]);
        [sum, tuple.0, tuple.1, tuple.2, most, x, a[0], a[1], a[3]]
    });
}

#[portable]
fn rotate(a: &mut i32, rest: &mut (i32, [i32; 2]), by: &i32) {
    let (b, [c, _]) = rest;
    (*a, *b, *c) = (*b + by, *c, *a);
}

fn references<M: MemSpace>(space: &M) {
    same_as_rust!(space, 0..3, |x: i32| {
        let (mut a, mut rest) = (x, (10, [20, 30]));
        rotate(&mut a, &mut rest, &5);
        let chosen = if x == 1 { &mut a } else { &mut rest.1[1] };
        *chosen += 100;
        let mut seen = &rest.0;
        let before = *seen;
        seen = &a;
        [*seen + before, &rest.1[0] * 2, rest.1[1]]
    });
}

fn assertions<M: MemSpace>(space: &M) {
    let limit = 8;
    same_as_rust!(space, 0..12, |x: i32| {
        assert!(x != 1);
        assert!(x < 11, "{x} is past {limit:>3}, by {} or {more}", x - limit, more = 2);
        assert_eq!([x / 2 == 1, true], [false, true]);
        assert_ne!(x, 4, "four");
        debug_assert!(x != 5);
        let y = match x {
            6 => panic!("six"),
            7 => unreachable!(),
            8 => todo!(),
            _ => [1, 2, 3, 4, 5, 6, 7, 8, 9, 10][x as usize],
        };
        x + y
    });
}

/// A hundred copies of the code would take many seconds to compile.
#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs NVRTC"]
fn offline_a_loop_stays_a_loop() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use stridekit::algorithm::stand_in::{self, LoopLaunch, StandIn};

    struct CodeBytes(AtomicUsize);

    // SAFETY: it runs no kernel.
    unsafe impl StandIn for CodeBytes {
        fn launch(&self, launch: &LoopLaunch) -> Result<()> {
            launch.cubin(90).map(|code| self.0.store(code.len(), Relaxed))
        }

        fn runs_kernels(&self) -> bool {
            false
        }
    }
    let (x, bytes) = (flat(&[0.5f64], &stridekit::Host), CodeBytes(AtomicUsize::new(0)));
    macro_rules! bytes_for {
        ($steps:expr) => {{
            let body = body!(|x: f64| {
                let mut y = x;
                for _ in 0..$steps {
                    y = y.sin() - (y * y - x) / (2.0 * y);
                }
                y
            });
            stand_in::with(&bytes, || transform(&mut x.clone(), &x, body)).unwrap();
            bytes.0.load(Relaxed)
        }};
    }
    let (one, captured) = (bytes_for!(1), 100);
    assert!(bytes_for!(100) < 2 * one && bytes_for!(captured) < 2 * one);
}
