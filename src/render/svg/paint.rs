//! What the colour of a box means.

use super::labels;
use super::layout::{Bar, Content};
use crate::analysis::Amount;
use crate::model::Role;
use crate::render::wording::picture::Picture;

/// A box counts as growing or shrinking while at most one part in this of its changes goes the other way.
const CONTRARY_SHARE: u64 = 10;

/// In the order of the legend.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paint {
    User,
    Library,
    Module,
    Operator,
    Annotation,
    Other,
    Grew,
    Shrank,
    Both,
}

impl Paint {
    pub fn of(picture: &Picture, bar: &Bar) -> Self {
        if picture.is_diff() {
            return Self::of_change(bar.amount);
        }
        if let Content::More(_) = bar.content {
            return Self::Other;
        }
        let nodes = bar.chain(picture.tree);
        match nodes[labels::site_among(&nodes)].label.role {
            Role::User => Self::User,
            Role::Library | Role::Native => Self::Library,
            Role::Module => Self::Module,
            Role::Operator => Self::Operator,
            Role::Annotation => Self::Annotation,
            Role::Group | Role::Size => Self::Other,
        }
    }

    fn of_change(amount: Amount) -> Self {
        let contrary = labels::contrary_change(amount);
        if contrary > amount.weight / CONTRARY_SHARE {
            Self::Both
        } else if amount.delta() > 0 {
            Self::Grew
        } else {
            Self::Shrank
        }
    }

    pub fn color(self) -> &'static str {
        match self {
            Self::User => "#ffd096",
            Self::Library => "#f3e6cd",
            Self::Module => "#b8e2c8",
            Self::Operator => "#bcd8f4",
            Self::Annotation | Self::Both => "#decef0",
            Self::Other => "#d9dde2",
            Self::Grew => "#ffb3a3",
            Self::Shrank => "#9ccbff",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::User => "your code",
            Self::Library => "library code",
            Self::Module => "module",
            Self::Operator => "operator",
            Self::Annotation => "annotation",
            Self::Other => "not code",
            Self::Grew => "grew",
            Self::Shrank => "shrank",
            Self::Both => "parts grew and parts shrank",
        }
    }
}
