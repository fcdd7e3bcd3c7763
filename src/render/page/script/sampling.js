// Maps a range of moments to pixel columns. Each column stands for the highest
// moment that it covers, so the peak survives any zoom, and what is stacked in
// a column adds up to a real total.

import { clamp, lowerBound } from "./order.js";

/**
 * @import { Device } from "./device.js"
 * @import { MomentRange } from "./range.js"
 */

/** The last moment has no duration, so a time axis is stretched to show it. */
const TIME_STRETCH = 1.002;
/** This far into a column is its right edge, short of the next column. */
const COLUMN_EDGE = 0.9999;

export class Axis {
  /**
   * @param {Pick<Device, "time" | "timeAt">} clock
   * @param {MomentRange} range
   * @param {boolean} byTime It is ignored if no time passes in the range.
   * @param {number} width The number of columns.
   */
  constructor(clock, { first, last }, byTime, width) {
    this.clock = clock;
    this.first = first;
    this.last = last;
    this.width = width;
    this.byTime = byTime && clock.timeAt(last) > clock.timeAt(first);
    this.from = this.valueAt(first);
    this.span = last + 1 - first;
    if (this.byTime) {
      this.span = (this.valueAt(last) - this.from) * TIME_STRETCH;
    }
  }

  /**
   * @param {number} moment
   * @returns {number} The time or the count at which the moment begins.
   */
  valueAt(moment) {
    return this.byTime ? this.clock.timeAt(moment) : moment;
  }

  /**
   * @param {number} moment
   * @returns {number} Where the moment begins.
   */
  xOf(moment) {
    if (moment > this.last) {
      return this.width + 1;
    }
    return ((this.valueAt(moment) - this.from) / this.span) * this.width;
  }

  /**
   * @param {number} moment
   * @returns {number} Where a marker points at the moment.
   */
  middleOf(moment) {
    if (this.byTime) {
      return this.xOf(moment);
    }
    return this.xOf(moment) + this.width / this.span / 2;
  }

  /**
   * @param {number} x
   * @returns {number} The moment that is in force there.
   */
  momentAt(x) {
    const value = Math.floor(this.from + (x / this.width) * this.span);
    let moment = value;
    if (this.byTime && this.clock.time) {
      moment = lowerBound(this.clock.time, value + 1);
    }
    return clamp(moment, this.first, this.last);
  }

  /**
   * Picks each column's first highest moment. With two columns, the levels
   * 1 5 5 | 2 1 4 give the moments 1 and 5. The moments never fall.
   * @param {ArrayLike<number>} levels
   * @returns {Uint32Array}
   */
  sample(levels) {
    const samples = new Uint32Array(this.width);
    for (let x = 0; x < this.width; x++) {
      const first = x === 0 ? this.first : this.momentAt(x);
      const last = this.momentAt(x + COLUMN_EDGE);
      let highest = first;
      for (let moment = first; moment <= last; moment++) {
        if (levels[moment] > levels[highest]) {
          highest = moment;
        }
      }
      samples[x] = highest;
    }
    return samples;
  }
}

/**
 * Visits each lifetime that covers a sample, with the columns that it covers.
 *
 * With the samples 2 5 9, a lifetime from 1 to 6 covers the columns from 0 up
 * to 2. One from 6 to 9 falls between samples and is not visited.
 * @param {ArrayLike<number>} born It must not fall.
 * @param {ArrayLike<number>} ends
 * @param {Uint32Array} samples
 * @param {(index: number, from: number, to: number) => void} visit
 */
export function eachSampled(born, ends, samples, visit) {
  let from = 0;
  for (let index = 0; index < born.length; index++) {
    while (from < samples.length && samples[from] < born[index]) {
      from++;
    }
    if (from === samples.length) {
      return;
    }
    if (ends[index] > samples[from]) {
      visit(index, from, lowerBound(samples, ends[index]));
    }
  }
}
