//! Combining the items of one row on one thread, both quickly and accurately.
//!
//! With one accumulator, each addition would wait for the one before, and the compiler may not
//! reorder floats to avoid that. So there are 16 accumulators, called *lanes*, which fit vector
//! registers. For 35 items:
//!
//! ```text
//! lane      0   1  ..  15
//! lap 0     0   1  ..  15     these items set the lanes
//! lap 1    16  17  ..  31     these are combined into them
//! ```
//!
//! The lanes are then halved, from 16 to 8, 4, 2 and 1, and items 32 to 34 follow one by one.

use crate::body::{LANES, Lanes, Value};

/// The most items that one lane takes before the lanes are combined and start afresh. The rounding
/// error of a float sum grows with this, and the time spent on halving shrinks.
const MAX_LAPS: usize = 128;
/// Items of more bytes than this are combined one by one, since their lanes would not stay in
/// registers.
const LARGEST_IN_LANES: usize = 256;

/// Combines `item(k)` for each `k` in `0..len`, which must not be empty. Each is asked for once.
/// `op` must be commutative.
#[inline(always)]
pub(super) fn fold<T: Value>(len: usize, item: impl Fn(usize) -> T, op: impl Fn(T, T) -> T) -> T {
    let (mut total, mut done) = (None, 0);
    while const { size_of::<T>() <= LARGEST_IN_LANES } && len - done >= LANES {
        let end = done + LANES * ((len - done) / LANES).min(MAX_LAPS);
        let mut lanes = T::Lanes::splat(T::blank());
        for lane in 0..LANES {
            lanes.set(lane, item(done + lane));
        }
        done += LANES;
        while done < end {
            // In a debug build this is much faster than `for`.
            let mut lane = 0;
            while lane < LANES {
                lanes.set(lane, op(lanes.get(lane), item(done + lane)));
                lane += 1;
            }
            done += LANES;
        }
        // Written out, so that the lanes stay in registers.
        halve::<T, { LANES / 2 }>(&mut lanes, &op);
        halve::<T, { LANES / 4 }>(&mut lanes, &op);
        halve::<T, { LANES / 8 }>(&mut lanes, &op);
        halve::<T, { LANES / 16 }>(&mut lanes, &op);
        total = Some(match total {
            Some(total) => op(total, lanes.get(0)),
            None => lanes.get(0),
        });
    }
    let mut total = match total {
        Some(total) => total,
        None => {
            done = 1;
            item(0)
        }
    };
    for rest in done..len {
        total = op(total, item(rest));
    }
    total
}

/// Combines the second `HALF` lanes into the first.
#[inline(always)]
fn halve<T: Value, const HALF: usize>(lanes: &mut T::Lanes, op: &impl Fn(T, T) -> T) {
    const { assert!(LANES == 16, "`fold` halves four times") };
    for lane in 0..HALF {
        lanes.set(lane, op(lanes.get(lane), lanes.get(lane + HALF)));
    }
}
