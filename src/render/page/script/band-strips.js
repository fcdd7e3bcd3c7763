// Gives the timeline a band for each large allocation or segment in its range.

import { blocksOfSegments, blocksWhere, firstBlockOf } from "./band-blocks.js";
import { eachAllocation, seriesBand, sumStrips } from "./band-series.js";
import { accumulate } from "./decode.js";
import { formatSize } from "./format.js";
import { REST_COLOR, seriesColor } from "./palette.js";
import { eachSampled } from "./sampling.js";
import { SEGMENT_FLAGS } from "./schema.js";

/**
 * @import { BlockFinder } from "./band-blocks.js"
 * @import { Band, Scene } from "./bands.js"
 * @import { Column } from "./schema.js"
 */

/**
 * A strip is an allocation or a segment with the columns that it covers.
 * @typedef {object} Strip
 * @property {number} index
 * @property {number} from
 * @property {number} to
 * @property {number} bytes
 */

/**
 * @param {Scene} scene
 * @param {number} detail
 * @returns {Band[]}
 */
export function allocationBands(scene, detail) {
  /** @type {Strip[]} */
  const strips = [];
  eachAllocation(scene, (index, from, to, bytes) => {
    strips.push({ index, from, to, bytes });
  });
  const { largest, rest } = splitVisible(strips, detail, scene.samples.length);
  const bands = largest.map(({ index, from, to, bytes }) => ({
    name: () => scene.device.nameOf(index),
    color: seriesColor(index),
    from,
    to,
    bytes,
    /** @type {BlockFinder} */
    blocksAt: (moment) =>
      blocksWhere(scene, (block) => block === index)(moment),
    firstBlock: () => index,
    allocation: index,
  }));
  const kept = new Set(largest.map(({ index }) => index));
  const others = blocksWhere(scene, (block) => !kept.has(block));
  return [
    ...bands,
    ...seriesBand("smaller allocations", REST_COLOR, rest, others),
  ];
}

/**
 * @param {Scene} scene
 * @param {number} detail
 * @returns {Band[]}
 */
export function segmentBands({ device, samples }, detail) {
  const { born, freed, size, address, flags, number } = device.segments;
  /** @type {Strip[]} */
  const strips = [];
  /** @type {Map<number, Column>} By expandable segment, its changes by column. */
  const expandable = new Map();
  /** @type {(index: number) => boolean} */
  const isExpandable = (index) =>
    (flags[index] & SEGMENT_FLAGS.expandable) !== 0;
  eachSampled(born, freed, samples, (index, from, to) => {
    if (!isExpandable(index)) {
      strips.push({ index, from, to, bytes: size[index] });
      return;
    }
    const changes =
      expandable.get(number[index]) ?? new Float64Array(samples.length + 1);
    changes[from] += size[index];
    changes[to] -= size[index];
    expandable.set(number[index], changes);
  });
  const growing = [...expandable].flatMap(([segment, changes]) =>
    seriesBand(
      `expandable segment ${segment + 1}`,
      seriesColor(segment),
      accumulate(changes),
      blocksOfSegments(
        device,
        (index) => isExpandable(index) && number[index] === segment,
      ),
    ),
  );
  const { largest, rest } = splitVisible(strips, detail, samples.length);
  const bands = largest.map(({ index, from, to, bytes }) => ({
    name: () => `${formatSize(bytes)} segment at ${device.hex(address[index])}`,
    color: seriesColor(index),
    from,
    to,
    bytes,
    blocksAt: blocksOfSegments(device, (other) => other === index),
    firstBlock: () => firstBlockOf(device, index),
  }));
  const kept = new Set(largest.map(({ index }) => index));
  const others = blocksOfSegments(
    device,
    (index) => !isExpandable(index) && !kept.has(index),
  );
  const smaller = seriesBand("smaller segments", REST_COLOR, rest, others);
  return [...growing, ...bands, ...smaller];
}

/**
 * Keeps the `detail` largest strips, and every other that is at least one part
 * in `detail` of the highest stack. A range of 50 steps with 100 large blocks
 * each has 5,000, and a count alone would keep those of the first 10 steps.
 * @param {Strip[]} strips
 * @param {number} detail
 * @param {number} width The number of columns.
 * @returns {{largest: Strip[], rest: Column}}
 */
export function splitVisible(strips, detail, width) {
  const total = sumStrips(strips, width);
  const thickness = Math.max(...total) / detail;
  const thick = strips.filter(({ bytes }) => bytes >= thickness).length;
  return splitLargest(strips, Math.max(detail, thick), width);
}

/**
 * Keeps the `count` largest strips in their order, and sums the rest by column.
 *
 * To keep 2 of the sizes 4 9 4 1, the cutoff is 4. The 9 is above it, which
 * leaves room for one tie, so the first 4 is kept and the second is summed.
 * @param {Strip[]} strips
 * @param {number} count
 * @param {number} width The number of columns.
 * @returns {{largest: Strip[], rest: Column}}
 */
export function splitLargest(strips, count, width) {
  const sizes = Float64Array.from(strips, ({ bytes }) => bytes).sort();
  const cutoff = sizes.at(-count) ?? 0;
  let roomForTies = count - sizes.filter((bytes) => bytes > cutoff).length;
  const largest = [];
  const others = [];
  for (const strip of strips) {
    if (strip.bytes > cutoff) {
      largest.push(strip);
    } else if (strip.bytes === cutoff && roomForTies > 0) {
      largest.push(strip);
      roomForTies--;
    } else {
      others.push(strip);
    }
  }
  return { largest, rest: sumStrips(others, width) };
}
