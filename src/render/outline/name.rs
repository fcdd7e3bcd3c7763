//! Fits a row's name into a width. Outer callers go first, and the site's line and the operator never do:
//!
//! ```text
//! main a.py:9 › train a.py:5 › forward model.py:41 › Linear › aten::addmm        `forward` is the site
//! … › train a.py:5 › forward model.py:41 › … › aten::addmm
//! forward model.py:41 › aten::addmm
//! model.py:41 › aten::addmm
//! ```

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::{Content, Row};
use crate::analysis::Node;
use crate::model::Role;

const CALLS: &str = " › ";
const IS_CALLED_BY: &str = " ‹ ";
const LEFT_OUT: &str = "…";
/// Each try spells the whole chain, so tries are capped, at more nodes than a line holds.
const MAX_NODES_TRIED: usize = 24;
/// As in `[pending free] › [backward]`.
const KEPT_GROUPS: usize = 2;
/// Where the site's file and the operator do not both fit, the operator keeps one part in this of the width.
const OPERATOR_SHARE: usize = 3;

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

    fn of(node: &Node, text: String) -> Self {
        Self {
            text,
            role: Some(node.label.role),
        }
    }
}

impl Row<'_> {
    /// The row's name in at most `width` columns.
    pub fn pieces(&self, width: usize) -> Vec<Piece> {
        match &self.content {
            Content::Closing(name) => vec![Piece::between(&shorten(name, width))],
            Content::Chain { nodes, is_inverted } => ChainName {
                nodes,
                is_inverted: *is_inverted,
                is_top_level: self.guide.is_empty(),
                functions: Functions::All,
            }
            .fit(width),
        }
    }
}

/// Which lines of code keep their function's name.
#[derive(Clone, Copy)]
enum Functions {
    All,
    OfSite,
    None,
}

#[derive(Clone, Copy)]
struct ChainName<'a> {
    nodes: &'a [&'a Node],
    /// Each node is called by the next.
    is_inverted: bool,
    is_top_level: bool,
    functions: Functions,
}

