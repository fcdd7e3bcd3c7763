// Lays the tree out as a flamegraph, with callers on top.

import { formatCount } from "./format.js";
import { sumOfSiblings } from "./tree.js";

/**
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/**
 * @typedef {object} FlameBox
 * @property {TreeNode} node
 * @property {number} level
 * @property {number} left A share of the whole width.
 * @property {number} width A share of the whole width.
 * @property {string} [rest] The name of a box that sums narrow siblings.
 * @property {TreeNode[]} [narrow] Those siblings, largest first.
 */

/** This is about four pixels. Narrower siblings share one box. */
const NARROWEST_SHARE = 0.003;

/**
 * @param {CallTree} tree
 * @param {number[]} rootSteps They lead to the node that gets the whole width.
 * @returns {FlameBox[]}
 */
export function flameBoxes(tree, rootSteps) {
  /** @type {FlameBox[]} */
  const boxes = [];
  for (let level = 0; level < rootSteps.length; level++) {
    const caller = tree.nodeAt(rootSteps.slice(0, level));
    boxes.push({ node: caller, level, left: 0, width: 1 });
  }
  const root = tree.nodeAt(rootSteps);

  /**
   * @param {TreeNode} node
   * @param {number} left
   */
  function addSubtree(node, left) {
    const level = node.steps.length;
    boxes.push({ node, level, left, width: node.bytes / root.bytes });
    const narrow = [];
    let childLeft = left;
    for (const child of tree.childrenOf(node)) {
      if (child.bytes >= root.bytes * NARROWEST_SHARE) {
        addSubtree(child, childLeft);
        childLeft += child.bytes / root.bytes;
      } else {
        narrow.push(child);
      }
    }
    if (narrow.length > 0) {
      const sum = sumOfSiblings(node, narrow);
      boxes.push({
        node: sum,
        level: level + 1,
        left: childLeft,
        width: sum.bytes / root.bytes,
        rest: `${formatCount(narrow.length)} more`,
        narrow,
      });
    }
  }

  if (root.bytes > 0) {
    addSubtree(root, 0);
  }
  return boxes;
}
