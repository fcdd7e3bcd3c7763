// The call tree at the moment, and the controls that it shares with the flamegraph.

import { stackList } from "./detail.js";
import { button, checkbox, copyButton, factList, h, menu } from "./dom.js";
import { formatCount, formatShare, formatSize, plural } from "./format.js";
import { state, update } from "./state.js";
import { childrenOf, labelOf, nodeAt, nodeCategories, nodeName, originSearch } from "./tree.js";
import { categoryBar } from "./view-summary.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/**
 * @typedef {object} TreeRow
 * @property {TreeNode[]} chain Nodes that do not branch, outermost first; empty for a closing row.
 * @property {TreeNode} node The chain's last node, or what a closing row sums.
 * @property {number} depth
 * @property {string} key
 * @property {boolean} [isOpen] Absent if there is nothing to open.
 * @property {string} [rest] A closing row's name.
 */

/** A row opens by itself if it holds this share of what is shown. */
const OPEN_SHARE = 0.06;
/** Smaller children, and those past the first few, are summed in a row that lists them when clicked. */
const LISTED_SHARE = 0.015;
const FIRST_CHILDREN = 8;
const MAX_ROWS = 1500;
const CHAIN_LIMIT = 4;

/** The user's choices, by row key: whether it is open, and how many more children it lists. */
const opened = /** @type {Map<string, boolean>} */ (new Map());
const listed = /** @type {Map<string, number>} */ (new Map());
let opensAll = false;

/** @param {Partial<import("./state.js").State>} change */
function regroup(change) {
  opened.clear();
  update({ ...change, root: [], node: null });
}

export function treeControls() {
  /** @param {boolean} all */
  const expand = (all) => {
    opensAll = all;
    opened.clear();
    update({});
  };
  const hit = originSearch();
  const matching = hit ? state.live.origins.filter(hit).reduce((sum, origin) => sum + state.live.bytes[origin], 0) : 0;
  return [
    menu("Group by", [["stack", "call stack"], ["category", "category"], ["module", "module"]], state.by, (by) => regroup({ by })),
    checkbox("Invert", state.inverted, (inverted) => regroup({ inverted })),
    state.view === "tree" && checkbox("Expand all", opensAll, expand),
    state.view === "tree" && button("Zoom to chosen", () => update({ root: state.node ?? [] }), !state.node),
    button("Show all", () => update({ root: [], node: null }), state.root.length === 0 && !state.node),
    copyButton("Copy as text", treeText),
    hit && h("span", { class: "muted", id: "matches" }, `${formatSize(matching)} (${formatShare(matching, state.live.total)}) matches`),
  ];
}

function treeRows() {
  const root = nodeAt(state.root);
  const hit = originSearch();
  const wanted = state.search.toLowerCase();
  /** @type {TreeRow[]} */
  const rows = [];
  /** @param {TreeNode} parent @param {TreeNode[]} children @param {number} depth */
  const list = (parent, children, depth) => {
    const parentKey = parent.steps.join();
    const candidates = hit ? children.filter((child) => child.origins.some(hit)) : children;
    const notable = Math.min(FIRST_CHILDREN, candidates.filter((child, place) => place === 0 || hit || child.bytes >= root.bytes * LISTED_SHARE).length);
    const limit = (opensAll || candidates.length <= notable + 1 ? Infinity : notable) + (listed.get(parentKey) ?? 0);
    const shown = new Set();
    for (const head of candidates) {
      if (shown.size >= limit || rows.length >= MAX_ROWS) break;
      shown.add(head);
      const chain = [head];
      let below = childrenOf(head);
      for (; below.length === 1 && below[0].blocks === head.blocks; below = childrenOf(below[0])) chain.push(below[0]);
      const [node, key] = [chain[chain.length - 1], head.steps.join()];
      const leadsToHit = hit !== null && !node.steps.some((step) => labelOf(step)[0].toLowerCase().includes(wanted));
      const isOpen = below.length > 0 ? (opened.get(key) ?? (opensAll || leadsToHit || head.bytes >= root.bytes * OPEN_SHARE)) : undefined;
      rows.push({ chain, node, depth, key, isOpen });
      if (isOpen) list(node, below, depth + 1);
    }
    const taken = [...shown].reduce((sum, child) => ({ bytes: sum.bytes + child.bytes, blocks: sum.blocks + child.blocks }), { bytes: 0, blocks: 0 });
    const more = children.length - shown.size;
    const node = { steps: parent.steps, origins: [], bytes: parent.bytes - taken.bytes, blocks: parent.blocks - taken.blocks };
    if (node.bytes > 0) rows.push({ chain: [], node, depth, key: `${parentKey} rest`, rest: more ? `${formatCount(more)} more` : "[own]" });
  };
  list(root, state.root.length > 0 ? [root] : childrenOf(root), 0);
  return rows;
}

