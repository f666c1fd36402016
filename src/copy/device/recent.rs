//! Remembers the tilings that `model.rs` has chosen lately, since each choice means running its
//! network on up to 192 candidates.
//!
//! A choice depends on the plan's shape, on the GPU's limits and on the low bits of the two
//! addresses. So a transpose that comes again, even between other views of the same shape, needs
//! only its new addresses written into the launch. Each thread has its own list, which needs no
//! lock.

use std::cell::RefCell;

use super::{
    job::{CopyJob, CopyLaunch},
    model,
    params::TilesPlan,
};
use crate::{copy::plan::Plan, runtime::cuda::Limits};

/// How many choices each thread remembers. A program that cycles through more shapes than this asks
/// the model every time, and a longer list would take longer to search.
const REMEMBERED: usize = 64;
/// Only the remainder of an address by this many bytes can change how a copy is tiled.
const PHASES: usize = 128;

/// A choice of the model's, with all that it depended on.
struct Remembered {
    plan: Plan,
    /// The addresses of the destination and the source, modulo `PHASES`.
    phases: (usize, usize),
    limits: Limits,
    /// `None` if no tile fits.
    tiles: Option<CopyLaunch<TilesPlan>>,
}

/// The launch of the tile kernel, or `None` if the row kernel suits the job better.
pub(super) fn tile_launch(job: CopyJob) -> Option<CopyLaunch<TilesPlan>> {
    thread_local! {
        /// The most recently used first.
        #[expect(clippy::vec_box, reason = "entries are large and move on each use")]
        static RECENT: RefCell<Vec<Box<Remembered>>> = const { RefCell::new(Vec::new()) };
    }
    if !model::wants_tiles(job) {
        return None;
    }
    let choose = || model::choose(job).map(|(roles, tiling)| tiling.launch(job, &roles));
    let phases = (job.dst % PHASES, job.src % PHASES);
    let recall = |recent: &RefCell<Vec<Box<Remembered>>>| {
        let mut recent = recent.borrow_mut();
        let found = recent.iter().position(|old| {
            (old.phases, old.plan.block, old.plan.cast, &old.plan.axes, &old.limits)
                == (phases, job.plan.block, job.plan.cast, &job.plan.axes, job.limits)
        });
        let index = found.unwrap_or_else(|| {
            recent.truncate(REMEMBERED - 1);
            recent.push(Box::new(Remembered {
                plan: job.plan.clone(),
                phases,
                limits: *job.limits,
                tiles: choose(),
            }));
            recent.len() - 1
        });
        recent[..=index].rotate_right(1);
        recent[0].tiles
    };
    // The list is gone if this runs while the thread's locals are being destroyed.
    let mut tiles = RECENT.try_with(recall).unwrap_or_else(|_| choose())?;
    (tiles.params.dst, tiles.params.src) = (job.dst as u64, job.src as u64);
    Some(tiles)
}
