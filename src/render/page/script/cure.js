// Works out what the timeline shows of a finding: the memory that its cure
// would free, and the level that would remain.

import { accumulate, endsAfter } from "./decode.js";
import { levelsOf } from "./levels.js";

/**
 * @import { Device } from "./device.js"
 * @import { Column } from "./schema.js"
 */

/**
 * @typedef {object} Cure
 * @property {Column} freed By moment, the bytes that the finding is about.
 * @property {Column | null} levels By moment, the metric after the cure. A
 *   setting of the allocator has only its new peak.
 * @property {(moment: number) => Uint32Array} blocksAt It gives the blocks of
 *   which the cure would free all or part.
 */

/** Each holding is some bytes of one block, from one moment until another. */
class Holdings {
  /**
   * The columns are decoded in place.
   * @param {Record<string, Column>} columns
   * @param {string} name
   */
  constructor(columns, name) {
    this.block = columns[`${name}.block`];
    this.from = accumulate(columns[`${name}.from`]);
    this.until = endsAfter(columns[`${name}.until`], this.from);
    this.bytes = columns[`${name}.bytes`];
  }

  /**
   * @param {number} lastMoment
   * @returns {Column} The bytes that they hold at each moment.
   */
  levels(lastMoment) {
    const { from, until, bytes } = this;
    return levelsOf(from, until, (index) => bytes[index], lastMoment);
  }

  /**
   * @param {number} moment
   * @returns {Uint32Array}
   */
  blocksAt(moment) {
    const { block, from, until } = this;
    const held = block.filter(
      (_, index) => from[index] <= moment && moment < until[index],
    );
    return Uint32Array.from(held).sort();
  }
}

export class Cures {
  /**
   * @type {Map<number, Cure>}
   */
  known = new Map();

  /**
   * @param {Device} device
   * @param {Record<string, Column>} columns
   */
  constructor(device, columns) {
    this.device = device;
    this.columns = columns;
  }

  /**
   * @param {number} finding
   * @returns {Cure}
   */
  of(finding) {
    let cure = this.known.get(finding);
    if (!cure) {
      cure = this.sum(finding);
      this.known.set(finding, cure);
    }
    return cure;
  }

  /**
   * @param {number} finding
   * @returns {Cure}
   */
  sum(finding) {
    const { device } = this;
    const { metric } = device.header.opening.findings[finding];
    const before = device.levels(metric);
    if (metric === "reserved") {
      const active = device.levels("active");
      const cached = before.map((bytes, moment) => bytes - active[moment]);
      return { freed: cached, levels: null, blocksAt: () => new Uint32Array() };
    }
    const holdings = new Holdings(this.columns, `freed.${finding}`);
    const freed = holdings.levels(device.end);
    const added = new Holdings(this.columns, `added.${finding}`).levels(
      device.end,
    );
    const levels = before.map(
      (bytes, moment) => bytes - freed[moment] + added[moment],
    );
    return { freed, levels, blocksAt: (moment) => holdings.blocksAt(moment) };
  }
}
