//! Sorts each frame of a recording by the tables in [`super::rules`].

use super::places::{self, Place};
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
        !matches!(
            self,
            Self::Operator | Self::Node | Self::Native | Self::Stated(_)
        )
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
    let with_forward: Set<StrId> = tables
        .frames()
        .filter(|f| tables.str(f.name) == "forward")
        .map(|f| f.file)
        .collect();
    let distinct_files: Set<StrId> = tables.frames().map(|frame| frame.file).collect();
    let torch_is_installed = distinct_files
        .iter()
        .any(|&file| places::is_installed_torch(tables.str(file)));
    let mut files: Map<StrId, FileInfo> = Map::default();
    let mut classify = |frame: &Frame| {
        let (name, path) = (tables.str(frame.name), tables.str(frame.file));
        if let Some(role) = frame.role {
            return stated(role, name);
        }
        let describe = || file_info(path, with_forward.contains(&frame.file), torch_is_installed);
        let file = files.entry(frame.file).or_insert_with(describe);
        // Python frames have lines, but for the profiler converter's, whose file is "none".
        let looks_native =
            || frame.line == 0 && path != "none" && !path.starts_with('<') || name.contains("::");
        if file.class == Class::Native || !path.ends_with(".py") && looks_native() {
            native(name)
        } else {
            python(file, name)
        }
    };
    let mut functions = Map::default();
    let classify = |frame: &Frame| {
        *functions
            .entry((frame.file, frame.name, frame.line == 0, frame.role))
            .or_insert_with(|| classify(frame))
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
    FrameInfo {
        class: Class::Stated(role),
        marks,
    }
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
        return FrameInfo {
            class: Class::Operator,
            marks: operator_marks(&operator),
        };
    }
    let bare = name.strip_prefix("void ").unwrap_or(name);
    let marks = NATIVE_FUNCTIONS
        .iter()
        .find(|(prefix, _)| bare.starts_with(prefix))
        .map_or(Marks::NONE, |&(_, marks)| marks);
    FrameInfo {
        class: if node_name(name).is_some() {
            Class::Node
        } else {
            Class::Native
        },
        marks,
    }
}

/// `aten::div` for `at::_ops::div_Tensor::call(…)`.
pub fn operator_name(function: &str) -> Option<String> {
    let (mut name, method) = function.strip_prefix("at::_ops::")?.split_once("::")?;
    method.starts_with("call").then_some(())?;
    if let Some(at) = name
        .as_bytes()
        .windows(2)
        .position(|pair| pair[0] == b'_' && pair[1].is_ascii_uppercase())
    {
        name = &name[..at];
    }
    while let Some(shorter) = OVERLOADS
        .iter()
        .find_map(|overload| name.strip_suffix(overload))
    {
        name = shorter;
    }
    Some(format!("aten::{name}"))
}

/// `DivBackward0` for `torch::autograd::generated::DivBackward0::apply(…)`.
pub fn node_name(function: &str) -> Option<&str> {
    let rest = function.strip_prefix("torch::autograd::")?;
    let rest = rest.split('(').next()?;
    let name = rest
        .strip_suffix("::apply")
        .or(rest.strip_suffix("_apply_functional"));
    let name = name.or(rest.starts_with("InputBuffer::").then_some("InputBuffer"))?;
    let name = name
        .trim_start_matches("generated::")
        .trim_start_matches("CppNode<")
        .trim_end_matches('>');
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
    } else if let Some(&(_, shown)) = NAMED_FUNCTIONS
        .iter()
        .find(|(function, _)| *function == name)
    {
        marks = shown;
    } else if file.is_optimizer && matches!(name, "step" | "__init__") {
        marks = if name == "step" {
            Marks::OPTIMIZER
        } else {
            Marks::OPTIMIZER.with(Marks::STATE)
        };
    } else if file.holds_modules && name == "__init__" {
        marks = Marks::CONSTRUCTS;
    } else if LOSS_WORDS.iter().any(|word| name.contains(word)) {
        marks = Marks::STEP_BODY;
    } else if name == "_call_impl" {
        marks = Marks::FORWARD.with(Marks::CALLS_MODULE);
    }
    // Python 3.12 gives comprehensions no frame, so keeping them would make trees differ by version.
    let is_comprehension = matches!(name, "<listcomp>" | "<dictcomp>" | "<setcomp>");
    let passes_through =
        is_installed && PASS_THROUGH.contains(&name) || name.ends_with("_call_impl");
    if class != Class::Launcher && (is_comprehension || passes_through) {
        class = Class::Wrapper;
    }
    FrameInfo { class, marks }
}

fn file_info(path: &str, has_forward: bool, torch_is_installed: bool) -> FileInfo {
    let path = path.replace('\\', "/");
    let lookup = |table: &[(&str, Class)], path: &str| {
        table
            .iter()
            .find(|(prefix, _)| path.starts_with(prefix))
            .map(|&(_, class)| class)
    };
    let (class, package_path) = match places::of(&path, torch_is_installed) {
        Place::Native => (Class::Native, ""),
        Place::Generated => (Class::Compiled, ""),
        Place::Launcher => (Class::Launcher, ""),
        Place::Installed(inner) => (lookup(PACKAGES, inner).unwrap_or(Class::User), inner),
        Place::StandardLibrary(inner) => (
            lookup(STANDARD_LIBRARY, inner).unwrap_or(Class::Library),
            inner,
        ),
        Place::Relative => match lookup(PACKAGES, &path).or(lookup(STANDARD_LIBRARY, &path)) {
            Some(class) => (class, path.as_str()),
            None => (Class::User, ""),
        },
        Place::Elsewhere => (Class::User, ""),
    };
    // Only a package's folders say what a file is for. The user's may be called anything.
    let name = path.rsplit('/').next().unwrap_or_default();
    let parent = package_path.rsplit('/').nth(1).unwrap_or_default();
    let is_model_file = name.contains("model") && !name.contains("runner")
        || ["modules", "layers"].contains(&parent);
    let names_optimizer = [name, parent]
        .iter()
        .any(|part| part.contains("optim") || part.contains("adam"));
    FileInfo {
        class,
        package_path: package_path.into(),
        is_optimizer: names_optimizer && !has_forward,
        holds_modules: has_forward || is_model_file,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_lose_their_overload_names() {
        let names = [
            "div_Tensor",
            "to_dtype_layout",
            "index_put_",
            "__and___Tensor",
            "sum_dim_IntList",
            "softmax_int",
        ];
        let names = names.map(|name| {
            operator_name(&format!("at::_ops::{name}::call(at::Tensor const&)")).unwrap()
        });
        assert_eq!(
            names,
            [
                "aten::div",
                "aten::to",
                "aten::index_put_",
                "aten::__and__",
                "aten::sum",
                "aten::softmax"
            ]
        );
        assert_eq!(operator_name("at::_ops::div_Tensor::redispatch()"), None);
    }

    #[test]
    fn a_users_folder_called_torch_is_the_users() {
        let class = |path| file_info(path, false, false).class;
        assert!(class("/home/a/torch/train.py") == Class::User);
        assert!(class("/home/a/pytorch/torch/nn/modules/linear.py") == Class::TorchModule);
        assert!(class(r"C:\Python311\Lib\threading.py") == Class::Launcher);
        assert!(class(r"C:\python-work\lib\threading.py") == Class::User);
    }
}
