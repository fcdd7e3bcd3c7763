// The tree as a flamegraph, callers on top. Each box is a button, coloured by its largest category.

import { h } from "./dom.js";
import { formatShare, formatSize, plural } from "./format.js";
import { REST_COLOR, categoryColor } from "./palette.js";
import { state, update } from "./state.js";
import { childrenOf, nodeAt, nodeCategories, nodeName, originSearch } from "./tree.js";
import { withNodeDetail } from "./view-tree.js";

const BOX_HEIGHT = 21;
/** Narrower siblings share one box. */
const NARROWEST_SHARE = 0.003;

export function flameView() {
  const root = nodeAt(state.root);
  const hit = originSearch();
  /** @type {HTMLElement[]} */
  const boxes = [];
  let levels = 0;

  /** @param {import("./tree.js").TreeNode} node @param {number} level @param {number} left @param {number} width @param {string} [name] */
  const box = (node, level, left, width, name) => {
    const [largest] = nodeCategories(node);
    const text = `${formatSize(node.bytes)} ${name ?? nodeName(node)}`;
    levels = Math.max(levels, level + 1);
    boxes.push(h("button", {
      class: hit && !node.origins.some(hit) && "dim",
      style: `top:${level * BOX_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;background:${largest ? categoryColor(largest.key) : REST_COLOR}`,
      title: `${text}\n${formatShare(node.bytes, state.live.total)}, ${plural(node.blocks, "block")}`,
      "data-key": `${node.steps.join()} ${name}`,
      onclick: () => update({ root: node.steps, node: node.steps.length > 0 ? node.steps : null }),
    }, text));
  };

  /** @param {import("./tree.js").TreeNode} node @param {number} left */
  const draw = (node, left) => {
    box(node, node.steps.length, left, node.bytes / root.bytes);
    const narrow = { steps: node.steps, origins: [], bytes: 0, blocks: 0 };
    let count = 0;
    for (const child of childrenOf(node)) {
      if (child.bytes >= root.bytes * NARROWEST_SHARE) {
        draw(child, left);
        left += child.bytes / root.bytes;
      } else {
        narrow.bytes += child.bytes;
        narrow.blocks += child.blocks;
        count++;
      }
    }
    if (count > 0) box(narrow, node.steps.length + 1, left, narrow.bytes / root.bytes, `${count} more`);
  };

  for (let level = 0; level < state.root.length; level++) box(nodeAt(state.root.slice(0, level)), level, 0, 1);
  if (root.bytes > 0) draw(root, 0);
  return [withNodeDetail(h("div", { class: "flame", style: `height:${levels * BOX_HEIGHT}px` }, boxes))];
}
