//! Combining a run of items on one thread, both quickly and accurately.

use crate::body::{LANES, Lanes, Value};

/// The most items that one lane takes in a row, which bounds the rounding error.
const MAX_LAPS: usize = 128;
/// Larger items would not stay in registers anyway.
const LARGEST_IN_LANES: usize = 256;

/// Combines items `0..len`, of which there is at least one. `op` must be commutative.
///
/// Item `k` goes to lane `k % LANES`. The lanes do not depend on each other, so the processor works on
/// all at once, and at the end they are combined in halves.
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

#[inline(always)]
fn halve<T: Value, const HALF: usize>(lanes: &mut T::Lanes, op: &impl Fn(T, T) -> T) {
    const { assert!(LANES == 16, "`fold` halves four times") };
    for lane in 0..HALF {
        lanes.set(lane, op(lanes.get(lane), lanes.get(lane + HALF)));
    }
}
