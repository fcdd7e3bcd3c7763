// Sums allocations into the series of bytes by column that bands are made of.

import { accumulate } from "./decode.js";
import { eachSampled } from "./sampling.js";

/**
 * @import { BlockFinder } from "./band-blocks.js"
 * @import { Strip } from "./band-strips.js"
 * @import { Band, Scene } from "./bands.js"
 * @import { Column } from "./schema.js"
 */

/**
 * @param {Scene} scene
 * @param {(allocation: number, from: number, to: number, bytes: number) => void} visit
 */
export function eachAllocation({ device, metric, samples }, visit) {
  const sizes = device.sizesOf(metric);
  eachSampled(
    device.born,
    device.endsOf(metric),
    samples,
    (allocation, from, to) => {
      visit(allocation, from, to, sizes[device.sizeClass[allocation]]);
    },
  );
}

/**
 * Sums allocations into series of bytes by column. Each is noted only where it
 * starts and ends: 5 bytes in the columns 1 and 2 are the changes 0 5 0 −5,
 * which accumulate to 0 5 5 0.
 * @param {Scene} scene
 * @param {number} count
 * @param {(origin: number) => number} seriesOf
 * @returns {Column[]}
 */
export function sumSeries(scene, count, seriesOf) {
  const { device, samples } = scene;
  const series = Array.from(
    { length: count },
    () => new Float64Array(samples.length + 1),
  );
  eachAllocation(scene, (allocation, from, to, bytes) => {
    const changes = series[seriesOf(device.origin[allocation])];
    changes[from] += bytes;
    changes[to] -= bytes;
  });
  return series.map(accumulate);
}

/**
 * @param {string} name
 * @param {string} color
 * @param {Column} bytes
 * @param {BlockFinder} blocksAt
 * @returns {Band[]} One band, or none if the series is empty.
 */
export function seriesBand(name, color, bytes, blocksAt) {
  if (bytes.every((level) => level === 0)) {
    return [];
  }
  const to = bytes.length - 1;
  return [
    { name: () => name, color, from: 0, to, bytes, blocksAt, inLegend: true },
  ];
}

/**
 * @param {Strip[]} strips
 * @param {number} width The number of columns.
 * @returns {Column}
 */
export function sumStrips(strips, width) {
  const changes = new Float64Array(width + 1);
  for (const { from, to, bytes } of strips) {
    changes[from] += bytes;
    changes[to] -= bytes;
  }
  return accumulate(changes);
}
