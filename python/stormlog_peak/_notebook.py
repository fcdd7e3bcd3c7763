"""Puts a report into a notebook's output.

The interactive page gets a sandboxed frame, so that it shares no style, name or key with the
notebook or with another report. The frame stays hidden until its own `onload` shows it and hides
the preview. Wherever scripts or frames are stripped or blocked, the preview is what remains.

A style sheet would be stripped there too, and elsewhere would restyle the notebook. So the
preview's tags get styles of their own, and its timeline becomes an image. The command has escaped
all text from the input, so each `<` below starts one of its own tags.
"""

from __future__ import annotations

import base64
import html
import re

# It has its full width while hidden, so that the page is drawn at its final size.
FRAME_STYLE = "display:block;width:100%;height:0;border:0;visibility:hidden"
SHOW_FRAME = (
    "this.style.cssText='display:block;width:100%;height:760px;box-sizing:border-box;"
    "border:1px solid #8885;resize:vertical';this.nextElementSibling.hidden=true"
)

CELL = "padding:1px 12px 1px 0"
ATTRIBUTES = {
    "<th>": f'align="left" style="text-align:left;{CELL}"',
    "<td>": f'align="left" style="text-align:left;{CELL}"',
    '<th class="figure">': f'align="right" style="text-align:right;{CELL}"',
    '<td class="figure">': f'align="right" style="text-align:right;white-space:nowrap;{CELL}"',
    "<table>": 'style="margin-left:0;table-layout:auto"',
    '<table class="outline">': 'style="margin-left:0;table-layout:auto"',
    '<div class="alert">': 'style="border-left:3px solid #d33;padding-left:12px"',
}
TREE_ROW = "margin:0;padding:0;line-height:1.2;white-space:pre;background:transparent"


def embed(page: str, preview: str) -> str:
    # The classes keep MathJax from taking a `$` in a name for a formula.
    start = '<div class="tex2jax_ignore mathjax_ignore">'
    if page == preview:
        return f"{start}{without_style_sheet(preview)}</div>"
    return (
        f'{start}<iframe title="stormlog-peak report" sandbox="allow-scripts" '
        f'allow="clipboard-write *" style="{FRAME_STYLE}" onload="{SHOW_FRAME}" '
        f'srcdoc="{html.escape(page)}"></iframe>'
        f"<div>{without_style_sheet(preview)}</div></div>"
    )


def between(start: str, end: str, text: str) -> str:
    return text.partition(start)[2].partition(end)[0]


def without_style_sheet(preview: str) -> str:
    style_sheet = between("<style>", "</style>", preview)
    body = between('<main class="document">', "</main>", preview)
    body = re.sub(r"<svg (.*?)</svg>", lambda svg: image(svg[1], style_sheet), body)
    # The lines that join a tree's rows need their spaces, and a fixed width.
    tree_cell = r'<td>(<span class="muted">.*?)</td>'
    body = re.sub(tree_cell, rf'<td><pre style="{TREE_ROW}">\1</pre></td>', body)
    # Headings would join the notebook's table of contents.
    body = re.sub(r"<h[12]>(.*?)</h[12]>", r"<p><b>\1</b></p>", body)
    for tag, attributes in ATTRIBUTES.items():
        name = re.split("[ >]", tag)[0]
        body = body.replace(tag, f"{name} {attributes}>")
    # The notebook may have styles of its own for the same names.
    return re.sub(r'(<\w+) class="[^"]*"', r"\1", body)


def image(svg_after_name: str, style_sheet: str) -> str:
    """It has its own background, since it cannot know the notebook's."""
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" '
        f'style="background:var(--paper)" {svg_after_name}<style>{style_sheet}</style></svg>'
    )
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<img alt="Memory over events" width="880" src="{source}">'
