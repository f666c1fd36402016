//! Cutting a copy into *chunks*: smaller plans that each fit a staging buffer or one GPU launch.
//!
//! A chunk is a tile of the plan, so it keeps long runs on both sides. Chunks are of similar size:
//! a flat copy of 10 MiB with a limit of 4 MiB makes three of about 3.3 MiB.

use super::{Axis, Offsets, PerAxis, Plan, Side, Tile};

/// Where an axis is long enough, it is cut at multiples of this many bytes, so that later chunks
/// are aligned as the first is.
const ALIGNMENT: usize = 256;

/// Smaller plans that together copy each byte of a plan once.
pub(crate) struct Chunks {
    /// The plan with its block as a first axis of bytes, so that long blocks can be cut too.
    unfolded: Plan,
    /// The extents of a full chunk, along each axis of `unfolded`.
    extents: PerAxis<usize>,
    /// The axes along which chunks repeat. Their extents count chunks.
    grid: PerAxis<Axis>,
    /// Indices into `grid`, fastest first. Chunks are numbered in the memory order of the long
    /// side.
    order: PerAxis<usize>,
}

impl Chunks {
    /// Chunks of at most `max_bytes`, with runs as long as can be on the `long` side and of about
    /// `other_run` bytes, a small fraction of `max_bytes`, on the other.
    pub fn new(plan: &Plan, long: Side, other_run: usize, max_bytes: usize) -> Chunks {
        let mut unfolded = plan.clone();
        if plan.cast.is_none() {
            unfolded.block = 1;
            unfolded.axes.insert(0, Axis { extent: plan.block, src: 1, dst: 1 });
        }
        let other = if long == Side::Src { Side::Dst } else { Side::Src };
        let (mut run, max_bytes) = (max_bytes, max_bytes.max(unfolded.block));
        // `grow` only comes near the size asked for, so ask for less until the tile fits.
        let (extents, grid) = loop {
            let mut tile = Tile::new(&unfolded);
            if plan.bytes() <= max_bytes {
                tile.extents = unfolded.axes.iter().map(|axis| axis.extent).collect();
            }
            tile.grow(other, other_run.min(run), ALIGNMENT);
            tile.grow(long, run, ALIGNMENT);
            if tile.bytes() <= max_bytes {
                break (tile.extents.clone(), tile.grid());
            }
            run = if tile.bytes() / 4 > max_bytes { run / 2 } else { run * 7 / 8 };
        };
        Chunks { order: unfolded.order(long), unfolded, extents, grid }
    }

    pub fn len(&self) -> usize {
        self.grid.iter().map(|axis| axis.extent).product()
    }

    /// The plan of chunk `index`. Its offsets count from the same pointers as the whole plan's.
    pub fn get(&self, mut index: usize) -> Plan {
        let (mut origin, mut axes): (Offsets, _) =
            (self.unfolded.origin, self.unfolded.axes.clone());
        for &axis in &self.order {
            let position = index % self.grid[axis].extent;
            index /= self.grid[axis].extent;
            origin += self.grid[axis].at(position);
            axes[axis].extent =
                self.extents[axis].min(axes[axis].extent - position * self.extents[axis]);
        }
        self.unfolded.over(origin, axes)
    }
}
