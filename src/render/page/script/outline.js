// Chooses the rows that the Tree view shows.
//
//     main › train         A chain of nodes that do not branch is one row.
//        forward           A large row opens by itself.
//           attention
//           [this line]    A closing row holds what its siblings leave.
//        backward
//        12 more           Small children go into the closing row.
//
// However small they are, the rows that lead to the largest line and to each
// hit of a search are listed and open.

import { formatCount } from "./format.js";
import { holdsAllOf, sumOfSiblings } from "./tree.js";

/**
 * @import { TreeSearch } from "./tree-search.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/**
 * @typedef {object} OutlineRow
 * @property {TreeNode[]} chain It runs down the tree. A closing row has none.
 * @property {TreeNode} node The chain's last node, or what a closing row sums.
 * @property {number} depth
 * @property {string} key It names the same row at every moment.
 * @property {boolean} [isOpen] It is absent if there is nothing to open.
 * @property {string} [rest] The name of a closing row.
 * @property {boolean} [hasMore] Whether a closing row has rows to list.
 */

/**
 * Folding is what the user has chosen to open and to list.
 * @typedef {object} Folding
 * @property {boolean} opensAll
 * @property {Map<string, boolean>} opened Whether a row is open, by its key.
 * @property {Map<string, number>} listed How many more children a node lists,
 *   by its joined steps.
 * @property {number[][]} revealed The steps to nodes that must have a row.
 */

/** Rows with this share of the root open, which about fills one screen. */
const OPEN_SHARE = 0.06;
/** A child with less than this share of the root is seldom worth a row. */
const LISTED_SHARE = 0.015;
/** More children than this would push their parent's siblings out of sight. */
const FIRST_CHILDREN = 8;
/** More rows than this make a move of the moment lag. */
const MAX_ROWS = 1500;

/**
 * @param {CallTree} tree
 * @param {number[]} rootSteps They lead to the node that is zoomed to.
 * @param {Folding} folding
 * @param {TreeSearch | null} search
 * @returns {OutlineRow[]} There are none if nothing is live or matches.
 */
export function outlineRows(tree, rootSteps, folding, search) {
  const root = tree.nodeAt(rootSteps);
  if (root.bytes === 0 || (search && !search.matches(root))) {
    return [];
  }
  const outline = new Outline(tree, root, folding, search);
  if (rootSteps.length > 0) {
    outline.addChain(root, 0);
  } else {
    outline.addChildren(root, tree.childrenOf(root), 0);
  }
  return outline.rows;
}

class Outline {
  /**
   * @param {CallTree} tree
   * @param {TreeNode} root
   * @param {Folding} folding
   * @param {TreeSearch | null} search
   */
  constructor(tree, root, folding, search) {
    this.tree = tree;
    this.rootBytes = root.bytes;
    this.folding = folding;
    this.search = search;
    this.revealed = folding.revealed;
    if (!search) {
      this.revealed = [...folding.revealed, tree.stepsToLargestLine(root)];
    }
    /**
     * @type {OutlineRow[]}
     */
    this.rows = [];
  }

  /**
   * @param {TreeNode} parent
   * @param {TreeNode[]} children
   * @param {number} depth
   */
  addChildren(parent, children, depth) {
    const { search } = this;
    const candidates = [];
    const unmatched = [];
    for (const child of children) {
      if (!search || search.matches(child) || this.isRevealed(child)) {
        candidates.push(child);
      } else {
        unmatched.push(child);
      }
    }
    const notable = this.countNotable(candidates);
    let askedFor = this.folding.listed.get(parent.steps.join()) ?? 0;
    const unlisted = [];
    for (const [rank, child] of candidates.entries()) {
      const isWanted = rank < notable || this.leadsToHit(child);
      const hasRoom = this.rows.length < MAX_ROWS;
      if ((isWanted && hasRoom) || this.isRevealed(child)) {
        this.addChain(child, depth);
      } else if (askedFor > 0) {
        askedFor--;
        this.addChain(child, depth);
      } else {
        unlisted.push(child);
      }
    }
    this.addClosingRow(parent, children, unlisted, depth);
    this.addUnmatchedRow(parent, unmatched, depth);
  }

