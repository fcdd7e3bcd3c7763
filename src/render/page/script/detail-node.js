// Shows the chosen node of the tree in the side panel.

import { h } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { stackList } from "./stack-list.js";
import { state, sumByCategory } from "./state.js";
import { factList } from "./tables.js";

/**
 * @import { CallTree } from "./tree.js"
 */

/**
 * Puts the chosen node's panel beside `content`, if a node is chosen.
 * @param {CallTree} tree
 * @param {HTMLElement} content
 * @returns {HTMLElement}
 */
export function withNodeDetail(tree, content) {
  if (!state.node) {
    return content;
  }
  const node = tree.nodeAt(state.node);
  const names = state.device.header.categories;
  const categories = sumByCategory(node.holdings).map(
    ({ key, bytes }) => `${names[key]} ${formatSize(bytes)}`,
  );
  const size = `${formatSize(node.bytes)} (${formatCount(node.bytes)} bytes)`;
  const path = node.steps.map((step) => tree.labels[step]);
  const detail = h(
    "aside",
    { class: "detail", id: "detail" },
    h("h2", {}, tree.nameOf(node)),
    factList([
      { label: "Holds", value: `${size} in ${plural(node.blocks, "block")}` },
      { label: "Categories", value: categories.join(", ") },
    ]),
    stackList(path, { withSource: true }),
  );
  return h("div", { class: "columns" }, content, detail);
}
