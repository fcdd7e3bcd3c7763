//! Which sites the header lists, and which nodes of the tree hold their memory.
//!
//! A line can allocate a little and call much, so a node is not a site's just because it has the site's name:
//!
//! ```text
//! forward a.py:41            also calls line 24, so it has no mark
//!   aten::add                (2), the site `forward a.py:41`
//!   forward a.py:24          (1)
//!     aten::softmax          (1)
//! ```

use std::convert::Infallible;

use super::labels::site_among;
use crate::analysis::{Amount, Node, NodeId, Tree};
use crate::model::Map;
use crate::render::wording::picture::Picture;

/// The sign of the finding's line.
pub const FINDING: char = '!';
/// The sign of each listed site. More would push the graph out of a reviewer's first screen.
const SIGNS: [char; 5] = ['1', '2', '3', '4', '5'];
/// Of those, at most this many go to sites with no line, such as `[before recording]`, while one with a line waits.
const MAX_WITHOUT_LINE: usize = 2;

/// A row of the header.
pub struct Listed<'a> {
    pub sign: char,
    pub amount: Amount,
    /// One that has the site's name.
    pub node: &'a Node,
}

/// Whose memory a node holds.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Nobody,
    Site(char),
    /// Several sites, or one that is not listed.
    Others,
}

impl Holder {
    fn and(self, other: Self) -> Self {
        if self == Self::Nobody {
            other
        } else if other == Self::Nobody || other == self {
            self
        } else {
            Self::Others
        }
    }

    fn sign(self) -> Option<char> {
        match self {
            Self::Site(sign) => Some(sign),
            Self::Nobody | Self::Others => None,
        }
    }
}

pub struct Marks<'a> {
    /// Largest first.
    pub listed: Vec<Listed<'a>>,
    /// By node, without its children.
    own: Vec<Holder>,
    /// By node, with everything below.
    total: Vec<Holder>,
}

impl<'a> Marks<'a> {
    pub fn new(picture: &Picture<'a>) -> Self {
        let tree = picture.tree;
        let listed = list(picture);
        let own = own_holders(tree, &listed);
        let mut total = own.clone();
        for id in tree.ids().rev() {
            for child in tree.children(id) {
                total[id.index()] = total[id.index()].and(total[child.index()]);
            }
        }
        let mut marks = Self { listed, own, total };
        marks.clear_callers(tree, Tree::root(), &mut Vec::new());
        marks
    }

    /// The sign of the one site that has all memory at and below this node.
    pub fn of_total(&self, id: NodeId) -> Option<char> {
        self.total[id.index()].sign()
    }

    pub fn of_own(&self, id: NodeId) -> Option<char> {
        self.own[id.index()].sign()
    }

    /// A caller whose memory is all one site's does not get that site's mark, which would stand by the wrong line.
    /// `passed` has the signs of the sites whose lines lead to this node.
    fn clear_callers(&mut self, tree: &Tree, id: NodeId, passed: &mut Vec<char>) {
        let passed_before = passed.len();
        let name = &tree.node(id).name;
        if let Some(site) = self.listed.iter().find(|site| site.node.name == *name) {
            passed.push(site.sign);
        }
        if self
            .of_total(id)
            .is_some_and(|sign| !passed.contains(&sign))
        {
            self.total[id.index()] = Holder::Others;
        }
        for child in tree.children(id) {
            self.clear_callers(tree, child, passed);
        }
        passed.truncate(passed_before);
    }
}

/// The largest sites, but for those that `--focus` or `--hide` took out of the tree.
fn list<'a>(picture: &Picture<'a>) -> Vec<Listed<'a>> {
    let tree = picture.tree;
    let nodes: Map<&str, &Node> = tree
        .ids()
        .map(|id| (tree.node(id).name.as_str(), tree.node(id)))
        .collect();
    let mut shown: Vec<(&Node, Amount)> = picture
        .sites
        .iter()
        .filter_map(|site| Some((*nodes.get(site.name.as_str())?, site.amount)))
        .collect();
    let has_line = |node: &Node| node.label.line > 0;
    let with_line = shown.iter().filter(|(node, _)| has_line(node)).count();
    let allowed_without = MAX_WITHOUT_LINE.max(SIGNS.len().saturating_sub(with_line));
    let mut without_line = 0;
    shown.retain(|(node, _)| {
        without_line += usize::from(!has_line(node));
        has_line(node) || without_line <= allowed_without
    });
    SIGNS
        .into_iter()
        .zip(shown)
        .map(|(sign, (node, amount))| Listed { sign, amount, node })
        .collect()
}

/// By node. One with a site's name and all its bytes is that site, whatever lies below it. That is so under
/// `--by site`, where callers lie below. The memory of any other site is found at the end of its call paths.
fn own_holders(tree: &Tree, listed: &[Listed]) -> Vec<Holder> {
    let whole_nodes: Vec<Option<NodeId>> =
        listed.iter().map(|site| whole_node(tree, site)).collect();
    let mut holders = vec![Holder::Nobody; tree.ids().len()];
    let Ok(()) = tree.walk(|ancestors, id| -> Result<(), Infallible> {
        if tree.node(id).own.weight == 0 {
            return Ok(());
        }
        let path = ancestors.iter().skip(1).chain([&id]);
        let nodes: Vec<&Node> = path.map(|&id| tree.node(id)).collect();
        let site_name = &nodes[site_among(&nodes)].name;
        let holder = listed
            .iter()
            .zip(&whole_nodes)
            .find(|(site, whole)| match whole {
                Some(whole) => *whole == id || ancestors.contains(whole),
                None => site.node.name == *site_name,
            });
        holders[id.index()] = holder.map_or(Holder::Others, |(site, _)| Holder::Site(site.sign));
        Ok(())
    });
    holders
}

/// A node at the top is preferred, since under `--by site` the same line may also be a caller further down.
fn whole_node(tree: &Tree, site: &Listed) -> Option<NodeId> {
    tree.children(Tree::root()).chain(tree.ids()).find(|&id| {
        let Node { name, total, .. } = tree.node(id);
        (total.before, total.bytes) == (site.amount.before, site.amount.bytes)
            && *name == site.node.name
    })
}
