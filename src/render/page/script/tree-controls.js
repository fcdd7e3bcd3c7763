// Builds the controls that the Tree and Flamegraph views share.

import { button, checkbox, copyButton, menu } from "./controls.js";
import { h } from "./dom.js";
import { formatShare, formatSize, plural } from "./format.js";
import { currentTree, state, update } from "./state.js";
import { currentTreeSearch } from "./tree-model.js";
import { treeText } from "./tree-text.js";
import { zoomToRowOf } from "./tree-zoom.js";

/**
 * @import { Child } from "./dom.js"
 * @import { State } from "./state.js"
 * @import { CallTree } from "./tree.js"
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

/**
 * @returns {Child[]}
 */
export function treeControls() {
  const isTree = state.view === "tree";
  const showsAll = state.root.length === 0 && !state.node;
  return [
    menu("Group by", GROUPING_OPTIONS, state.by, (by) => regroup({ by })),
    checkbox("Invert", state.inverted, (inverted) => regroup({ inverted })),
    isTree &&
      checkbox("Expand all", state.expandsAll, (expandsAll) =>
        update({ expandsAll }),
      ),
    isTree &&
      button("Zoom to chosen", () => zoomToRowOf(state.node ?? []), {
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
  update({ ...change, root: [], node: null });
}

/**
 * @returns {Child}
 */
function matchSummary() {
  const search = currentTreeSearch();
  if (!search) {
    return null;
  }
  const tree = currentTree();
  const { bytes, blocks } = search.totalUnder(tree.nodeAt([]));
  const share = formatShare(bytes, state.live.total);
  let text = `${formatSize(bytes)} (${share}) matches, in ${plural(blocks, "block")}`;
  const inZoom = search.totalUnder(tree.nodeAt(state.root)).bytes;
  if (inZoom < bytes) {
    text += `; ${formatSize(bytes - inZoom)} is outside the zoom`;
  }
  return h(
    "span",
    { class: "muted", id: "matches", "data-bytes": bytes },
    text,
  );
}

/**
 * Says why there is nothing to see, if so.
 * @param {CallTree} tree
 * @returns {Child}
 */
export function emptyTreeRemark(tree) {
  const root = tree.nodeAt(state.root);
  const search = currentTreeSearch();
  const nothing = state.root.length > 0 ? "Nothing in this zoom" : "Nothing";
  let text;
  if (root.bytes === 0) {
    text = `${nothing} holds memory at this moment.`;
  } else if (search && !search.matches(root)) {
    text = `${nothing} matches “${state.search.trim()}” at this moment.`;
  }
  return text && h("p", { class: "muted", id: "no-rows" }, text);
}
