//! The kinds of memory, and the two ways in which one is given and not inferred: by the user, or by the file.

use std::fmt;
use std::str::FromStr;

use super::label::PathId;
use super::pattern::Pattern;
use crate::model::{Context, IndexSet, Map, Recording, StackId, StrId, Text};

/// An index into an attribution's category names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Category(pub u32);

impl Category {
    pub const PARAMETER: Self = Self(0);
    pub const GRADIENT: Self = Self(1);
    pub const OPTIMIZER: Self = Self(2);
    pub const ACTIVATION: Self = Self(3);
    pub const TEMPORARY: Self = Self(4);
    pub const INPUT: Self = Self(5);
    pub const COMMUNICATION: Self = Self(6);
    pub const WORKSPACE: Self = Self(7);
    pub const UNKNOWN: Self = Self(8);
    /// The low-precision copies of weights that autocast caches.
    pub const AUTOCAST: Self = Self(9);
    /// The keys and values that a model keeps of earlier tokens.
    pub const KV_CACHE: Self = Self(10);

    /// The names of the constants above, in order.
    pub const BUILT_IN: [&str; 11] = [
        "parameter",
        "gradient",
        "optimizer",
        "activation",
        "temporary",
        "input",
        "communication",
        "workspace",
        "unknown",
        "autocast",
        "kv_cache",
    ];
}

/// A rule of the user's own. Parse one from `NAME=PATTERN`, or from `NAME=from:OLD:site:REGEX` for a move, which
/// takes only what a site would otherwise have in the category `OLD`.
#[derive(Clone, Debug, PartialEq)]
pub struct CategoryRule {
    name: Text,
    /// Set for a move.
    from: Option<Text>,
    pub(crate) pattern: Pattern,
}

impl FromStr for CategoryRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, rest) = match text.split_once('=') {
            None | Some(("", _)) => return Err("expected NAME=REGEX".into()),
            Some(parts) => parts,
        };
        let Some(rest) = rest.strip_prefix("from:") else {
            return Ok(Self {
                name: Text::name(name),
                from: None,
                pattern: rest.parse()?,
            });
        };
        match rest.split_once(":site:") {
            None | Some(("", _)) => Err("expected NAME=from:CATEGORY:site:REGEX".into()),
            Some((from, site)) => Ok(Self {
                name: Text::name(name),
                from: Some(Text::name(from)),
                pattern: format!("site:{site}").parse()?,
            }),
        }
    }
}

/// As `--category` takes it.
impl fmt::Display for CategoryRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=", self.name)?;
        if let Some(from) = &self.from {
            write!(f, "from:{from}:")?;
        }
        write!(f, "{}", self.pattern)
    }
}

/// Every move is held against the category that an allocation has before any move, so two can swap. A move looks
/// only at the site, so a site and that category settle the outcome, and the page can offer each pair as a row.
struct Move {
    from: Category,
    to: Category,
    site: Pattern,
}

pub struct Categories {
    names: IndexSet<Text>,
    rules: Vec<(Pattern, Category)>,
    /// What the rules made of each call path and stack so far.
    ruled: Map<(PathId, StackId), Option<Category>>,
    moves: Vec<Move>,
    /// Where the moves took each call path and category so far.
    moved: Map<(PathId, Category), Category>,
    /// By the word that the file uses.
    stated: Map<StrId, Category>,
}

impl Categories {
    pub fn new(rules: &[CategoryRule], recording: &Recording) -> Self {
        let mut categories = Self {
            names: Category::BUILT_IN.into_iter().map(Text::name).collect(),
            rules: Vec::new(),
            ruled: Map::default(),
            moves: Vec::new(),
            moved: Map::default(),
            stated: Map::default(),
        };
        for rule in rules.iter().filter(|rule| rule.from.is_none()) {
            let category = categories.add(rule.name.clone());
            categories.rules.push((rule.pattern.clone(), category));
        }
        for word in recording.tables.contexts().map(|context| context.category) {
            if word == StrId::EMPTY || categories.stated.contains_key(&word) {
                continue;
            }
            let name = recording.tables.text(word);
            let is_ours = recording.capabilities.stacks.are_finished();
            let category = categories.add(if is_ours { name } else { in_our_words(&name) });
            categories.stated.insert(word, category);
        }
        // These come last, so that adding a move changes no other category's number, and with it its colour.
        for rule in rules {
            categories.add_move(rule);
        }
        categories
    }

    /// A move from a category that this file does not have takes nothing.
    fn add_move(&mut self, rule: &CategoryRule) {
        let Some(from) = &rule.from else {
            return;
        };
        let to = self.add(rule.name.clone());
        if let Some(from) = self.names.get_index_of(from) {
            self.moves.push(Move {
                from: Category(from as u32),
                to,
                site: rule.pattern.clone(),
            });
        }
    }

    fn add(&mut self, name: Text) -> Category {
        Category(self.names.insert_full(name).0 as u32)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Text> {
        self.names.iter()
    }

    pub fn name(&self, category: Category) -> &Text {
        &self.names[category.0 as usize]
    }

    /// That of the first rule whose pattern `matches` this path and stack.
    #[inline]
    pub fn by_rule(
        &mut self,
        path: PathId,
        stack: StackId,
        matches: impl Fn(&Pattern) -> bool,
    ) -> Option<Category> {
        if self.rules.is_empty() {
            return None;
        }
        *self.ruled.entry((path, stack)).or_insert_with(|| {
            let rule = self.rules.iter().find(|(pattern, _)| matches(pattern));
            rule.map(|&(_, category)| category)
        })
    }

    /// Where the first move from `category` whose pattern `matches` this path leads, or else `category` itself.
    #[inline]
    pub fn after_moves(
        &mut self,
        path: PathId,
        category: Category,
        matches: impl Fn(&Pattern) -> bool,
    ) -> Category {
        if self.moves.is_empty() {
            return category;
        }
        *self.moved.entry((path, category)).or_insert_with(|| {
            let applies = |rule: &&Move| rule.from == category && matches(&rule.site);
            let rule = self.moves.iter().find(applies);
            rule.map_or(category, |rule| rule.to)
        })
    }

    #[inline]
    pub fn stated(&self, context: &Context) -> Option<Category> {
        self.stated.get(&context.category).copied()
    }
}

/// PyTorch's memory profiler has other words for two of ours.
fn in_our_words(name: &str) -> Text {
    match name.to_ascii_lowercase().as_str() {
        "optimizer_state" => Text::name("optimizer"),
        "autograd_detail" => Text::name("temporary"),
        other => Text::verbatim(other),
    }
}
