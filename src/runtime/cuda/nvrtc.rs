//! Compiling CUDA C++ at run time.

use std::{
    ffi::{CStr, CString, c_char},
    path::Path,
    ptr,
    sync::OnceLock,
};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use crate::{Error, Result};

/// A translation unit with all that it includes.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    /// The file name that messages give.
    pub name: &'a str,
    pub text: &'a str,
    /// Each header's name, as `#include` spells it, and its text.
    pub headers: &'a [(&'a str, &'a str)],
    pub options: &'a [&'a str],
}

impl Source<'_> {
    /// Whether NVRTC may take part of it from disk, where nothing here sees a change.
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

/// [`Source::headers`] for these files of `kernels/`.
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
    /// Machine code if NVRTC knows the GPU. `STRIDEKIT_CUDA_ARCH` asks for an older GPU's code.
    pub(super) fn for_gpu(capability: u32, driver_version: i32) -> Result<Target> {
        let (major, _) = version()?;
        if major > driver_version / 1000 {
            let driver = driver_version / 1000;
            return Err(Error::NoNvrtc(format!(
                "NVRTC {major} is newer than the CUDA {driver} driver"
            )));
        }
        let cap = std::env::var("STRIDEKIT_CUDA_ARCH").ok().and_then(|arch| arch.parse().ok());
        let wanted = capability.min(cap.unwrap_or(capability));
        match supported_architectures()?.into_iter().filter(|&known| known <= wanted).max() {
            Some(best) if best == capability => Ok(Target::Cubin(best)),
            Some(best) => Ok(Target::Ptx(best)),
            None => Err(Error::NoNvrtc(format!("NVRTC {major} cannot compile for sm_{wanted}"))),
        }
    }

    pub(super) fn option(self) -> String {
        match self {
            Target::Cubin(arch) => format!("--gpu-architecture=sm_{arch}"),
            Target::Ptx(arch) => format!("--gpu-architecture=compute_{arch}"),
        }
    }
}

/// NVRTC's major and minor version. Call this before any other NVRTC function, because cudarc
/// panics if the library is missing.
pub(super) fn version() -> Result<(i32, i32)> {
    static FOUND: OnceLock<(i32, i32)> = OnceLock::new();
    if let Some(&version) = FOUND.get() {
        return Ok(version);
    }
    // SAFETY: this loads the system's NVRTC, whose initialisers are sound to run.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoNvrtc("libnvrtc was not found".into()));
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the pointers are to locals.
    check(unsafe { sys::nvrtcVersion(&mut major, &mut minor) })?;
    if major < 12 {
        return Err(Error::NoNvrtc(format!("version {major}.{minor} is too old")));
    }
    Ok(*FOUND.get_or_init(|| (major, minor)))
}

fn supported_architectures() -> Result<Vec<u32>> {
    let mut count = 0;
    // SAFETY: the first call writes one number, and the second that many.
    unsafe {
        check(sys::nvrtcGetNumSupportedArchs(&mut count))?;
        let mut architectures = vec![0u32; count as usize];
        check(sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr().cast()))?;
        Ok(architectures)
    }
}

fn check(status: nvrtcResult) -> Result<()> {
    status.result().map_err(|error| Error::NoNvrtc(format!("{:?}", error.0)))
}

/// An image for the driver to load. PTX ends in a zero byte.
pub(crate) fn compile(source: Source, target: Target) -> Result<Vec<u8>> {
    version()?;
    let architecture = target.option();
    // By default NVRTC takes the source's name for a path, and searches beside it.
    let options = (["--std=c++17", &architecture].into_iter())
        .chain((!source.reads_files()).then_some("--no-source-include"))
        .chain(source.options.iter().copied());
    let (options, unit) = (CStrings::new(options)?, CStrings::new([source.text, source.name])?);
    let header_names = CStrings::new(source.headers.iter().map(|header| header.0))?;
    let header_texts = CStrings::new(source.headers.iter().map(|header| header.1))?;

    let mut program = Program(ptr::null_mut());
    // SAFETY: every string ends in a zero byte and outlives the calls, and the counts are right.
    let status = unsafe {
        check(sys::nvrtcCreateProgram(
            &mut program.0,
            unit.pointers[0],
            unit.pointers[1],
            source.headers.len() as i32,
            header_texts.pointers.as_ptr(),
            header_names.pointers.as_ptr(),
        ))?;
        sys::nvrtcCompileProgram(
            program.0,
            options.pointers.len() as i32,
            options.pointers.as_ptr(),
        )
    };
    if status != nvrtcResult::NVRTC_SUCCESS {
        let log = program.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
        let log =
            CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        return Err(match status {
            nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => Error::NoNvrtc(log.trim().into()),
            _ => Error::Compile { log },
        });
    }
    let image = match target {
        Target::Cubin(_) => program.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?,
        Target::Ptx(_) => program.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)?,
    };
    // The driver takes an image with no length, so it would read past an empty one.
    if image.is_empty() {
        let problem = format!("with the options {:?}, NVRTC makes no code to load", source.options);
        return Err(Error::InvalidArgument(problem));
    }
    Ok(image)
}

struct Program(nvrtcProgram);

impl Program {
    fn output(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        contents: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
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
            _ = unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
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
    let reads =
        |text, option| Source { name: "", text, headers: &[], options: &[option] }.reads_files();
    assert!(!reads("#include <a/b.h>\n// include /c", "-DLOW=-INFINITY"));
    assert!(reads("", "-Iheaders") && reads("", "--pre-include=a.h"));
    assert!(reads(" # include \"/a.h\"", "-G") && reads("#include NAME", "-G"));
}
