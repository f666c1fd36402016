//! The order in which a reduction's tiles are combined.

use std::sync::Mutex;

use crate::{
    Result,
    algorithm::host::tiles::{Stage, Tiling},
    body::Value,
    runtime::{sync::lock, threads},
};

pub(super) const MAX_STEPS: usize = 128;
const WANTED_RUNS: usize = 256;

/// The order in which a reduction's tiles meet, apart from its types of source and operation.
pub(super) struct Schedule<'a, T> {
    pub tiling: &'a Tiling<'a>,
    /// How many tiles lie along the reduced axes.
    pub steps: usize,
    /// From a place along the kept axes, and one along the reduced ones.
    pub tile_number: &'a (dyn Fn(usize, usize) -> usize + Sync),
    /// Fills an empty vector with the totals of the stage's tile.
    pub totals_of: &'a (dyn Fn(&Stage, &mut Vec<T>) + Sync),
    pub merge: &'a (dyn Fn(&mut [T], &[T]) + Sync),
    /// Takes the last totals of the outputs that the stage's tile touches.
    pub finish: &'a (dyn Fn(&Stage, &[T]) + Sync),
}

impl<T: Value> Schedule<'_, T> {
    pub fn run(&self, threads: usize) -> Result<()> {
        let &Schedule { tiling, steps, tile_number, totals_of, merge, finish } = self;
        let (kept_tiles, run) =
            (tiling.len() / steps, (tiling.len() / WANTED_RUNS).clamp(1, MAX_STEPS));
        let runs = steps.div_ceil(run);
        let waiting = if runs > 1 { kept_tiles * runs } else { 0 };
        let partials: Vec<Mutex<Vec<T>>> = (0..waiting).map(|_| Mutex::default()).collect();
        threads::share_loop(kept_tiles * runs, threads, &|claims| {
            let (mut stage, mut totals, mut later) = (Stage::new(tiling), Vec::new(), Vec::new());
            for item in claims {
                let (kept, first) = (item % kept_tiles, item / kept_tiles * run);
                totals.clear();
                for step in first..steps.min(first + run) {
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
