// Finds the blocks that a band of the timeline stands for.

import { allocationsAt } from "./live.js";
import { layoutAt } from "./segments.js";

/**
 * @import { Scene } from "./bands.js"
 * @import { Device } from "./device.js"
 */

/**
 * Gives a band's blocks at any moment.
 * @typedef {(moment: number) => Uint32Array} BlockFinder
 */

/**
 * @param {Scene} scene
 * @param {(allocation: number, moment: number) => boolean} isInBand
 * @returns {BlockFinder}
 */
export function blocksWhere({ device, metric }, isInBand) {
  return (moment) =>
    allocationsAt(device, moment, metric).filter((allocation) =>
      isInBand(allocation, moment),
    );
}

/**
 * @param {Device} device
 * @param {(segment: number) => boolean} isInBand
 * @returns {BlockFinder}
 */
export function blocksOfSegments(device, isInBand) {
  return (moment) => {
    const segments = layoutAt(device, moment).filter(({ index }) =>
      isInBand(index),
    );
    return Uint32Array.from(segments.flatMap(({ blocks }) => blocks));
  };
}

/**
 * @param {Device} device
 * @param {number} segment
 * @returns {number | undefined} The first block that the trace shows in it.
 */
export function firstBlockOf(device, segment) {
  const { address, size, born, freed } = device.segments;
  const block = device.born.findIndex((moment, allocation) => {
    if (moment < born[segment] || moment >= freed[segment]) {
      return false;
    }
    const offset = (device.addressOf(allocation) ?? -1) - address[segment];
    return offset >= 0 && offset < size[segment];
  });
  return block < 0 ? undefined : block;
}
