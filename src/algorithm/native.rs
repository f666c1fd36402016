//! Small functions of the crate's own, such as the addition in `sum`, that are written by hand for
//! both the host and a GPU. A `body!` cannot serve for these, since they call what the macro cannot
//! translate, or work on a type that is only known to be a `Value`.

use crate::body::{Function, Program, Proof};

/// A function that is written twice. The two forms must agree.
pub(super) struct Native<H, C> {
    /// Takes the tuple of arguments.
    host: H,
    /// Takes the C++ for each argument, and gives the C++ for the result. That may call the
    /// functions of `kernels/body/operators.cuh`.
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
