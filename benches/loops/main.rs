//! Times loops that scientific codes run.

fn main() {}
