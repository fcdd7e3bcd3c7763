// Draws the Flamegraph view. Each box is a button in the colour of its largest
// category.

import { withNodeDetail } from "./detail-node.js";
import { h } from "./dom.js";
import { flameBoxes } from "./flame.js";
import { formatShare, formatSize, plural } from "./format.js";
import { REST_COLOR, categoryColor } from "./palette.js";
import { currentTree, state, sumByCategory, update } from "./state.js";
import { emptyTreeRemark } from "./tree-controls.js";
import { currentTreeSearch } from "./tree-model.js";
import { markedText } from "./view-tree.js";

/**
 * @import { Child } from "./dom.js"
 * @import { FlameBox } from "./flame.js"
 * @import { TreeSearch } from "./tree-search.js"
 * @import { CallTree } from "./tree.js"
 */

/** This must match the height of `.flame button` in the style sheet. */
const BOX_HEIGHT = 21;
const FLAME_HINT =
  "Click a box to zoom to it, and to see its stack here. Click a box above it to zoom out.";

/**
 * @returns {Child[]}
 */
export function flameView() {
  const tree = currentTree();
  const search = currentTreeSearch();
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
  const content = h("div", {}, emptyTreeRemark(tree), graph);
  return [withNodeDetail(tree, content, FLAME_HINT)];
}

/**
 * @param {CallTree} tree
 * @param {FlameBox} box
 * @param {TreeSearch | null} search
 * @returns {HTMLElement}
 */
function flameButton(tree, box, search) {
  const { node, level, left, width, rest, narrow } = box;
  const [largest] = sumByCategory(node.holdings);
  const style = [
    `top:${level * BOX_HEIGHT}px`,
    `left:${100 * left}%`,
    `width:${100 * width}%`,
    `background:${largest ? categoryColor(largest.key) : REST_COLOR}`,
  ];
  const size = formatSize(node.bytes);
  const name = rest ?? tree.nameOf(node);
  const share = formatShare(node.bytes, state.live.total);
  const isDim =
    search && !(narrow ?? [node]).some((part) => search.matches(part));
  const isNamed = !rest && node.steps.length > 0;
  const marks = (isNamed && search?.marksTo(node).at(-1)) || [];
  // A hit that is too narrow for a box is reached through the shared one.
  const target = narrow?.find((part) => search?.matches(part)) ?? node;
  const attributes = {
    class: isDim ? "dim" : marks.length > 0 && "hit",
    style: style.join(";"),
    title: `${size} ${name}\n${share}, ${plural(node.blocks, "block")}`,
    "data-key": `${node.steps.join()} ${rest}`,
    "aria-current":
      isNamed && node.steps.join() === state.node?.join() && "true",
  };
  const button = h("button", attributes, `${size} `, markedText(name, marks));
  button.addEventListener("click", (event) => {
    // The first click has zoomed, so a second one would find another box.
    if (event.detail <= 1) {
      const { steps } = target;
      update({ root: steps, node: steps.length > 0 ? steps : null });
    }
  });
  return button;
}
