//! The text above the graph: the caption, the largest sites, the first finding and what the colours mean.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Font, INNER_WIDTH, MARGIN, MARK_WIDTH, WIDTH};
use super::labels;
use super::layout::Layout;
use super::marks::{FINDING, Marks};
use super::paint::Paint;
use crate::render::outline::shorten;
use crate::render::wording::picture::{self, Picture};

/// Where text starts after a mark.
const INDENT: f64 = MARGIN + MARK_WIDTH + 6.0;
/// Above each part.
const GAP: f64 = 6.0;
/// Between two columns.
const GUTTER: f64 = 14.0;
/// No sentence of ours is this long, so only a forged name is cut.
const LONGEST_PARAGRAPH: usize = 500;

pub fn draw(canvas: &mut Canvas, picture: &Picture, marks: &Marks, layout: &Layout) {
    paragraph(canvas, MARGIN, Font::TITLE, &picture.caption.title);
    paragraph(canvas, MARGIN, Font::FAINT, &picture.caption.subtitle);
    if !marks.listed.is_empty() {
        canvas.y += GAP;
        sites(canvas, picture, marks);
    }
    if let Some(advice) = &picture.advice {
        canvas.y += GAP;
        let top = canvas.y;
        canvas.next_line(Font::PLAIN);
        canvas.mark(MARGIN, canvas.y, FINDING);
        canvas.y = top;
        paragraph(canvas, INDENT, Font::PLAIN, &advice.sentence);
    }
    canvas.y += GAP;
    if let Some(id) = layout.squeezed {
        let note = picture::squeezed(picture.tree, id);
        paragraph(canvas, MARGIN, Font::FAINT, &note);
    }
    if !layout.bars.is_empty() {
        legend(canvas, picture, layout);
    } else if picture.is_diff() {
        paragraph(canvas, MARGIN, Font::PLAIN, picture::NO_CHANGE);
    }
}

fn paragraph(canvas: &mut Canvas, x: f64, font: Font, text: &str) {
    let text = shorten(text, LONGEST_PARAGRAPH);
    for line in textwrap::wrap(&text, font.columns(WIDTH - MARGIN - x)) {
        canvas.next_line(font);
        canvas.text(x, font, &line);
    }
}

fn sites(canvas: &mut Canvas, picture: &Picture, marks: &Marks) {
    let width = |text: &str| Font::PLAIN.width(text.width());
    let (mut figures_width, mut details_width) = (0.0, 0.0);
    for site in &marks.listed {
        figures_width = width(&labels::figure(picture, site.amount)).max(figures_width);
        details_width = width(&labels::detail(picture, site.amount)).max(details_width);
    }
    let figures_end = INDENT + figures_width;
    let details_end = figures_end + GUTTER + details_width;
    let names_start = details_end + GUTTER;
    let columns = Font::PLAIN.columns(WIDTH - MARGIN - names_start);

    paragraph(canvas, MARGIN, Font::FAINT, picture.sites_heading());
    for site in &marks.listed {
        let figure = labels::figure(picture, site.amount);
        let detail = labels::detail(picture, site.amount);
        let names = labels::names_of_node(site.node, columns);
        canvas.add("<g class=\"site\">");
        canvas.next_line(Font::PLAIN);
        canvas.mark(MARGIN, canvas.y, site.sign);
        canvas.text(figures_end - width(&figure), Font::STRONG, &figure);
        canvas.text(details_end - width(&detail), Font::PLAIN, &detail);
        canvas.text(names_start, Font::PLAIN, labels::fitting(&names, columns));
        canvas.add("</g>\n");
    }
}

/// Only the colours that occur.
fn legend(canvas: &mut Canvas, picture: &Picture, layout: &Layout) {
    const SWATCH: f64 = 10.0;
    const BEFORE_MEANING: f64 = SWATCH + 4.0;
    let paints: BTreeSet<Paint> = layout
        .bars
        .iter()
        .map(|bar| Paint::of(picture, bar))
        .collect();
    canvas.next_line(Font::FAINT);
    let mut x = MARGIN;
    for paint in paints {
        canvas.add(&format!(
            "<rect x=\"{x:.1}\" y=\"{}\" width=\"{SWATCH}\" height=\"{SWATCH}\" rx=\"2\" fill=\"{}\"/>",
            canvas.y + 1.0 - SWATCH,
            paint.color()
        ));
        canvas.text(x + BEFORE_MEANING, Font::FAINT, paint.meaning());
        x += BEFORE_MEANING + Font::FAINT.width(paint.meaning().width()) + GUTTER;
    }
    let meaning = picture.meaning_of_width();
    let start = MARGIN + INNER_WIDTH - Font::FAINT.width(meaning.width());
    if start < x {
        paragraph(canvas, MARGIN, Font::FAINT, meaning);
    } else {
        canvas.text(start, Font::FAINT, meaning);
    }
}
