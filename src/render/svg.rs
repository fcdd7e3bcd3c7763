//! A flamegraph, drawn by inferno, that is legible as a plain image in a pull request.
//!
//! There is no hover in an image, so each label leads with its size. inferno reads its input as text: every
//! label ends in a bracket, so that none is taken for a count or an annotation, and holds no `;`.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{Direction, Options, from_lines};

use super::outline::{Columns, shorten};
use super::wording::Caption;
use crate::analysis::{Amount, NodeId, Tree};
use crate::model::Role;
use crate::model::units::{count, signed_size, size};

/// GitHub's comment column, so that text is not scaled down.
const WIDTH: usize = 830;
/// Siblings narrower than one part in this share one box. Zooming makes wider ones readable.
const NARROWEST: u64 = 2000;
const WHITE: Color = Color::new(255, 255, 255);
const GREY: Color = Color::new(228, 230, 233);

pub fn write(
    tree: &Tree,
    columns: Columns,
    [title, subtitle]: &Caption,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut graph = Graph {
        tree,
        columns,
        widths: widths(tree),
        lines: Vec::new(),
        palette: PaletteMap::default(),
    };
    let (title, subtitle) = (shorten(title, 80), shorten(subtitle, 110));
    if graph.widths[0] == 0 {
        let [title, subtitle] = [&title, &subtitle].map(html_escape::encode_text);
        return writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"70\" font-family=\"sans-serif\">\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/><text x=\"12\" y=\"28\" font-size=\"17\">{title}</text>\
             <text x=\"12\" y=\"52\" font-size=\"12\">{subtitle}</text></svg>"
        );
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

/// By node. In a diff a path is as wide as its larger side, so freed memory stays visible.
fn widths(tree: &Tree) -> Vec<u64> {
    let mut widths = vec![0; tree.graph().node_count()];
    for id in tree.graph().node_indices().rev() {
        let own = tree.node(id).own;
        widths[id.index()] = own.bytes.max(own.before)
            + tree
                .children(id)
                .map(|child| widths[child.index()])
                .sum::<u64>();
    }
    widths
}

struct Graph<'a> {
    tree: &'a Tree,
    columns: Columns,
    widths: Vec<u64>,
    lines: Vec<String>,
    palette: PaletteMap,
}

impl Graph<'_> {
    fn add(&mut self, id: NodeId, parents: &str) {
        let node = self.tree.node(id);
        let (name, place) = match node.name.strip_prefix(&node.label.name).map(str::trim) {
            Some(place) if !place.is_empty() && !node.label.file.is_empty() => {
                (&node.label.name, Some(place))
            }
            _ => (&node.name, None),
        };
        let path = format!(
            "{parents}{}",
            self.label(
                name,
                place,
                node.total,
                self.widths[id.index()],
                Some(node.label.role)
            )
        );
        let (mut narrow, mut narrow_width, mut narrow_count) = (Amount::default(), 0, 0);
        for child in self.tree.children(id) {
            let width = self.widths[child.index()];
            if width > self.widths[0] / NARROWEST {
                self.add(child, &format!("{path};"));
            } else {
                narrow += self.tree.node(child).total;
                (narrow_width, narrow_count) = (narrow_width + width, narrow_count + 1);
            }
        }
        if narrow_width > 0 {
            let label = self.label(
                &format!("{narrow_count} more"),
                None,
                narrow,
                narrow_width,
                None,
            );
            self.lines.push(format!("{path};{label} {narrow_width}"));
        }
        let own = node.own.bytes.max(node.own.before);
        self.lines
            .extend((own > 0).then(|| format!("{path} {own}")));
    }

    fn label(
        &mut self,
        name: &str,
        place: Option<&str>,
        amount: Amount,
        width: u64,
        role: Option<Role>,
    ) -> String {
        let (label, color) = if self.columns == Columns::Change {
            let place = place.map_or(String::new(), |place| format!("{place}, "));
            let label = format!(
                "{} {name} ({place}{} → {})",
                signed_size(amount.delta()),
                size(amount.before),
                size(amount.bytes)
            );
            (label, change_color(amount.delta() as f64 / width as f64))
        } else {
            let place = place.map_or_else(|| count(amount.blocks as usize, "block"), String::from);
            (
                format!("{} {name} ({place})", size(amount.bytes)),
                role_color(role),
            )
        };
        let label = label.replace(';', ",");
        self.palette.insert(&label, color);
        label
    }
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

/// From grey for no change to red for all new and blue for all freed. Any change at all gets a visible tint.
fn change_color(ratio: f64) -> Color {
    let full = if ratio > 0.0 {
        Color::new(248, 132, 112)
    } else {
        Color::new(112, 172, 244)
    };
    let strength = if ratio == 0.0 {
        0.0
    } else {
        0.2 + 0.8 * ratio.abs().min(1.0).sqrt()
    };
    let mix =
        |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * strength) as u8;
    Color::new(
        mix(GREY.r, full.r),
        mix(GREY.g, full.g),
        mix(GREY.b, full.b),
    )
}
