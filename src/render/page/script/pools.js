// Sums segments by pool, stream and size of block.

import { gapsOf, layoutAt } from "./segments.js";

/**
 * @import { Device } from "./device.js"
 * @import { Segment } from "./segments.js"
 */

/**
 * @typedef {object} Pool
 * @property {Segment[]} segments There is at least one.
 * @property {number} reserved
 * @property {number} free
 * @property {number} largestGap
 * @property {number} rounding What allocated blocks hold beyond their requests.
 * @property {number} pending The bytes of blocks whose free is pending.
 */

/**
 * @param {Device} device
 * @param {number} moment
 * @returns {Pool[]} The largest comes first.
 */
export function poolsAt(device, moment) {
  /** @type {Map<string, Pool>} */
  const pools = new Map();
  for (const segment of layoutAt(device, moment)) {
    const key = `${segment.owner} ${segment.isSmall}`;
    let pool = pools.get(key);
    if (!pool) {
      pool = {
        segments: [],
        reserved: 0,
        free: 0,
        largestGap: 0,
        rounding: 0,
        pending: 0,
      };
      pools.set(key, pool);
    }
    addToPool(pool, segment, device, moment);
  }
  return [...pools.values()].sort((a, b) => b.reserved - a.reserved);
}

/**
 * @param {Pool} pool
 * @param {number | null} block
 * @param {1 | -1} step
 * @returns {number | undefined} The pool's next or previous block by address.
 *   From a block that is not in the pool, the next is its first.
 */
export function blockBeside({ segments }, block, step) {
  const blocks = segments.flatMap((segment) => segment.blocks);
  return blocks[blocks.findIndex((other) => other === block) + step];
}

/**
 * @param {Pool} pool
 * @param {Segment} segment
 * @param {Device} device
 * @param {number} moment
 */
function addToPool(pool, segment, device, moment) {
  pool.segments.push(segment);
  pool.reserved += segment.size;
  for (const { start, end } of gapsOf(device, segment)) {
    pool.free += end - start;
    pool.largestGap = Math.max(pool.largestGap, end - start);
  }
  for (const block of segment.blocks) {
    if (device.released[block] <= moment) {
      pool.pending += device.sizeOf(block);
    } else {
      pool.rounding += device.sizeOf(block) - device.requestOf(block);
    }
  }
}
