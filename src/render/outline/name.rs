//! Fits a row's name into a width. A chain that is too long keeps the nodes that say most:
//!
//! ```text
//! main › train › step › forward › Linear › aten::addmm        `forward` is the site
//! … › step › forward › … › aten::addmm
//! ```

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::{Content, Row};
use crate::analysis::Node;
use crate::model::Role;

const JOINER: &str = " › ";
const LEFT_OUT: &str = "…";
/// Each try spells the whole chain, so tries are capped, at more nodes than a line holds.
const MAX_NODES_TRIED: usize = 24;
/// As in `[pending free] › [backward]`.
const KEPT_GROUPS: usize = 2;

/// A part of a name that is drawn in one way.
pub struct Piece {
    pub text: String,
    /// That of its node; `None` for what lies between nodes.
    pub role: Option<Role>,
}

impl Piece {
    fn between(text: &str) -> Self {
        Self {
            text: text.into(),
            role: None,
        }
    }
}

impl Row<'_> {
    /// The row's name in at most `width` columns.
    pub fn pieces(&self, width: usize) -> Vec<Piece> {
        match &self.content {
            Content::Closing(name) => vec![Piece::between(&shorten(name, width))],
            Content::Chain { nodes, goes_on } => ChainName {
                nodes,
                goes_on: *goes_on,
                is_top_level: self.guide.is_empty(),
            }
            .fit(width),
        }
    }
}

struct ChainName<'a> {
    nodes: &'a [&'a Node],
    goes_on: bool,
    is_top_level: bool,
}

impl ChainName<'_> {
    fn fit(&self, width: usize) -> Vec<Piece> {
        let fits = |kept: &[bool]| {
            self.spell(kept)
                .iter()
                .map(|piece| piece.text.width())
                .sum::<usize>()
                <= width
        };
        let mut kept = vec![true; self.nodes.len()];
        if !fits(&kept) {
            kept.fill(false);
            for position in self.by_importance().into_iter().take(MAX_NODES_TRIED) {
                if !kept[position] {
                    kept[position] = true;
                    if !fits(&kept) {
                        kept[position] = false;
                    }
                }
            }
        }
        if kept[self.site()] {
            return self.spell(&kept);
        }
        let site = self.nodes[self.site()];
        vec![Piece {
            text: shorten(&site.name, width),
            role: Some(site.label.role),
        }]
    }

    fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&position| self.nodes[position].label.role == role)
    }

    /// The position of the innermost node of the user's code, or else of the last.
    fn site(&self) -> usize {
        self.with_role(Role::User)
            .next_back()
            .unwrap_or(self.nodes.len() - 1)
    }

    /// Positions in the chain. Some come more than once.
    fn by_importance(&self) -> Vec<usize> {
        let mut positions: Vec<usize> = self.with_role(Role::Group).take(KEPT_GROUPS).collect();
        positions.push(self.site());
        // The first node tells a row from its siblings. At the top it is only the program's entry point.
        if !self.is_top_level {
            positions.push(0);
        }
        positions.push(self.nodes.len() - 1);
        positions.extend(self.with_role(Role::User).rev());
        positions.extend((0..self.nodes.len()).rev());
        positions
    }

    /// Each run of nodes that are not `kept` becomes one ellipsis.
    fn spell(&self, kept: &[bool]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            if position > 0 {
                if !kept[position] && !kept[position - 1] {
                    continue;
                }
                pieces.push(Piece::between(JOINER));
            }
            if kept[position] {
                pieces.push(Piece {
                    text: node.name.to_string(),
                    role: Some(node.label.role),
                });
            } else {
                pieces.push(Piece::between(LEFT_OUT));
            }
        }
        if self.goes_on && kept[self.nodes.len() - 1] {
            pieces.push(Piece::between(&format!("{JOINER}{LEFT_OUT}")));
        }
        pieces
    }
}

/// Cuts the middle out of `text`, which keeps both a function's name and its line.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let (head, head_width) = text.unicode_truncate(width / 2);
    let (tail, _) =
        text.unicode_truncate_start(width.saturating_sub(head_width + LEFT_OUT.width()));
    format!("{head}{LEFT_OUT}{tail}")
}
