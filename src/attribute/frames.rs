//! Sorts each frame of a recording by the tables in [`super::rules`].

use super::files::is_absolute;
use super::rules::*;
use crate::model::{BACKWARD, Frame, Map, Role, Set, StrId, Tables};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    User,
    Library,
    /// A function of PyTorch's API that does little but call an operator.
    Api,
    /// A method of one of PyTorch's own modules.
    TorchModule,
    /// Code that `torch.compile` generated.
    Compiled,
    /// Passes a call on.
    Wrapper,
    /// Starts the program or a thread.
    Launcher,
    Operator,
    /// An autograd node.
    Node,
    Native,
    /// The file gives its role.
    Stated(Role),
}

impl Class {
    pub fn is_python(self) -> bool {
        !matches!(self, Self::Operator | Self::Node | Self::Native | Self::Stated(_))
    }
}

/// What a frame shows about the allocations beneath it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Marks(u16);

impl Marks {
    pub const NONE: Self = Self(0);
    pub const FORWARD: Self = Self(1);
    /// The next frame inwards is a module's `forward`.
    pub const CALLS_MODULE: Self = Self(1 << 1);
    /// The forward half of a step, which an optimizer may call as its closure.
    pub const STEP_BODY: Self = Self(1 << 2);
    /// The autograd engine is running.
    pub const ENGINE: Self = Self(1 << 3);
    /// As the outermost Python frame, the engine called it.
    pub const ENTERS_BACKWARD: Self = Self(1 << 4);
    /// The calling thread's side of backward.
    pub const BACKWARD: Self = Self(1 << 5);
    pub const OPTIMIZER: Self = Self(1 << 6);
    /// Makes optimizer state.
    pub const STATE: Self = Self(1 << 7);
    pub const ZERO_GRAD: Self = Self(1 << 8);
    /// A module's constructor.
    pub const CONSTRUCTS: Self = Self(1 << 9);
    /// Moves or loads a module's weights.
    pub const LOADS: Self = Self(1 << 10);
    /// Makes whole parameters from shards or from another device's.
    pub const GATHERS: Self = Self(1 << 11);
    pub const COMMUNICATES: Self = Self(1 << 12);
    pub const WORKSPACE: Self = Self(1 << 13);
    pub const INPUT: Self = Self(1 << 14);
    /// An operator that brings data to the device or makes up tokens.
    pub const FEEDS: Self = Self(1 << 15);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether any of `other` is set.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone, Copy)]
pub struct FrameInfo {
    pub class: Class,
    pub marks: Marks,
}

struct FileInfo {
    class: Class,
    /// The path from the package's top directory on; empty for code that is not installed.
    package_path: String,
    is_optimizer: bool,
    holds_modules: bool,
}

/// One entry per frame id.
pub fn classify(tables: &Tables) -> Vec<FrameInfo> {
    let with_forward: Set<StrId> =
        tables.frames().filter(|f| tables.str(f.name) == "forward").map(|f| f.file).collect();
    let mut files: Map<StrId, FileInfo> = Map::default();
    let mut classify = |frame: &Frame| {
        let (name, path) = (tables.str(frame.name), tables.str(frame.file));
        if let Some(role) = frame.role {
            return stated(role, name);
        }
        let file = files.entry(frame.file).or_insert_with(|| file_info(path, with_forward.contains(&frame.file)));
        // Python frames have lines, but for the profiler converter's, whose file is "none".
        let looks_native = || frame.line == 0 && path != "none" && !path.starts_with('<') || name.contains("::");
        if file.class == Class::Native || !path.ends_with(".py") && looks_native() {
            native(name)
        } else {
            python(file, name)
        }
    };
    let mut functions = Map::default();
    let classify = |frame: &Frame| {
        *functions.entry((frame.file, frame.name, frame.line == 0, frame.role)).or_insert_with(|| classify(frame))
    };
    tables.frames().map(classify).collect()
}

fn stated(role: Role, name: &str) -> FrameInfo {
    let marks = match role {
        Role::Module => Marks::FORWARD,
        Role::Group if name == BACKWARD => Marks::ENGINE,
        Role::Operator => operator_marks(name),
        _ => Marks::NONE,
    };
    FrameInfo { class: Class::Stated(role), marks }
}

