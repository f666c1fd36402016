//! The places in a loop's body that can fail.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// An index past an extent of the view that the source spells like this.
    Index(&'static str),
    Other(&'static str),
}

impl Check {
    /// The error for a failure here. The arguments mean something only for an index.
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
