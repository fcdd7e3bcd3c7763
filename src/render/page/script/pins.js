// Finds the blocks that keep the most free memory from going back to the driver.
//
// A unit is a whole segment, or one page of an expandable one. It can go back
// only when it has no block, so its blocks pin its free bytes, in equal shares:
//
//     [a·········]   a pins 9
//     [bbbb··c···]   b and c pin 2.5 each
//     [··········]   nothing pins this one
//
// The shares add up to the bytes that the reports call trapped.

import { gapsOf, offsetOf } from "./segments.js";

/**
 * @import { Device } from "./device.js"
 * @import { Extent, Segment } from "./segments.js"
 */

/**
 * @typedef {object} Pin
 * @property {number} block
 * @property {number} bytes Its share of the free bytes.
 * @property {number} others How many other blocks share them.
 */

/**
 * @param {Device} device
 * @param {Segment[]} segments
 * @param {number} count
 * @returns {Pin[]} The largest comes first, and of equals the smallest block.
 */
export function largestPins(device, segments, count) {
  /** @type {Pin[]} */
  let largest = [];
  for (const segment of segments) {
    // The tool gives both rows one name in a private pool, which keeps even
    // its empty segments.
    if (segment.wholeRow === segment.restRow) {
      continue;
    }
    const cutoff = largest.length === count ? largest[count - 1].bytes : 0;
    const pins = pinsOf(device, segment, cutoff);
    if (pins.length > 0) {
      largest = [...largest, ...pins]
        .sort(
          (a, b) =>
            b.bytes - a.bytes ||
            device.sizeOf(a.block) - device.sizeOf(b.block),
        )
        .slice(0, count);
    }
  }
  return largest;
}

/**
 * @param {Device} device
 * @param {Segment} segment
 * @param {number} cutoff Blocks that pin less are left out.
 * @returns {Pin[]}
 */
function pinsOf(device, segment, cutoff) {
  const units = partlyFreeUnits(device, segment);
  /** @type {(block: number) => {free: number, blocks: number}[]} */
  const unitsOf = (block) => {
    const start = offsetOf(device, segment, block);
    const extent = { start, end: start + device.sizeOf(block) };
    return endUnits(extent, segment.unit).flatMap(
      (unit) => units.get(unit) ?? [],
    );
  };
  const free = [...units.values()].reduce((sum, unit) => sum + unit.free, 0);
  if (free === 0 || free < cutoff) {
    return [];
  }
  const touched = segment.blocks.map(unitsOf);
  for (const unit of touched.flat()) {
    unit.blocks++;
  }
  const pins = [];
  for (const [index, block] of segment.blocks.entries()) {
    const pin = { block, bytes: 0, others: 0 };
    for (const unit of touched[index]) {
      pin.bytes += unit.free / unit.blocks;
      pin.others += unit.blocks - 1;
    }
    if (pin.bytes > 0 && pin.bytes >= cutoff) {
      pins.push(pin);
    }
  }
  return pins;
}

/**
 * @param {Device} device
 * @param {Segment} segment
 * @returns {Map<number, {free: number, blocks: number}>} The units in which a
 *   gap starts or ends, by number. Their blocks are yet to be counted.
 */
function partlyFreeUnits(device, segment) {
  const units = new Map();
  for (const gap of gapsOf(device, segment)) {
    for (const number of endUnits(gap, segment.unit)) {
      const unit = units.get(number) ?? { free: 0, blocks: 0 };
      const start = Math.max(gap.start, number * segment.unit);
      unit.free += Math.min(gap.end, (number + 1) * segment.unit) - start;
      units.set(number, unit);
    }
  }
  return units;
}

/**
 * With units of 10 bytes, 5–37 starts in unit 0 and ends in unit 3. It fills
 * those between, so it shares them with nothing.
 * @param {Extent} extent
 * @param {number} unit
 * @returns {number[]}
 */
function endUnits({ start, end }, unit) {
  const first = Math.floor(start / unit);
  const last = Math.ceil(end / unit) - 1;
  return last > first ? [first, last] : [first];
}