function treeText() {
  const { device, live, metric, moment } = state;
  const lines = treeRows().map(({ chain, node, depth, rest }) => {
    const figures = [formatSize(node.bytes).padStart(8), formatShare(node.bytes, live.total).padStart(6), formatCount(node.blocks).padStart(7)];
    return `${figures.join("  ")}  ${"   ".repeat(depth)}${rest ?? chain.map(nodeName).join(" › ")}`;
  });
  return [`${formatSize(live.total)} ${metric} at ${device.describeMoment(moment)}`, ...lines, ""].join("\n");
}

/** @param {TreeNode} node */
function nameElement(node) {
  const name = nodeName(node);
  const at = state.search ? name.toLowerCase().indexOf(state.search.toLowerCase()) : -1;
  const end = at + state.search.length;
  return h("span", { class: labelOf(node.steps.at(-1))[1] }, at < 0 ? name : [name.slice(0, at), h("mark", {}, name.slice(at, end)), name.slice(end)]);
}

/** @param {TreeRow} row @param {number} index */
function rowElement({ chain, node, depth, key, isOpen, rest }, index) {
  const isChosen = rest === undefined && state.node?.join() === node.steps.join();
  /** @param {boolean} open */
  const setOpen = (open) => {
    opened.set(key, open);
    update({});
  };
  const choose = () => {
    if (rest === undefined) return update({ node: isChosen ? null : node.steps });
    listed.set(node.steps.join(), (listed.get(node.steps.join()) ?? 0) + 50);
    update({});
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const next = { ArrowDown: element.nextElementSibling, ArrowUp: element.previousElementSibling }[event.key];
    if (next instanceof HTMLElement) next.focus();
    else if (event.key === "Enter") choose();
    else if (event.key === " ") setOpen(!isOpen);
    else return;
    event.preventDefault();
  };
  /** @param {Event} event */
  const onTwisty = (event) => {
    event.stopPropagation();
    setOpen(!isOpen);
  };
  // A long chain shows its start and its end; the side panel has all of it.
  const isCut = chain.length > CHAIN_LIMIT + 1 && !state.search;
  const names = (isCut ? [chain[0], null, ...chain.slice(1 - CHAIN_LIMIT)] : chain).map((link) => (link ? nameElement(link) : "…"));
  const element = h(
    "div",
    {
      class: "row choice", role: "treeitem", tabindex: index === 0 || isChosen ? 0 : -1, "aria-level": depth + 1,
      "aria-expanded": isOpen === undefined ? undefined : String(isOpen), "aria-selected": String(isChosen),
      "data-key": key, "data-bytes": node.bytes, title: chain.map(nodeName).join(" › "),
      onclick: choose, onkeydown, ondblclick: () => update({ root: node.steps }),
    },
    h("b", { class: "figure" }, formatSize(node.bytes)),
    h("span", { class: "figure muted" }, formatShare(node.bytes, state.live.total)),
    h("span", { class: "figure muted" }, formatCount(node.blocks)),
    categoryBar(nodeCategories(node), state.live.total),
    h(
      "span",
      { class: "name", style: `padding-left:${16 * (depth + 1)}px` },
      h("span", { class: "twisty", "aria-hidden": "true", onclick: onTwisty }, isOpen === undefined ? "" : isOpen ? "▾" : "▸"),
      rest ? h("span", { class: "muted" }, rest) : names.flatMap((name, position) => [position > 0 && h("span", { class: "muted" }, " › "), name]),
    ),
  );
  return element;
}

/** `content` with the chosen node's panel beside it, if there is one. @param {HTMLElement} content */
export function withNodeDetail(content) {
  if (!state.node) return content;
  const node = nodeAt(state.node);
  const { categories } = state.device.header;
  const facts = factList([
    ["Holds", `${formatSize(node.bytes)} (${formatCount(node.bytes)} bytes) in ${plural(node.blocks, "block")}`],
    ["Categories", nodeCategories(node).map(({ key, bytes }) => `${categories[key]} ${formatSize(bytes)}`).join(", ")],
  ]);
  return h("div", { class: "columns" }, content, h("aside", { class: "detail", id: "detail" }, h("h2", {}, nodeName(node)), facts, stackList(node.steps.map(labelOf))));
}

export function treeView() {
  const headings = ["size", "share", "blocks"].map((heading) => h("span", { class: "figure" }, heading));
  const hint = h("span", {}, "Click to see on the timeline, double-click to zoom");
  const rows = h("div", { role: "tree", "aria-label": "Call tree" }, treeRows().map(rowElement));
  return [withNodeDetail(h("div", {}, h("div", { class: "row muted" }, headings, h("span", {}, "categories"), hint), rows))];
}
