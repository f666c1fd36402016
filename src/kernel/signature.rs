//! What a kernel's parameters are, as the C++ compiler saw them, and what may be passed for each.

use std::fmt;

use crate::{
    Element, Order, Result,
    element::{Family, NumberType},
    runtime::cuda::Module,
};

// These three lists are in the order of the enums in signature.cuh and view.cuh.
const ROLES: [Role; 5] =
    [Role::Value, Role::SharedView, Role::MutableView, Role::Range, Role::Pointer];
const CLASSES: [Option<Family>; 6] = [
    None,
    Some(Family::Bool),
    Some(Family::Signed),
    Some(Family::Unsigned),
    Some(Family::Float),
    Some(Family::BrainFloat),
];
const LAYOUTS: [Option<Order>; 3] = [Some(Order::RowMajor), Some(Order::ColumnMajor), None];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    SharedView,
    MutableView,
    Range,
    Pointer,
}

/// The type of a parameter or of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub role: Role,
    /// `None` for anything but a number, which is known by its size alone.
    class: Option<Family>,
    size: usize,
    /// Of an element, in C++. It may be more than Rust's.
    pub alignment: usize,
    rank: usize,
    /// `None` for `Strided`.
    order: Option<Order>,
}

impl Type {
    pub fn new<T: Element>(role: Role, rank: usize, order: Option<Order>) -> Type {
        let (size, alignment) = (size_of::<T>(), align_of::<T>());
        Type {
            role,
            // A kernel declares a complex number as a struct of its own.
            class: NumberType::of::<T>()
                .filter(|number| !number.is_complex())
                .map(NumberType::family),
            size,
            alignment,
            rank,
            order,
        }
    }

    /// What keeps `given` from being passed for a parameter of this type.
    pub fn mismatch(&self, given: &Type) -> Option<&'static str> {
        let same_element = (self.class, self.size) == (given.class, given.size);
        let views = self.is_view() && given.is_view();
        match () {
            _ if !views && self.role != given.role => Some("kind"),
            _ if !same_element => Some("element type"),
            _ if self.rank != given.rank => Some("rank"),
            _ if views && self.order.is_some() && self.order != given.order => Some("layout"),
            _ if (self.role, given.role) == (Role::MutableView, Role::SharedView) => {
                Some("constness")
            }
            _ => None,
        }
    }

    pub fn is_view(&self) -> bool {
        matches!(self.role, Role::SharedView | Role::MutableView)
    }
}

/// As C++ spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, bits) = (self.rank, 8 * self.size);
        let element = match self.class {
            None => format!("{}-byte struct", self.size),
            Some(Family::Bool) => "bool".into(),
            Some(Family::Signed) => format!("i{bits}"),
            Some(Family::Unsigned) => format!("u{bits}"),
            Some(Family::Float) => format!("f{bits}"),
            Some(Family::BrainFloat) => "bf16".into(),
        };
        let layout = match self.order {
            Some(Order::RowMajor) => "LayoutRight",
            Some(Order::ColumnMajor) => "LayoutLeft",
            None => "Strided",
        };
        match self.role {
            Role::Value => f.write_str(&element),
            Role::SharedView => write!(f, "View<const {element}, {rank}, {layout}>"),
            Role::MutableView => write!(f, "View<{element}, {rank}, {layout}>"),
            Role::Range => write!(f, "Range<{rank}>"),
            Role::Pointer => f.write_str("a pointer or reference (take a View, or a value)"),
        }
    }
}

fn symbol(position: usize) -> String {
    format!("stridekit_signature_{position}")
}

/// Source that puts each kernel's signature in a global of the module, where it is cached with it.
pub(super) fn declarations(kernels: &[&str]) -> String {
    let declare = |(position, name)| {
        let signature = format!("stridekit::detail::Signature<decltype({name})>");
        format!("extern \"C\" {{ __device__ {signature} {} = {{}}; }}\n", symbol(position))
    };
    let lines: String = kernels.iter().enumerate().map(declare).collect();
    format!("#undef stridekit\n#undef detail\n#undef Signature\n#line 1 \"kernel names\"\n{lines}")
}

/// The parameters of the kernel at `position` in the list that `declarations` had.
pub(super) fn read(module: &Module, position: usize) -> Result<Vec<Type>> {
    let mut records: Vec<[u32; 6]> =
        bytemuck::pod_collect_to_vec(&module.read_global(&symbol(position))?);
    // The last one is spare.
    records.pop();
    let decode = |record: [u32; 6]| {
        let [role, class, size, alignment, rank, layout] = record.map(|field| field as usize);
        let (role, class, order) = (ROLES[role], CLASSES[class], LAYOUTS[layout]);
        Type { role, class, size, alignment, rank, order }
    };
    Ok(records.into_iter().map(decode).collect())
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::{Role::*, *};

    const RIGHT: Option<Order> = Some(Order::RowMajor);

    #[test]
    fn each_mismatch_is_named() {
        let parameter = Type::new::<f32>(MutableView, 2, RIGHT);
        for (given, mismatch) in [
            (parameter, None),
            (Type::new::<f32>(Value, 0, None), Some("kind")),
            (Type::new::<u32>(MutableView, 2, RIGHT), Some("element type")),
            (Type::new::<f64>(MutableView, 2, RIGHT), Some("element type")),
            (Type::new::<[u8; 4]>(MutableView, 2, RIGHT), Some("element type")),
            (Type::new::<f32>(MutableView, 3, RIGHT), Some("rank")),
            (Type::new::<f32>(MutableView, 2, Some(Order::ColumnMajor)), Some("layout")),
            (Type::new::<f32>(MutableView, 2, None), Some("layout")),
            (Type::new::<f32>(SharedView, 2, RIGHT), Some("constness")),
        ] {
            assert_eq!(parameter.mismatch(&given), mismatch, "{given}");
        }
    }

    #[test]
    fn a_parameter_may_ask_for_less_than_it_is_given() {
        let parameter = Type::new::<f16>(SharedView, 1, None);
        assert_eq!(parameter.mismatch(&Type::new::<f16>(MutableView, 1, RIGHT)), None);
        assert!(parameter.mismatch(&Type::new::<bf16>(SharedView, 1, None)).is_some());
    }
}
