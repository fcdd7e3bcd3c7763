//! Tells from a file's path whose code it is. A folder counts only in the exact form that some tool gives it, so
//! that what the user calls theirs (`/home/pydev`, `my-packages`) changes nothing.
//!
//! Paths here have forward slashes, unless a function says otherwise.

use super::rules::PACKAGES;
use crate::model::is_absolute;

pub enum Place<'a> {
    /// A C or C++ source, or a library.
    Native,
    /// Written by `torch.compile`.
    Generated,
    /// A debugger, or the script of a command such as `torchrun`.
    Launcher,
    /// With its path from the package's top folder on.
    Installed(&'a str),
    StandardLibrary(&'a str),
    /// The profiler gives paths from `sys.path` on, so this may start with a package's name.
    Relative,
    Elsewhere,
}

/// Extensions of native sources and libraries.
const NATIVE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hh", "hpp", "inc", "tcc", "S", "s", "so", "dll",
    "pyd", "dylib", "pyx", "rs",
];
/// The debuggers of PyCharm and VS Code live outside any package folder.
const DEBUGGER_FILES: [&str; 3] = ["pydevd", "pydev_", "_pydev"];
const DEBUGGER_FOLDERS: [&str; 4] = [
    "/debugpy/_vendored/",
    "/debugpy/server/",
    "/debugpy/launcher/",
    "/debugpy/adapter/",
];
const LAUNCHER_ENDINGS: [&str; 6] = [
    "/debugpy/__main__.py",
    "/pydevconsole.py",
    "/bin/torchrun",
    "/bin/accelerate",
    "/bin/pytest",
    "/bin/ipython",
];
/// What lies directly in the `torch` package. It tells a source checkout from a user's folder called `torch`.
const TORCH_CONTENTS: &[&str] = &[
    "nn/",
    "optim/",
    "autograd/",
    "distributed/",
    "cuda/",
    "amp/",
    "fx/",
    "_compile.py",
    "_decomp/",
    "_dynamo/",
    "_functorch/",
    "_higher_order_ops/",
    "_inductor/",
    "_jit_internal.py",
    "_library/",
    "_ops.py",
    "_prims",
    "_refs/",
    "_subclasses/",
    "_tensor.py",
    "_utils.py",
    "functional.py",
    "overrides.py",
    "utils/checkpoint.py",
    "utils/_",
];

/// With `torch_is_installed`, no other folder is taken for a checkout of PyTorch.
pub fn of(path: &str, torch_is_installed: bool) -> Place<'_> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    if is_native(path, name) {
        Place::Native
    } else if is_generated(folder, name) {
        Place::Generated
    } else if is_launcher(path, name) {
        Place::Launcher
    } else if let Some(inner) = installed_path(path) {
        Place::Installed(inner)
    } else if let Some(inner) = torch_checkout_path(path).filter(|_| !torch_is_installed) {
        Place::Installed(inner)
    } else if let Some(inner) = standard_library_path(path) {
        Place::StandardLibrary(inner)
    } else if is_absolute(path) {
        Place::Elsewhere
    } else {
        Place::Relative
    }
}

/// No field gives a frame's language, and Python files need not end in `.py`.
fn is_native(path: &str, name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    extension != "py"
        && (matches!(path, "" | "??" | "<artificial>" | "<built-in>")
            || NATIVE_EXTENSIONS.contains(&extension)
            || name.contains(".so.")
            || name.starts_with("python")
            || path.contains("/include/"))
}

fn is_launcher(path: &str, name: &str) -> bool {
    path.starts_with("<frozen ")
        || path.starts_with("/pkg/modal/")
        || DEBUGGER_FILES.iter().any(|start| name.starts_with(start))
        || DEBUGGER_FOLDERS.iter().any(|folder| path.contains(folder))
        || LAUNCHER_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

/// No person gives a file a longer name than this without an underscore in it.
const LONGEST_WRITTEN_NAME: usize = 40;

/// Inductor writes `torchinductor_USER/ab/cab….py`, named `c` and a hash of 51 characters. Takes either slash.
pub fn is_generated(folder: &str, name: &str) -> bool {
    let stem = name.strip_suffix(".py").unwrap_or_default();
    let could_be_hash =
        stem.starts_with('c') && stem.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let mut parents = folder.rsplit(['/', '\\']);
    let is_in_cache = parents.next().is_some_and(|parent| parent.len() <= 2)
        && parents.any(|parent| parent.starts_with("torchinductor"));
    could_be_hash && (stem.len() > LONGEST_WRITTEN_NAME || is_in_cache)
        || name.starts_with("<eval_with_key>")
        || name.starts_with("fx_generated_")
}

/// Jupyter writes `ipykernel_PID/HASH.py`; the others mark the name itself. Takes either slash.
pub fn is_notebook_cell(path: &str) -> bool {
    let mut parts = path.rsplit(['/', '\\']);
    let name = parts.next().unwrap_or_default();
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_kernel_folder = |folder: &str| {
        folder == ".ipykernel" || folder.strip_prefix("ipykernel_").is_some_and(is_number)
    };
    [
        "<ipython-input-",
        "ipython-input-",
        "<command-",
        "__marimo__cell",
    ]
    .iter()
    .any(|start| name.starts_with(start))
        || parts.take(2).any(is_kernel_folder)
}

/// Takes either slash.
pub fn is_installed_torch(path: &str) -> bool {
    path.contains("torch")
        && installed_path(&path.replace('\\', "/")).is_some_and(|inner| inner.starts_with("torch/"))
}

/// Whether the file is installed, or its path starts with a well-known package, as the profiler's do. Takes either slash.
pub fn is_in_package(path: &str) -> bool {
    let path = path.replace('\\', "/");
    installed_path(&path).is_some() || PACKAGES.iter().any(|(start, _)| path.starts_with(start))
}

/// What follows `site-packages/`, or Debian's `dist-packages/`.
pub fn installed_path(path: &str) -> Option<&str> {
    let (before, inner) = path.rsplit_once("-packages/")?;
    matches!(before.rsplit('/').next(), Some("site" | "dist")).then_some(inner)
}

fn torch_checkout_path(path: &str) -> Option<&str> {
    let at = path.rfind("/torch/")?;
    let inside = &path[at + "/torch/".len()..];
    TORCH_CONTENTS
        .iter()
        .any(|part| inside.starts_with(part))
        .then(|| &path[at + 1..])
}

/// What follows `lib/python3.11/`, or on Windows the `Lib/` of an installation or an environment.
pub fn standard_library_path(path: &str) -> Option<&str> {
    if let Some((before, after)) = path.rsplit_once("/python3.")
        && (before.ends_with("/lib") || before.ends_with("/lib64"))
    {
        return after.split_once('/').map(|(_, inner)| inner);
    }
    let lower = path.to_ascii_lowercase();
    let at = lower.rfind("/lib/")?;
    let is_on_windows = lower.as_bytes()[1] == b':' || path[at..].starts_with("/Lib/");
    let mut parents = lower[..at].rsplit('/');
    let home = parents.next().unwrap_or_default();
    let is_python_home = home == "python"
        || ["python3", "cpython-3", "pythonsoftwarefoundation."]
            .iter()
            .any(|start| home.starts_with(start))
        || ["anaconda", "miniconda", "miniforge", "mambaforge"]
            .contains(&home.trim_end_matches('3'))
        || parents.next() == Some("envs");
    (is_on_windows && is_python_home).then(|| &path[at + "/lib/".len()..])
}
