//! Doors to other crates and formats.

#[cfg(feature = "cuda")]
mod cudarc;
