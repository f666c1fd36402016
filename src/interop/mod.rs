//! Doors to other crates and formats.

mod blas;
#[cfg(feature = "cuda")]
mod cudarc;
#[cfg(feature = "dlpack")]
mod dlpack;
mod ndarray;
#[cfg(feature = "npy")]
mod npy;

#[cfg(feature = "dlpack")]
pub use self::dlpack::DlpackElement;
#[cfg(feature = "npy")]
pub use self::npy::NpyElement;
pub use self::{
    blas::{BlasMatrix, BlasVector},
    ndarray::{DimensionOfRank, NdarrayRank, assign, to_standard_layout},
};
