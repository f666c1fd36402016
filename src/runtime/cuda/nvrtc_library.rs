//! Finds and loads the shared library of NVRTC, NVIDIA's run-time compiler. `nvrtc.rs` calls it.
//!
//! cudarc has a loader too, but that takes the first NVRTC on the system's search path, even one
//! that does not suit the driver or the GPU, and does not look where pip installs it.
//!
//! The search here goes through the system's path, then CUDA toolkits and conda, then pip's
//! packages, and tries NVRTC 13 before 12 in each. It stops at the first that suits. With both
//! installed, an H100 gets 13 under a CUDA 13 driver, but 12 under a CUDA 12 driver, which cannot
//! run 13's code.

use std::{
    env,
    ffi::{c_char, c_int, c_void},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{LazyLock, OnceLock},
};

use libloading::Library;

use super::driver;
use crate::{Error, Result};

/// The major versions that compile the crate's kernels, best first.
const VERSIONS: [i32; 2] = [13, 12];

/// `nvrtcProgram`: NVRTC's handle to one compilation.
pub(super) type Program = *mut c_void;
type Strings = *const *const c_char;
pub(super) type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
pub(super) type GetBytes = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

/// One NVRTC, with its functions as `nvrtc.h` declares them. Each returns 0 or an error's number.
pub(super) struct Compiler {
    pub version: (i32, i32),
    /// The compute capabilities that it knows, as in `sm_90`.
    architectures: Vec<u32>,
    pub create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    pub compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    pub destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    /// Each of the three outputs has one function that tells its size, and one that copies it out.
    pub log: (GetSize, GetBytes),
    pub cubin: (GetSize, GetBytes),
    pub ptx: (GetSize, GetBytes),
    /// Keeps the functions above loaded.
    _libraries: Vec<Library>,
}

impl Compiler {
    /// The compiler for GPUs of this compute capability, such as 90. It prefers one whose code this
    /// machine's driver can run. Failing that, any that knows the architecture will do, since some
    /// callers only compile and may have no driver.
    pub fn for_architecture(wanted: u32) -> Result<&'static Compiler> {
        Compiler::for_driver(driver::version().ok(), wanted)
            .or_else(|error| Compiler::for_driver(None, wanted).map_err(|_| error))
    }

    /// The first compiler whose code runs on a GPU of compute capability `wanted`, under a driver
    /// for CUDA of the major version `driver`. `None` accepts any driver.
    pub fn for_driver(driver: Option<i32>, wanted: u32) -> Result<&'static Compiler> {
        let mut problem = String::from("it was not found");
        for compiler in installed() {
            let major = compiler.version.0;
            if let Some(driver) = driver.filter(|&driver| driver < major) {
                problem = format!("NVRTC {major} is newer than the CUDA {driver} driver");
            } else if compiler.best_architecture(wanted).is_none() {
                problem = format!("NVRTC {major} cannot compile for sm_{wanted}");
            } else {
                return Ok(compiler);
            }
        }
        Err(Error::NoNvrtc(problem))
    }

    /// The newest architecture that it knows and whose code runs on `wanted`.
    pub fn best_architecture(&self, wanted: u32) -> Option<u32> {
        self.architectures.iter().copied().filter(|&known| known <= wanted).max()
    }

    /// Loads NVRTC from `folder`, or with an empty path from the system's search path.
    fn load(folder: &Path, major: i32) -> Option<Compiler> {
        // SAFETY: these are NVIDIA's libraries, whose initialisers are sound to run.
        let open = |path: &Path| unsafe { Library::new(path) }.ok();
        let library = open(&folder.join(file_name(major, cfg!(windows))))?;
        // NVRTC needs a second library, of builtins, and later asks the system for it by name
        // alone. That fails for a folder off the search path, unless we have loaded it already.
        let is_builtins = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            [format!("libnvrtc-builtins.so.{major}."), format!("nvrtc-builtins64_{major}")]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let builtins = entries(folder).filter(is_builtins).filter_map(|path| open(&path));

        type GetNumbers = unsafe extern "C" fn(*mut c_int) -> c_int;
        type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        // SAFETY: each function has the type that `nvrtc.h` gives it, and the compiler keeps their
        // library. The list of architectures is as long as the call before it says.
        unsafe {
            let output = |name: &str| {
                let size = *library.get(format!("nvrtcGet{name}Size")).ok()?;
                Some((size, *library.get(format!("nvrtcGet{name}")).ok()?))
            };
            let (mut version, mut count) = ((0, 0), 0);
            library.get::<GetVersion>("nvrtcVersion").ok()?(&mut version.0, &mut version.1);
            library.get::<GetNumbers>("nvrtcGetNumSupportedArchs").ok()?(&mut count);
            let mut architectures = vec![0u32; count as usize];
            let list = library.get::<GetNumbers>("nvrtcGetSupportedArchs").ok()?;
            list(architectures.as_mut_ptr().cast());
            Some(Compiler {
                version,
                architectures,
                create: *library.get("nvrtcCreateProgram").ok()?,
                compile: *library.get("nvrtcCompileProgram").ok()?,
                destroy: *library.get("nvrtcDestroyProgram").ok()?,
                log: output("ProgramLog")?,
                cubin: output("CUBIN")?,
                ptx: output("PTX")?,
                _libraries: builtins.chain([library]).collect(),
            })
        }
    }
}

