//! Draws the boxes. Each carries its place and its spellings as data, so that `zoom.js` can draw it at another width.

use html_escape::{encode_double_quoted_attribute, encode_text};
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Font, INK, INNER_WIDTH, MARGIN, MARK_WIDTH};
use super::labels;
use super::layout::{Bar, Layout};
use super::paint::Paint;
use crate::model::IndexMap;
use crate::render::wording::picture::Picture;

/// Two lines of text, and the gap below.
const ROW_HEIGHT: f64 = 32.0;
/// Between boxes.
const GAP: f64 = 1.0;
/// Between a box's edge and its text.
const PADDING: f64 = 3.0;
/// The baselines, below a box's top.
const FIGURE_LINE: f64 = 13.0;
const NAME_LINE: f64 = 26.0;
/// The image ends with the last row that has a box this wide, or a marked one. Slivers say nothing until a zoom.
const WORTH_A_ROW: f64 = 50.0;
/// Nor is it taller than a screen.
const MAX_ROWS: usize = 16;

pub fn draw(canvas: &mut Canvas, picture: &Picture, layout: &Layout) {
    let widest_marked = widest_marked(layout);
    let wide = layout.bars.iter().filter(|bar| pixels(bar) >= WORTH_A_ROW);
    let rows = wide
        .chain(widest_marked.values().copied())
        .map(|bar| bar.row + 1)
        .max()
        .unwrap_or(1)
        .min(MAX_ROWS);
    canvas.y += MARGIN / 2.0;
    canvas.add(&format!(
        "<g id=\"graph\" transform=\"translate({MARGIN} {})\" font-size=\"{}\" fill=\"{INK}\" \
         data-width=\"{INNER_WIDTH}\" data-row-height=\"{ROW_HEIGHT}\" data-rows=\"{rows}\" data-gap=\"{GAP}\">\n",
        canvas.y,
        Font::IN_BOX.size(),
    ));
    for bar in &layout.bars {
        draw_box(canvas, picture, bar, bar.row < rows);
    }
    let pointers_height = draw_pointers(canvas, &widest_marked, rows);
    canvas.add("</g>\n");
    canvas.y += rows as f64 * ROW_HEIGHT + pointers_height;
}

fn pixels(bar: &Bar) -> f64 {
    bar.width * INNER_WIDTH
}

/// The pixels that a box's marks take.
fn marks_width(bar: &Bar) -> f64 {
    bar.signs.len() as f64 * MARK_WIDTH
}

/// The least width of a box that holds this many pixels.
fn width_to_hold(content: f64) -> f64 {
    content + 2.0 * PADDING + GAP
}

fn holds_its_marks(bar: &Bar) -> bool {
    pixels(bar) >= width_to_hold(marks_width(bar))
}

/// By sign.
fn widest_marked(layout: &Layout) -> IndexMap<char, &Bar> {
    let mut widest: IndexMap<char, &Bar> = IndexMap::default();
    for bar in &layout.bars {
        for &sign in &bar.signs {
            let best = widest.entry(sign).or_insert(bar);
            if bar.width > best.width {
                *best = bar;
            }
        }
    }
    widest
}

fn display(is_shown: bool) -> &'static str {
    if is_shown { "" } else { " display=\"none\"" }
}

