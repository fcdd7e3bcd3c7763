//! A flamegraph, drawn by inferno, that is legible as a plain image in a pull request.
//!
//! There is no hover in an image, so each label leads with its size. inferno reads its input as text: every
//! label ends in a bracket, so that none is taken for a count or an annotation, and holds no `;`.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{Direction, Options, from_lines};

use super::columns::Columns;
use super::outline::shorten;
use super::wording::Caption;
use crate::analysis::{Amount, Node, NodeId, Tree};
use crate::model::Role;
use crate::model::units::{count, signed_size, size};

/// GitHub's comment column, so that text is not scaled down.
const WIDTH: usize = 830;
/// The characters that this width holds, in the title's type and in the subtitle's.
const TITLE_WIDTH: usize = 80;
const SUBTITLE_WIDTH: usize = 110;
/// Siblings narrower than one part in this share one box. Zooming makes wider ones readable.
const NARROWEST: u64 = 2000;
/// The tint of the smallest change, as a share of the full colour.
const FAINTEST: f64 = 0.2;
const WHITE: Color = Color::new(255, 255, 255);
const GREY: Color = Color::new(228, 230, 233);
const GREW: Color = Color::new(248, 132, 112);
const SHRANK: Color = Color::new(112, 172, 244);

pub fn write(
    tree: &Tree,
    columns: Columns,
    caption: &Caption,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut graph = Graph {
        tree,
        columns,
        widths: widths(tree),
        lines: Vec::new(),
        palette: PaletteMap::default(),
    };
    let (title, subtitle) = (
        shorten(&caption.title, TITLE_WIDTH),
        shorten(&caption.subtitle, SUBTITLE_WIDTH),
    );
    if graph.width(Tree::root()) == 0 {
        return write_empty(&title, &subtitle, out);
    }
    graph.add(Tree::root(), "");
    graph.palette.insert("", WHITE);
    let mut options = Options::default();
    options.title = title;
    options.subtitle = Some(subtitle);
    options.count_name = "bytes".into();
    options.name_type = String::new();
    options.image_width = Some(WIDTH);
    options.direction = Direction::Inverted;
    // Keeps our order, reversed, where the default would sort by name.
    options.flame_chart = true;
    options.min_width = 0.0;
    options.frame_height = 19;
    options.font_width = 0.65;
    options.bgcolors = Some(BackgroundColor::Flat(WHITE));
    options.stroke_color = StrokeColor::Color(WHITE);
    options.palette_map = Some(&mut graph.palette);
    from_lines(
        &mut options,
        graph.lines.iter().rev().map(String::as_str),
        out,
    )
}

/// inferno refuses a graph with nothing in it.
fn write_empty(title: &str, subtitle: &str, out: &mut impl Write) -> io::Result<()> {
    let [title, subtitle] = [title, subtitle].map(html_escape::encode_text);
    writeln!(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"70\" font-family=\"sans-serif\">\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/><text x=\"12\" y=\"28\" font-size=\"17\">{title}</text>\
         <text x=\"12\" y=\"52\" font-size=\"12\">{subtitle}</text></svg>"
    )
}

/// In a diff a path is as wide as its larger side, so freed memory stays visible.
fn own_width(node: &Node) -> u64 {
    node.own.bytes.max(node.own.before)
}

/// By node.
fn widths(tree: &Tree) -> Vec<u64> {
    let mut widths = vec![0; tree.ids().len()];
    for id in tree.ids().rev() {
        let below: u64 = tree.children(id).map(|child| widths[child.index()]).sum();
        widths[id.index()] = own_width(tree.node(id)) + below;
    }
    widths
}

/// One box of the picture.
#[derive(Default)]
struct Bar {
    name: String,
    /// Its file and line.
    place: Option<String>,
    role: Option<Role>,
    amount: Amount,
    width: u64,
}

struct Graph<'a> {
    tree: &'a Tree,
    columns: Columns,
    widths: Vec<u64>,
    /// Folded stacks.
    lines: Vec<String>,
    palette: PaletteMap,
}

impl Graph<'_> {
    fn width(&self, id: NodeId) -> u64 {
        self.widths[id.index()]
    }

    /// `parents` is the folded stack above the node, with its closing `;`.
    fn add(&mut self, id: NodeId, parents: &str) {
        let path = format!("{parents}{}", self.label(&self.bar(id)));
        let (mut narrow, mut narrow_count) = (Bar::default(), 0);
        for child in self.tree.children(id) {
            if self.width(child) > self.width(Tree::root()) / NARROWEST {
                self.add(child, &format!("{path};"));
            } else {
                narrow.amount += self.tree.node(child).total;
                narrow.width += self.width(child);
                narrow_count += 1;
            }
        }
        if narrow.width > 0 {
            narrow.name = format!("{narrow_count} more");
            let label = self.label(&narrow);
            self.lines.push(format!("{path};{label} {}", narrow.width));
        }
        let own = own_width(self.tree.node(id));
        if own > 0 {
            self.lines.push(format!("{path} {own}"));
        }
    }

    fn bar(&self, id: NodeId) -> Bar {
        let node = self.tree.node(id);
        let (name, place) = match node
            .name
            .strip_prefix(node.label.name.as_str())
            .map(str::trim)
        {
            Some(place) if !place.is_empty() && !node.label.file.is_empty() => {
                (&node.label.name, Some(place.into()))
            }
            _ => (&node.name, None),
        };
        Bar {
            name: name.to_string(),
            place,
            role: Some(node.label.role),
            amount: node.total,
            width: self.width(id),
        }
    }

    /// Also gives the label its colour.
    fn label(&mut self, bar: &Bar) -> String {
        let (label, color) = if self.columns == Columns::Change {
            (
                change_label(bar),
                change_color(bar.amount.delta() as f64 / bar.width as f64),
            )
        } else {
            (size_label(bar), role_color(bar.role))
        };
        let label = label.replace(';', ",");
        self.palette.insert(&label, color);
        label
    }
}

fn size_label(bar: &Bar) -> String {
    let detail = bar
        .place
        .clone()
        .unwrap_or_else(|| count(bar.amount.blocks as usize, "block"));
    format!("{} {} ({detail})", size(bar.amount.bytes), bar.name)
}

fn change_label(
    Bar {
        name,
        place,
        amount,
        ..
    }: &Bar,
) -> String {
    let place = place
        .as_ref()
        .map_or(String::new(), |place| format!("{place}, "));
    format!(
        "{} {name} ({place}{} → {})",
        signed_size(amount.delta()),
        size(amount.before),
        size(amount.bytes)
    )
}

fn role_color(role: Option<Role>) -> Color {
    match role {
        Some(Role::User) => Color::new(255, 208, 150),
        Some(Role::Library | Role::Native) => Color::new(243, 230, 205),
        Some(Role::Module) => Color::new(184, 226, 200),
        Some(Role::Operator) => Color::new(188, 216, 244),
        Some(Role::Annotation) => Color::new(222, 206, 240),
        Some(Role::Group | Role::Size) | None => GREY,
    }
}

/// From grey for no change to red for all new (`ratio` is 1) and blue for all freed (-1).
fn change_color(ratio: f64) -> Color {
    if ratio == 0.0 {
        return GREY;
    }
    let full = if ratio > 0.0 { GREW } else { SHRANK };
    let strength = FAINTEST + (1.0 - FAINTEST) * ratio.abs().min(1.0).sqrt();
    let mix =
        |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * strength) as u8;
    Color::new(
        mix(GREY.r, full.r),
        mix(GREY.g, full.g),
        mix(GREY.b, full.b),
    )
}
