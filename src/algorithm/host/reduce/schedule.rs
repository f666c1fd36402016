//! The order in which the totals of a reduction's tiles are combined, and their sharing between
//! threads.
//!
//! The tiles form a grid. One direction runs along the *kept* axes, which the outputs have, and the
//! other takes *steps* along the reduced axes. A whole reduction keeps no axis, so its grid is one
//! line. Each tile gives one total for each output that it touches.
//!
//! One thread takes a *run* of consecutive steps, and merges their totals one after another. If
//! there are several runs, a second pass merges those in pairs. With 10 steps in runs of 2:
//!
//! ```text
//! steps     0 1   2 3   4 5   6 7   8 9
//! runs       a     b     c     d     e       on any threads
//! pairs     a+d   b+e    c
//!           (a+d)+c   b+e
//!           ((a+d)+c)+(b+e)
//! ```
//!
//! Nothing in this depends on which thread does what, or on how many there are.

use std::sync::Mutex;

use crate::{
    Result,
    algorithm::host::tiles::{Stage, Tiling},
    body::Value,
    runtime::{sync::lock, threads},
};

/// The most totals that are merged one after another. The rounding error of a float sum grows with
/// this.
pub(super) const MAX_STEPS: usize = 128;
/// Runs are longer than one tile only while there are still this many to share out. Longer runs
/// leave fewer totals to keep for the second pass.
const WANTED_RUNS: usize = 256;

/// One reduction's tiles, with closures in place of its source and operation. So this code is
/// compiled once for each type of total.
pub(super) struct Schedule<'a, T> {
    pub tiling: &'a Tiling<'a>,
    /// How many tiles lie along the reduced axes.
    pub steps: usize,
    /// The number of a tile in `tiling`, from its place along the kept axes and its step.
    pub tile_number: &'a (dyn Fn(usize, usize) -> usize + Sync),
    /// Fills an empty vector with the totals of the stage's tile.
    pub totals_of: &'a (dyn Fn(&Stage, &mut Vec<T>) + Sync),
    /// Combines each total in the first slice with the one at the same place in the second.
    pub merge: &'a (dyn Fn(&mut [T], &[T]) + Sync),
    /// Takes the complete totals of the outputs that the stage's tile touches.
    pub finish: &'a (dyn Fn(&Stage, &[T]) + Sync),
}

impl<T: Value> Schedule<'_, T> {
    /// Reduces all tiles on up to so many threads, and calls `finish` once for each place along the
    /// kept axes.
    pub fn run(&self, threads: usize) -> Result<()> {
        let &Schedule { tiling, steps, tile_number, totals_of, merge, finish } = self;
        let kept_tiles = tiling.len() / steps;
        let run_len = (tiling.len() / WANTED_RUNS).clamp(1, MAX_STEPS);
        let runs = steps.div_ceil(run_len);
        // With one run, its totals are complete and go straight to `finish`.
        let waiting = if runs > 1 { kept_tiles * runs } else { 0 };
        let partials: Vec<Mutex<Vec<T>>> = (0..waiting).map(|_| Mutex::default()).collect();
        threads::share_loop(kept_tiles * runs, threads, &|claims| {
            let (mut stage, mut totals, mut later) = (Stage::new(tiling), Vec::new(), Vec::new());
            for item in claims {
                let (kept, first) = (item % kept_tiles, item / kept_tiles * run_len);
                totals.clear();
                for step in first..steps.min(first + run_len) {
                    stage.enter(tile_number(kept, step))?;
                    if step == first {
                        totals_of(&stage, &mut totals);
                    } else {
                        later.clear();
                        totals_of(&stage, &mut later);
                        merge(&mut totals, &later);
                    }
                }
                match partials.get(item) {
                    Some(partial) => lock(partial).extend(&totals),
                    None => finish(&stage, &totals),
                }
            }
            Ok(())
        })?;
        if runs == 1 {
            return Ok(());
        }
        threads::share_loop(kept_tiles, threads, &|claims| {
            let mut stage = Stage::new(tiling);
            for kept in claims {
                let partial = |run: usize| lock(&partials[run * kept_tiles + kept]);
                let mut left = runs;
                while left > 1 {
                    let half = left.div_ceil(2);
                    (half..left)
                        .for_each(|upper| merge(&mut partial(upper - half), &partial(upper)));
                    left = half;
                }
                stage.move_to(tile_number(kept, 0));
                finish(&stage, &partial(0));
            }
            Ok(())
        })
    }
}
