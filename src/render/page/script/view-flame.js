// Draws the Flamegraph view. Each box is a button in the colour of its largest
// category.

import { withNodeDetail } from "./detail-node.js";
import { h } from "./dom.js";
import { flameBoxes } from "./flame.js";
import { formatShare, formatSize, plural } from "./format.js";
import { REST_COLOR, categoryColor } from "./palette.js";
import {
  currentSearch,
  currentTree,
  state,
  sumByCategory,
  update,
} from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { FlameBox } from "./flame.js"
 * @import { Search } from "./outline.js"
 * @import { CallTree } from "./tree.js"
 */

/** This must match the height of `.flame button` in the style sheet. */
const BOX_HEIGHT = 21;

/**
 * @returns {Child[]}
 */
export function flameView() {
  const tree = currentTree();
  const search = currentSearch();
  const boxes = flameBoxes(tree, state.root);
  const levels = boxes.reduce(
    (most, { level }) => Math.max(most, level + 1),
    0,
  );
  const graph = h(
    "div",
    { class: "flame", style: `height:${levels * BOX_HEIGHT}px` },
    boxes.map((box) => flameButton(tree, box, search)),
  );
  return [withNodeDetail(tree, graph)];
}

/**
 * @param {CallTree} tree
 * @param {FlameBox} box
 * @param {Search | null} search
 * @returns {HTMLElement}
 */
function flameButton(tree, { node, level, left, width, rest }, search) {
  const [largest] = sumByCategory(node.holdings);
  const style = [
    `top:${level * BOX_HEIGHT}px`,
    `left:${100 * left}%`,
    `width:${100 * width}%`,
    `background:${largest ? categoryColor(largest.key) : REST_COLOR}`,
  ];
  const text = `${formatSize(node.bytes)} ${rest ?? tree.nameOf(node)}`;
  const share = formatShare(node.bytes, state.live.total);
  const isDim =
    search !== null &&
    !node.holdings.some(({ origin }) => search.matches(origin));
  const isRoot = node.steps.length === 0;
  const attributes = {
    class: isDim && "dim",
    style: style.join(";"),
    title: `${text}\n${share}, ${plural(node.blocks, "block")}`,
    "data-key": `${node.steps.join()} ${rest}`,
    onclick: () =>
      update({ root: node.steps, node: isRoot ? null : node.steps }),
  };
  return h("button", attributes, text);
}
