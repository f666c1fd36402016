//! What a body may hold. Each piece of code runs as plain Rust and as a `body!`, on the host, on the
//! emulator and on a GPU, and the results must have the same bits.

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

fn flat<T: Element, M: MemSpace>(values: &[T], space: &M) -> Flat<T, M> {
    holding([values.len()], values.iter().copied(), space)
}

/// The message of a panic, or of the error from a GPU that stands for one.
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
    for input in bad.iter().step_by(bad.len() / 200 + 1) {
        assert!(failure(|| run(&[*input])).is_err(), "{input:?} does not fail");
    }
}

/// Runs a closure both as it is and as a `body!`.
macro_rules! same_as_rust {
    ($space:expr, $inputs:expr, $($closure:tt)*) => {
        check_same($space, $inputs, $($closure)*, |out, inputs| transform(out, inputs, body!($($closure)*)))
    };
}
use same_as_rust;
