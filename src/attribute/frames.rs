//! Sorts each frame of a recording by the tables in [`super::rules`].

use std::sync::Arc;

use super::marks::{Class, Marks};
use super::native::{node_name, operator_name};
use super::places::{self, Place};
use super::rules::{
    FUNCTIONS, LOSS_WORDS, NAMED_FUNCTIONS, NATIVE_FUNCTIONS, PACKAGES, PASS_THROUGH,
    STANDARD_LIBRARY, initializes_weights, makes_kv_cache, names_kv_cache,
};
use crate::model::{BACKWARD, Frame, FrameId, Map, Recording, Role, Set, StackId, StrId, Tables};

/// A recording, with what each of its frames is.
pub struct FrameKinds {
    pub recording: Arc<Recording>,
    /// By frame id.
    kinds: Vec<Kind>,
}

#[derive(Clone, Copy)]
struct Kind {
    class: Class,
    marks: Marks,
}

impl FrameKinds {
    pub fn new(recording: Arc<Recording>) -> Self {
        let mut classifier = Classifier::new(&recording.tables);
        let kinds = recording
            .tables
            .frames()
            .map(|frame| classifier.kind(frame))
            .collect();
        Self { recording, kinds }
    }

    #[inline]
    pub fn tables(&self) -> &Tables {
        &self.recording.tables
    }

    #[inline]
    pub(super) fn class(&self, frame: FrameId) -> Class {
        self.kinds[frame.0 as usize].class
    }

    #[inline]
    pub(super) fn marks(&self, frame: FrameId) -> Marks {
        self.kinds[frame.0 as usize].marks
    }

    /// As the file has it.
    pub(super) fn raw_name(&self, frame: FrameId) -> &str {
        self.tables().str(self.tables().frame(frame).name)
    }

    /// As the file has it.
    pub(super) fn raw_file(&self, frame: FrameId) -> &str {
        self.tables().str(self.tables().frame(frame).file)
    }

    /// The outermost frame of `stack` that runs in a model's `forward`.
    pub fn outermost_forward(&self, stack: StackId) -> Option<FrameId> {
        let is_forward = |frame: &FrameId| {
            self.class(*frame) == Class::User && self.marks(*frame).has(Marks::FORWARD)
        };
        self.tables().stack(stack).iter().copied().rfind(is_forward)
    }

    /// How many of the frames, from the innermost on, run inside the autograd engine. `None` if it is not running.
    pub(super) fn engine_depth(&self, stack: &[FrameId]) -> Option<usize> {
        if let Some(depth) = stack
            .iter()
            .position(|&frame| self.marks(frame).has(Marks::ENGINE))
        {
            return Some(depth);
        }
        // Without native frames, the engine shows only in what Python was first called for.
        let outermost_python = *stack
            .iter()
            .rfind(|&&frame| self.class(frame).is_python())?;
        if self.marks(outermost_python).has(Marks::ENTERS_BACKWARD) {
            Some(stack.len())
        } else {
            None
        }
    }
}

/// Frames that are alike in this have the same kind.
#[derive(PartialEq, Eq, Hash)]
struct Function {
    file: StrId,
    name: StrId,
    has_line: bool,
    role: Option<Role>,
}

struct Classifier<'a> {
    tables: &'a Tables,
    files_with_forward: Set<StrId>,
    torch_is_installed: bool,
    files: Map<StrId, File>,
    functions: Map<Function, Kind>,
}

impl<'a> Classifier<'a> {
    fn new(tables: &'a Tables) -> Self {
        let forwards = tables
            .frames()
            .filter(|frame| tables.str(frame.name) == "forward");
        let all_files: Set<StrId> = tables.frames().map(|frame| frame.file).collect();
        Self {
            tables,
            files_with_forward: forwards.map(|frame| frame.file).collect(),
            torch_is_installed: all_files
                .iter()
                .any(|&file| places::is_installed_torch(tables.str(file))),
            files: Map::default(),
            functions: Map::default(),
        }
    }

    fn kind(&mut self, frame: &Frame) -> Kind {
        let function = Function {
            file: frame.file,
            name: frame.name,
            has_line: frame.line != 0,
            role: frame.role,
        };
        if let Some(&kind) = self.functions.get(&function) {
            return kind;
        }
        let kind = self.classify(&function);
        self.functions.insert(function, kind);
        kind
    }

    fn classify(&mut self, function: &Function) -> Kind {
        let (name, path) = (
            self.tables.str(function.name),
            self.tables.str(function.file),
        );
        if let Some(role) = function.role {
            return stated_kind(role, name);
        }
        let file = self.files.entry(function.file).or_insert_with(|| {
            File::new(
                path,
                self.files_with_forward.contains(&function.file),
                self.torch_is_installed,
            )
        });
        // Python frames have lines, but for the profiler converter's, whose file is "none".
        let lacks_line = !function.has_line && path != "none" && !path.starts_with('<');
        let looks_native = !path.ends_with(".py") && (lacks_line || name.contains("::"));
        if file.class == Class::Native || looks_native {
            native_kind(name)
        } else {
            python_kind(file, name)
        }
    }
}

