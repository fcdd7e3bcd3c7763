// Draws the Tree view.

import { rowKeys } from "./controls.js";
import { withNodeDetail } from "./detail-node.js";
import { h } from "./dom.js";
import { formatCount, formatShare, formatSize } from "./format.js";
import { outlineRows } from "./outline.js";
import {
  currentSearch,
  currentTree,
  refreshView,
  state,
  sumByCategory,
  update,
} from "./state.js";
import { categoryBar } from "./swatches.js";
import { treeFolding } from "./tree-controls.js";

/**
 * @import { Child } from "./dom.js"
 * @import { OutlineRow } from "./outline.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/** A long chain keeps this many last steps. The side panel has them all. */
const CHAIN_TAIL = 3;
/** A click on a closing row lists about one more screen of children. */
const MORE_CHILDREN = 50;
/** Each level is indented by the width of a twisty. */
const INDENT_PIXELS = 16;

/**
 * @returns {Child[]}
 */
export function treeView() {
  const tree = currentTree();
  const rows = outlineRows(tree, state.root, treeFolding, currentSearch());
  const headings = h(
    "div",
    { class: "row muted" },
    ["size", "share", "blocks"].map((heading) =>
      h("span", { class: "figure" }, heading),
    ),
    h("span", {}, "categories"),
    h("span", {}, "Click to see on the timeline, double-click to zoom"),
  );
  const items = rows.map((row, index) => treeItem(tree, row, index === 0));
  const list = h("div", { role: "tree", "aria-label": "Call tree" }, items);
  return [withNodeDetail(tree, h("div", {}, headings, list))];
}

/**
 * @param {CallTree} tree
 * @param {OutlineRow} row
 * @param {boolean} isFirst
 * @returns {HTMLElement}
 */
function treeItem(tree, row, isFirst) {
  const { chain, node, depth, key, isOpen, rest } = row;
  const { total } = state.live;
  const isChosen = isRowChosen(row);
  const attributes = {
    class: "row choice",
    role: "treeitem",
    tabindex: isFirst || isChosen ? 0 : -1,
    "aria-level": depth + 1,
    "aria-expanded": isOpen === undefined ? undefined : String(isOpen),
    "aria-selected": String(isChosen),
    "data-key": key,
    "data-bytes": node.bytes,
    title: chain.map((link) => tree.nameOf(link)).join(" › "),
    onclick: () => chooseRow(row),
    ondblclick: () => update({ root: node.steps }),
    onkeydown: rowKeys({
      onEnter: () => chooseRow(row),
      onSpace: () => toggleRow(row),
    }),
  };
  const name = h(
    "span",
    { class: "name", style: `padding-left:${INDENT_PIXELS * (depth + 1)}px` },
    twisty(row),
    rest ? h("span", { class: "muted" }, rest) : chainNames(tree, chain),
  );
  return h(
    "div",
    attributes,
    h("b", { class: "figure" }, formatSize(node.bytes)),
    h("span", { class: "figure muted" }, formatShare(node.bytes, total)),
    h("span", { class: "figure muted" }, formatCount(node.blocks)),
    categoryBar(sumByCategory(node.holdings), total),
    name,
  );
}

/**
 * @param {OutlineRow} row
 * @returns {boolean}
 */
function isRowChosen({ node, rest }) {
  return rest === undefined && state.node?.join() === node.steps.join();
}

/**
 * Chooses a row or lets it go. A closing row lists more children instead.
 * @param {OutlineRow} row
 */
function chooseRow(row) {
  if (row.rest === undefined) {
    update({ node: isRowChosen(row) ? null : row.node.steps });
    return;
  }
  const { listed } = treeFolding;
  const parentKey = row.node.steps.join();
  listed.set(parentKey, (listed.get(parentKey) ?? 0) + MORE_CHILDREN);
  refreshView();
}

/**
 * @param {OutlineRow} row
 */
function toggleRow({ key, isOpen }) {
  treeFolding.opened.set(key, !isOpen);
  refreshView();
}

/**
 * @param {OutlineRow} row
 * @returns {HTMLElement} The triangle that opens and closes the row.
 */
function twisty(row) {
  const element = h("span", { class: "twisty", "aria-hidden": "true" });
  if (row.isOpen !== undefined) {
    element.append(row.isOpen ? "▾" : "▸");
  }
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    toggleRow(row);
  });
  return element;
}

/**
 * Shortens `a › b › c › d › e › f` to `a › … › d › e › f`, except in a search.
 * @param {CallTree} tree
 * @param {TreeNode[]} chain
 * @returns {Child[]}
 */
function chainNames(tree, chain) {
  const [head, ...below] = chain;
  const names = [markedName(tree, head)];
  const separator = () => h("span", { class: "muted" }, " › ");
  let tail = below;
  // An ellipsis in place of a single step would save no room.
  if (below.length > CHAIN_TAIL + 1 && !state.search) {
    names.push(separator(), "…");
    tail = below.slice(-CHAIN_TAIL);
  }
  for (const link of tail) {
    names.push(separator(), markedName(tree, link));
  }
  return names;
}

/**
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @returns {Child} The node's name, with the search text marked in it.
 */
function markedName(tree, node) {
  const { search } = state;
  const name = tree.nameOf(node);
  const attributes = { class: tree.labelAt(node.steps).role };
  const start = search ? name.toLowerCase().indexOf(search.toLowerCase()) : -1;
  if (start < 0) {
    return h("span", attributes, name);
  }
  const end = start + search.length;
  const mark = h("mark", {}, name.slice(start, end));
  return h("span", attributes, name.slice(0, start), mark, name.slice(end));
}
