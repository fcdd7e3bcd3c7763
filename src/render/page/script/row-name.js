// Spells the name of a row of the tree from its chain of nodes.

import { CALLS, IS_CALLED_BY } from "./query.js";

/**
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/** A long chain keeps this many steps at its inner end. The panel has all. */
const INNER_STEPS = 2;

/**
 * @param {CallTree} tree
 * @param {TreeNode} node
 * @returns {string} What stands between the node and the one above it.
 */
export function arrowBefore(tree, node) {
  return tree.isCaller(node) ? IS_CALLED_BY : CALLS;
}

/**
 * @param {CallTree} tree
 * @param {TreeNode[]} chain
 * @returns {string} Every step of the chain.
 */
export function spellChain(tree, chain) {
  const pieces = chain.flatMap((link) => [
    arrowBefore(tree, link),
    tree.nameOf(link),
  ]);
  return pieces.slice(1).join("");
}

/**
 * Finds the node that a row stands for, which is its innermost: `mm` in both
 * `main › step › mm` and `temporary › mm ‹ step ‹ main`.
 * @param {CallTree} tree
 * @param {TreeNode[]} chain
 * @returns {TreeNode}
 */
export function innermostOf(tree, chain) {
  let at = 0;
  while (at + 1 < chain.length && !tree.isCaller(chain[at + 1])) {
    at++;
  }
  return chain[at];
}

/**
 * Shortens `a › b › c › d › e › f` to `a › … › e › f`, and `f ‹ e ‹ d ‹ c ‹ b ‹ a`
 * to `f ‹ e ‹ … ‹ a`. The innermost line of the user's code always stays.
 * @param {CallTree} tree
 * @param {TreeNode[]} chain
 * @param {(link: TreeNode) => boolean} mustStay
 * @returns {{link: TreeNode, isLeftOut: boolean}[]} One link stands for each
 *   run that is left out.
 */
export function shortenChain(tree, chain, mustStay) {
  const inner = chain.indexOf(innermostOf(tree, chain));
  const line = chain.findLastIndex(
    (link, at) => at <= inner && tree.labelAt(link.steps).role === "user",
  );
  const stays = chain.map((link, at) => {
    const isEnd = at === 0 || at === chain.length - 1;
    const isInner = Math.abs(at - inner) < INNER_STEPS;
    return isEnd || isInner || at === line || mustStay(link);
  });
  const shown = [];
  for (const [at, link] of chain.entries()) {
    // An ellipsis in place of a single step would save little room.
    if (stays[at] || (stays[at - 1] && stays[at + 1])) {
      shown.push({ link, isLeftOut: false });
    } else if (stays[at - 1]) {
      shown.push({ link, isLeftOut: true });
    }
  }
  return shown;
}
