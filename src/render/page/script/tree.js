// The call tree at the moment. A node is summed only when a view opens it, so its cost follows what is shown.
// A step is a label's index, or a negative number for a row that the page adds.

import { formatCount } from "./format.js";
import { state, sumBy } from "./state.js";

/** @typedef {{steps: number[], origins: number[], bytes: number, blocks: number}} TreeNode */

const NO_MODULE = -1;
const CACHED = -2;
/** Categories count down from here. */
const FIRST_CATEGORY = -3;

/** The step of an origin's path at a depth, as the state groups and orders it. @param {number} origin @param {number} depth */
function stepAt(origin, depth) {
  const { device, by } = state;
  if (by !== "stack" && depth === 0) return by === "category" ? FIRST_CATEGORY - state.category[origin] : (device.modules[origin].at(-1) ?? NO_MODULE);
  const [path, site] = [device.paths[origin], device.siteDepth[origin]];
  const below = by === "stack" ? depth : depth - 1;
  // A path with no stack has no callers to invert.
  if (state.inverted && device.header.labels[path[site]][1] !== "group") return /** @type {number | undefined} */ (path[site - below]);
  return /** @type {number | undefined} */ (path[by === "module" ? site + below : below]);
}

/** @param {number} origin @param {number[]} steps */
export function isUnder(origin, steps) {
  return steps.every((step, depth) => stepAt(origin, depth) === step);
}

/** @param {number[]} steps @returns {TreeNode} */
export function nodeAt(steps) {
  const { live } = state;
  const [found] = sumBy(() => 0, live.origins.filter((origin) => isUnder(origin, steps)));
  const cached = steps.length === 0 || steps[0] === CACHED ? live.cached : 0;
  return { steps, origins: found?.origins ?? [], bytes: (found?.bytes ?? 0) + cached, blocks: found?.blocks ?? 0 };
}

/** Largest first. What they leave of the node's bytes is its own. @param {TreeNode} node @returns {TreeNode[]} */
export function childrenOf(node) {
  const groups = sumBy((origin) => stepAt(origin, node.steps.length), node.origins);
  const children = groups.flatMap(({ key, ...amount }) => (key === undefined ? [] : [{ steps: [...node.steps, key], ...amount }]));
  if (node.steps.length === 0 && state.live.cached > 0) children.push(nodeAt([CACHED]));
  return children.sort((a, b) => b.bytes - a.bytes);
}

/** @param {number | undefined} step @returns {import("./device.js").Label} */
export function labelOf(step) {
  const { labels, categories } = state.device.header;
  if (step === undefined) return ["all", "group"];
  if (step >= 0) return labels[step];
  return [step === NO_MODULE ? "[no module]" : step === CACHED ? "[cached]" : categories[FIRST_CATEGORY - step], "group"];
}

/** @param {TreeNode} node */
export function nodeName(node) {
  const [text, role] = labelOf(node.steps.at(-1));
  return role === "size" ? `${formatCount(node.blocks)} × ${text}` : text;
}

/** Bytes per category, for those that have any; largest first. @param {TreeNode} node */
export function nodeCategories(node) {
  return sumBy((origin) => state.category[origin], node.origins);
}

/** A test of whether an origin's path holds the search text; `null` with no search. */
export function originSearch() {
  const wanted = state.search.toLowerCase();
  if (!wanted) return null;
  const { header, paths } = state.device;
  const isHit = header.labels.map(([text]) => text.toLowerCase().includes(wanted));
  return (/** @type {number} */ origin) => paths[origin].some((label) => isHit[label]);
}
