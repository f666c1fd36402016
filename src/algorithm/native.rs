//! The crate's own small functions, for where a `body!` cannot serve.

use crate::body::{Function, Program, Proof};

/// A function that is written twice: for the host, and as C++ that calls `operators.cuh`.
pub(super) struct Native<H, C> {
    host: H,
    cuda: C,
}

impl<H, C: Fn(&mut Program, &[&str]) -> String> Native<H, C> {
    #[inline(always)]
    pub fn new(host: H, cuda: C) -> Self {
        Native { host, cuda }
    }
}

impl<A, T, H: Fn(A) -> T + Sync, C: Fn(&mut Program, &[&str]) -> String + Sync> Function<A>
    for Native<H, C>
{
    type Value = T;
    const PLACES: u8 = 0;
    const IS_PORTABLE: bool = true;

    #[inline(always)]
    unsafe fn call(&self, arguments: A, _: &Proof) -> T {
        (self.host)(arguments)
    }

    fn describe(&self, program: &mut Program, arguments: &[&str], _: bool) -> String {
        (self.cuda)(program, arguments)
    }
}
