//! The interactive report: one file that holds its data, script and style, and may request nothing.

mod columns;
mod data;

use std::cmp::Reverse;
use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Style, html};
use crate::analysis::{At, Query, Report};

/// A file's menu holds the worst this many devices. That is 16 accelerators and the host; each costs a pass
/// over all the file's frames.
const MAX_DEVICES: usize = 17;

/// The script's modules, each after those that it imports.
const MODULES: [&str; 22] = [
    include_str!("script/format.js"),
    include_str!("script/dom.js"),
    include_str!("script/palette.js"),
    include_str!("script/decode.js"),
    include_str!("script/device.js"),
    include_str!("script/state.js"),
    include_str!("script/fragment.js"),
    include_str!("script/tree.js"),
    include_str!("script/sampling.js"),
    include_str!("script/bands.js"),
    include_str!("script/plot.js"),
    include_str!("script/timeline.js"),
    include_str!("script/header.js"),
    include_str!("script/detail.js"),
    include_str!("script/view-summary.js"),
    include_str!("script/view-tree.js"),
    include_str!("script/view-flame.js"),
    include_str!("script/view-allocations.js"),
    include_str!("script/view-segments.js"),
    include_str!("script/view-categories.js"),
    include_str!("script/view-modules.js"),
    include_str!("script/main.js"),
];

/// One device's data for the interactive report, compressed. It holds nothing of the recording, so the parts
/// of many files can be gathered one file at a time.
pub struct PagePart {
    file: String,
    device: String,
    packed: Vec<u8>,
}

impl Report<'_> {
    /// A part for each device of the report's own file.
    pub(crate) fn page_parts(&self, style: &Style) -> io::Result<Vec<PagePart>> {
        let Some(shown) = &self.breakdown else {
            return Ok(Vec::new());
        };
        let mut parts = Vec::new();
        let mut devices: Vec<_> = self.file().devices.iter().enumerate().collect();
        devices.sort_by_key(|&(index, device)| {
            Reverse((index == shown.device_index, device.severity(shown.metric)))
        });
        devices.truncate(MAX_DEVICES);
        devices.sort_by_key(|&(index, _)| index);
        for (index, device) in devices {
            let packed = if index == shown.device_index {
                data::pack(self, style)?
            } else {
                // The moment that was asked for belongs to the chosen device; the others open on their peaks.
                let metric = self
                    .query
                    .metric
                    .filter(|&metric| device.peaks.get(metric).is_some());
                let query = Query {
                    device: Some(device.device.clone()),
                    metric,
                    at: At::Peak,
                    within: None,
                    ..self.query.clone()
                };
                let report = shown
                    .analysis
                    .report_on(Some(index), self.file().clone(), &query)
                    .map_err(io::Error::other)?;
                data::pack(&report, style)?
            };
            parts.push(PagePart {
                file: self.file().path.clone(),
                device: device.device.to_string(),
                packed,
            });
        }
        Ok(parts)
    }

    /// Writes the interactive report with a menu of `parts`. It opens on this report's file and device.
    pub(crate) fn write_page(&self, parts: &[PagePart], out: &mut impl Write) -> io::Result<()> {
        let Some(breakdown) = &self.breakdown else {
            return html::write(
                &super::wording::report(self, &Style::default()),
                &Style::default(),
                out,
            );
        };
        let attribute = html_escape::encode_double_quoted_attribute;
        let (title, theme, style) = (
            html_escape::encode_text(&self.file().path),
            html::THEME,
            include_str!("page.css"),
        );
        write!(
            out,
            include_str!("head.html"),
            title = title,
            theme = theme,
            style = style
        )?;
        for part in parts {
            let opens =
                part.file == self.file().path && part.device == breakdown.device.to_string();
            let (file, device, data) = (
                attribute(&part.file),
                attribute(&part.device),
                STANDARD.encode(&part.packed),
            );
            writeln!(
                out,
                "<script type=\"text/plain\" data-file=\"{file}\" data-device=\"{device}\" data-opens=\"{opens}\">{data}</script>"
            )?;
        }
        // A page on file:// cannot import, so the modules are joined. Their top-level names are all distinct.
        writeln!(out, "<script type=\"module\">")?;
        for line in MODULES
            .iter()
            .flat_map(|module| module.lines())
            .filter(|line| !line.starts_with("import "))
        {
            writeln!(out, "{}", line.strip_prefix("export ").unwrap_or(line))?;
        }
        writeln!(out, "</script>\n</html>")
    }
}
