//! Tells memory that was made outside every module from memory whose module the file does not show.

use crate::attribute::{BEFORE_RECORDING, Labels, NO_FRAMES, OTHER_THREADS, PathId};
use crate::model::{BACKWARD, Role};

/// Why an allocation counts under no module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoModule {
    /// Its Python stack is known, and passes through none.
    Outside,
    /// The autograd engine made it, which runs outside the modules whose gradients it computes.
    Backward,
    /// Its stack has operators or native frames only, and modules show in Python's.
    NoPythonFrames,
    NoStack,
}

impl NoModule {
    /// In the order of declaration.
    pub const ALL: [Self; 4] = [
        Self::Outside,
        Self::Backward,
        Self::NoPythonFrames,
        Self::NoStack,
    ];

    /// It goes by the call path, since that is all that a saved state keeps of a stack.
    pub(super) fn of(labels: &Labels, path: PathId) -> Self {
        let steps = labels.path(path);
        let is_python = |&step| {
            matches!(
                labels.get(step).role,
                Role::User | Role::Library | Role::Module
            )
        };
        match labels.get(steps[0]).name.as_str() {
            BEFORE_RECORDING | NO_FRAMES | OTHER_THREADS => Self::NoStack,
            BACKWARD => Self::Backward,
            _ if steps.iter().any(is_python) => Self::Outside,
            _ => Self::NoPythonFrames,
        }
    }
}
