//! Loops over views that run in any space.
