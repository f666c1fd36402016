//! How a loop takes its code, which may be a `body!` or, on the host, a plain closure.
//!
//! Both are closures, so that the compiler infers their parameters. They differ in what they
//! return: a plain closure returns its result, and a `body!` returns a `Lazy` (`lazy.rs`). The
//! traits here turn either into a [`Function`], which is all that `algorithm/` deals with:
//!
//! ```text
//! the user writes        it returns (Outcome)    `Body::ready` gives (Function)
//! |x| 2.0 * x            f64                     Closure
//! body!(|x| 2.0 * x)     Lazy                    ReadyBody
//! ```
//!
//! [`Body`] is the bound in the public signatures. It also checks, by [`Reach`] and [`Suits`], that
//! the code can run in the loop's space.

use super::{LoopPlan, ON_HOST, Packer, Program, Proof, Value, definition::Definition};
use crate::{Host, HostSpace, MemSpace, Result};

/// A body or a closure as a loop holds it. `A` is the tuple of its parameters.
pub trait Function<A>: Sync {
    type Value;
    /// Where it can run: `ON_HOST`, `ON_DEVICE`, or 0 for anywhere.
    const PLACES: u8;
    /// Whether it has a C++ form. `describe` and `pack` are only for such a function.
    const IS_PORTABLE: bool;

    /// Fails if the loop must not run it, which is so for a `body!` inside another closure.
    #[inline(always)]
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Runs the code once, on the host.
    ///
    /// # Safety
    ///
    /// - If the function assigns to views, its first argument is an index that no other call gets
    ///   while this one runs.
    /// - Unless `proof` is [`Proof::NONE`], that index lies within the ranges of a [`LoopPlan`] that
    ///   this function has filled in. `proof` says that the indices are proved only if that plan
    ///   does. Any private copies in it are of that plan's views, and no other thread is using
    ///   them.
    unsafe fn call(&self, arguments: A, proof: &Proof) -> Self::Value;

    /// Tells `plan` what the code needs. Call it only if the first argument will be an index within
    /// the plan's ranges.
    #[inline(always)]
    fn plan(&self, _: &mut LoopPlan) {}

    /// Whether one call may take long, if that is known.
    #[inline(always)]
    fn is_heavy(&self) -> Option<bool> {
        None
    }

    /// Its file and line.
    #[inline(always)]
    fn location(&self) -> Option<(&'static str, u32)> {
        None
    }

    /// Adds the function to `program`, and returns the C++ that calls it with these `arguments`.
    /// With `is_proved`, the C++ leaves out the checks that the plan has proved.
    fn describe(&self, program: &mut Program, arguments: &[&str], is_proved: bool) -> String;

    /// Packs the captures for one launch. They must match what `describe` has declared by
    /// [`Program::packed`].
    fn pack<'a>(&'a self, _: &mut Packer<'a>) {}
}

/// A plain closure.
#[derive(Clone, Copy)]
pub struct Closure<F>(pub(crate) F);

impl<A, F: Call<A> + Sync> Function<A> for Closure<F> {
    type Value = F::Output;
    const PLACES: u8 = ON_HOST;
    const IS_PORTABLE: bool = false;

    #[inline(always)]
    unsafe fn call(&self, arguments: A, _: &Proof) -> F::Output {
        self.0.call(arguments)
    }

    fn describe(&self, _: &mut Program, _: &[&str], _: bool) -> String {
        unreachable!("a plain closure runs only on the host")
    }
}

/// `Fn`, with the parameters as a tuple.
pub trait Call<A> {
    type Output;

    fn call(&self, arguments: A) -> Self::Output;
}

/// The tuple of a `body!`'s parameters.
pub trait Parameters: Value {
    /// The C++ type of each.
    fn names(program: &mut Program) -> Vec<String>;
    /// Adds each to the parameters of a C++ function.
    fn declare(definition: &mut Definition);
}

/// Implemented by what the closure `F` returns, to choose how `F` becomes a [`Function`]. A plain
/// closure's result is `Copy` and a `Lazy` is not, so the two `impl`s do not overlap.
pub trait Outcome<F, A> {
    type Value;
    type Reach: Reach;
    type Ready: Function<A, Value = Self::Value>;

    fn ready(body: F) -> Self::Ready;
}

