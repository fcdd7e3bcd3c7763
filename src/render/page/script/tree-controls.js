// Builds the controls that the Tree and Flamegraph views share.

import { button, checkbox, copyButton, menu } from "./controls.js";
import { h } from "./dom.js";
import { formatCount, formatShare, formatSize } from "./format.js";
import { totalOf } from "./live.js";
import { outlineRows } from "./outline.js";
import {
  currentSearch,
  currentTree,
  refreshView,
  state,
  update,
} from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Folding } from "./outline.js"
 * @import { State } from "./state.js"
 */

/**
 * @type {{value: State["by"], text: string}[]}
 */
const GROUPING_OPTIONS = [
  { value: "stack", text: "call stack" },
  { value: "category", text: "category" },
  { value: "module", text: "module" },
  { value: "tensor", text: "tensor" },
];
/** These widths fit `1.00 GiB`, `100.0%` and `999,999`. */
const TEXT_WIDTHS = { size: 8, share: 6, blocks: 7 };
const TEXT_INDENT = "   ";

/**
 * @type {Folding}
 */
export const treeFolding = {
  opensAll: false,
  opened: new Map(),
  listed: new Map(),
};

/**
 * @returns {Child[]}
 */
export function treeControls() {
  const isTree = state.view === "tree";
  const showsAll = state.root.length === 0 && !state.node;
  return [
    menu("Group by", GROUPING_OPTIONS, state.by, (by) => regroup({ by })),
    checkbox("Invert", state.inverted, (inverted) => regroup({ inverted })),
    isTree && checkbox("Expand all", treeFolding.opensAll, setOpensAll),
    isTree &&
      button("Zoom to chosen", () => update({ root: state.node ?? [] }), {
        disabled: !state.node,
      }),
    button("Show all", () => update({ root: [], node: null }), {
      disabled: showsAll,
    }),
    copyButton("Copy as text", treeText),
    matchSummary(),
  ];
}

/**
 * The steps of one grouping mean nothing in another, so they are forgotten.
 * @param {Partial<State>} change
 */
function regroup(change) {
  treeFolding.opened.clear();
  update({ ...change, root: [], node: null });
}

/**
 * @param {boolean} opensAll
 */
function setOpensAll(opensAll) {
  treeFolding.opensAll = opensAll;
  treeFolding.opened.clear();
  refreshView();
}

/**
 * @returns {Child}
 */
function matchSummary() {
  const search = currentSearch();
  if (!search) {
    return null;
  }
  const { holdings, total } = state.live;
  const { bytes } = totalOf(
    holdings.filter(({ origin }) => search.matches(origin)),
  );
  return h(
    "span",
    { class: "muted", id: "matches" },
    `${formatSize(bytes)} (${formatShare(bytes, total)}) matches`,
  );
}

/**
 * @returns {string}
 */
function treeText() {
  const { device, live, metric, moment } = state;
  const tree = currentTree();
  const rows = outlineRows(tree, state.root, treeFolding, currentSearch());
  let text = `${formatSize(live.total)} ${metric} at ${device.describeMoment(moment)}\n`;
  for (const { chain, node, depth, rest } of rows) {
    const name = rest ?? chain.map((link) => tree.nameOf(link)).join(" › ");
    const cells = [
      formatSize(node.bytes).padStart(TEXT_WIDTHS.size),
      formatShare(node.bytes, live.total).padStart(TEXT_WIDTHS.share),
      formatCount(node.blocks).padStart(TEXT_WIDTHS.blocks),
      TEXT_INDENT.repeat(depth) + name,
    ];
    text += `${cells.join("  ")}\n`;
  }
  return text;
}
