//! The macros `body!` and `#[portable]`. Use them through the `stridekit` crate.
