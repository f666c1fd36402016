//! Users' source text, and its way through NVRTC.

use super::{Kernel, signature};
use crate::{
    Device, Error, Result,
    runtime::cuda::{self, Target, embedded},
};

const HEADERS: &[(&str, &str)] = embedded![
    "stridekit/block_exchange.cuh",
    "stridekit/block_load.cuh",
    "stridekit/block_method.cuh",
    "stridekit/block_store.cuh",
    "stridekit/numbers.cuh",
    "stridekit/signature.cuh",
    "stridekit/types.cuh",
    "stridekit/view.cuh",
    "stridekit/words.cuh"
];

/// CUDA C++17 text, with the settings to compile it under.
///
/// ```
/// use stridekit::kernel::Source;
///
/// let source = Source::new("scale.cu", "#include \"factor.cuh\"\n// ...")
///     .header("factor.cuh", "constexpr float FACTOR = 2 * N;")
///     .define("N", 4)
///     .check_bounds(cfg!(debug_assertions));
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    headers: Vec<(String, String)>,
    definitions: Vec<(String, String)>,
    options: Vec<String>,
    checks_bounds: bool,
}

impl Source {
    /// `name` is the file name that messages give. No file is opened.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        let (name, text) = (name.into(), text.into());
        let (headers, definitions, options) = Default::default();
        Source { name, text, headers, definitions, options, checks_bounds: false }
    }

    /// Adds a header, under the name that `#include` gives it.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Source {
        self.headers.push((name.into(), text.into()));
        self
    }

    /// Defines a macro. It does not reach into the crate's headers, so any name will do.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl std::fmt::Display) -> Source {
        self.definitions.push((name.into(), value.to_string()));
        self
    }

    /// Adds an NVRTC option, such as `--fmad=false`. With an include path, the source is compiled
    /// each time, since the kernel cache would not see a file change.
    #[must_use]
    pub fn option(mut self, option: impl Into<String>) -> Source {
        self.options.push(option.into());
        self
    }

    /// Whether `view(i, j, ..)` checks its indices. A thread with a bad one ends there, and the
    /// launch returns [`Error::OutOfRange`] with the argument and the index. Each launch then waits
    /// for its kernel. What other threads wrote stays written.
    #[must_use]
    pub fn check_bounds(mut self, on: bool) -> Source {
        self.checks_bounds = on;
        self
    }

    /// Machine code for GPUs of one compute capability, 90 for `sm_90`, to test that the source
    /// compiles or to disassemble. This needs NVRTC, but no GPU or driver.
    ///
    /// # Errors
    ///
    /// As for [`Device::compile`].
    pub fn cubin(&self, kernels: &[&str], capability: u32) -> Result<Vec<u8>> {
        self.with_unit(kernels, |unit| cuda::compile(unit, Target::Cubin(capability)))
    }

    /// Calls `build` with the whole translation unit, in which `kernels` have signatures.
    fn with_unit<R>(
        &self,
        kernels: &[&str],
        build: impl FnOnce(cuda::NvrtcInput) -> Result<R>,
    ) -> Result<R> {
        if let Some(name) = kernels.iter().find(|name| !is_identifier(name)) {
            let message = format!("{name:?} is not the name of an extern \"C\" kernel");
            return Err(Error::InvalidArgument(message));
        }
        let mut definitions = String::new();
        for (name, value) in &self.definitions {
            let line = format!("{name} {value}");
            let is_named = name.split('(').next().is_some_and(is_identifier);
            if !is_named || line.contains(['\n', '\r']) || line.trim().ends_with('\\') {
                let message = format!("{name:?} = {value:?} is not a name and one line of text");
                return Err(Error::InvalidArgument(message));
            }
            definitions += &format!("#define {line}\n");
        }
        // Our headers go first, out of reach of macros with names like THREADS.
        let ours: String = HEADERS.iter().map(|(name, _)| format!("#include <{name}>\n")).collect();
        let (text, signatures) = (&self.text, signature::declarations(kernels));
        let text = format!("{ours}{definitions}#line 1\n{text}\n\n{signatures}");
        let own = self.headers.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let headers: Vec<_> = HEADERS.iter().copied().chain(own).collect();
        let options: Vec<_> = (["--device-int128", "--device-as-default-execution-space"]
            .into_iter())
        .chain(self.checks_bounds.then_some("-DSTRIDEKIT_CHECK_BOUNDS"))
        .chain(self.options.iter().map(String::as_str))
        .collect();
        build(cuda::NvrtcInput {
            name: &self.name,
            text: &text,
            headers: &headers,
            options: &options,
        })
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Device {
    /// Compiles `source`, or finds it in the kernel cache, and loads the named
    /// `extern "C" __global__` functions. They launch on this handle's stream. The
    /// [`kernel`](crate::kernel) module has an example.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`] holds NVRTC's log, with the source's own name and line numbers.
    pub fn compile<const N: usize>(
        &self,
        source: &Source,
        kernels: [&str; N],
    ) -> Result<[Kernel; N]> {
        let module = source.with_unit(&kernels, |unit| self.queue.gpu.modules.load(unit))?;
        let load = |(position, name)| {
            let parameters = signature::read(&module, position)?;
            Kernel::load(self, &module, name, parameters, source.checks_bounds)
        };
        let loaded: Vec<_> = kernels.into_iter().enumerate().map(load).collect::<Result<_>>()?;
        Ok(loaded.try_into().expect("one kernel for each name"))
    }
}
