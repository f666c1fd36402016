//! Working with the ndarray crate.

mod copies;
mod views;

use ndarray::{Dim, Dimension, IxDyn};

pub use self::copies::{assign, to_standard_layout};
use crate::Rank;

/// ndarray's type for a [`Rank`]: `Ix0` to `Ix6`, and `IxDyn` beyond.
pub trait NdarrayRank {
    /// The dimension type.
    type Dim: Dimension;
}

/// The dimension types whose arrays can be views of rank `R`: `Ix2` for rank 2, and so on. `IxDyn`
/// suits every rank, and is checked at run time.
#[diagnostic::on_unimplemented(
    message = "an array of dimension `{Self}` cannot be a view of rank {R}",
    note = "to check the rank at run time, as generic code must, call `into_dyn` on the array first"
)]
pub trait DimensionOfRank<const R: usize>: Dimension {}

impl<const R: usize> DimensionOfRank<R> for IxDyn {}
impl<const R: usize> DimensionOfRank<R> for Dim<[usize; R]> where Self: Dimension {}

macro_rules! ranks {
    ($($fixed:literal)*; $($dynamic:literal)*) => {
        $(impl NdarrayRank for Rank<$fixed> { type Dim = Dim<[usize; $fixed]>; })*
        $(impl NdarrayRank for Rank<$dynamic> { type Dim = IxDyn; })*
    };
}
ranks!(0 1 2 3 4 5 6; 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
