// Sums holdings into a tree. A node is summed only when a view opens it, so
// the cost follows what is shown.

import { formatCount } from "./format.js";
import { sumBy, totalOf } from "./live.js";
import { ascending } from "./order.js";

/**
 * @import { ReservedCache } from "./cache.js"
 * @import { Grouping } from "./grouping.js"
 * @import { Holding } from "./live.js"
 * @import { Label } from "./origins.js"
 */

/**
 * @typedef {object} TreeNode
 * @property {number[]} steps The label ids from the root down to the node.
 * @property {Holding[]} holdings
 * @property {number} bytes
 * @property {number} blocks
 */

/**
 * @type {Label}
 */
const ROOT_LABEL = { text: "all", role: "group" };

export class CallTree {
  /**
   * @param {object} parts
   * @param {Holding[]} parts.holdings
   * @param {Grouping} parts.grouping
   * @param {Label[]} parts.labels
   * @param {Pick<ReservedCache, "label" | "bytes" | "rows">} parts.cache
   */
  constructor({ holdings, grouping, labels, cache }) {
    this.holdings = holdings;
    this.grouping = grouping;
    this.labels = labels;
    this.cache = cache;
  }

  /**
   * @param {number[]} steps
   * @returns {TreeNode} It is empty if nothing is live there.
   */
  nodeAt(steps) {
    const holdings = this.holdings.filter((holding) =>
      this.grouping.isUnder(holding, steps),
    );
    const { bytes, blocks } = totalOf(holdings);
    return { steps, holdings, bytes: bytes + this.cachedAt(steps), blocks };
  }

  /**
   * @param {number[]} steps
   * @returns {number} The bytes of the cache that lie under a node.
   */
  cachedAt(steps) {
    const { cache } = this;
    if (steps.length === 0) {
      return cache.bytes;
    }
    if (steps[0] !== cache.label) {
      return 0;
    }
    if (steps.length === 1) {
      return cache.bytes;
    }
    return cache.rows().find(({ label }) => label === steps[1])?.bytes ?? 0;
  }

  /**
   * @param {number[]} steps
   * @returns {TreeNode[]} The children that the cache gives a node.
   */
  cacheChildren(steps) {
    const { cache } = this;
    if (steps.length === 0 && cache.bytes > 0) {
      return [
        { steps: [cache.label], holdings: [], bytes: cache.bytes, blocks: 0 },
      ];
    }
    if (steps.length === 1 && steps[0] === cache.label) {
      return cache.rows().map(({ label, bytes }) => ({
        steps: [cache.label, label],
        holdings: [],
        bytes,
        blocks: 0,
      }));
    }
    return [];
  }

  /**
   * Lists the children by size, then by name. What they leave of the node's
   * bytes is its own.
   * @param {TreeNode} node
   * @returns {TreeNode[]}
   */
  childrenOf(node) {
    const depth = node.steps.length;
    const groups = sumBy(node.holdings, (holding) =>
      this.grouping.stepAt(holding, depth),
    );
    const children = this.cacheChildren(node.steps);
    for (const { key, holdings, bytes, blocks } of groups) {
      if (key !== undefined) {
        children.push({ steps: [...node.steps, key], holdings, bytes, blocks });
      }
    }
    return children.sort(
      (a, b) => b.bytes - a.bytes || ascending(this.nameOf(a), this.nameOf(b)),
    );
  }

  /**
   * @param {number[]} steps
   * @returns {Label} The label of the node that the steps lead to.
   */
  labelAt(steps) {
    if (steps.length === 0) {
      return ROOT_LABEL;
    }
    return this.labels[steps[steps.length - 1]];
  }

  /**
   * @param {TreeNode} node
   * @returns {string}
   */
  nameOf(node) {
    const { text, role } = this.labelAt(node.steps);
    return role === "size" ? `${formatCount(node.blocks)} × ${text}` : text;
  }
}
