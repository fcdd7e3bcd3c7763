// Shows the chosen node of the tree in the side panel.

import { button, copyButton, menu } from "./controls.js";
import { h } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { sumBy, totalOf } from "./live.js";
import { spellChain } from "./row-name.js";
import { detailPanel } from "./side-panel.js";
import { shownFrames, stackList, wholeStack } from "./stack-list.js";
import { refreshView, state, sumByCategory, update } from "./state.js";
import { factList } from "./tables.js";
import { zoomToRowOf } from "./tree-zoom.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Group } from "./live.js"
 * @import { Label } from "./origins.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/**
 * A stack's share of a node has the stack's call as its key.
 * @typedef {Group<number>} StackShare
 */

/** A longer menu is slow to build and to read. Smaller stacks can be copied. */
const STACKS_IN_MENU = 200;

/**
 * This is the stack that the user picked, and the choice that it belongs to.
 * @type {{node: number[] | null, call: number} | undefined}
 */
let pickedStack;

/**
 * Puts the chosen node's panel beside `content`. The side is there even while
 * nothing is chosen, so that a choice does not change the content's width.
 * @param {CallTree} tree
 * @param {HTMLElement} content
 * @param {string} hint It takes the panel's place while nothing is chosen.
 * @returns {HTMLElement}
 */
export function withNodeDetail(tree, content, hint) {
  const side = state.node
    ? nodeDetail(tree, tree.nodeAt(state.node))
    : h("p", { class: "muted hint" }, hint);
  return h("div", { class: "columns" }, content, side);
}

/**
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @returns {HTMLElement}
 */
function nodeDetail(tree, node) {
  const { origins, header } = state.device;
  const stacks = sumBy(
    node.holdings.filter(({ origin }) => origins.hasStack(origin)),
    ({ origin }) => origins.call[origin],
  );
  const picked = pickedStack?.node === state.node ? pickedStack.call : null;
  const shown = stacks.find(({ key }) => key === picked) ?? stacks.at(0);
  const categories = sumByCategory(node.holdings).map(
    ({ key, bytes }) => `${header.categories[key]} ${formatSize(bytes)}`,
  );
  const size = `${formatSize(node.bytes)} (${formatCount(node.bytes)} bytes)`;
  const actions = h(
    "div",
    { class: "bar" },
    copyButton("Copy stack", () => nodeText(tree, node, shown ? [shown] : [])),
    stacks.length > 1 &&
      copyButton(`Copy all ${formatCount(stacks.length)}`, () =>
        nodeText(tree, node, stacks),
      ),
    state.view === "tree" && button("Zoom here", () => zoomToRowOf(node.steps)),
  );
  return detailPanel(
    tree.nameOf(node),
    () => update({ node: null }),
    actions,
    factList([
      { label: "Holds", value: `${size} in ${plural(node.blocks, "block")}` },
      { label: "Categories", value: categories.join(", ") },
    ]),
    shown && stacks.length > 1 && stackMenu(stacks, shown),
    h("h2", {}, "Call path, innermost first"),
    stackList(callPathOf(tree, node, shown), { withSource: true }),
    shown && wholeStack(framesOf(shown)),
    stacklessRemark(node, stacks),
  );
}

/**
 * The steps of an inverted tree lead outwards and stop at the row, so there the
 * path is that of the stack that is shown.
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @param {StackShare | undefined} stack
 * @returns {Label[]} They are outermost first.
 */
function callPathOf(tree, node, stack) {
  const holding = (stack ?? node).holdings.at(0);
  if (holding && tree.grouping.isInverted(holding.origin)) {
    const path = state.device.origins.pathOf(holding.origin);
    return Array.from(path, (step) => tree.labels[step]);
  }
  return node.steps.map((step) => tree.labels[step]);
}

/**
 * @param {StackShare} stack
 * @returns {Label[]}
 */
function framesOf({ holdings }) {
  return state.device.origins.stackOf(holdings[0].origin);
}

/**
 * @param {{bytes: number, blocks: number}} amount
 * @returns {string}
 */
function sizeInBlocks({ bytes, blocks }) {
  return `${formatSize(bytes)} in ${plural(blocks, "block")}`;
}

/**
 * @param {StackShare} stack
 * @returns {string}
 */
function describeStack(stack) {
  const { origin } = stack.holdings[0];
  return `${sizeInBlocks(stack)}: ${state.device.origins.describe(origin)}`;
}

/**
 * @param {StackShare[]} stacks
 * @param {StackShare} shown
 * @returns {HTMLElement}
 */
function stackMenu(stacks, shown) {
  const options = stacks.slice(0, STACKS_IN_MENU).map((stack, at) => ({
    value: String(stack.key),
    text: `${at + 1}. ${describeStack(stack)}`,
  }));
  let remark = `This memory comes from ${plural(stacks.length, "stack")}.`;
  if (stacks.length > options.length) {
    remark += ` The menu has the largest ${options.length}.`;
  }
  const picker = menu("Stack", options, String(shown.key), (call) => {
    pickedStack = { node: state.node, call: Number(call) };
    refreshView();
  });
  return h("div", { class: "stack-menu" }, remark, picker);
}

/**
 * @param {TreeNode} node
 * @param {StackShare[]} stacks
 * @returns {Child}
 */
function stacklessRemark(node, stacks) {
  const bytes = node.bytes - totalOf(stacks).bytes;
  if (bytes === 0) {
    return null;
  }
  const text = `The file has no stack for ${formatSize(bytes)} of this memory.`;
  return h("p", { class: "muted" }, text);
}

/**
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @param {StackShare[]} stacks
 * @returns {string}
 */
function nodeText(tree, node, stacks) {
  const { device, metric, moment } = state;
  const lines = [
    spellChain(tree, tree.nodesTo(node.steps)),
    `${sizeInBlocks(node)} ${metric} at ${device.describeMoment(moment)}`,
  ];
  for (const stack of stacks) {
    lines.push("", describeStack(stack), "Whole stack, innermost first:");
    for (const { text } of shownFrames(framesOf(stack)).toReversed()) {
      lines.push(`  ${text}`);
    }
  }
  return `${lines.join("\n")}\n`;
}
