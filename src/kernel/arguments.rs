//! What can be passed to a kernel.

pub(super) use self::sealed::{Erased, ErasedView};
use super::signature::{Role, Type};
use crate::{Device, Element, Layout, Subview, SubviewMut, View, ViewRef};

/// One argument of a launch.
///
/// | In Rust | In the kernel |
/// | --- | --- |
/// | `&` a device view or subview | `View<const T, RANK, Layout>` |
/// | `&mut` a device view or subview | `View<T, RANK, Layout>`, or the above |
/// | Any [`Element`], by value | The same number, or a struct of the same size |
///
/// A `Strided` parameter takes any layout.
#[diagnostic::on_unimplemented(
    note = "a kernel takes `&view` or `&mut view` in `Device` memory, and plain values"
)]
pub trait Argument: sealed::Argument {}

impl<A: sealed::Argument> Argument for A {}

/// A tuple of up to 16 [`Argument`]s. Write `(a,)` for one, and `()` for none.
pub trait Arguments: sealed::Arguments {}

impl<A: sealed::Arguments> Arguments for A {}

mod sealed {
    use super::{Device, Type};

    pub trait Argument {
        fn erased(&self) -> Erased<'_>;
    }

    pub trait Arguments {
        fn erased(&self) -> Vec<Erased<'_>>;
    }

    pub struct Erased<'a> {
        pub(in crate::kernel) type_: Type,
        /// A value's bytes. Empty for a view.
        pub(in crate::kernel) bytes: &'a [u8],
        pub(in crate::kernel) view: Option<ErasedView<'a>>,
    }

    pub struct ErasedView<'a> {
        pub address: usize,
        pub extents: &'a [usize],
        pub strides: &'a [isize],
        pub label: &'a str,
        pub home: &'a Device,
    }
}

impl<'a> Erased<'a> {
    pub(super) fn range(extents: &'a [usize]) -> Self {
        let type_ = Type::new::<u64>(Role::Range, extents.len(), None);
        // As in view.cuh, rank 0 has room for one axis.
        let bytes = bytemuck::cast_slice(if extents.is_empty() { &[1] } else { extents });
        Erased { type_, bytes, view: None }
    }

    fn view<T: Element, const R: usize, L: Layout>(
        view: &'a ViewRef<T, R, L, Device>,
        role: Role,
    ) -> Self {
        let view = ErasedView {
            address: view.as_ptr().expose_provenance(),
            extents: &view.raw.mapping.extents,
            strides: &view.raw.mapping.strides,
            label: view.label(),
            home: view.space(),
        };
        Erased { type_: Type::new::<T>(role, R, L::DENSE), bytes: &[], view: Some(view) }
    }
}

impl ErasedView<'_> {
    /// Appends the fields of view.cuh's `View`. `fault` is where it reports a bad index.
    pub(super) fn write(&self, fault: usize, position: usize, words: &mut Vec<usize>) {
        words.extend([self.address, fault, position]);
        words.extend(self.extents);
        words.extend(self.strides.iter().map(|stride| stride.cast_unsigned()));
        if self.extents.is_empty() {
            words.extend([1, 0]);
        }
    }
}

impl<T: Element> sealed::Argument for T {
    fn erased(&self) -> Erased<'_> {
        let type_ = Type::new::<T>(Role::Value, 0, None);
        Erased { type_, bytes: bytemuck::bytes_of(self), view: None }
    }
}

macro_rules! view_arguments {
    ($role:ident: $($handle:ty),*) => {$(
        impl<T: Element, const R: usize, L: Layout> sealed::Argument for $handle {
            fn erased(&self) -> Erased<'_> {
                Erased::view::<T, R, L>(self, Role::$role)
            }
        }
    )*};
}

view_arguments!(SharedView:
    &ViewRef<T, R, L, Device>,
    &View<T, R, L, Device>,
    &Subview<'_, T, R, L, Device>,
    &SubviewMut<'_, T, R, L, Device>
);
view_arguments!(MutableView:
    &mut ViewRef<T, R, L, Device>,
    &mut View<T, R, L, Device>,
    &mut SubviewMut<'_, T, R, L, Device>
);

macro_rules! tuples {
    () => {
        impl sealed::Arguments for () {
            fn erased(&self) -> Vec<Erased<'_>> {
                Vec::new()
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Argument, $($rest: Argument),*> sealed::Arguments for ($first, $($rest,)*) {
            #[allow(non_snake_case, reason = "each field is named for its type")]
            fn erased(&self) -> Vec<Erased<'_>> {
                let ($first, $($rest,)*) = self;
                vec![$first.erased(), $($rest.erased()),*]
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
