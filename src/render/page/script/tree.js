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
/** A label with one of these roles is a line of Python. */
const LINE_ROLES = ["user", "library"];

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
    return this.nodeOf(steps, holdings);
  }

  /**
   * @param {number[]} steps
   * @returns {TreeNode[]} One node for each step, from the top down.
   */
  nodesTo(steps) {
    let { holdings } = this;
    return steps.map((step, depth) => {
      holdings = holdings.filter(
        (holding) => this.grouping.stepAt(holding, depth) === step,
      );
      return this.nodeOf(steps.slice(0, depth + 1), holdings);
    });
  }

  /**
   * @param {number[]} steps
   * @param {Holding[]} holdings They are those under the steps.
   * @returns {TreeNode}
   */
  nodeOf(steps, holdings) {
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
   * @param {TreeNode} node
   * @param {TreeNode[]} children They are all of the node's.
   * @returns {TreeNode} What the node holds itself.
   */
  ownPartOf({ steps, holdings, bytes, blocks }, children) {
    const taken = totalOf(children);
    const own = { bytes: bytes - taken.bytes, blocks: blocks - taken.blocks };
    if (own.blocks === 0) {
      return { steps, holdings: [], ...own };
    }
    const ending = holdings.filter(
      (holding) => this.grouping.stepAt(holding, steps.length) === undefined,
    );
    return { steps, holdings: ending, ...own };
  }

  /**
   * Finds the line of code that holds most of a node. A line can be called from
   * many places, so the way to it is that of its largest holding.
   * @param {TreeNode} node
   * @returns {number[]} There are none if the tree shows no such line.
   */
  stepsToLargestLine(node) {
    const { origins } = this.grouping;
    const sites = sumBy(node.holdings, ({ origin }) => origins.siteOf(origin));
    const line = sites.find(({ key }) =>
      LINE_ROLES.includes(this.labels[key].role),
    );
    if (!line) {
      return [];
    }
    const largest = line.holdings.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    const steps = this.grouping.stepsOf(largest);
    return steps.slice(0, steps.indexOf(line.key) + 1);
  }

  /**
   * @param {TreeNode} node
   * @returns {boolean} Whether it calls the node above it, as in an inverted
   *   tree.
   */
  isCaller({ steps, holdings }) {
    const holding = holdings.at(0);
    if (!holding || !this.grouping.isInverted(holding.origin)) {
      return false;
    }
    return steps.length > this.grouping.headingsOf(holding).length + 1;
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

  /**
   * @param {TreeNode} node
   * @returns {string[]} The name of each step down to the node.
   */
  namesTo(node) {
    const above = node.steps.slice(0, -1).map((step) => this.labels[step].text);
    return [...above, this.nameOf(node)];
  }
}

/**
 * @param {TreeNode} child
 * @param {TreeNode} parent
 * @returns {boolean}
 */
export function holdsAllOf(child, parent) {
  return child.blocks === parent.blocks && child.bytes === parent.bytes;
}

/**
 * @param {TreeNode} parent
 * @param {TreeNode[]} siblings
 * @returns {TreeNode} It has the parent's steps, since it has none of its own.
 */
export function sumOfSiblings({ steps }, siblings) {
  const holdings = siblings.flatMap((sibling) => sibling.holdings);
  return { steps, holdings, ...totalOf(siblings) };
}
