// Finds what is live at one moment, and sums it.

import { lowerBound } from "./order.js";

/**
 * @import { Device } from "./device.js"
 * @import { Metric } from "./schema.js"
 */

/**
 * A holding is the live blocks of one origin. Under the reserved metric, those
 * whose free is pending are a holding of their own.
 * @typedef {object} Holding
 * @property {number} origin
 * @property {boolean} isPending
 * @property {number} bytes
 * @property {number} blocks
 */

/**
 * @typedef {object} Live
 * @property {Uint32Array} allocations They are in order of birth.
 * @property {Holding[]} holdings
 * @property {number} cached Reserved bytes that no block holds. It is 0 under
 *   any other metric.
 * @property {number} total
 */

/**
 * @template Key
 * @typedef {object} Group
 * @property {Key} key
 * @property {number} bytes
 * @property {number} blocks
 * @property {Holding[]} holdings
 */

/**
 * @param {Device} device
 * @param {number} moment
 * @param {Metric} metric
 * @returns {Uint32Array}
 */
export function allocationsAt(device, moment, metric) {
  const ends = device.endsOf(metric);
  const bornSoFar = lowerBound(device.born, moment + 1);
  const allocations = new Uint32Array(bornSoFar);
  let count = 0;
  for (let allocation = 0; allocation < bornSoFar; allocation++) {
    if (moment < ends[allocation]) {
      allocations[count] = allocation;
      count++;
    }
  }
  return allocations.subarray(0, count);
}

/**
 * @param {Device} device
 * @param {number} moment
 * @param {Metric} metric
 * @returns {Live}
 */
export function liveAt(device, moment, metric) {
  const allocations = allocationsAt(device, moment, metric);
  const holdings = holdingsOf(device, allocations, moment, metric);
  const held = totalOf(holdings).bytes;
  let cached = 0;
  if (metric === "reserved") {
    cached = Math.max(0, device.levels(metric)[moment] - held);
  }
  return { allocations, holdings, cached, total: held + cached };
}

/**
 * @param {Device} device
 * @param {Uint32Array} allocations
 * @param {number} moment
 * @param {Metric} metric
 * @returns {Holding[]}
 */
export function holdingsOf(device, allocations, moment, metric) {
  const sizes = device.sizesOf(metric);
  const { count } = device.origins;
  const partsPending = metric === "reserved";
  // An origin's blocks in use go to the slot `origin`, and its pending ones to
  // the slot `count + origin`.
  const bytes = new Float64Array(2 * count);
  const blocks = new Uint32Array(2 * count);
  const filledSlots = [];
  for (let index = 0; index < allocations.length; index++) {
    const allocation = allocations[index];
    let slot = device.origin[allocation];
    if (partsPending && device.released[allocation] <= moment) {
      slot += count;
    }
    if (blocks[slot] === 0) {
      filledSlots.push(slot);
    }
    blocks[slot]++;
    bytes[slot] += sizes[device.sizeClass[allocation]];
  }
  return filledSlots.map((slot) => ({
    origin: slot % count,
    isPending: slot >= count,
    bytes: bytes[slot],
    blocks: blocks[slot],
  }));
}

/**
 * @param {{bytes: number, blocks: number}[]} parts
 * @returns {{bytes: number, blocks: number}}
 */
export function totalOf(parts) {
  const total = { bytes: 0, blocks: 0 };
  for (const part of parts) {
    total.bytes += part.bytes;
    total.blocks += part.blocks;
  }
  return total;
}

/**
 * Sums holdings by a key, largest first.
 * @template Key
 * @param {Holding[]} holdings
 * @param {(holding: Holding) => Key} keyOf
 * @returns {Group<Key>[]}
 */
export function sumBy(holdings, keyOf) {
  /** @type {Map<Key, Group<Key>>} */
  const groups = new Map();
  for (const holding of holdings) {
    const key = keyOf(holding);
    let group = groups.get(key);
    if (!group) {
      group = { key, bytes: 0, blocks: 0, holdings: [] };
      groups.set(key, group);
    }
    group.bytes += holding.bytes;
    group.blocks += holding.blocks;
    group.holdings.push(holding);
  }
  return [...groups.values()].sort((a, b) => b.bytes - a.bytes);
}
