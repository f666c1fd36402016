//! Compiles CUDA C++ at run time: an [`NvrtcInput`] and a [`Target`] go in, and an image comes out.
//!
//! The crate's kernels are text inside the Rust binary, put there by `include_str!` and
//! [`embedded!`], so NVRTC gets the main file and every header from memory. `cache.rs` calls
//! [`compile`] when it has no image on disk. `nvrtc_library.rs` finds NVRTC itself.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    path::Path,
    ptr,
};

use super::{
    driver,
    nvrtc_library::{self, Compiler, GetBytes, GetSize},
};
use crate::{Error, Result};

/// `NVRTC_ERROR_BUILTIN_OPERATION_FAILURE`, which means that a part of NVRTC is missing.
const BUILTINS_MISSING: c_int = 7;

/// A translation unit with all that it includes.
#[derive(Clone, Copy)]
pub(crate) struct NvrtcInput<'a> {
    /// The file name that messages give.
    pub name: &'a str,
    pub text: &'a str,
    /// Each header's name, as `#include` spells it, and its text.
    pub headers: &'a [(&'a str, &'a str)],
    /// Options for NVRTC, such as `-DTO=f32`.
    pub options: &'a [&'a str],
}

impl NvrtcInput<'_> {
    /// Whether NVRTC may read a header from disk, because an option names a search path or an
    /// `#include` names an absolute one. Such a source cannot be cached.
    pub(super) fn reads_files(&self) -> bool {
        const SEARCHING: [&str; 4] = ["-I", "--include-path", "-include", "--pre-include"];
        // A macro in place of the name may stand for an absolute path too.
        let is_absolute = |named: &str| {
            named.trim().strip_prefix(['"', '<']).is_none_or(|path| Path::new(path).is_absolute())
        };
        let searches = |option: &&str| SEARCHING.iter().any(|flag| option.trim().starts_with(flag));
        let texts = self.headers.iter().map(|header| header.1).chain([self.text]);
        let directives =
            texts.flat_map(str::lines).filter_map(|line| line.trim().strip_prefix('#'));
        let mut included = directives.filter_map(|line| line.trim().strip_prefix("include"));
        self.options.iter().any(searches) || included.any(is_absolute)
    }
}

/// Embeds these files of `kernels/` in the binary, as a list for [`NvrtcInput::headers`].
macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name)))),*]
    };
}
pub(crate) use embedded;

/// What to compile for. The number is the compute capability, as in `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// Machine code for exactly this GPU.
    Cubin(u32),
    /// PTX, which the driver translates for this or any later GPU.
    Ptx(u32),
}

impl Target {
    /// The target for a GPU of this compute capability. That is machine code if NVRTC knows the
    /// GPU, and otherwise PTX for the newest older architecture that NVRTC knows.
    /// `STRIDEKIT_CUDA_ARCH=75` asks for sm_75's PTX on a newer GPU, to try an old GPU's code.
    pub(super) fn for_gpu(capability: u32) -> Result<Target> {
        let setting = std::env::var("STRIDEKIT_CUDA_ARCH").unwrap_or_default();
        let cap = if setting.is_empty() { Ok(capability) } else { setting.parse() };
        let wanted = capability.min(cap.map_err(|_| {
            let problem = format!("STRIDEKIT_CUDA_ARCH is {setting:?}, not a number such as 75");
            Error::InvalidArgument(problem)
        })?);
        let compiler = Compiler::for_driver(Some(driver::version()?), wanted)?;
        let best = compiler.best_architecture(wanted).expect("it was chosen for that");
        Ok(if best == capability { Target::Cubin(best) } else { Target::Ptx(best) })
    }

    /// The NVRTC that compiles for this target.
    pub(super) fn compiler(self) -> Result<&'static Compiler> {
        let (Target::Cubin(architecture) | Target::Ptx(architecture)) = self;
        Compiler::for_architecture(architecture)
    }

    /// The option that asks NVRTC for this target.
    pub(super) fn option(self) -> String {
        match self {
            Target::Cubin(arch) => format!("--gpu-architecture=sm_{arch}"),
            Target::Ptx(arch) => format!("--gpu-architecture=compute_{arch}"),
        }
    }
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Compile { log: format!("NVRTC failed with error {status}") }),
    }
}