impl ChainName<'_> {
    fn fit(&self, width: usize) -> Vec<Piece> {
        let Some(kept) = self.choose(width) else {
            return self.bare(width);
        };
        // Below the top, only the first node tells a row from its siblings. That is worth more than function names.
        if !kept[0] && !self.is_top_level {
            for functions in [Functions::OfSite, Functions::None] {
                let shorter = Self { functions, ..*self };
                if let Some(kept) = shorter.choose(width).filter(|kept| kept[0]) {
                    return shorter.spell(&kept);
                }
            }
        }
        self.spell(&kept)
    }

    /// By position, whether a node is kept. `None` if the site and the operator alone are too wide.
    fn choose(&self, width: usize) -> Option<Vec<bool>> {
        let fits = |kept: &[bool]| {
            let pieces = self.spell(kept);
            pieces.iter().map(|piece| piece.text.width()).sum::<usize>() <= width
        };
        let mut kept = vec![true; self.nodes.len()];
        if fits(&kept) {
            return Some(kept);
        }
        kept.fill(false);
        kept[self.site()] = true;
        if let Some(operator) = self.operator() {
            kept[operator] = true;
        }
        if !fits(&kept) {
            return None;
        }
        for position in self.by_importance().into_iter().take(MAX_NODES_TRIED) {
            if !kept[position] {
                kept[position] = true;
                kept[position] = fits(&kept);
                // A caller further out would seem to be the next one, since no ellipsis ends a row.
                if self.is_inverted && !kept[position] {
                    break;
                }
            }
        }
        Some(kept)
    }

    fn name_at(&self, position: usize) -> &str {
        let node = self.nodes[position];
        match self.functions {
            Functions::All => &node.name,
            Functions::OfSite if position == self.site() => &node.name,
            Functions::OfSite | Functions::None => place(node),
        }
    }

    fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&position| self.nodes[position].label.role == role)
    }

    /// The position of the innermost node of the user's code, or else of the innermost of all.
    fn site(&self) -> usize {
        let last = self.nodes.len() - 1;
        if self.is_inverted {
            let is_code = |node: &&Node| node.label.role != Role::Group;
            return self.nodes.iter().position(is_code).unwrap_or(last);
        }
        self.with_role(Role::User).next_back().unwrap_or(last)
    }

    /// The position of what the site ends up calling. Without native frames, that may be one of PyTorch's modules.
    fn operator(&self) -> Option<usize> {
        let last = self.nodes.len() - 1;
        let role = self.nodes[last].label.role;
        let is_operator = matches!(role, Role::Operator | Role::Module | Role::Size);
        Some(last).filter(|&last| is_operator && !self.is_inverted && last != self.site())
    }

    /// Positions in the chain. Some come more than once.
    fn by_importance(&self) -> Vec<usize> {
        if self.is_inverted {
            return (0..self.nodes.len()).collect();
        }
        let mut positions: Vec<usize> = self.with_role(Role::Group).take(KEPT_GROUPS).collect();
        positions.push(self.nodes.len() - 1);
        // At the top, the first node is only the program's entry point.
        if !self.is_top_level {
            positions.push(0);
        }
        positions.extend(self.with_role(Role::User).rev());
        positions.extend((0..self.nodes.len()).rev());
        positions
    }

    /// Each run of nodes that are not `kept` becomes one ellipsis, but for a run at the end.
    fn spell(&self, kept: &[bool]) -> Vec<Piece> {
        let shown = kept
            .iter()
            .rposition(|&is_kept| is_kept)
            .map_or(0, |last| last + 1);
        let mut pieces = Vec::new();
        for (position, node) in self.nodes[..shown].iter().enumerate() {
            if position > 0 {
                if !kept[position] && !kept[position - 1] {
                    continue;
                }
                // What lies below a group is never its caller.
                let is_caller =
                    self.is_inverted && self.nodes[position - 1].label.role != Role::Group;
                pieces.push(Piece::between(if is_caller { IS_CALLED_BY } else { CALLS }));
            }
            if kept[position] {
                pieces.push(Piece::of(node, self.name_at(position).into()));
            } else {
                pieces.push(Piece::between(LEFT_OUT));
            }
        }
        pieces
    }

    /// Only the site and the operator, for a `width` that has no room for the ellipses around them.
    fn bare(&self, width: usize) -> Vec<Piece> {
        let site = self.nodes[self.site()];
        let Some(operator) = self.operator().map(|position| self.nodes[position]) else {
            return vec![Piece::of(site, shorten_node(site, width))];
        };
        let room = width.saturating_sub(CALLS.width());
        let for_operator = room
            .saturating_sub(place(site).width())
            .max(room / OPERATOR_SHARE);
        let called = shorten(&operator.name, for_operator);
        vec![
            Piece::of(
                site,
                shorten_node(site, room.saturating_sub(called.width())),
            ),
            Piece::between(CALLS),
            Piece::of(operator, called),
        ]
    }
}

/// `model.py:41` for `forward model.py:41`. A node with no file keeps its whole name.
fn place(node: &Node) -> &str {
    let after_function = node.name.strip_prefix(node.label.name.as_str());
    match after_function {
        Some(place) if !node.label.file.is_empty() => place.trim_start(),
        _ => &node.name,
    }
}

/// The function's name goes before any of the file's does.
fn shorten_node(node: &Node, width: usize) -> String {
    if node.name.width() <= width {
        node.name.to_string()
    } else {
        shorten(place(node), width)
    }
}

/// Cuts the middle out of `text`. A line number at its end stays whole, with the file's extension.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let ending = match text
        .trim_end_matches(|character: char| character.is_ascii_digit())
        .strip_suffix(".py:")
    {
        Some(before) => text.len() - before.len(),
        None => 0,
    };
    let for_head = (width / 2).min(width.saturating_sub(ending + LEFT_OUT.width()));
    let (head, head_width) = text.unicode_truncate(for_head);
    let (tail, _) =
        text.unicode_truncate_start(width.saturating_sub(head_width + LEFT_OUT.width()));
    format!("{head}{LEFT_OUT}{tail}")
}
