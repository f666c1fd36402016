//! The nest of a reduction into views.

use std::ops::Range;

#[cfg(feature = "cuda")]
use super::device;
use super::nest::Nest;
use crate::{
    Error, Result,
    copy::{self, Memory, plan::Plan},
    space::Place,
};

type Parts<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

/// Makes one nest, in which the outputs repeat along the reduced axes. If there is nothing to reduce,
/// it fills the outputs with the parts of the initial value instead.
pub(super) fn spread<'a>(
    mut outputs: Nest<'a>,
    inputs: Nest<'a>,
    reduced: Range<usize>,
    initial: Parts,
) -> Result<Option<Nest<'a>>> {
    if outputs.operands.is_empty() {
        return Ok(None);
    }
    let mut kept = inputs.extents.clone();
    kept.drain(reduced.clone());
    if kept != outputs.extents {
        let reason = format!("which is what reducing {} leaves", inputs.described());
        return Err(Error::unexpected_extents(outputs.described(), &kept, reason));
    }
    inputs.homes.iter().for_each(|home| outputs.add_home(home));
    if inputs.len() == 0 {
        return fill(&outputs, initial).map(|()| None);
    }
    for output in &mut outputs.operands {
        reduced.clone().for_each(|axis| output.strides.insert(axis, 0));
    }
    (outputs.extents, outputs.order) = (inputs.extents, inputs.order);
    inputs.operands.into_iter().try_for_each(|input| outputs.push(input))?;
    Ok(Some(outputs))
}

fn fill(nest: &Nest, value: Parts) -> Result<()> {
    let fill_all = |place| {
        let (mut outputs, mut outcome) = (nest.operands.iter(), Ok(()));
        value(&mut |part| {
            let output = outputs.next().expect("there is a part for each output");
            let plan = Plan::between(part.len(), &nest.extents, &output.strides, &output.strides);
            if outcome.is_ok() {
                // SAFETY: the plan covers an exclusive view, and is in order with its home stream.
                outcome = unsafe { copy::fill(&plan, Memory { start: output.start, place }, part) };
            }
        });
        outcome
    };
    match nest.homes.first() {
        #[cfg(feature = "cuda")]
        Some(home) => device::in_order(&nest.homes, || fill_all(Place::Device(home))),
        _ => fill_all(Place::Host),
    }
}
