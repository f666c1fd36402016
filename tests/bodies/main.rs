//! What a body may hold. Each piece of code runs as plain Rust and as a `body!`, on the host, on
//! the emulator and on a GPU, and the results must have the same bits.
//!
//! `on_host_emulator_and_gpu!` makes those three tests of each function that is generic over a
//! space. The emulator compiles the loop's CUDA C++ with g++ and runs it on the CPU. Its tests need
//! NVRTC too, and run with `-- --ignored offline_`.

#[macro_use]
extern crate support;

mod atomics;
mod captures;
mod control;
mod failures;
mod functions;
mod nested;
mod numbers;
mod scatter;

use std::{
    cell::Cell,
    fmt::Debug,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use stridekit::{
    Element, Error, LayoutRight, MemSpace, Result, View,
    algorithm::{parallel_for, parallel_sum, transform},
    body, portable,
};
use support::{Flat, elements, holding};

/// A view of rank 1 in `space` that holds `values`.
fn flat<T: Element, M: MemSpace>(values: &[T], space: &M) -> Flat<T, M> {
    holding([values.len()], values.iter().copied(), space)
}

/// Runs `work`. If a body fails in it, returns the message: that of the panic on the host, which is
/// not printed, or that of the error from a GPU. Any other error fails the test.
fn failure<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, String> {
    thread_local!(static IS_EXPECTED: Cell<bool> = const { Cell::new(false) });
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let loud = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_EXPECTED.get() {
                loud(info)
            }
        }));
    });
    IS_EXPECTED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_EXPECTED.set(false);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error @ Error::BodyFailed { .. })) => Err(error.to_string()),
        Ok(Err(other)) => panic!("{other}"),
        Err(payload) => {
            let message = payload.downcast_ref::<String>().cloned();
            let message =
                message.or(payload.downcast_ref::<&str>().map(|text| text.to_string())).unwrap();
            // The emulator panics too if the C++ does not compile, which must not pass for a failed
            // check.
            assert!(
                !message.contains("does not compile") && !message.contains("loop.cpp"),
                "{message}"
            );
            Err(message)
        }
    }
}

/// Checks that `in_space` gives what `plain` does for each input, or fails where that panics.
#[track_caller]
fn check_same<T: Element + Debug, U: Element + Debug, M: MemSpace>(
    space: &M,
    inputs: impl IntoIterator<Item = T>,
    plain: impl Fn(T) -> U,
    in_space: impl Fn(&mut Flat<U, M>, &Flat<T, M>) -> Result<()>,
) {
    let run = |inputs: &[T]| {
        let mut out = Flat::zeros_in([inputs.len()], space)?;
        in_space(&mut out, &flat(inputs, space)).and_then(|()| out.to_vec())
    };
    let (mut good, mut expected, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match failure(|| Ok(plain(input))) {
            Ok(result) => (good.push(input), expected.push(result)).0,
            Err(_) => bad.push(input),
        }
    }
    assert!(!good.is_empty());
    for ((input, found), expected) in good.iter().zip(run(&good).unwrap()).zip(expected) {
        let is_same = bytemuck::bytes_of(&found) == bytemuck::bytes_of(&expected);
        assert!(is_same, "for {input:?}: found {found:?}, expected {expected:?}");
    }
    // A failure ends a whole loop, so each bad input needs a loop of its own. At most 200 are
    // tried.
    for input in bad.iter().step_by(bad.len() / 200 + 1) {
        assert!(failure(|| run(&[*input])).is_err(), "{input:?} does not fail");
    }
}

/// Runs a closure on each input, both as it is and as a `body!`, and compares them by
/// [`check_same`].
macro_rules! same_as_rust {
    ($space:expr, $inputs:expr, $($closure:tt)*) => {
        check_same($space, $inputs, $($closure)*, |out, inputs| transform(out, inputs, body!($($closure)*)))
    };
}
use same_as_rust;
