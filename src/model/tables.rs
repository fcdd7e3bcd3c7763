//! Interned strings, frames, stacks and contexts. Id 0 is the empty value of each but frames.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;

use super::{Context, ContextId, FrameId, Hasher, IndexSet, Set, StackId, StrId, Text};

/// What a step of a call path is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Python code of the user, or of a model library.
    User,
    /// Python code of PyTorch, a training framework or the standard library.
    Library,
    /// A module, named by its type.
    Module,
    /// An operator or an autograd node.
    Operator,
    /// A C or C++ frame.
    Native,
    /// A `record_function`.
    Annotation,
    /// A bracketed row that is not code, or another grouping such as a category.
    Group,
    /// Blocks of one size; shown with their count.
    Size,
}

impl Role {
    /// Every role with the name that our pickles store, in declaration order.
    pub(crate) const ALL: [(Self, &str); 8] = [
        (Self::User, "user"),
        (Self::Library, "library"),
        (Self::Module, "module"),
        (Self::Operator, "operator"),
        (Self::Native, "native"),
        (Self::Annotation, "annotation"),
        (Self::Group, "group"),
        (Self::Size, "size"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        let (role, _) = Self::ALL.into_iter().find(|&(_, known)| known == name)?;
        Some(role)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub name: StrId,
    pub file: StrId,
    /// 0 when unknown.
    pub line: u32,
    /// Set when the file states it; snapshots do not.
    pub role: Option<Role>,
    /// For a frame of FX-generated code, the model's source frames.
    pub source: StackId,
}

impl Frame {
    pub fn new(name: StrId, file: StrId, line: u32, role: Option<Role>) -> Self {
        Self {
            name,
            file,
            line,
            role,
            source: StackId::EMPTY,
        }
    }
}

/// Distinct slices, stored end to end.
struct Slices<T> {
    items: Vec<T>,
    /// Slice `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    ids: HashTable<HashedId>,
}

/// The hash is kept, so that growing the table does not read every slice again.
struct HashedId {
    hash: u32,
    id: u32,
}

impl<T: Copy + PartialEq> Slices<T> {
    fn new() -> Self {
        Self {
            items: Vec::new(),
            bounds: vec![0],
            ids: HashTable::new(),
        }
    }

    fn get(&self, id: u32) -> &[T] {
        &self.items[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    #[inline]
    fn find(&self, hash: u32, slice: &[T]) -> Option<u32> {
        let is_match = |known: &HashedId| known.hash == hash && self.get(known.id) == slice;
        Some(self.ids.find(widen(hash), is_match)?.id)
    }

    fn insert(&mut self, hash: u32, slice: &[T]) -> u32 {
        let id = self.bounds.len() as u32 - 1;
        self.items.extend_from_slice(slice);
        self.bounds.push(self.items.len());
        self.ids
            .insert_unique(widen(hash), HashedId { hash, id }, |known| {
                widen(known.hash)
            });
        id
    }
}

/// The table looks at both the lowest and the highest bits of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub struct Tables {
    hasher: Hasher,
    strings: Vec<Box<str>>,
    string_ids: HashTable<StrId>,
    string_bytes: usize,
    frames: IndexSet<Frame>,
    /// Innermost frame first.
    stacks: Slices<FrameId>,
    contexts: IndexSet<Context>,
}

impl Default for Tables {
    fn default() -> Self {
        let mut tables = Self {
            hasher: Hasher::default(),
            strings: Vec::new(),
            string_ids: HashTable::new(),
            string_bytes: 0,
            frames: IndexSet::default(),
            stacks: Slices::new(),
            contexts: IndexSet::default(),
        };
        tables.add_str(b"");
        tables.add_stack(&[]);
        tables.add_context(Context::default());
        tables
    }
}

impl Tables {
    /// Invalid UTF-8 is replaced. Known strings are found by their bytes and not validated again.
    #[inline]
    pub fn add_str(&mut self, bytes: &[u8]) -> StrId {
        let hash = self.hasher.hash_one(bytes);
        match self
            .string_ids
            .find(hash, |id| self.strings[id.0 as usize].as_bytes() == bytes)
        {
            Some(&id) => id,
            None => self.add_new_str(hash, bytes),
        }
    }

    fn add_new_str(&mut self, hash: u64, bytes: &[u8]) -> StrId {
        let Ok(text) = str::from_utf8(bytes) else {
            return self.add_str(String::from_utf8_lossy(bytes).as_bytes());
        };
        let id = StrId(self.strings.len() as u32);
        self.strings.push(text.into());
        self.string_bytes += text.len();
        let Self {
            hasher,
            strings,
            string_ids,
            ..
        } = self;
        string_ids.insert_unique(hash, id, |id| {
            hasher.hash_one(strings[id.0 as usize].as_bytes())
        });
        id
    }

    #[inline]
    pub fn add_frame(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.insert_full(frame).0 as u32)
    }

    pub fn find_frame(&self, frame: &Frame) -> Option<FrameId> {
        Some(FrameId(self.frames.get_index_of(frame)? as u32))
    }

    pub fn add_stack(&mut self, frames: &[FrameId]) -> StackId {
        let hash = self.hasher.hash_one(Packed(frames)) as u32;
        match self.stacks.find(hash, frames) {
            Some(id) => StackId(id),
            None => StackId(self.stacks.insert(hash, frames)),
        }
    }

    pub fn add_context(&mut self, context: Context) -> ContextId {
        ContextId(self.contexts.insert_full(context).0 as u32)
    }

    pub fn has_str(&self, text: &str) -> bool {
        self.string_ids
            .find(self.hasher.hash_one(text.as_bytes()), |&id| {
                self.str(id) == text
            })
            .is_some()
    }

    /// As the file has it. This is for matching only: what is shown goes through [`Self::text`].
    pub fn str(&self, id: StrId) -> &str {
        &self.strings[id.0 as usize]
    }

    /// Fit to show, and without paths, addresses and secrets.
    pub fn text(&self, id: StrId) -> Text {
        Text::redacted(self.str(id))
    }

    /// [`Self::text`] for an event's optional text, where PyTorch writes `N/A` for none.
    pub fn remark(&self, id: StrId) -> Option<Text> {
        match self.str(id) {
            "" | "N/A" => None,
            remark => Some(Text::redacted(remark)),
        }
    }

    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.0 as usize]
    }

