//! What calling a `body!` returns: the code, not yet run, in the forms that a loop needs.

use std::{any::TypeId, cell::Cell, marker::PhantomData};

use super::{
    AnySpace, Function, Packer, Plan, Portable, Program, Value,
    function::{Call, Outcome, Parameters, Reach, Suits},
    plan::Proof,
    program::Definition,
    views::Lent,
};
use crate::{Error, Host, MemSpace, Result};

/// The reach of a body that indexes no view.
#[derive(Clone, Copy)]
pub struct Anywhere;

/// The reach of a body that reads views in space `M`, or changes them atomically.
pub struct Reads<M>(PhantomData<fn() -> M>);

/// The reach of a body that only adds to some view. A loop may then add without atomic operations, so
/// like [`Writes`], it lets only one loop at a time have the body.
pub struct Adds<M>(PhantomData<(Space<M>, Cell<()>)>);

/// The reach of a body that assigns to views in space `M`. The body holds it, and so can be neither
/// copied nor shared between threads: only one loop at a time can have it.
pub struct Writes<M>(PhantomData<(Space<M>, Cell<()>)>);

/// Names a space, and holds none.
type Space<M> = fn() -> M;

impl<M> Clone for Reads<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Reads<M> {}

macro_rules! reaches {
    ($($reach:ident)*) => {$(
        impl<M> $reach<M> {
            #[inline(always)]
            pub fn of(_: &impl Lent<Space = M>) -> Self {
                $reach(PhantomData)
            }
        }

        impl<M: MemSpace> Reach for $reach<M> {
            type Space = M;
        }

        impl<M> Suits<AnySpace> for $reach<M> {}
    )*};
}
reaches!(Reads Adds Writes);

impl Writes<Host> {
    /// For a body that indexes nothing but its scratch.
    pub fn on_host() -> Self {
        Writes(PhantomData)
    }
}

impl Reach for Anywhere {
    type Space = Host;
}

impl<M: MemSpace> Suits<M> for Anywhere {}
impl<M: MemSpace, Own: SameSide<M>> Suits<M> for Reads<Own> {}
impl<M: MemSpace, Own: SameSide<M>> Suits<M> for Adds<Own> {}
impl<M: MemSpace, Own: CannotWrite<M>> Suits<M> for Writes<Own> {}
impl Suits<AnySpace> for Anywhere {}

/// Nothing has this trait. It is there for its message.
#[diagnostic::on_unimplemented(
    message = "this body assigns to a view or has scratch, so only a loop over a range can run it",
    note = "use `parallel_for`, or return the value, or use `atomic_add` or `atomic_store`"
)]
pub trait CannotWrite<M> {}

/// Both spaces are the host's, or both are a device's.
#[diagnostic::on_unimplemented(
    message = "one loop cannot use views in both `{Self}` and `{Other}`",
    note = "`deep_copy` the views to one space first"
)]
pub trait SameSide<Other> {}

#[diagnostic::do_not_recommend]
impl<M: MemSpace, Other: MemSpace<Side = M::Side>> SameSide<Other> for M {}

#[inline(always)]
pub fn same_side<A: Lent, B: Lent<Space: SameSide<A::Space>>>(_: &A, _: &B) {}

/// Tells the type `F` of the closure that `body!` makes, before that closure exists.
///
/// Any closure can call a body and return what it gets, as `|_| body([0])` does. A loop takes the
/// body out of its closure and supplies the arguments itself, so it would skip whatever else that
/// closure does. With the fingerprint, it refuses all but the macro's own.
pub struct Identity<F>(PhantomData<F>);

/// The closure's type, and that of a reference to it.
#[derive(Clone, Copy)]
pub struct Fingerprint([TypeId; 2]);

impl<F> Identity<F> {
    #[inline(always)]
    pub fn new() -> (Self, Fingerprint) {
        (Identity(PhantomData), Fingerprint([typeid::of::<F>(), typeid::of::<&F>()]))
    }

    pub fn value(self) -> F {
        unreachable!()
    }
}

/// What the macro says about a body.
pub struct Header<Reach> {
    fingerprint: Fingerprint,
    facts: Facts,
    reach: PhantomData<Reach>,
}

