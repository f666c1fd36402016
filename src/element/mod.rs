//! What a view can hold, and what the crate knows of number types.

pub(crate) mod atomic;
mod cast;
mod number;
pub(crate) mod vectors;

use bytemuck::{NoUninit, Zeroable};

#[cfg(feature = "cuda")]
pub(crate) use self::number::Family;
pub use self::{
    atomic::AtomicAdd,
    cast::{ConvertFrom, Number},
};
pub(crate) use self::{cast::convert, number::NumberType};

/// A type that views can hold: plain bytes, with no padding, for which all zeros is a value.
///
/// Integers, floats, `bool`, `half`'s and `num-complex`'s types and arrays of numbers qualify. So
/// does your own struct, once it derives [`bytemuck`]'s traits:
///
/// ```
/// use stridekit::View;
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     mass: f64,
/// }
///
/// let particles = View::<Particle, 1>::zeros([1000])?;
/// assert_eq!(particles[[7]].mass, 0.0);
/// # Ok::<(), stridekit::Error>(())
/// ```
pub trait Element: NoUninit + Zeroable + Send + Sync {}

impl<T: NoUninit + Zeroable + Send + Sync> Element for T {}
