// Finds the memory that a search matches, and how deep in the tree its hits are.
//
// Memory matches if the text is in its path in the tree, as that is grouped and
// named on the screen. It also matches if the text is in a part of its call
// path that the grouping leaves out, such as the operator in an inverted tree.

import { totalOf } from "./live.js";

/**
 * @import { Holding } from "./live.js"
 * @import { Mark, Query } from "./query.js"
 * @import { CallTree, TreeNode } from "./tree.js"
 */

/** This is the reach of memory that does not match. */
const NO_MATCH = -1;

export class TreeSearch {
  /**
   * The reach of a match is how many steps of its path it takes to show every
   * hit. It is 0 if the tree shows none.
   * @type {Map<Holding, number>}
   */
  reaches = new Map();

  /**
   * The cache has no holdings, so its matches are listed by their nodes.
   * @type {{node: TreeNode, reach: number}[]}
   */
  cacheMatches = [];

  /**
   * @param {CallTree} tree
   * @param {Query} query
   */
  constructor(tree, query) {
    this.tree = tree;
    this.query = query;
    this.searchHoldings();
    this.searchCache();
  }

  searchHoldings() {
    const { tree, query } = this;
    const isInCallPath = tree.grouping.origins.matcher(query);
    /**
     * The name `4 × 2.00 MiB` counts the blocks of all holdings with its path.
     * @type {Map<string, {steps: number[], holdings: Holding[]}>}
     */
    const sizeRows = new Map();
    for (const holding of tree.holdings) {
      const steps = tree.grouping.stepsOf(holding);
      if (tree.labelAt(steps).role === "size") {
        const row = sizeRows.get(steps.join()) ?? { steps, holdings: [] };
        row.holdings.push(holding);
        sizeRows.set(steps.join(), row);
        continue;
      }
      const reach = query.reachIn(steps.map((step) => tree.labels[step].text));
      if (reach > 0 || isInCallPath(holding.origin)) {
        this.reaches.set(holding, reach);
      }
    }
    for (const { steps, holdings } of sizeRows.values()) {
      const node = { steps, holdings, ...totalOf(holdings) };
      const reach = query.reachIn(tree.namesTo(node));
      for (const holding of holdings) {
        if (reach > 0 || isInCallPath(holding.origin)) {
          this.reaches.set(holding, reach);
        }
      }
    }
  }

  searchCache() {
    const { tree, query } = this;
    for (const cache of tree.cacheChildren([])) {
      const rows = tree.cacheChildren(cache.steps);
      const own = { ...cache, bytes: cache.bytes - totalOf(rows).bytes };
      for (const node of [own, ...rows]) {
        const reach = query.reachIn(tree.namesTo(node));
        if (reach > 0 && node.bytes > 0) {
          this.cacheMatches.push({ node, reach });
        }
      }
    }
  }

  /**
   * @param {TreeNode} node
   * @returns {boolean} Whether any of the node's memory matches.
   */
  matches(node) {
    return this.reachUnder(node) !== NO_MATCH;
  }

  /**
   * @param {TreeNode} node
   * @returns {number} The greatest reach of the node's memory.
   */
  reachUnder(node) {
    let greatest = NO_MATCH;
    for (const holding of node.holdings) {
      greatest = Math.max(greatest, this.reaches.get(holding) ?? NO_MATCH);
    }
    for (const { reach } of this.cacheMatchesUnder(node)) {
      greatest = Math.max(greatest, reach);
    }
    return greatest;
  }

  /**
   * @param {TreeNode} node
   * @returns {{bytes: number, blocks: number}} How much of the node matches.
   */
  totalUnder(node) {
    return totalOf([
      ...node.holdings.filter((holding) => this.reaches.has(holding)),
      ...this.cacheMatchesUnder(node).map((match) => match.node),
    ]);
  }

  /**
   * @param {TreeNode} parent
   * @returns {{node: TreeNode, reach: number}[]}
   */
  cacheMatchesUnder({ steps }) {
    return this.cacheMatches.filter(({ node }) =>
      steps.every((step, depth) => node.steps[depth] === step),
    );
  }

  /**
   * A hit can start in a node and end below it, so the names are read on along
   * the first of the node's holdings that has a hit there.
   * @param {TreeNode} node
   * @returns {Mark[][]} The marks in the name of each step down to the node.
   */
  marksTo(node) {
    const { tree, query } = this;
    const depth = node.steps.length;
    const deeper = node.holdings.find(
      (holding) => (this.reaches.get(holding) ?? NO_MATCH) > depth,
    );
    const below = deeper ? tree.grouping.stepsOf(deeper).slice(depth) : [];
    const names = below.map((step) => tree.labels[step].text);
    return query.marksIn([...tree.namesTo(node), ...names]).slice(0, depth);
  }
}