impl<F: Call<A, Output = T> + Sync, A, T: Copy> Outcome<F, A> for T {
    type Value = T;
    type Reach = PlainClosure;
    type Ready = Closure<F>;

    #[inline(always)]
    fn ready(body: F) -> Closure<F> {
        Closure(body)
    }
}

/// A type that says in which space a body's views lie, and the most that the body does to them.
/// `lazy.rs` has those of a `body!`.
pub trait Reach {
    /// Where it runs, if nothing else decides that.
    type Space: MemSpace;
}

/// A body with this reach can join a loop in space `M`.
pub trait Suits<M> {}

/// In place of a space in [`Body`]: the views that the body captures say where the loop runs, and
/// it may assign to them.
pub struct AnySpace;

/// The reach of a plain closure, which can run only on the host.
pub struct PlainClosure;

impl Reach for PlainClosure {
    type Space = Host;
}

impl<M: MemSpace + RunsPlainClosures> Suits<M> for PlainClosure {}
impl Suits<AnySpace> for PlainClosure {}

/// The host's spaces, under a name that can carry this message.
#[diagnostic::on_unimplemented(
    message = "a plain closure runs only on the host, and this loop is in `{Self}`",
    note = "wrap the closure in `stridekit::body!`, as in `body!(|x| 2.0 * x)`"
)]
pub trait RunsPlainClosures {}

#[diagnostic::do_not_recommend]
impl<M: HostSpace> RunsPlainClosures for M {}

macro_rules! bodies {
    ($($(#[$doc:meta])* $body:ident($($name:ident $field:tt),*))*) => {$(
        $(#[$doc])*
        pub trait $body<$($name,)* M = AnySpace>: Fn($($name),*) -> <Self as $body<$($name,)* M>>::Outcome {
            /// What the code returns.
            type Value;
            /// The space of the views that it indexes, or else `Host`.
            type Space: MemSpace;
            #[doc(hidden)]
            type Outcome;
            #[doc(hidden)]
            type Ready: Function<($($name,)*), Value = Self::Value>;

            #[doc(hidden)]
            fn ready(self) -> Self::Ready;
        }

        impl<$($name,)* M, F, O> $body<$($name,)* M> for F
        where
            F: Fn($($name),*) -> O,
            O: Outcome<F, ($($name,)*), Reach: Suits<M>>,
        {
            type Value = O::Value;
            type Space = <O::Reach as Reach>::Space;
            type Outcome = O;
            type Ready = O::Ready;

            #[inline(always)]
            fn ready(self) -> O::Ready {
                O::ready(self)
            }
        }

        impl<$($name,)* F: Fn($($name),*) -> O, O> Call<($($name,)*)> for F {
            type Output = O;

            #[inline(always)]
            fn call(&self, arguments: ($($name,)*)) -> O {
                self($(arguments.$field),*)
            }
        }

        impl<$($name: Value),*> Parameters for ($($name,)*) {
            fn names(program: &mut Program) -> Vec<String> {
                vec![$($name::name(program)),*]
            }

            fn declare(definition: &mut Definition) {
                $(definition.parameter::<$name>();)*
            }
        }
    )*};
}

bodies! {
    /// The code of a loop in space `M`, with one parameter: a [`body!`](crate::body), or on the
    /// host any closure.
    ///
    /// Name it to write a function that takes a body:
    ///
    /// ```
    /// use stridekit::algorithm::{Body, sum, zip};
    /// use stridekit::{LayoutRight, MemSpace, Result, View, body};
    ///
    /// fn mean<M: MemSpace>(
    ///     x: &View<f64, 1, LayoutRight, M>,
    ///     f: impl Body<f64, M, Value = f64>,
    /// ) -> Result<f64> {
    ///     Ok(sum(zip(x).map(f))? / x.len() as f64)
    /// }
    /// let x = View::from_fn([3], |[i]| i as f64)?;
    /// assert_eq!(mean(&x, body!(|x| 3.0 * x * x))?, 5.0);
    /// # Ok::<(), stridekit::Error>(())
    /// ```
    Body(A 0)
    /// A [`Body`] with two parameters.
    Body2(A 0, B 1)
    /// A [`Body`] with three parameters.
    Body3(A 0, B 1, C 2)
}
