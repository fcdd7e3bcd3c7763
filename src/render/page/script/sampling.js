// Maps the timeline's range to pixel columns. Each column stands for the highest moment that it covers, so
// the peak survives any zoom, and what is stacked in a column adds up to a real total.

import { lowerBound } from "./decode.js";

export class Axis {
  /**
   * @param {import("./device.js").Device} device @param {[number, number]} range First and last moment.
   * @param {boolean} byTime @param {number} width In columns.
   */
  constructor(device, [first, last], byTime, width) {
    this.device = device;
    this.first = first;
    this.last = last;
    this.width = width;
    this.byTime = byTime && device.timeAt(last) > device.timeAt(first);
    this.from = this.valueAt(first);
    // The last moment needs room of its own.
    this.span = this.byTime ? (this.valueAt(last) - this.from) * 1.002 : last + 1 - first;
  }

  /** Time or count at which a moment begins. @param {number} moment */
  valueAt(moment) {
    return this.byTime ? this.device.timeAt(moment) : moment;
  }

  /** Where a moment begins. @param {number} moment */
  xOf(moment) {
    return moment > this.last ? this.width + 1 : ((this.valueAt(moment) - this.from) / this.span) * this.width;
  }

  /** Where to point at a moment. @param {number} moment */
  middleOf(moment) {
    return this.xOf(moment) + (this.byTime ? 0 : this.width / this.span / 2);
  }

  /** The moment in force at a position. @param {number} x */
  momentAt(x) {
    const value = Math.floor(this.from + (x / this.width) * this.span);
    const moment = this.byTime && this.device.time ? lowerBound(this.device.time, value + 1) : value;
    return Math.max(this.first, Math.min(this.last, moment));
  }

  /** For each column, its first highest moment. They never fall. @param {import("./decode.js").Column} levels */
  sample(levels) {
    return Uint32Array.from({ length: this.width }, (_, x) => {
      let best = x === 0 ? this.first : this.momentAt(x);
      for (let moment = best, last = this.momentAt(x + 0.9999); moment <= last; moment++) if (levels[moment] > levels[best]) best = moment;
      return best;
    });
  }
}

/**
 * Calls `visit` for each lifetime that covers some sample, with the columns `from` up to `to` that it covers.
 * @param {ArrayLike<number>} born Rising. @param {ArrayLike<number>} ends @param {Uint32Array} samples
 * @param {(index: number, from: number, to: number) => void} visit
 */
export function eachSampled(born, ends, samples, visit) {
  let from = 0;
  for (let index = 0; index < born.length; index++) {
    while (from < samples.length && samples[from] < born[index]) from++;
    if (from === samples.length) return;
    if (ends[index] > samples[from]) visit(index, from, lowerBound(samples, ends[index]));
  }
}
