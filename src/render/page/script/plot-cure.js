// Shows the chosen finding on the timeline: its memory as a band that hangs from
// the level, and the level that its cure would leave.

import { themeColor } from "./canvas.js";

/**
 * @import { Band, Scene } from "./bands.js"
 * @import { Axis } from "./sampling.js"
 * @import { Column } from "./schema.js"
 */

/**
 * @typedef {object} PlottedCure
 * @property {Band} band
 * @property {Column} floor By column, the bytes that lie below the band.
 * @property {Column | null} levels By column, the highest level after the cure.
 * @property {number} peakAfter
 * @property {string} newPeak That peak in words.
 */

/**
 * @param {Scene} scene
 * @param {Axis} axis
 * @param {number} finding
 * @returns {PlottedCure}
 */
export function plottedCure({ device, metric, samples }, axis, finding) {
  const { freed, levels, blocksAt } = device.cures.of(finding);
  const { newPeak, peakAfter } = device.header.opening.findings[finding];
  const before = device.levels(metric);
  const name = levels ? "memory that the change frees" : "unused cache";
  const band = {
    name: () => name,
    color: themeColor("accent"),
    from: 0,
    to: samples.length,
    bytes: Float64Array.from(samples, (moment) => freed[moment]),
    blocksAt,
  };
  return {
    band,
    floor: Float64Array.from(
      samples,
      (moment) => before[moment] - freed[moment],
    ),
    levels:
      levels &&
      Float64Array.from(axis.sample(levels), (moment) => levels[moment]),
    peakAfter: peakAfter ?? 0,
    newPeak,
  };
}
