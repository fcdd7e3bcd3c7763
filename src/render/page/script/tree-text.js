// Writes the rows of the tree as text to paste into a message.

import { formatCount, formatShare, formatSize } from "./format.js";
import { spellChain } from "./row-name.js";
import { currentTree, state } from "./state.js";
import { currentRows, currentTreeSearch } from "./tree-model.js";

/** These widths fit `1.00 GiB`, `100.0%` and `999,999`. */
const TEXT_WIDTHS = { size: 8, share: 6, blocks: 7 };
const TEXT_INDENT = "   ";

/**
 * After a zoom, the first row starts with the steps above it.
 * @returns {string}
 */
export function treeText() {
  const { device, live, metric, moment } = state;
  const tree = currentTree();
  const lines = [
    `${formatSize(live.total)} ${metric} at ${device.describeMoment(moment)}`,
  ];
  if (currentTreeSearch()) {
    lines.push(`Search: ${state.search.trim()}`);
  }
  const above = tree.nodesTo(state.root).slice(0, -1);
  for (const { chain, node, depth, rest } of currentRows(tree)) {
    const links = depth === 0 ? [...above, ...chain] : chain;
    const cells = [
      formatSize(node.bytes).padStart(TEXT_WIDTHS.size),
      formatShare(node.bytes, live.total).padStart(TEXT_WIDTHS.share),
      formatCount(node.blocks).padStart(TEXT_WIDTHS.blocks),
      TEXT_INDENT.repeat(depth) + (rest ?? spellChain(tree, links)),
    ];
    lines.push(cells.join("  "));
  }
  return `${lines.join("\n")}\n`;
}