fn operator_marks(name: &str) -> Marks {
    match name {
        "aten::to" | "aten::randint" => Marks::FEEDS,
        "aten::zeros_like" => Marks::STATE,
        _ if name.starts_with("c10d::") => Marks::COMMUNICATES,
        _ => Marks::NONE,
    }
}

fn native(name: &str) -> FrameInfo {
    if let Some(operator) = operator_name(name) {
        return FrameInfo { class: Class::Operator, marks: operator_marks(&operator) };
    }
    let bare = name.strip_prefix("void ").unwrap_or(name);
    let marks =
        NATIVE_FUNCTIONS.iter().find(|(prefix, _)| bare.starts_with(prefix)).map_or(Marks::NONE, |&(_, marks)| marks);
    FrameInfo { class: if node_name(name).is_some() { Class::Node } else { Class::Native }, marks }
}

/// `aten::div` for `at::_ops::div_Tensor::call(…)`.
pub fn operator_name(function: &str) -> Option<String> {
    let (mut name, method) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    method.starts_with("call").then_some(())?;
    if let Some(at) = name.as_bytes().windows(2).position(|pair| pair[0] == b'_' && pair[1].is_ascii_uppercase()) {
        name = &name[..at];
    }
    while let Some(shorter) = OVERLOADS.iter().find_map(|overload| name.strip_suffix(overload)) {
        name = shorter;
    }
    Some(format!("aten::{name}"))
}

/// `DivBackward0` for `torch::autograd::generated::DivBackward0::apply(…)`.
pub fn node_name(function: &str) -> Option<&str> {
    let rest = function.strip_prefix("torch::autograd::")?;
    let rest = rest.split('(').next()?;
    let name = rest.strip_suffix("::apply").or(rest.strip_suffix("_apply_functional"));
    let name = name.or(rest.starts_with("InputBuffer::").then_some("InputBuffer"))?;
    let name = name.trim_start_matches("generated::").trim_start_matches("CppNode<").trim_end_matches('>');
    // A Python node's frames say more than its wrapper's name.
    (name != "PyNode").then_some(name)
}

fn python(file: &FileInfo, name: &str) -> FrameInfo {
    let (mut class, mut marks) = (file.class, Marks::NONE);
    let is_installed = !file.package_path.is_empty();
    let applies = |(package, function, ..): &&(&str, &str, _, _)| {
        (function.is_empty() || *function == name) && file.package_path.starts_with(package)
    };
    if let Some(&(_, _, other, shown)) = FUNCTIONS.iter().find(applies) {
        (class, marks) = (other.unwrap_or(class), shown);
    } else if let Some(&(_, shown)) = NAMED_FUNCTIONS.iter().find(|(function, _)| *function == name) {
        marks = shown;
    } else if file.is_optimizer && matches!(name, "step" | "__init__") {
        marks = if name == "step" { Marks::OPTIMIZER } else { Marks::OPTIMIZER.with(Marks::STATE) };
    } else if file.holds_modules && name == "__init__" {
        marks = Marks::CONSTRUCTS;
    } else if LOSS_WORDS.iter().any(|word| name.contains(word)) {
        marks = Marks::STEP_BODY;
    } else if name == "_call_impl" {
        marks = Marks::FORWARD.with(Marks::CALLS_MODULE);
    }
    // Python 3.12 gives comprehensions no frame, so keeping them would make trees differ by version.
    let is_comprehension = matches!(name, "<listcomp>" | "<dictcomp>" | "<setcomp>");
    let passes_through = is_installed && PASS_THROUGH.contains(&name) || name.ends_with("_call_impl");
    if class != Class::Launcher && (is_comprehension || passes_through) {
        class = Class::Wrapper;
    }
    FrameInfo { class, marks }
}

