//! Going through the indices of a box, for copies and loops alike. Nothing here knows of memory.
//!
//! Take a row-major view of extents `[4, 5, 6]`, whose strides are `[30, 6, 1]`:
//!
//! 1. [`sort_and_merge`] puts its axes from fastest to slowest, and finds that each continues the
//!    one before. What is left is one axis of 120 elements.
//! 2. [`grow_tile`] cuts a box into *tiles*: smaller boxes that fit a cache, or a thread's turn.
//! 3. [`advance`] steps from one index to the next, and [`unravel`] jumps to any of them.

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
