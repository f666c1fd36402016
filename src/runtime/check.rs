//! The places in a loop's body that can fail.
//!
//! A GPU thread cannot panic. So the macros list a [`Check`] for each such place, such as the
//! bounds check of `x[[i]]`, and a thread that fails reports which one it was. `cuda/fault.rs`
//! turns that report into an error with the file and line of the Rust source.
#![allow(missing_docs, reason = "only the macros name these")]

#[cfg(feature = "cuda")]
use crate::Error;

/// A place in a body that can fail, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Check {
    pub file: &'static str,
    pub line: u32,
    pub problem: Problem,
}

/// What has gone wrong if a check fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// An index is out of range. The text is the view as the body's source code spells it.
    Index(&'static str),
    /// Any other failure. The text is the message.
    Other(&'static str),
}

impl Check {
    /// The error for a failure of this check. The arguments describe the view and the bad index,
    /// and are used only for [`Problem::Index`].
    #[cfg(feature = "cuda")]
    pub(crate) fn failure(&self, label: &str, axis: usize, index: u64, extent: u64) -> Error {
        let problem = match self.problem {
            Problem::Other(problem) => problem.into(),
            Problem::Index(spelling) => {
                let label = if label.is_empty() { String::new() } else { format!(" ({label:?})") };
                format!(
                    "index {index} is out of range for axis {axis}, of extent {extent}, in \
                     `{spelling}`{label}"
                )
            }
        };
        Error::BodyFailed { file: self.file, line: self.line, problem }
    }
}
