//! Checks that the parts add up to the whole, in every format.

use std::collections::HashSet;

use serde_json::Value;

use super::run;

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn assert_json_adds_up(breakdown: &Value) {
    if breakdown.is_null() {
        return;
    }
    let total = number(&breakdown["bytes"]);
    assert_eq!(node_bytes(&breakdown["tree"]), total);
    assert_eq!(
        breakdown["categories"]
            .as_object()
            .unwrap()
            .values()
            .map(number)
            .sum::<u64>(),
        total
    );
    let allocations = breakdown["allocations"].as_array().unwrap();
    let cached = breakdown["categories"]["cached"].as_u64().unwrap_or(0);
    assert_eq!(
        allocations
            .iter()
            .map(|allocation| number(&allocation["bytes"]))
            .sum::<u64>()
            + cached,
        total
    );
    assert_eq!(allocations.len() as u64, number(&breakdown["blocks"]));
}

fn node_bytes(node: &Value) -> u64 {
    let children = node["children"].as_array().unwrap();
    let sizes: Vec<u64> = children.iter().map(node_bytes).collect();
    assert!(
        sizes.is_sorted_by(|a, b| a >= b),
        "the children of {} are not largest first",
        node["name"]
    );
    assert_eq!(
        children
            .iter()
            .map(|child| child["name"].as_str())
            .collect::<HashSet<_>>()
            .len(),
        children.len()
    );
    assert_eq!(
        number(&node["self_bytes"]) + sizes.iter().sum::<u64>(),
        number(&node["bytes"])
    );
    number(&node["bytes"])
}

/// The numbers that lie between `before` and `after`, on each line that has both.
fn between(text: &str, before: &str, after: &str) -> Vec<u64> {
    let parts = text
        .lines()
        .filter_map(|line| Some(line.rsplit_once(before)?.1.split_once(after)?.0));
    parts
        .map(|digits| digits.replace([' ', ','], "").parse().unwrap())
        .collect()
}

/// Block counts are exact in the text, where sizes are rounded: each row's children must hold its blocks.
fn assert_text_adds_up(text: &str, blocks: u64) {
    let rows = text.lines().skip_while(|line| {
        !line.trim_start().starts_with("size   share  ") || !line.ends_with("blocks")
    });
    let mut rows = rows.take_while(|line| !line.is_empty() && !line.starts_with("```"));
    let name_column = rows.next().map_or(0, |heading| heading.len() + 2);
    let row = |line: &str| {
        let depth = line[name_column..]
            .chars()
            .take_while(|c| "│├└─ ".contains(*c))
            .count()
            / 3;
        (
            depth,
            line[18..name_column]
                .trim()
                .replace(',', "")
                .parse::<u64>()
                .unwrap(),
        )
    };
    let rows: Vec<_> = rows.map(row).collect();
    let children = |from: usize, depth: usize| {
        let below = rows[from..].iter().take_while(move |row| row.0 >= depth);
        below.filter(move |row| row.0 == depth).map(|row| row.1)
    };
    assert_eq!(children(0, 0).sum::<u64>(), blocks, "{text}");
    for (index, &(depth, held)) in rows.iter().enumerate() {
        assert!(
            children(index + 1, depth + 1).next().is_none()
                || children(index + 1, depth + 1).sum::<u64>() == held,
            "{text}"
        );
    }
}

pub fn assert_every_format_adds_up(input: &[u8], arguments: &[&str]) {
    let breakdown = &super::report(input, arguments)["breakdown"];
    let (total, blocks) = (
        breakdown["bytes"].as_u64().unwrap_or(0),
        breakdown["blocks"].as_u64().unwrap_or(0),
    );
    let format = |name: &str| run(input, &[arguments, &["--format", name]].concat());

    assert_text_adds_up(&format("text").text(), blocks);
    assert_text_adds_up(&format("markdown").text(), blocks);
    let xla = format("xla").text();
    assert_eq!(
        between(&xla, "current: ", " bytes").iter().sum::<u64>(),
        total
    );
    assert_eq!(
        between(&xla, "remaining: ", " bytes").last().unwrap_or(&0),
        &0
    );
    assert_eq!(
        between(&xla, "cumulative: ", " bytes").last().unwrap_or(&0),
        &total
    );
    assert_eq!(
        format("folded")
            .text()
            .lines()
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap())
            .sum::<u64>(),
        total
    );
    assert_eq!(
        between(&format("dot").text(), " bytes, ", " own")
            .iter()
            .sum::<u64>(),
        total
    );
    let csv = format("csv").bytes;
    assert_eq!(
        csv::Reader::from_reader(&csv[..])
            .records()
            .map(|row| row.unwrap()[1].parse::<u64>().unwrap())
            .sum::<u64>(),
        total
    );
    assert_eq!(
        svg_boxes(&format("svg").text())
            .first()
            .map_or(0, |(_, bytes)| *bytes),
        total
    );
    if !breakdown.is_null() {
        assert_eq!(
            between(
                &format("preview").text().replace(" bytes in", "\u{1}\n"),
                "</b> ",
                "\u{1}"
            ),
            [total]
        );
    }
    assert_eq!(
        super::report(&format("pickle").bytes, &[])["breakdown"]["bytes"],
        breakdown["bytes"]
    );
}

/// The tooltip and width in bytes of each box, widest first. Panics unless the SVG is well-formed.
pub fn svg_boxes(svg: &str) -> Vec<(String, u64)> {
    let options = roxmltree::ParsingOptions {
        allow_dtd: true,
        ..Default::default()
    };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let titles = document
        .descendants()
        .filter(|node| node.has_tag_name("title"))
        .filter_map(|node| node.text());
    let mut boxes: Vec<_> = titles
        .map(|title| (title.to_owned(), between(title, " (", " bytes")[0]))
        .collect();
    boxes.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    boxes
}

/// The rows that an SVG lists above its graph, each as its mark, figure, detail and name.
pub fn svg_sites(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let rows = document
        .descendants()
        .filter(|node| node.attribute("class") == Some("site"));
    rows.map(|row| {
        let texts = row.descendants().filter(|node| node.has_tag_name("text"));
        texts
            .filter_map(|node| node.text())
            .collect::<Vec<_>>()
            .join(" ")
    })
    .collect()
}
