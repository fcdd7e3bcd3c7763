//! A flamegraph that can be read as a plain image in a pull request, where no script runs and nothing has a tooltip.
//!
//! ```text
//! Peak allocated 22.8 GiB                                  `header`
//! (1) 12.0 GiB  52.5%  forward train.py:24
//! (!) Saves about 12.1 GiB. Checkpoint the …
//! ┌──────────────────────────────────────────────────┐
//! │ 22.8 GiB  all › <module> train.py:87             │     `layout` places the boxes, `labels` words them,
//! ├─────────────────────────────────────────┬────────┤     `marks` ties them to the header, and `graph` draws them
//! │ (!) 21.1 GiB  … › forward train.py:57   │        │
//! ```
//!
//! Opened as a document, it zooms and searches through `zoom.js`.

mod canvas;
mod graph;
mod header;
mod labels;
mod layout;
mod marks;
mod paint;

use std::io::{self, Write};

use super::columns::Columns;
use super::wording::picture::Picture;
use canvas::{Canvas, MARGIN};
use layout::Layout;
use marks::Marks;

pub fn write(picture: &Picture, out: &mut impl Write) -> io::Result<()> {
    let marks = Marks::new(picture);
    let layout = Layout::new(picture, &marks);
    let mut canvas = Canvas::new();
    header::draw(&mut canvas, picture, &marks, &layout);
    if !layout.bars.is_empty() {
        graph::draw(&mut canvas, picture, &layout);
    }
    canvas.y += MARGIN;
    canvas.write(&picture.caption.title, out)
}

impl Picture<'_> {
    fn is_diff(&self) -> bool {
        self.columns == Columns::Change
    }
}
