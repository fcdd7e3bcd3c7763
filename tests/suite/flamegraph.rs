//! What the SVG says with no script and no tooltips.

use crate::assert_has;
use crate::support::allocator::Allocator;
use crate::support::sums::{svg_boxes, svg_sites};
use crate::support::{Folder, MIB, example, run};

fn svg(blocks: &[(&str, u64)]) -> String {
    run(&Allocator::holding(blocks).pickle(), &["--format", "svg"]).text()
}

#[test]
fn the_largest_sites_and_the_first_finding_are_text() {
    let svg = run(&example(), &["--format", "svg"]).text();
    assert_eq!(svg_sites(&svg)[0], "1 12.0 GiB 52.5% forward train.py:24");
    assert_has!(svg, "Checkpoint ");
    assert_has!(svg, ">your code<");
}

#[test]
fn calls_that_do_not_branch_are_one_box() {
    let boxes = svg_boxes(&svg(&[
        ("m a.py:1 > t a.py:2 > f a.py:3", 4096),
        ("g a.py:9", 2048),
    ]));
    assert_eq!(boxes.len(), 3, "{boxes:?}");
    assert_has!(boxes[1].0, "m a.py:1 › t a.py:2 › f a.py:3");
}

#[test]
fn a_cut_label_keeps_its_line_and_size() {
    let svg = svg(&[
        ("f a.py:1", 9216),
        ("forward a_very_long_file_name.py:1234", 1024),
    ]);
    assert_has!(svg, "…:1234</text>");
    assert_has!(svg, "\">1.00 KiB</text>");
}

#[test]
fn a_diff_draws_only_the_change() {
    let side =
        |bytes| Allocator::holding(&[("same a.py:1", 2 * MIB), ("grows a.py:2", bytes)]).pickle();
    let svg = Folder::with(&[("a", &side(1024)), ("b", &side(4096))])
        .run(&["diff", "a", "b", "--format", "svg"])
        .text();
    assert_eq!(
        svg_sites(&svg),
        ["1 +3.00 KiB 1.00 KiB → 4.00 KiB grows a.py:2"]
    );
    assert_has!(svg, "(3,072 bytes more: before 1.00 KiB, after 4.00 KiB)");
    assert!(!svg.contains("same a.py:1"));
}