    pub fn frames(&self) -> impl ExactSizeIterator<Item = &Frame> {
        self.frames.iter()
    }

    /// Innermost frame first.
    /// Whether the path of any frame's file holds `part`.
    pub fn has_file_with(&self, part: &str) -> bool {
        let mut seen = Set::default();
        let mut files = self.frames().map(|frame| frame.file);
        files.any(|file| seen.insert(file) && self.str(file).contains(part))
    }

    pub fn stack(&self, id: StackId) -> &[FrameId] {
        self.stacks.get(id.0)
    }

    /// About how much memory the strings and stacks take.
    pub fn held_bytes(&self) -> usize {
        self.string_bytes + size_of_val(&self.stacks.items[..])
    }

    pub fn stack_count(&self) -> usize {
        self.stacks.bounds.len() - 1
    }

    pub fn contexts(&self) -> impl Iterator<Item = &Context> {
        self.contexts.iter()
    }

    pub fn context(&self, id: ContextId) -> &Context {
        &self.contexts[id.0 as usize]
    }
}

/// Hashes four frame ids at a time, where a plain slice would feed them singly.
struct Packed<'a>(&'a [FrameId]);

impl Hash for Packed<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let (quads, rest) = self.0.as_chunks::<4>();
        for quad in quads {
            state.write_u128(
                quad.iter()
                    .fold(0, |packed, frame| packed << 32 | u128::from(frame.0)),
            );
        }
        rest.hash(state);
    }
}