#[derive(Clone, Copy)]
struct Facts {
    is_heavy: bool,
    location: (&'static str, u32),
}

impl<Reach> Header<Reach> {
    /// # Safety
    ///
    /// The header goes to [`lazy`] with three closures made from the same code. If the reach is not
    /// [`Writes`], that code assigns to no view. Otherwise, two calls with different indices touch no
    /// element that either writes. It leaves out only checks that its plan asks about.
    #[inline(always)]
    pub unsafe fn new(
        fingerprint: Fingerprint,
        _: &Reach,
        is_heavy: bool,
        file: &'static str,
        line: u32,
    ) -> Self {
        Header {
            fingerprint,
            facts: Facts { is_heavy, location: (file, line) },
            reach: PhantomData,
        }
    }
}

/// The result of calling a `body!`. Only the loops of this crate can run it.
#[must_use = "a `body!` runs only when a loop is given the body itself"]
pub struct Lazy<Reach, Code>(Header<Reach>, Code);

/// A body, ready to run with parameters `A` and result `T`.
pub struct Code<C, A, T, Run, Prove, Describe> {
    captures: C,
    run: Run,
    prove: Prove,
    describe: Describe,
    facts: Facts,
    /// Whether the loop was given the macro's closure itself.
    is_direct: bool,
    signature: PhantomData<fn(A) -> T>,
}

impl<C: Copy, A, T, Run: Copy, Prove: Copy, Describe: Copy> Clone
    for Code<C, A, T, Run, Prove, Describe>
{
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Copy, A, T, Run: Copy, Prove: Copy, Describe: Copy> Copy
    for Code<C, A, T, Run, Prove, Describe>
{
}

/// The arguments only give the code's parameters their types.
#[inline(always)]
pub fn lazy<Reach, C, A, T, Run, Prove, Describe>(
    header: Header<Reach>,
    captures: C,
    _: A,
    run: Run,
    prove: Prove,
    describe: Describe,
) -> Lazy<Reach, Code<C, A, T, Run, Prove, Describe>>
where
    Run: Fn(&C, &Proof, A) -> T,
    Prove: Fn(&C, &mut Plan),
    Describe: Fn(&C, &mut Definition),
{
    let (facts, signature) = (header.facts, PhantomData);
    Lazy(header, Code { captures, run, prove, describe, facts, is_direct: false, signature })
}

impl<F, R: Reach, C, A: Parameters, T, Run, Prove, Describe> Outcome<F, A>
    for Lazy<R, Code<C, A, T, Run, Prove, Describe>>
where
    F: Call<A, Output = Self> + Send,
    Code<C, A, T, Run, Prove, Describe>: Function<A, Value = T>,
{
    type Value = T;
    type Reach = R;
    type Ready = Code<C, A, T, Run, Prove, Describe>;

    #[inline(always)]
    fn ready(body: F) -> Self::Ready {
        let Lazy(header, code) = body.call(A::blank());
        Code { is_direct: header.fingerprint.0.contains(&typeid::of::<F>()), ..code }
    }
}

impl<C: Portable, A: Parameters, T: Value, Run, Prove, Describe> Function<A>
    for Code<C, A, T, Run, Prove, Describe>
where
    Run: Fn(&C, &Proof, A) -> T + Sync,
    Prove: Fn(&C, &mut Plan) + Sync,
    Describe: Fn(&C, &mut Definition) + Sync,
{
    type Value = T;
    const PLACES: u8 = C::PLACES;
    const IS_PORTABLE: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<()> {
        if self.is_direct { Ok(()) } else { Err(wrapped(self.facts.location)) }
    }

    #[inline(always)]
    unsafe fn call(&self, arguments: A, proof: &Proof) -> T {
        (self.run)(&self.captures, proof, arguments)
    }

    #[inline(always)]
    fn plan(&self, plan: &mut Plan) {
        (self.prove)(&self.captures, plan)
    }

    #[inline(always)]
    fn is_heavy(&self) -> Option<bool> {
        Some(self.facts.is_heavy)
    }

    #[inline(always)]
    fn location(&self) -> Option<(&'static str, u32)> {
        Some(self.facts.location)
    }

    fn describe(&self, program: &mut Program, arguments: &[&str], is_proved: bool) -> String {
        let (captures, types) = (program.packed::<C>(), A::names(program));
        let name = program.define(is_proved, |definition| {
            A::declare(definition);
            definition.captures();
            definition.result::<T>();
            (self.describe)(&self.captures, definition);
        });
        let arguments = types
            .iter()
            .zip(arguments)
            .map(|(type_, argument)| format!("as<{type_}>({argument}), "));
        format!("{name}(Site{{thread}}, {}{captures})", arguments.collect::<String>())
    }

    #[inline]
    fn pack<'a>(&'a self, to: &mut Packer<'a>) {
        self.captures.pack(to)
    }
}

#[cold]
fn wrapped((file, line): (&str, u32)) -> Error {
    Error::InvalidArgument(format!(
        "the `body!` at {file}:{line} is called from another closure: give the loop the body itself, \
         and put shared code in a `#[portable]` function"
    ))
}
