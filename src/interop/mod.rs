//! Doors to other crates and formats.

mod blas;
#[cfg(feature = "cuda")]
mod cudarc;
#[cfg(feature = "dlpack")]
mod dlpack;
mod ndarray;
#[cfg(feature = "npy")]
pub mod npy;

#[cfg(feature = "dlpack")]
pub use self::dlpack::DlpackElement;
pub use self::{
    blas::{BlasMatrix, BlasVector},
    ndarray::{DimensionOfRank, NdarrayRank, assign, to_standard_layout},
};
