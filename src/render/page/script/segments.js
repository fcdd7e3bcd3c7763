// Finds the blocks and the gaps of each segment at one moment.

import { allocationsAt } from "./live.js";
import { lowerBound } from "./order.js";
import { SEGMENT_FLAGS } from "./schema.js";

/**
 * @import { Device } from "./device.js"
 * @import { Owner } from "./schema.js"
 */

/**
 * @typedef {object} Segment
 * @property {number} index Its place in the device's `segments`.
 * @property {number} address
 * @property {number} size
 * @property {number} owner An index into the header's `owners`.
 * @property {boolean} isSmall
 * @property {boolean} isExpandable
 * @property {number} unit The size of the pieces that it can give back.
 * @property {number} wholeRow The row of the cache for whole free units.
 * @property {number} restRow The row of the cache for its other free bytes.
 * @property {number[]} blocks The active allocations, by address.
 */

/**
 * A block's or a gap's bytes are counted from the start of its segment.
 * @typedef {object} Extent
 * @property {number} start
 * @property {number} end
 */

const VACANT = -1;

/**
 * @param {Device} device
 * @param {number} moment
 * @returns {Segment[]} They are in order of address.
 */
export function layoutAt(device, moment) {
  const { address, size, owner, flags, unit, wholeRow, restRow } =
    device.segments;
  const segments = device.segmentsAt(moment).map((index) => ({
    index,
    address: address[index],
    size: size[index],
    owner: owner[index],
    isSmall: (flags[index] & SEGMENT_FLAGS.small) !== 0,
    isExpandable: (flags[index] & SEGMENT_FLAGS.expandable) !== 0,
    unit: unit[index],
    wholeRow: wholeRow[index],
    restRow: restRow[index],
    blocks: [],
  }));
  placeBlocks(device, moment, segments);
  return segments;
}

/**
 * Places are numbered by address, so the blocks need no sorting.
 * @param {Device} device
 * @param {number} moment
 * @param {Segment[]} segments
 */
function placeBlocks(device, moment, segments) {
  const { addresses } = device;
  const occupants = new Int32Array(addresses.length).fill(VACANT);
  for (const allocation of allocationsAt(device, moment, "active")) {
    const place = device.place[allocation];
    if (place < addresses.length) {
      occupants[place] = allocation;
    }
  }
  for (const segment of segments) {
    const first = lowerBound(addresses, segment.address);
    const end = lowerBound(addresses, segment.address + segment.size);
    for (let place = first; place < end; place++) {
      if (occupants[place] !== VACANT) {
        segment.blocks.push(occupants[place]);
      }
    }
  }
}

/**
 * @param {Device} device
 * @param {Segment} segment
 * @param {number} block
 * @returns {number} The bytes from the segment's start to the block.
 */
export function offsetOf(device, segment, block) {
  return device.addresses[device.place[block]] - segment.address;
}

/**
 * Finds the block at an offset. One that is shorter than `reach` is found from
 * that far away, even from within a long one: with a reach of 3 and blocks at
 * 0–50 and 50–51, the offset 48 finds the second.
 * @param {Device} device
 * @param {Segment} segment
 * @param {number} offset
 * @param {number} reach
 * @returns {number | undefined}
 */
export function blockNear(device, segment, offset, reach) {
  let under;
  let nearest;
  let nearestDistance = reach;
  for (const block of segment.blocks) {
    const start = offsetOf(device, segment, block);
    const size = device.sizeOf(block);
    const distance = Math.max(0, start - offset, offset - (start + size));
    if (size < reach && distance < nearestDistance) {
      nearest = block;
      nearestDistance = distance;
    } else if (start <= offset && offset < start + size) {
      under = block;
    }
  }
  return nearest ?? under;
}

/**
 * Lists what the blocks leave free. A segment of 10 bytes with blocks at 2–5
 * and 5–6 has the gaps 0–2 and 6–10. Blocks overlap only in a damaged file.
 * @param {Device} device
 * @param {Segment} segment
 * @returns {Extent[]}
 */
export function gapsOf(device, segment) {
  const gaps = [];
  let freeFrom = 0;
  for (const block of segment.blocks) {
    const start = offsetOf(device, segment, block);
    if (freeFrom < start) {
      gaps.push({ start: freeFrom, end: start });
    }
    freeFrom = Math.max(freeFrom, start + device.sizeOf(block));
  }
  if (freeFrom < segment.size) {
    gaps.push({ start: freeFrom, end: segment.size });
  }
  return gaps;
}

/**
 * @param {Device} device
 * @param {number} moment
 * @returns {(allocation: number) => Owner | undefined} Gives the pool and the
 *   stream of an allocation that is active at the moment.
 */
export function ownerLookup(device, moment) {
  const { segments, header } = device;
  const present = device.segmentsAt(moment);
  const starts = present.map((segment) => segments.address[segment]);
  return (allocation) => {
    const address = device.addressOf(allocation);
    if (!header.hasSegments || address === undefined) {
      return undefined;
    }
    const startedBefore = lowerBound(starts, address + 1);
    if (startedBefore === 0) {
      return undefined;
    }
    return header.owners[segments.owner[present[startedBefore - 1]]];
  };
}