  /**
   * @param {TreeNode[]} children They are largest first.
   * @returns {number} How many of them get a row for their size.
   */
  countNotable(children) {
    const smallest = this.rootBytes * LISTED_SHARE;
    const large = children.filter((child) => child.bytes >= smallest);
    const count = Math.min(FIRST_CHILDREN, Math.max(1, large.length));
    // A closing row for a single child would save no room.
    if (this.folding.opensAll || children.length <= count + 1) {
      return children.length;
    }
    return count;
  }

  /**
   * @param {TreeNode} node
   * @returns {boolean} Whether a hit ends in the node's name or below it.
   */
  leadsToHit(node) {
    const { search } = this;
    return search !== null && search.reachUnder(node) >= node.steps.length;
  }

  /**
   * @param {TreeNode} node
   * @returns {boolean} Whether the node, or one below it, must have a row.
   */
  isRevealed({ steps }) {
    return this.revealed.some((way) =>
      steps.every((step, depth) => way[depth] === step),
    );
  }

  /**
   * @param {TreeNode} head
   * @param {number} depth
   */
  addChain(head, depth) {
    const chain = [head];
    let node = head;
    let children = this.tree.childrenOf(node);
    while (children.length === 1 && holdsAllOf(children[0], node)) {
      node = children[0];
      chain.push(node);
      children = this.tree.childrenOf(node);
    }
    const key = head.steps.join();
    let isOpen;
    if (children.length > 0) {
      isOpen =
        this.folding.opened.get(key) ?? this.opensByItself(node, children);
    }
    this.rows.push({ chain, node, depth, key, isOpen });
    if (isOpen) {
      this.addChildren(node, children, depth + 1);
    }
  }

  /**
   * @param {TreeNode} node
   * @param {TreeNode[]} children
   * @returns {boolean}
   */
  opensByItself(node, children) {
    return (
      this.folding.opensAll ||
      node.bytes >= this.rootBytes * OPEN_SHARE ||
      children.some((child) => this.leadsToHit(child) || this.isRevealed(child))
    );
  }

  /**
   * Sums the parent's own memory and its unlisted children, and names them as
   * the text report does: `[own]`, `3 more`, `[this line] and 3 more`.
   * @param {TreeNode} parent
   * @param {TreeNode[]} children
   * @param {TreeNode[]} unlisted
   * @param {number} depth
   */
  addClosingRow(parent, children, unlisted, depth) {
    const own = this.tree.ownPartOf(parent, children);
    const names = [];
    if (own.bytes > 0) {
      const isLine = this.tree.labelAt(parent.steps).role === "user";
      names.push(isLine ? "[this line]" : "[own]");
    }
    if (unlisted.length > 0) {
      names.push(`${formatCount(unlisted.length)} more`);
    }
    if (names.length > 0) {
      this.rows.push({
        chain: [],
        node: sumOfSiblings(parent, [own, ...unlisted]),
        depth,
        key: `${parent.steps.join()} rest`,
        rest: names.join(" and "),
        hasMore: unlisted.length > 0,
      });
    }
  }

  /**
   * Sums what a search leaves out, so that the rows still add up.
   * @param {TreeNode} parent
   * @param {TreeNode[]} unmatched
   * @param {number} depth
   */
  addUnmatchedRow(parent, unmatched, depth) {
    if (unmatched.length > 0) {
      this.rows.push({
        chain: [],
        node: sumOfSiblings(parent, unmatched),
        depth,
        key: `${parent.steps.join()} unmatched`,
        rest: `${formatCount(unmatched.length)} without a match`,
      });
    }
  }
}
