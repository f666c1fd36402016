//! What calling a `body!` returns: the code, not yet run, in the forms that a loop needs.
//!
//! The expansion (shown in `macros/src/body.rs`) calls [`lazy`] with the captures and three
//! closures. A loop gets the [`Lazy`] by calling the body with dummy arguments, and keeps the
//! [`ReadyBody`] in it.
//!
//! This file also holds the part of the race proof that types enforce. The macro has shown that
//! calls with *different indices* do not clash. So a body that assigns must never run twice at once
//! with one index:
//!
//! - Users cannot run a `Lazy`. Only this crate's loops can.
//! - Its reach, [`Writes`], suits only the loops over a range, which give each index once.
//! - `Writes` is neither `Copy` nor `Sync`, so two loops cannot have the body at once.
//! - [`Identity`] lets a loop refuse a body that is wrapped in another closure.

use std::{any::TypeId, cell::Cell, marker::PhantomData};

use super::{
    AnySpace, Function, LoopPlan, Packer, Portable, Program, Value,
    definition::Definition,
    function::{Call, Outcome, Parameters, Reach, Suits},
    plan::Proof,
    views::Lent,
};
use crate::{Error, Host, MemSpace, Result};

/// The reach of a body that indexes no view.
#[derive(Clone, Copy)]
pub struct Anywhere;

/// The reach of a body that reads views in space `M`, or changes them atomically.
pub struct Reads<M>(PhantomData<fn() -> M>);

/// The reach of a body that only adds to some view. A loop may then add without atomic operations,
/// so like [`Writes`], it lets only one loop at a time have the body.
pub struct Adds<M>(PhantomData<(Space<M>, Cell<()>)>);

/// The reach of a body that assigns to views in space `M`. The body holds it, and so can be neither
/// copied nor shared between threads: only one loop at a time can have it.
pub struct Writes<M>(PhantomData<(Space<M>, Cell<()>)>);

/// Mentions `M` without owning one, so `M` has no say in `Send` and `Sync`.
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
            /// Takes `M` from one of the body's views.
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

// A loop that names a space, such as `transform`, hands its body elements, which need not be
// distinct. So `Writes` suits no such loop. The loops over a range ask for `AnySpace`.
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

/// Compiles only if both views are on the host, or both are on a device.
#[inline(always)]
pub fn same_side<A: Lent, B: Lent<Space: SameSide<A::Space>>>(_: &A, _: &B) {}

/// Finds the type `F` of the closure that `body!` makes, so that the closure can hold its own
/// type's id.
///
/// Any closure can call a body and return what it gets, as `|_| body([0])` does. A loop would take
/// the code out of that `Lazy` and supply the arguments itself, silently skipping whatever else the
/// outer closure does. So the loop compares the type that it was given with the `Fingerprint`,
/// and refuses all but the macro's own closure.
pub struct Identity<F>(PhantomData<F>);

/// The closure's type, and that of a reference to it.
#[derive(Clone, Copy)]
pub struct Fingerprint([TypeId; 2]);

impl<F> Identity<F> {
    #[inline(always)]
    pub fn new() -> (Self, Fingerprint) {
        (Identity(PhantomData), Fingerprint([typeid::of::<F>(), typeid::of::<&F>()]))
    }

    /// The expansion names this as a value of the closure's block, in a branch that never runs.
    /// That makes the compiler infer `F`.
    pub fn value(self) -> F {
        unreachable!()
    }
}

/// What the macro says about a body. Making one is the expansion's one `unsafe` step.
pub struct Header<Reach> {
    fingerprint: Fingerprint,
    facts: BodyFacts,
    reach: PhantomData<Reach>,
}

#[derive(Clone, Copy)]
struct BodyFacts {
    /// Whether the code loops or calls functions, so that one iteration may take long.
    is_heavy: bool,
    /// The file and line of the `body!`.
    location: (&'static str, u32),
}

impl<Reach> Header<Reach> {
    /// # Safety
    ///
    /// The header goes to [`lazy`] with three closures that are made from the same code, and:
    ///
    /// - If the reach is not [`Writes`], that code assigns to no view.
    /// - Otherwise, two calls with different indices touch no element that either writes.
    /// - The code leaves out only those index checks that its planning closure asks about.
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
            facts: BodyFacts { is_heavy, location: (file, line) },
            reach: PhantomData,
        }
    }
}

/// The result of calling a `body!`. Only the loops of this crate can run it.
#[must_use = "a `body!` runs only when a loop is given the body itself"]
pub struct Lazy<Reach, Ready>(Header<Reach>, Ready);

/// A `body!` as a loop holds it, with captures `C`, parameters `A` and result `T`.
pub struct ReadyBody<C, A, T, Run, FillPlan, Describe> {
    captures: C,
    /// Runs one iteration on the host.
    run: Run,
    /// Runs once before a loop over a range: see `plan.rs`.
    fill_plan: FillPlan,
    /// Writes the C++ form: see `definition.rs`.
    describe: Describe,
    facts: BodyFacts,
    /// Whether the loop was given the macro's closure itself.
    is_direct: bool,
    signature: PhantomData<fn(A) -> T>,
}

impl<C: Copy, A, T, Run: Copy, FillPlan: Copy, Describe: Copy> Clone
    for ReadyBody<C, A, T, Run, FillPlan, Describe>
{
    fn clone(&self) -> Self {
        *self
    }
}

impl<C: Copy, A, T, Run: Copy, FillPlan: Copy, Describe: Copy> Copy
    for ReadyBody<C, A, T, Run, FillPlan, Describe>
{
}

/// Bundles the parts of an expansion. The value of type `A` is the outer closure's arguments. It is
/// not used, but passes their types on to the parameters of `run`.
#[inline(always)]
pub fn lazy<Reach, C, A, T, Run, FillPlan, Describe>(
    header: Header<Reach>,
    captures: C,
    _: A,
    run: Run,
    fill_plan: FillPlan,
    describe: Describe,
) -> Lazy<Reach, ReadyBody<C, A, T, Run, FillPlan, Describe>>
where
    Run: Fn(&C, &Proof, A) -> T,
    FillPlan: Fn(&C, &mut LoopPlan),
    Describe: Fn(&C, &mut Definition),
{
    let (facts, signature) = (header.facts, PhantomData);
    Lazy(
        header,
        ReadyBody { captures, run, fill_plan, describe, facts, is_direct: false, signature },
    )
}

impl<F, R: Reach, C, A: Parameters, T, Run, FillPlan, Describe> Outcome<F, A>
    for Lazy<R, ReadyBody<C, A, T, Run, FillPlan, Describe>>
where
    F: Call<A, Output = Self> + Send,
    ReadyBody<C, A, T, Run, FillPlan, Describe>: Function<A, Value = T>,
{
    type Value = T;
    type Reach = R;
    type Ready = ReadyBody<C, A, T, Run, FillPlan, Describe>;

    #[inline(always)]
    fn ready(body: F) -> Self::Ready {
        // The macro's closure ignores its arguments, so zeros will do.
        let Lazy(header, code) = body.call(A::blank());
        ReadyBody { is_direct: header.fingerprint.0.contains(&typeid::of::<F>()), ..code }
    }
}

impl<C: Portable, A: Parameters, T: Value, Run, FillPlan, Describe> Function<A>
    for ReadyBody<C, A, T, Run, FillPlan, Describe>
where
    Run: Fn(&C, &Proof, A) -> T + Sync,
    FillPlan: Fn(&C, &mut LoopPlan) + Sync,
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
    fn plan(&self, plan: &mut LoopPlan) {
        (self.fill_plan)(&self.captures, plan)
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