fn draw_box(canvas: &mut Canvas, picture: &Picture, bar: &Bar, is_shown: bool) {
    let name = labels::full_name(picture, bar);
    let parent = bar.parent.map_or(String::new(), |at| at.to_string());
    canvas.add(&format!(
        "<g class=\"box\" transform=\"translate({:.2} {})\" data-left=\"{:.8}\" data-width=\"{:.8}\" \
         data-row=\"{}\" data-parent=\"{parent}\" data-weight=\"{}\" data-name=\"{}\"{}><title>{}</title>\
         <rect width=\"{:.2}\" height=\"{}\" rx=\"2\" fill=\"{}\"/><g class=\"label\">",
        bar.left * INNER_WIDTH,
        bar.row as f64 * ROW_HEIGHT,
        bar.left,
        bar.width,
        bar.row,
        bar.amount.weight,
        encode_double_quoted_attribute(&name),
        display(is_shown),
        encode_text(&labels::tooltip(picture, bar.amount, &name)),
        // A sliver keeps half of its width, or the gap would swallow it.
        (pixels(bar) - GAP).max(pixels(bar) / 2.0),
        ROW_HEIGHT - GAP,
        Paint::of(picture, bar).color(),
    ));
    if !bar.signs.is_empty() {
        canvas.add(&format!(
            "<g data-needs=\"{}\"{}>",
            width_to_hold(marks_width(bar)),
            display(holds_its_marks(bar))
        ));
        for (position, &sign) in bar.signs.iter().enumerate() {
            canvas.mark(PADDING + position as f64 * MARK_WIDTH, FIGURE_LINE, sign);
        }
        canvas.add("</g>");
    }
    let columns = Font::IN_BOX.columns(pixels(bar) - width_to_hold(0.0));
    let figures = Line {
        indent: marks_width(bar),
        baseline: FIGURE_LINE,
        weight: "bold",
        spellings: labels::figures(picture, bar.amount),
    };
    let names = Line {
        indent: 0.0,
        baseline: NAME_LINE,
        weight: "normal",
        spellings: labels::names(picture, bar, columns),
    };
    figures.draw(canvas, pixels(bar));
    names.draw(canvas, pixels(bar));
    canvas.add("</g></g>\n");
}

/// A line of text in a box.
struct Line {
    indent: f64,
    baseline: f64,
    weight: &'static str,
    spellings: Vec<String>,
}

impl Line {
    /// Each spelling goes along with the least width of a box that holds it.
    fn draw(&self, canvas: &mut Canvas, box_width: f64) {
        let needs = |text: &str| width_to_hold(self.indent + Font::IN_BOX.width(text.width()));
        let choices: Vec<(f64, &str)> = self
            .spellings
            .iter()
            .map(|text| (needs(text).floor(), text.as_str()))
            .collect();
        let shown = choices.iter().find(|(needs, _)| *needs <= box_width);
        canvas.add(&format!(
            "<text x=\"{}\" y=\"{}\" font-weight=\"{}\" data-spellings=\"{}\">{}</text>",
            PADDING + self.indent,
            self.baseline,
            self.weight,
            encode_double_quoted_attribute(&serde_json::json!(choices).to_string()),
            encode_text(shown.map_or("", |(_, text)| text)),
        ));
    }
}

/// A mark that none of its boxes can hold stands below the graph, with a line to the widest. Gives their height.
fn draw_pointers(canvas: &mut Canvas, widest_marked: &IndexMap<char, &Bar>, rows: usize) -> f64 {
    const HEIGHT: f64 = 26.0;
    let middle = |bar: &Bar| bar.left * INNER_WIDTH + pixels(bar) / 2.0;
    let mut homeless: Vec<(char, &Bar)> = widest_marked
        .iter()
        .map(|(&sign, &bar)| (sign, bar))
        .filter(|(_, bar)| !holds_its_marks(bar) || bar.row >= rows)
        .collect();
    if homeless.is_empty() {
        return 0.0;
    }
    // Narrow boxes lie to the right, so marks are placed from there and give way to the left.
    homeless.sort_by(|(_, a), (_, b)| middle(b).total_cmp(&middle(a)));
    let bottom = rows as f64 * ROW_HEIGHT;
    let mut free_until = INNER_WIDTH;
    canvas.add("<g id=\"pointers\">");
    for (position, &(sign, bar)) in homeless.iter().enumerate() {
        let room_for_others = (homeless.len() - 1 - position) as f64 * MARK_WIDTH;
        let x = (middle(bar) - MARK_WIDTH / 2.0)
            .min(free_until - MARK_WIDTH)
            .max(room_for_others);
        free_until = x;
        canvas.add(&format!(
            "<path d=\"M{:.1} {}V{bottom}L{:.1} {}\" fill=\"none\" stroke=\"#7d8590\"/>",
            middle(bar),
            ((bar.row + 1) as f64 * ROW_HEIGHT - GAP).min(bottom),
            x + MARK_WIDTH / 2.0 - 1.0,
            bottom + HEIGHT / 2.0,
        ));
        canvas.mark(x, bottom + HEIGHT - PADDING, sign);
    }
    canvas.add("</g>\n");
    HEIGHT
}
