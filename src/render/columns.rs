//! The three figures beside each row of a tree.

use crate::analysis::Amount;
use crate::model::units::{grouped, share, signed_size, size};

#[derive(Clone, Copy, PartialEq)]
pub enum Columns {
    Size,
    Change,
    Growth,
}

impl Columns {
    pub fn headings(self) -> [&'static str; 3] {
        match self {
            Self::Size => ["size", "share", "blocks"],
            Self::Change => ["before", "after", "change"],
            Self::Growth => ["per step", "share", "blocks"],
        }
    }

    pub fn cells(self, amount: Amount, whole: Amount) -> [String; 3] {
        let or_dash = |bytes| if bytes == 0 { "-".into() } else { size(bytes) };
        match self {
            Self::Change => [
                or_dash(amount.before),
                or_dash(amount.bytes),
                signed_size(amount.delta()),
            ],
            Self::Size | Self::Growth => [
                size(amount.bytes),
                share(amount.bytes, whole.bytes),
                grouped(amount.blocks),
            ],
        }
    }
}