fn file_info(path: &str, has_forward: bool) -> FileInfo {
    let path = path.replace('\\', "/");
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let lookup = |table: &[(&str, Class)], path: &str| {
        table.iter().find(|(prefix, _)| path.starts_with(prefix)).map(|&(_, class)| class)
    };
    let (class, package_path) = if is_native_file(&path, name) {
        (Class::Native, "")
    } else if is_compiled(directory, name) {
        (Class::Compiled, "")
    } else if path.starts_with("<frozen ") || LOOSE_LAUNCHERS.iter().any(|part| path.contains(part)) {
        (Class::Launcher, "")
    } else if let Some(inner) = installed_path(&path) {
        (lookup(PACKAGES, inner).unwrap_or(Class::User), inner)
    } else if let Some(inner) = standard_library_path(&path) {
        (lookup(STANDARD_LIBRARY, inner).unwrap_or(Class::Library), inner)
    } else if !is_absolute(&path) {
        // The profiler gives paths from `sys.path` on.
        lookup(PACKAGES, &path).or(lookup(STANDARD_LIBRARY, &path)).map_or((Class::User, ""), |class| (class, &path))
    } else {
        (Class::User, "")
    };
    let parent = directory.rsplit('/').next().unwrap_or("");
    let is_model_file = name.contains("model") && !name.contains("runner") || ["modules", "layers"].contains(&parent);
    FileInfo {
        class,
        package_path: package_path.into(),
        is_optimizer: [name, parent].iter().any(|part| part.contains("optim") || part.contains("adam")),
        holds_modules: has_forward || is_model_file,
    }
}

/// No field gives a frame's language, and Python files need not end in `.py`.
fn is_native_file(path: &str, name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    extension != "py"
        && (matches!(path, "" | "??" | "<artificial>" | "<built-in>")
            || NATIVE_EXTENSIONS.contains(&extension)
            || name.contains(".so.")
            || name.starts_with("python")
            || path.contains("/include/"))
}

/// Inductor names each file `c` and a hash of 51 characters.
pub fn is_compiled(directory: &str, name: &str) -> bool {
    let is_hash =
        |stem: &str| stem.len() > 40 && stem.starts_with('c') && stem.bytes().all(|byte| byte.is_ascii_alphanumeric());
    directory.contains("torchinductor")
        || name.strip_suffix(".py").is_some_and(is_hash)
        || name.starts_with("<eval_with_key>")
        || name.starts_with("fx_generated_")
}

pub fn is_notebook_cell(path: &str) -> bool {
    ["ipykernel_", ".ipykernel/", "<ipython-input-", "ipython-input-", "<command-", "__marimo__cell"]
        .iter()
        .any(|part| path.contains(part))
        && !path.contains("ipykernel_launcher")
}

fn installed_path(path: &str) -> Option<&str> {
    let in_checkout = || {
        let at = path.rfind("/torch/")?;
        TORCH_CONTENTS.iter().any(|part| path[at + "/torch/".len()..].starts_with(part)).then(|| &path[at + 1..])
    };
    path.rsplit_once("-packages/").map(|(_, inner)| inner).or_else(in_checkout)
}

/// What follows `lib/python3.11/`, or Windows's `Lib/`.
fn standard_library_path(path: &str) -> Option<&str> {
    let versioned = || {
        Some(path.rsplit_once("/python3.")?.1.split_once('/')?)
            .filter(|(minor, _)| minor.len() <= 3)
            .map(|(_, inner)| inner)
    };
    let on_windows = || {
        let lower = path.to_ascii_lowercase();
        let at = lower.rfind("/lib/")?;
        let is_python_home = ["python", "conda", "/envs/"].iter().any(|part| lower[..at].contains(part));
        (is_python_home && (lower.as_bytes()[1] == b':' || path[at..].starts_with("/Lib/")))
            .then(|| &path[at + "/lib/".len()..])
    };
    versioned().or_else(on_windows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_lose_their_overload_names() {
        let names = ["div_Tensor", "to_dtype_layout", "index_put_", "__and___Tensor", "sum_dim_IntList", "softmax_int"];
        let names = names.map(|name| operator_name(&format!("at::_ops::{name}::call(at::Tensor const&)")).unwrap());
        assert_eq!(names, ["aten::div", "aten::to", "aten::index_put_", "aten::__and__", "aten::sum", "aten::softmax"]);
        assert_eq!(operator_name("at::_ops::div_Tensor::redispatch()"), None);
    }

    #[test]
    fn a_users_folder_called_torch_is_the_users() {
        assert!(file_info("/home/a/torch/train.py", false).class == Class::User);
        assert!(file_info("/home/a/pytorch/torch/nn/modules/linear.py", false).class == Class::TorchModule);
        assert!(file_info(r"C:\Python311\Lib\threading.py", false).class == Class::Launcher);
    }
}
