// Draws the Tree view.

import { rowKeys } from "./controls.js";
import { withNodeDetail } from "./detail-node.js";
import { h } from "./dom.js";
import { formatCount, formatShare, formatSize } from "./format.js";
import { CALLS, LEFT_OUT } from "./query.js";
import {
  arrowBefore,
  innermostOf,
  shortenChain,
  spellChain,
} from "./row-name.js";
import {
  currentTree,
  refreshView,
  state,
  sumByCategory,
  update,
} from "./state.js";
import { categoryBar } from "./swatches.js";
import { emptyTreeRemark } from "./tree-controls.js";
import {
  currentFolding,
  currentRows,
  currentTreeSearch,
  isRowChosen,
} from "./tree-model.js";
import { zoomToRowOf, zoomTrail } from "./tree-zoom.js";

/**
 * @import { Child } from "./dom.js"
 * @import { OutlineRow } from "./outline.js"
 * @import { Mark } from "./query.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/** A click on a closing row lists about one more screen of children. */
const MORE_CHILDREN = 50;
/** Each level is indented by the width of a twisty. */
const INDENT_PIXELS = 16;
const TREE_HINT =
  "Click a row to see its stack here. Double-click a row to zoom to it.";

/** This is the key of the row that got the first click of a double click. */
let firstClickedKey = "";

/**
 * @returns {Child[]}
 */
export function treeView() {
  const tree = currentTree();
  const rows = currentRows(tree);
  const headings = h(
    "div",
    { class: "row muted" },
    ["size", "share", "blocks"].map((heading) =>
      h("span", { class: "figure" }, heading),
    ),
    h("span", {}, "categories"),
    h(
      "span",
      {},
      state.inverted ? "code ‹ its caller" : "code › what it calls",
    ),
  );
  const items = rows.map((row, index) => treeItem(tree, row, index === 0));
  const list = h("div", { role: "tree", "aria-label": "Call tree" }, items);
  const content = h(
    "div",
    {},
    zoomTrail(tree, rows.at(0)?.chain ?? []),
    emptyTreeRemark(tree) ?? headings,
    list,
  );
  return [withNodeDetail(tree, content, TREE_HINT)];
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
    class: rest && !row.hasMore ? "row" : "row choice",
    role: "treeitem",
    tabindex: isFirst || isChosen ? 0 : -1,
    "aria-level": depth + 1,
    "aria-expanded": isOpen === undefined ? undefined : String(isOpen),
    "aria-selected": String(isChosen),
    "data-key": key,
    "data-bytes": node.bytes,
    title: chain.map((link) => tree.nameOf(link)).join(CALLS),
    onclick: (/** @type {MouseEvent} */ event) => clickRow(tree, row, event),
    onkeydown: rowKeys({
      onEnter: () => chooseRow(tree, row),
      onSpace: () => toggleRow(row),
    }),
  };
  const name = h(
    "span",
    {
      class: "name",
      title: state.inverted && spellChain(tree, chain),
      style: `padding-left:${INDENT_PIXELS * (depth + 1)}px`,
    },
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
 * Each click draws the rows anew, so a double click is told by its count. A
 * click on a closing row puts another row under the pointer, which is ignored.
 * @param {CallTree} tree
 * @param {OutlineRow} row
 * @param {MouseEvent} event
 */
function clickRow(tree, row, { detail: clicks }) {
  if (clicks <= 1) {
    firstClickedKey = row.key;
    chooseRow(tree, row);
  } else if (clicks === 2 && row.key === firstClickedKey && !row.rest) {
    zoomToRowOf(innermostOf(tree, row.chain).steps);
  }
}

/**
 * Chooses a row or lets it go. A closing row lists more children instead.
 * @param {CallTree} tree
 * @param {OutlineRow} row
 */
function chooseRow(tree, row) {
  if (row.rest === undefined) {
    const { steps } = innermostOf(tree, row.chain);
    update({ node: isRowChosen(row) ? null : steps });
  } else if (row.hasMore) {
    const { listed } = currentFolding();
    const parentKey = row.node.steps.join();
    listed.set(parentKey, (listed.get(parentKey) ?? 0) + MORE_CHILDREN);
    refreshView();
  }
}

/**
 * @param {OutlineRow} row
 */
function toggleRow({ key, isOpen }) {
  currentFolding().opened.set(key, !isOpen);
  refreshView();
}

/**
 * @param {OutlineRow} row
 * @returns {HTMLElement} The triangle that opens and closes the row.
 */
function twisty(row) {
  const element = h("span", { class: "twisty", "aria-hidden": "true" });
  if (row.isOpen === undefined) {
    return element;
  }
  element.append(row.isOpen ? "▾" : "▸");
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    toggleRow(row);
  });
  return element;
}

/**
 * @param {CallTree} tree
 * @param {TreeNode[]} chain
 * @returns {Child[]} A step with a hit of the search is never left out.
 */
function chainNames(tree, chain) {
  const marks = currentTreeSearch()?.marksTo(chain[chain.length - 1]);
  /** @type {(link: TreeNode) => Mark[]} */
  const marksOf = ({ steps }) => marks?.[steps.length - 1] ?? [];
  const shown = shortenChain(tree, chain, (link) => marksOf(link).length > 0);
  const pieces = shown.flatMap(({ link, isLeftOut }) => {
    const arrow = h("span", { class: "muted" }, arrowBefore(tree, link));
    if (isLeftOut) {
      return [arrow, LEFT_OUT];
    }
    const name = markedText(tree.nameOf(link), marksOf(link));
    const { role } = tree.labelAt(link.steps);
    return [arrow, h("span", { class: `step ${role}` }, name)];
  });
  return pieces.slice(1);
}

/**
 * @param {string} text
 * @param {Mark[]} marks
 * @returns {Child[]}
 */
export function markedText(text, marks) {
  const pieces = [];
  let done = 0;
  for (const { start, end } of marks) {
    pieces.push(text.slice(done, start), h("mark", {}, text.slice(start, end)));
    done = end;
  }
  return [...pieces, text.slice(done)];
}
