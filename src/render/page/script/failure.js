// Finds the failed request of a moment among the pools. The tool has already
// chosen its pool and measured its largest gap, so this agrees with the verdict.

import { gapsOf } from "./segments.js";

/**
 * @import { Device } from "./device.js"
 * @import { Pool } from "./pools.js"
 * @import { Oom } from "./schema.js"
 * @import { Extent, Segment } from "./segments.js"
 */

/**
 * @typedef {object} Failure
 * @property {number} size
 * @property {Oom} [oom] The page has no details of the earliest of very many.
 * @property {Pool} [pool] The only one that could have served the request.
 * @property {Extent & {segment: Segment}} [gap] That pool's largest.
 */

/**
 * @param {Device} device
 * @param {number} moment
 * @param {Pool[]} pools
 * @returns {Failure | undefined}
 */
export function failureAt(device, moment, pools) {
  const { header, others } = device;
  if (!device.oomMoments.includes(moment)) {
    return undefined;
  }
  const failed = header.savedEvent ?? moment - 1;
  const oom = header.ooms.find(({ event }) => event === failed);
  if (!oom) {
    return { size: others.size[others.moment.indexOf(moment)] };
  }
  const pool = pools.find(
    ({ segments: [{ owner, isSmall }] }) =>
      owner === oom.owner && isSmall === oom.isSmall,
  );
  // A saved state has the size of the largest gap, but not the request's pool.
  const isSaved = header.savedEvent !== null;
  for (const candidate of pools.filter((each) => isSaved || each === pool)) {
    for (const segment of candidate.segments) {
      const gap = gapsOf(device, segment).find(
        ({ start, end }) => end - start === oom.largest_gap,
      );
      if (gap) {
        return {
          size: oom.size,
          oom,
          pool: candidate,
          gap: { ...gap, segment },
        };
      }
    }
  }
  return { size: oom.size, oom, pool };
}
