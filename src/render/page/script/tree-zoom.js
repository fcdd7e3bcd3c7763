// Zooms the tree to a row, and shows the way back up.

import { copyButton } from "./controls.js";
import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { arrowBefore, spellChain } from "./row-name.js";
import { scrollClearOfPanel } from "./side-panel.js";
import { currentTree, state, update } from "./state.js";
import { currentFolding } from "./tree-model.js";
import { holdsAllOf } from "./tree.js";

/**
 * @import { Child } from "./dom.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/**
 * Chooses a node and zooms to the whole row that it is a step of.
 * @param {number[]} steps
 */
export function zoomToRowOf(steps) {
  const nodes = currentTree().nodesTo(steps);
  let first = nodes.length - 1;
  while (first > 0 && holdsAllOf(nodes[first], nodes[first - 1])) {
    first--;
  }
  const root = steps.slice(0, first + 1);
  currentFolding().opened.delete(root.join());
  update({ root, node: steps });
  // The row may have been far down a list that is now short.
  for (const selector of ["[role=treeitem]", "#callers"]) {
    const element = document.querySelector(selector);
    if (element) {
      scrollClearOfPanel(element);
    }
  }
}

/**
 * Lists the steps above the zoomed row. A click on one zooms out to it.
 * @param {CallTree} tree
 * @param {TreeNode[]} chain It is that of the zoomed row.
 * @returns {Child}
 */
export function zoomTrail(tree, chain) {
  if (state.root.length === 0) {
    return null;
  }
  const nodes = tree.nodesTo(state.root);
  const buttons = [tree.nodeAt([]), ...nodes.slice(0, -1)].map((node, at) => {
    const attributes = {
      title: `Zoom out to these ${formatSize(node.bytes)}`,
      "data-key": `caller ${at}`,
      onclick: () => update({ root: node.steps }),
    };
    const button = h("button", attributes, tree.nameOf(node));
    return h("span", {}, button, arrowBefore(tree, nodes[at]));
  });
  return h(
    "nav",
    { id: "callers", "aria-label": "Callers" },
    buttons,
    h("b", {}, tree.nameOf(nodes[nodes.length - 1])),
    " ",
    copyButton("Copy path", () =>
      spellChain(tree, [...nodes, ...chain.slice(1)]),
    ),
  );
}
