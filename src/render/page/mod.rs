//! The interactive report: one file that holds its data, script and style, and may request nothing.
//!
//! What it shows is decided in `analysis::explorer`. This only packs that, and the script only sums and draws.

mod columns;
mod flags;
mod gaps;
mod header;
mod job;
mod opening;
mod packer;

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use html_escape::{encode_double_quoted_attribute as attribute, encode_text};

use super::{Style, html, wording};
use crate::analysis::Report;
use crate::model::{DeviceId, Text};
use header::{Header, Subject};
use packer::Packer;

/// The modules of `script/`, as `build.rs` has joined them.
const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/page.js"));

const STYLE: &str = concat!(
    include_str!("style/page.css"),
    include_str!("style/header.css"),
    include_str!("style/timeline.css"),
    include_str!("style/tree.css"),
    include_str!("style/tables.css"),
);

/// A file's menu holds the worst this many devices. That is 16 accelerators and the host; each costs a pass
/// over all the file's frames.
const MAX_DEVICES: usize = 17;

/// One device's data for the interactive report, compressed. It holds nothing of the recording, so the parts
/// of many files can be gathered one file at a time.
pub struct PagePart {
    file: Text,
    device: DeviceId,
    /// Choosing its file opens this device.
    leads_file: bool,
    has_oom: bool,
    packed: Vec<u8>,
}

/// A part for each device of the report's own file.
pub fn parts(report: &Report, style: &Style) -> io::Result<Vec<PagePart>> {
    let mut parts = Vec::new();
    for device in report.worst_devices(MAX_DEVICES) {
        let other = report.of_other_device(device).map_err(io::Error::other)?;
        if let Some(mut part) = own_part(other.as_ref().unwrap_or(report), style)? {
            part.leads_file = other.is_none();
            parts.push(part);
        }
    }
    Ok(parts)
}

/// The part for the report's own device, if it has one.
pub fn own_part(report: &Report, style: &Style) -> io::Result<Option<PagePart>> {
    let (Some(breakdown), Some(device), Some(explorer)) =
        (&report.breakdown, report.device(), &report.explorer())
    else {
        return Ok(None);
    };
    let mut packer = Packer::default();
    let keys = columns::add_all(&mut packer, explorer);
    let packed = packer.finish(Header::new(
        &Subject {
            report,
            breakdown,
            device,
            explorer,
        },
        &keys,
        style,
    ))?;
    Ok(Some(PagePart {
        file: report.file().path.clone(),
        device: device.device.clone(),
        leads_file: true,
        has_oom: !device.ooms.is_empty(),
        packed,
    }))
}

/// Writes the interactive report with a menu of `parts`. It opens on the file and device of `report`.
pub fn write(
    report: &Report,
    parts: &[PagePart],
    style: &Style,
    out: &mut impl Write,
) -> io::Result<()> {
    let Some(breakdown) = &report.breakdown else {
        return html::write(&wording::report::document(report, style), style, out);
    };
    let name = &report.file().path;
    write!(
        out,
        include_str!("head.html"),
        title = encode_text(name.as_str()),
        theme = html::THEME,
        style = STYLE,
        way_back = html::way_back(style)
    )?;
    let notices = serde_json::to_string(&job::notices(report, parts))?;
    writeln!(
        out,
        "<div id=\"job\" hidden data-notices=\"{}\"></div>",
        attribute(&notices)
    )?;
    for part in parts {
        writeln!(
            out,
            "<script type=\"text/plain\" data-file=\"{}\" data-device=\"{}\" data-opens=\"{}\" \
             data-leads-file=\"{}\" data-has-oom=\"{}\">{}</script>",
            attribute(part.file.as_str()),
            attribute(&part.device.to_string()),
            part.file == *name && part.device == breakdown.device,
            part.leads_file,
            part.has_oom,
            STANDARD.encode(&part.packed)
        )?;
    }
    writeln!(out, "<script type=\"module\">\n{SCRIPT}</script>\n</html>")
}
