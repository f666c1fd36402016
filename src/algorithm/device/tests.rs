//! The generated programs, which need no GPU to be made or compiled.

use std::{cell::Cell, ptr};

use super::program::{Family, Functions, Program};
use crate::{
    Device,
    algorithm::{
        Val, Values,
        nest::{Nest, Role},
        value::{kind_of, terms, trace::Fields},
    },
    runtime::cuda::{Target, compile},
};

type Item = (Val<f64, Device>, Val<i8, Device>);

/// Outputs like `Item`, inputs like it, and a count.
fn nest(extents: [usize; 2], strides: [isize; 2]) -> Nest<'static> {
    let mut nest = Nest::default();
    nest.extents.extend(extents);
    for role in [Role::Write, Role::Read] {
        for kind in [kind_of::<f64>(), kind_of::<i8>()] {
            nest.add(role, kind, ptr::null_mut(), &strides).unwrap();
        }
    }
    nest.add(Role::Count, kind_of::<usize>(), ptr::null_mut(), &[1, 0]).unwrap();
    nest
}

fn functions(scale: f64) -> Functions {
    let item = |name, first| Item::load(&mut Fields::of(name, first));
    let body = || {
        let (x, n) = item("in", 2);
        let y = (x * scale % x).mul_add(x, x).sin().powf(x).abs();
        terms((y, (n / y.cast::<i8>()).saturating_sub(n << n).abs()))
    };
    let combine = || {
        let (p, q) = (item("p", 0), item("q", 0));
        terms((p.0 + q.0, p.1.max(q.1)))
    };
    Functions::folding(&body, &|| terms(Item::constant((0.0, i8::MIN))), &combine).unwrap()
}

#[test]
fn neither_shapes_nor_scalars_reach_the_text() {
    let program = |nest, scale| Program::new(Family::Reduce, &nest, 2, functions(scale)).unwrap();
    let (first, second) =
        (program(nest([8, 3], [1, 8]), 0.0), program(nest([5, 70], [-99, 1]), 2.5));
    assert_eq!(first.text, second.text);
    assert_ne!(first.constants, second.constants);
}

#[test]
fn a_value_from_another_trace_is_refused() {
    let kept = Cell::new(None);
    let body = || {
        let fresh = Val::<f64, Device>::load(&mut Fields::of("in", 0));
        terms(fresh + kept.replace(Some(fresh)).unwrap_or(fresh))
    };
    assert!(Functions::element_wise(&body).is_ok());
    let error = Functions::element_wise(&body).err().unwrap();
    assert!(error.to_string().contains("outside the call of the body"));
}

#[test]
#[ignore = "needs NVRTC"]
fn offline_results_may_be_wider_than_a_vector_of_items() {
    let mut nest = nest([8, 3], [1, 8]);
    nest.operands[2].role = Role::Count;
    let program = Program::new(Family::Reduce, &nest, 2, functions(1.0)).unwrap();
    assert_eq!(program.vector, 16);
    assert!(!compile(program.source(), Target::Cubin(90)).unwrap().is_empty());
}

#[test]
#[ignore = "needs NVRTC"]
fn offline_every_family_compiles() {
    for family in [Family::Transform, Family::Reduce, Family::Scan] {
        for (stride, target) in [(8, Target::Cubin(90)), (1 << 40, Target::Ptx(75))] {
            let program = Program::new(family, &nest([8, 3], [1, stride]), 2, functions(1.0));
            assert!(!compile(program.unwrap().source(), target).unwrap().is_empty());
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn offline_half_types_compile() {
    let mut nest = nest([8, 3], [1, 8]);
    nest.operands.iter_mut().for_each(|operand| operand.kind = kind_of::<half::f16>());
    nest.operands.drain(1..3);
    nest.operands.pop();
    let read = |name, field| Val::<half::f16, Device>::load(&mut Fields::of(name, field));
    let body = || terms(read("in", 1).cast::<half::bf16>().cast::<bool>().cast::<half::f16>());
    let combine = || terms(read("p", 0).lt(read("q", 0)).select(read("p", 0), half::f16::ONE));
    for family in [Family::Transform, Family::Reduce, Family::Scan] {
        let identity = || terms(Val::<_, Device>::from(half::f16::ZERO));
        let functions = match family {
            Family::Transform => Functions::element_wise(&body),
            _ => Functions::folding(&body, &identity, &combine),
        };
        let program = Program::new(family, &nest, 2, functions.unwrap()).unwrap();
        assert!(!compile(program.source(), Target::Cubin(75)).unwrap().is_empty());
    }
}
