//! The one table of number types.

use std::any::TypeId;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

/// What a number's bits stand for, or for a complex number those of each part.
#[cfg(feature = "cuda")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Bool,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

macro_rules! number_types {
    ($($variant:ident $type:ident $family:ident,)*) => {
        /// A number type at run time. `isize` and `usize` count as the integers of their width.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NumberType {
            $($variant,)*
        }

        impl NumberType {
            pub(crate) const ALL: &[NumberType] = &[$(NumberType::$variant),*];

            /// As Rust spells it, and the kernels too.
            pub(crate) const fn name(self) -> &'static str {
                [$(stringify!($type)),*][self as usize]
            }

            pub(crate) const fn size(self) -> usize {
                [$(size_of::<$type>()),*][self as usize]
            }

            #[cfg(feature = "cuda")]
            pub(crate) const fn family(self) -> Family {
                [$(Family::$family),*][self as usize]
            }

            /// `None` unless `T` is in the table.
            #[inline]
            pub(crate) fn of<T: 'static>() -> Option<NumberType> {
                match TypeId::of::<T>() {
                    $(id if id == TypeId::of::<$type>() => Some(NumberType::$variant),)*
                    id if id == TypeId::of::<isize>() => Some(NumberType::ISIZE),
                    id if id == TypeId::of::<usize>() => Some(NumberType::USIZE),
                    _ => None,
                }
            }
        }
    };
}

number_types! {
    I8 i8 Signed,
    I16 i16 Signed,
    I32 i32 Signed,
    I64 i64 Signed,
    I128 i128 Signed,
    U8 u8 Unsigned,
    U16 u16 Unsigned,
    U32 u32 Unsigned,
    U64 u64 Unsigned,
    U128 u128 Unsigned,
    F16 f16 Float,
    Bf16 bf16 BrainFloat,
    F32 f32 Float,
    F64 f64 Float,
    Bool bool Bool,
    Complex32 Complex32 Float,
    Complex64 Complex64 Float,
}

impl NumberType {
    pub(crate) const ISIZE: Self =
        Self::ALL[Self::I8 as usize + size_of::<isize>().ilog2() as usize];
    pub(crate) const USIZE: Self =
        Self::ALL[Self::U8 as usize + size_of::<usize>().ilog2() as usize];

    #[cfg(feature = "cuda")]
    pub(crate) const fn is_complex(self) -> bool {
        matches!(self, Self::Complex32 | Self::Complex64)
    }
}
