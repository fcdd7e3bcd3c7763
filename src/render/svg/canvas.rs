//! The SVG's elements, from the top down. All text is monospaced, so its width is known without the reader's fonts.

use std::io::{self, Write};

use html_escape::{encode_double_quoted_attribute, encode_text};

/// GitHub's comment column, so that text is not scaled down.
pub const WIDTH: f64 = 830.0;
pub const MARGIN: f64 = 12.0;
pub const INNER_WIDTH: f64 = WIDTH - 2.0 * MARGIN;
/// A character's width as a share of the font size, in the widest of the fonts below.
const ADVANCE: f64 = 0.603;
const FONTS: &str = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace";
/// The room that a mark takes in a line.
pub const MARK_WIDTH: f64 = 16.0;

pub const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";

/// A way to set text. Its colour is for a light page; `style.css` has the other by its class.
#[derive(Clone, Copy)]
pub struct Font {
    size: f64,
    class: &'static str,
    color: &'static str,
    weight: &'static str,
}

impl Font {
    pub const TITLE: Self = Self {
        size: 15.0,
        ..Self::STRONG
    };
    pub const STRONG: Self = Self {
        weight: "bold",
        ..Self::PLAIN
    };
    pub const PLAIN: Self = Self {
        size: 12.0,
        class: "ink",
        color: INK,
        weight: "normal",
    };
    pub const FAINT: Self = Self {
        size: 11.0,
        class: "faint",
        color: FAINT_INK,
        weight: "normal",
    };
    /// Boxes are pale on any page, so their text is always dark.
    pub const IN_BOX: Self = Self {
        class: "",
        color: INK,
        ..Self::FAINT
    };

    pub fn size(self) -> f64 {
        self.size
    }

    /// The pixels that this many columns take.
    pub fn width(self, columns: usize) -> f64 {
        columns as f64 * self.size * ADVANCE
    }

    /// The columns that fit into this many pixels.
    pub fn columns(self, width: f64) -> usize {
        (width / self.width(1)) as usize
    }
}

pub struct Canvas {
    body: String,
    /// The lower edge of what has been drawn.
    pub y: f64,
}

impl Canvas {
    pub fn new() -> Self {
        Self {
            body: String::new(),
            y: MARGIN / 2.0,
        }
    }

    /// `markup` holds no text from an input, unless that is escaped.
    pub fn add(&mut self, markup: &str) {
        self.body += markup;
    }

    /// Starts a line, and moves `y` to its baseline.
    pub fn next_line(&mut self, font: Font) {
        const LEADING: f64 = 6.0;
        self.y += font.size + LEADING;
    }

    /// Sets `text` on the current line.
    pub fn text(&mut self, x: f64, font: Font, text: &str) {
        let Font {
            size,
            class,
            color,
            weight,
        } = font;
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{}\" class=\"{class}\" font-size=\"{size}\" font-weight=\"{weight}\" \
             fill=\"{color}\">{}</text>\n",
            self.y,
            encode_text(text)
        );
    }

    /// A sign in a disc, which stands at `x` on the baseline `y` as a letter would.
    pub fn mark(&mut self, x: f64, y: f64, sign: char) {
        let color = if sign.is_ascii_digit() {
            INK
        } else {
            "#c4122f"
        };
        self.body += &format!(
            "<g class=\"mark\" transform=\"translate({:.1} {})\"><circle r=\"7\" fill=\"{color}\"/>\
             <text y=\"4\" font-size=\"11\" font-weight=\"bold\" text-anchor=\"middle\" fill=\"#fff\">{sign}</text></g>",
            x + MARK_WIDTH / 2.0 - 1.0,
            y - 4.0
        );
    }

    /// Writes the document. Its paper is opaque, so it can be read on a page of any colour.
    pub fn write(&self, description: &str, out: &mut impl Write) -> io::Result<()> {
        let height = self.y;
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"{FONTS}\" aria-label=\"{}\">\n\
             <style>\n{}</style>\n\
             <rect class=\"paper\" width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n\
             {}<script><![CDATA[\n{}]]></script>\n</svg>",
            encode_double_quoted_attribute(description),
            include_str!("style.css"),
            self.body,
            include_str!("zoom.js"),
        )
    }
}
