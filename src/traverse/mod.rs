//! Going through the indices of a box, for copies and loops alike. Nothing here touches memory.
//!
//! A *box* is all indices below some extents. An axis is *faster* than another if it belongs
//! further inside a nest of loops, usually because its stride is smaller.
//!
//! | File | Job |
//! | --- | --- |
//! | `axes` | [`sort_and_merge`] reduces a box to the fewest axes, fastest first |
//! | `tile` | [`grow_tile`] shapes *tiles*: smaller boxes that fit a cache, or one thread's turn |
//! | `step` | [`advance`] steps from one index to the next, and [`unravel`] jumps to any of them |
//! | `indices` | Loops and iterators over indices of the form `[usize; R]` |

mod axes;
mod indices;
mod step;
mod tile;

pub(crate) use self::{
    axes::{PerAxis, continues, sort_and_merge},
    indices::{Indices, for_each_index, index_at, iterates_over_indices},
    step::{advance, unravel},
    tile::grow_tile,
};
