// Splits the reserved bytes that no block holds into the rows of the tree.

import { gapsOf, layoutAt } from "./segments.js";

/**
 * @import { Device } from "./device.js"
 * @import { Extent } from "./segments.js"
 */

/**
 * @typedef {object} CacheRow
 * @property {number} label
 * @property {number} bytes
 */

export class ReservedCache {
  /**
   * @type {CacheRow[] | undefined}
   */
  knownRows;

  /**
   * @param {Device} device
   * @param {number} moment
   * @param {number} bytes
   */
  constructor(device, moment, bytes) {
    this.device = device;
    this.moment = moment;
    this.bytes = bytes;
    this.label = device.header.cachedLabel;
  }

  /**
   * The rows need every segment laid out, so they are found only on demand.
   * @returns {CacheRow[]}
   */
  rows() {
    const { device, moment, bytes } = this;
    if (bytes === 0 || !device.header.hasSegments) {
      return [];
    }
    this.knownRows ??= cappedRows(
      device.header.cacheLabels,
      freeBytesByRow(device, moment),
      bytes,
    );
    return this.knownRows;
  }
}

/**
 * @param {Device} device
 * @param {number} moment
 * @returns {number[]} They are in the order of the header's `cacheLabels`.
 */
function freeBytesByRow(device, moment) {
  const bytes = device.header.cacheLabels.map(() => 0);
  for (const segment of layoutAt(device, moment)) {
    for (const gap of gapsOf(device, segment)) {
      const whole = bytesOfWholeUnits(gap, segment.unit);
      bytes[segment.wholeRow] += whole;
      bytes[segment.restRow] += gap.end - gap.start - whole;
    }
  }
  return bytes;
}

/**
 * With units of 10 bytes, the gap 5–37 holds the whole units 10–20 and 20–30,
 * which makes 20 bytes. The gap 5–17 is longer than a unit, but holds none.
 * @param {Extent} gap
 * @param {number} unit
 * @returns {number}
 */
export function bytesOfWholeUnits({ start, end }, unit) {
  const units = Math.floor(end / unit) - Math.ceil(start / unit);
  return Math.max(0, units) * unit;
}

/**
 * The gaps can add up to more than the cache if some blocks have no known
 * address. With a total of 7, the rows 5 0 4 3 become 5 and 2.
 * @param {number[]} labels
 * @param {number[]} bytesByRow
 * @param {number} total
 * @returns {CacheRow[]} Empty rows are left out.
 */
export function cappedRows(labels, bytesByRow, total) {
  const rows = [];
  let left = total;
  for (const [row, label] of labels.entries()) {
    const bytes = Math.min(bytesByRow[row], left);
    if (bytes > 0) {
      rows.push({ label, bytes });
      left -= bytes;
    }
  }
  return rows;
}