/// Compiles `source` to an image for the driver to load, with no cache. PTX ends in a zero byte. A
/// mistake in the source gives `Error::Compile`, with NVRTC's log.
pub(crate) fn compile(source: NvrtcInput, target: Target) -> Result<Vec<u8>> {
    let nvrtc = target.compiler()?;
    let architecture = target.option();
    // By default NVRTC takes the source's name for a path, and looks for headers beside it. A
    // source that is cached must not depend on such files, so that search is turned off.
    let options = (["--std=c++17", &architecture].into_iter())
        .chain((!source.reads_files()).then_some("--no-source-include"))
        .chain(source.options.iter().copied());
    let (options, unit) = (CStrings::new(options)?, CStrings::new([source.text, source.name])?);
    let header_names = CStrings::new(source.headers.iter().map(|header| header.0))?;
    let header_texts = CStrings::new(source.headers.iter().map(|header| header.1))?;

    let mut program = Program(ptr::null_mut(), nvrtc);
    // SAFETY: every string ends in a zero byte and outlives the calls, and the counts are right.
    let status = unsafe {
        check((nvrtc.create)(
            &mut program.0,
            unit.pointers[0],
            unit.pointers[1],
            source.headers.len() as i32,
            header_texts.pointers.as_ptr(),
            header_names.pointers.as_ptr(),
        ))?;
        (nvrtc.compile)(program.0, options.pointers.len() as i32, options.pointers.as_ptr())
    };
    if status != 0 {
        let log = program.output(nvrtc.log)?;
        let log =
            CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        return Err(match status {
            BUILTINS_MISSING => Error::NoNvrtc(log.trim().into()),
            _ => Error::Compile { log },
        });
    }
    let image = match target {
        Target::Cubin(_) => program.output(nvrtc.cubin)?,
        Target::Ptx(_) => program.output(nvrtc.ptx)?,
    };
    // The driver takes an image with no length, so it would read past an empty one.
    if image.is_empty() {
        let problem = format!("with the options {:?}, NVRTC makes no code to load", source.options);
        return Err(Error::InvalidArgument(problem));
    }
    Ok(image)
}

/// One compilation, with the NVRTC that must destroy it.
struct Program(nvrtc_library::Program, &'static Compiler);

impl Program {
    /// Fetches the log, the cubin or the PTX, by that output's pair of functions.
    fn output(&self, (size, contents): (GetSize, GetBytes)) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive, and `contents` writes as many bytes as `size` reports.
        unsafe {
            check(size(self.0, &mut len))?;
            let mut bytes = vec![0u8; len];
            check(contents(self.0, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the program came from `nvrtcCreateProgram` and is not used again.
            _ = unsafe { (self.1.destroy)(&mut self.0) };
        }
    }
}

/// An array of C strings.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<CStrings> {
        let owners: Vec<CString> = (texts.into_iter().map(CString::new).collect::<Result<_, _>>())
            .map_err(|_| {
                Error::InvalidArgument("CUDA source or an option holds a zero byte".into())
            })?;
        Ok(CStrings {
            pointers: owners.iter().map(|text| text.as_ptr()).collect(),
            _owners: owners,
        })
    }
}

#[test]
fn a_source_tells_whether_it_may_read_files() {
    let reads = |text, option| {
        NvrtcInput { name: "", text, headers: &[], options: &[option] }.reads_files()
    };
    assert!(!reads("#include <a/b.h>\n// include /c", "-DLOW=-INFINITY"));
    assert!(reads("", "-Iheaders") && reads("", "--pre-include=a.h"));
    assert!(reads(" # include \"/a.h\"", "-G") && reads("#include NAME", "-G"));
}