fn stated_kind(role: Role, name: &str) -> Kind {
    let marks = match role {
        Role::Module => Marks::FORWARD,
        Role::Group if name == BACKWARD => Marks::ENGINE,
        Role::Operator => operator_marks(name),
        _ => Marks::NONE,
    };
    Kind {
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

fn native_kind(name: &str) -> Kind {
    if let Some(operator) = operator_name(name) {
        return Kind {
            class: Class::Operator,
            marks: operator_marks(&operator),
        };
    }
    let bare = name.strip_prefix("void ").unwrap_or(name);
    let rule = NATIVE_FUNCTIONS
        .iter()
        .find(|(prefix, _)| bare.starts_with(prefix));
    Kind {
        class: if node_name(name).is_some() {
            Class::Node
        } else {
            Class::Native
        },
        marks: rule.map_or(Marks::NONE, |&(_, marks)| marks),
    }
}

fn python_kind(file: &File, name: &str) -> Kind {
    let mut kind = match FUNCTIONS
        .iter()
        .find(|rule| rule.applies(&file.package_path, name))
    {
        Some(rule) => Kind {
            class: rule.class.unwrap_or(file.class),
            marks: rule.marks,
        },
        None => Kind {
            class: file.class,
            marks: marks_by_name(file, name),
        },
    };
    // Python 3.12 gives comprehensions no frame, so keeping them would make trees differ by version.
    let is_comprehension = matches!(name, "<listcomp>" | "<dictcomp>" | "<setcomp>");
    let is_installed = !file.package_path.is_empty();
    let passes_through =
        is_installed && PASS_THROUGH.contains(&name) || name.ends_with("_call_impl");
    if kind.class != Class::Launcher && (is_comprehension || passes_through) {
        kind.class = Class::Wrapper;
    }
    kind
}

fn marks_by_name(file: &File, name: &str) -> Marks {
    if let Some(&(_, marks)) = NAMED_FUNCTIONS
        .iter()
        .find(|(function, _)| *function == name)
    {
        return marks;
    }
    match name {
        _ if file.is_kv_cache || makes_kv_cache(name) => Marks::KV_CACHE,
        _ if initializes_weights(name) => Marks::CONSTRUCTS,
        "step" if file.is_optimizer => Marks::OPTIMIZER,
        "__init__" if file.is_optimizer => Marks::OPTIMIZER.with(Marks::STATE),
        "__init__" if file.holds_modules => Marks::CONSTRUCTS,
        "_call_impl" => Marks::FORWARD.with(Marks::CALLS_MODULE),
        _ if LOSS_WORDS.iter().any(|word| name.contains(word)) => Marks::STEP_BODY,
        _ => Marks::NONE,
    }
}

/// What a file's path tells of all its frames.
struct File {
    class: Class,
    /// The path from the package's top directory on; empty for code that is not installed.
    package_path: String,
    is_optimizer: bool,
    is_kv_cache: bool,
    holds_modules: bool,
}

impl File {
    fn new(path: &str, has_forward: bool, torch_is_installed: bool) -> Self {
        let path = path.replace('\\', "/");
        let (class, package_path) = match places::of(&path, torch_is_installed) {
            Place::Native => (Class::Native, ""),
            Place::Generated => (Class::Compiled, ""),
            Place::Launcher => (Class::Launcher, ""),
            Place::Installed(inner) => (look_up(PACKAGES, inner).unwrap_or(Class::User), inner),
            Place::StandardLibrary(inner) => (
                look_up(STANDARD_LIBRARY, inner).unwrap_or(Class::Library),
                inner,
            ),
            Place::Relative => {
                match look_up(PACKAGES, &path).or(look_up(STANDARD_LIBRARY, &path)) {
                    Some(class) => (class, path.as_str()),
                    None => (Class::User, ""),
                }
            }
            Place::Elsewhere => (Class::User, ""),
        };
        // Only a package's folders say what a file is for. The user's may be called anything.
        let name = path.rsplit('/').next().unwrap_or_default();
        let parent = package_path.rsplit('/').nth(1).unwrap_or_default();
        // A `model_runner.py` of a serving engine makes caches, and no weights.
        let names_model = name.contains("model") && !name.contains("runner");
        let names_optimizer = [name, parent]
            .iter()
            .any(|part| part.contains("optim") || part.contains("adam"));
        Self {
            class,
            package_path: package_path.into(),
            is_optimizer: names_optimizer && !has_forward,
            is_kv_cache: names_kv_cache(name) && !has_forward,
            holds_modules: has_forward || names_model || ["modules", "layers"].contains(&parent),
        }
    }
}

fn look_up(table: &[(&str, Class)], path: &str) -> Option<Class> {
    table
        .iter()
        .find(|(prefix, _)| path.starts_with(prefix))
        .map(|&(_, class)| class)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_folder_called_torch_is_the_users() {
        let class = |path| File::new(path, false, false).class;
        assert!(class("/home/a/torch/train.py") == Class::User);
        assert!(class("/home/a/pytorch/torch/nn/modules/linear.py") == Class::TorchModule);
        assert!(class(r"C:\Python311\Lib\threading.py") == Class::Launcher);
        assert!(class(r"C:\python-work\lib\threading.py") == Class::User);
    }
}
