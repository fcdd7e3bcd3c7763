// Looks up the code that freed an allocation.

import { optionalId, splitLists } from "./decode.js";

/**
 * @import { Label, Origins } from "./origins.js"
 * @import { Column } from "./schema.js"
 */

/**
 * @typedef {object} Free
 * @property {Label} site The innermost frame of the user's code in `path`.
 * @property {Label[]} path The call path after `--hide`, outermost step first.
 * @property {Label[]} stack Every frame, outermost first.
 */

export class Frees {
  /**
   * @param {Origins} origins
   * @param {Record<string, Column>} columns
   */
  constructor({ labels, frames }, columns) {
    this.labels = labels;
    this.frames = frames;
    this.byAllocation = columns.free;

    // These are indexed by free.
    this.site = columns.freeSite;
    this.paths = splitLists(columns.freePaths);
    this.stacks = splitLists(columns.freeStacks);
  }

  /**
   * @param {number} allocation
   * @returns {Free | undefined} There is none if the allocation is never freed,
   *   or if the file has no stack for its free.
   */
  of(allocation) {
    const free = optionalId(this.byAllocation[allocation]);
    if (free === undefined) {
      return undefined;
    }
    return {
      site: this.labels[this.site[free]],
      path: Array.from(this.paths[free], (step) => this.labels[step]),
      stack: Array.from(this.stacks[free], (frame) => this.frames[frame]),
    };
  }

  /**
   * Words a free for a list of events. It never names the allocating line.
   * @param {number} allocation
   * @returns {string}
   */
  describe(allocation) {
    const free = this.of(allocation);
    return free ? `freed by ${free.site.text}` : "no stack for this free";
  }
}
