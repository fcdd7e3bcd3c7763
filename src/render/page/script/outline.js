// Chooses the rows that the Tree view shows.
//
//     main › train         A chain of nodes that do not branch is one row.
//        forward           A large row opens by itself.
//           attention
//           [own]          A closing row holds what its siblings leave.
//        backward
//        12 more           Small children go into the closing row.

import { formatCount } from "./format.js";
import { totalOf } from "./live.js";

/**
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/**
 * @typedef {object} OutlineRow
 * @property {TreeNode[]} chain Outermost first. It is empty in a closing row.
 * @property {TreeNode} node The chain's last node, or what a closing row sums.
 * @property {number} depth
 * @property {string} key It names the same row at every moment.
 * @property {boolean} [isOpen] It is absent if there is nothing to open.
 * @property {string} [rest] The name of a closing row.
 */

/**
 * Folding is what the user has chosen to open and to list.
 * @typedef {object} Folding
 * @property {boolean} opensAll
 * @property {Map<string, boolean>} opened Whether a row is open, by its key.
 * @property {Map<string, number>} listed How many more children a node lists,
 *   by its joined steps.
 */

/**
 * @typedef {object} Search
 * @property {string} text It is in lower case.
 * @property {(origin: number) => boolean} matches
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
 * @param {Search | null} search
 * @returns {OutlineRow[]}
 */
export function outlineRows(tree, rootSteps, folding, search) {
  const root = tree.nodeAt(rootSteps);
  const outline = new Outline(tree, root.bytes, folding, search);
  const topRows = rootSteps.length > 0 ? [root] : tree.childrenOf(root);
  outline.addChildren(root, topRows, 0);
  return outline.rows;
}

class Outline {
  /**
   * @param {CallTree} tree
   * @param {number} rootBytes
   * @param {Folding} folding
   * @param {Search | null} search
   */
  constructor(tree, rootBytes, folding, search) {
    this.tree = tree;
    this.rootBytes = rootBytes;
    this.folding = folding;
    this.search = search;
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
    const shown = [];
    for (const child of this.childrenToList(parent, children)) {
      if (this.rows.length >= MAX_ROWS) {
        break;
      }
      shown.push(child);
      this.addChain(child, depth);
    }
    this.addClosingRow(parent, shown, children.length - shown.length, depth);
  }

  /**
   * @param {TreeNode} parent
   * @param {TreeNode[]} children
   * @returns {TreeNode[]}
   */
  childrenToList(parent, children) {
    const { search, folding } = this;
    let candidates = children;
    let notable;
    if (search) {
      candidates = children.filter((child) =>
        child.holdings.some(({ origin }) => search.matches(origin)),
      );
      notable = candidates.length;
    } else {
      const smallest = this.rootBytes * LISTED_SHARE;
      const large = children.filter((child) => child.bytes >= smallest);
      notable = Math.max(1, large.length);
    }
    const limit = Math.min(FIRST_CHILDREN, notable);
    // A closing row for a single child would save no room.
    if (folding.opensAll || candidates.length <= limit + 1) {
      return candidates;
    }
    const askedFor = folding.listed.get(parent.steps.join()) ?? 0;
    return candidates.slice(0, limit + askedFor);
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
      isOpen = this.folding.opened.get(key) ?? this.opensByItself(node);
    }
    this.rows.push({ chain, node, depth, key, isOpen });
    if (isOpen) {
      this.addChildren(node, children, depth + 1);
    }
  }

  /**
   * @param {TreeNode} node
   * @returns {boolean}
   */
  opensByItself(node) {
    const { search, tree } = this;
    if (this.folding.opensAll || node.bytes >= this.rootBytes * OPEN_SHARE) {
      return true;
    }
    if (!search) {
      return false;
    }
    // A search opens rows until the step that it found is in sight.
    return !node.steps.some((step) =>
      tree.labels[step].text.toLowerCase().includes(search.text),
    );
  }

  /**
   * @param {TreeNode} parent
   * @param {TreeNode[]} shown
   * @param {number} unlisted How many children have no row.
   * @param {number} depth
   */
  addClosingRow(parent, shown, unlisted, depth) {
    const taken = totalOf(shown);
    if (parent.bytes <= taken.bytes) {
      return;
    }
    this.rows.push({
      chain: [],
      node: {
        steps: parent.steps,
        holdings: [],
        bytes: parent.bytes - taken.bytes,
        blocks: parent.blocks - taken.blocks,
      },
      depth,
      key: `${parent.steps.join()} rest`,
      rest: unlisted > 0 ? `${formatCount(unlisted)} more` : "[own]",
    });
  }
}

/**
 * @param {TreeNode} child
 * @param {TreeNode} parent
 * @returns {boolean}
 */
function holdsAllOf(child, parent) {
  return child.blocks === parent.blocks && child.bytes === parent.bytes;
}
