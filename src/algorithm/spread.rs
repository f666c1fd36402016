//! The nest of a reduction into views.
//!
//! All operands of a nest have the same extents, but the output of a reduction lacks the reduced
//! axes. So it is *spread* along those, with a stride of 0. For the sums of the rows of a 2 by 3
//! matrix:
//!
//! ```text
//!           as given                       in the nest, of extents [2, 3]
//! output    extents [2], strides [1]       strides [1, 0]
//! input     extents [2, 3]                 strides [3, 1]
//! ```
//!
//! The host and the GPU code later tell the reduced axis by that 0, however the axes have been
//! sorted.

use std::ops::Range;

#[cfg(feature = "cuda")]
use super::device;
use super::nest::Nest;
use crate::{
    Error, Result,
    copy::{self, Memory, plan::Plan},
    space::Place,
};

/// Calls its argument with the bytes of each output's part of a value, as `Slots::parts` does.
type Parts<'a> = &'a dyn Fn(&mut dyn FnMut(&[u8]));

/// Makes one nest, in which the outputs repeat along the `reduced` axes.
///
/// Returns `None` if no work is left. That is so if there are no outputs, or if there are no items,
/// in which case this has filled the outputs with `initial`.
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

/// Sets every element of each operand to its part of `value`. All the operands must be outputs.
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