/// On Windows, every release of one major version has the same name.
fn file_name(major: i32, on_windows: bool) -> String {
    if on_windows { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

/// The compilers on this machine, best first. Each is looked for once, and only when it is needed.
fn installed() -> impl Iterator<Item = &'static Compiler> {
    static SEARCH_FOLDERS: [LazyLock<Vec<PathBuf>>; 3] = [
        LazyLock::new(|| vec![PathBuf::new()]),
        LazyLock::new(toolkit_folders),
        LazyLock::new(pip_folders),
    ];
    // One cell for each group of folders and each of `VERSIONS`.
    static FOUND: [[OnceLock<Option<Compiler>>; 2]; 3] =
        [const { [const { OnceLock::new() }; 2] }; 3];
    SEARCH_FOLDERS.iter().zip(&FOUND).flat_map(|(folders, found)| {
        VERSIONS.into_iter().zip(found).filter_map(|(major, found)| {
            let load = || folders.iter().find_map(|folder| Compiler::load(folder, major));
            found.get_or_init(load).as_ref()
        })
    })
}

/// The library folders of CUDA toolkits and of the active conda environment.
fn toolkit_folders() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let is_toolkit = |path: &PathBuf| path.to_string_lossy().starts_with("/usr/local/cuda");
    let mut usual: Vec<_> = entries(Path::new("/usr/local")).filter(is_toolkit).collect();
    usual.sort();
    let roots = named.map(PathBuf::from).chain(usual);
    folders_under(roots, &["lib64", "lib", "bin", "bin/x64", "Library/bin"])
}

/// The library folders of NVIDIA's pip packages. Only Python knows where `pip install` puts them.
fn pip_folders() -> Vec<PathBuf> {
    let search_path = |python: &str| {
        let script = "import sys; sys.stdout.buffer.write('\\n'.join(sys.path).encode())";
        let output = Command::new(python).args(["-c", script]).stdin(Stdio::null()).output();
        output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let paths = ["python3", "python"].map(search_path).join("\n");
    let roots = paths.lines().map(|site| Path::new(site).join("nvidia"));
    folders_under(roots, &["cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin"])
}

/// Those of `folders` that exist under each root. Relative roots are left out, so that no library
/// is loaded from the working directory.
fn folders_under(roots: impl Iterator<Item = PathBuf>, folders: &[&str]) -> Vec<PathBuf> {
    let under = |root: PathBuf| folders.iter().map(move |folder| root.join(folder));
    roots.filter(|root| root.is_absolute()).flat_map(under).filter(|path| path.is_dir()).collect()
}

/// The paths in a folder, or none if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_has_these_names() {
        assert_eq!(
            VERSIONS.map(|major| file_name(major, true)),
            ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
        );
    }

    #[test]
    #[ignore = "needs both NVRTC 12 and NVRTC 13"]
    fn of_two_compilers_the_one_that_suits_wins() {
        let major = |driver, wanted| Compiler::for_driver(Some(driver), wanted).unwrap().version.0;
        assert_eq!([major(13, 90), major(12, 90), major(13, 70)], [13, 12, 12]);
        let refusal = Compiler::for_driver(Some(12), 35).err().unwrap().to_string();
        assert!(refusal.contains("pip install nvidia-cuda-nvrtc-cu12"), "{refusal}");
    }
}
