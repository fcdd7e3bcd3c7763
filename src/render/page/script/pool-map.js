// Draws the blocks and gaps of one pool's segments.
//
// Segments are laid out like words in lines. A position counts pixels along
// those lines: at a width of 100, position 230 is 30 pixels into the third.

import { prepareCanvas, themeColor } from "./canvas.js";
import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { lowerBound } from "./order.js";
import { categoryColor } from "./palette.js";
import { gapsOf, offsetOf } from "./segments.js";
import { state, update } from "./state.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @import { Pool } from "./pools.js"
 * @import { Segment } from "./segments.js"
 */

const SEGMENT_HEIGHT = 15;
const SEGMENT_GAP = 4;
const LINE_HEIGHT = SEGMENT_HEIGHT + SEGMENT_GAP;
/** A pool is scaled to about this many lines, so that two fit on a screen. */
const POOL_LINES = 9;
/** Browsers refuse a canvas much taller than this on a dense screen. */
const TALLEST_CANVAS = 8000;
/** A segment or a mark needs this many pixels to be noticed. */
const SHORTEST_VISIBLE = 2;
/** A block longer than this can spare a pixel to part it from the next. */
const SHORTEST_PARTED = 4;
const UNDERLINE_HEIGHT = 3;

export class PoolMap {
  canvas = h("canvas", {
    role: "img",
    "aria-label": "Blocks and gaps of each segment",
  });
  colors = {
    free: themeColor("rule"),
    ink: themeColor("ink"),
    pending: themeColor("alert"),
  };

  /**
   * @param {Pool} pool
   * @param {number} width
   */
  constructor({ segments, reserved }, width) {
    this.segments = segments;
    this.width = width;
    const largest = segments.reduce(
      (most, { size }) => Math.max(most, size),
      0,
    );
    this.bytesPerPixel = Math.max(
      reserved / (POOL_LINES * width),
      largest / width,
    );
    const { starts, end } = wrapIntoLines(
      segments.map((segment) => this.lengthOf(segment)),
      width,
    );
    this.starts = starts;
    const height = Math.min(
      TALLEST_CANVAS,
      Math.ceil(end / width) * LINE_HEIGHT,
    );
    this.context = prepareCanvas(this.canvas, width, height);
    for (const [index, segment] of segments.entries()) {
      this.paintSegment(segment, starts[index]);
    }

    this.canvas.addEventListener("pointermove", (event) => this.hover(event));
    this.canvas.addEventListener("pointerleave", hideTip);
    this.canvas.addEventListener("click", (event) => {
      update({ allocation: this.pointedAt(event)?.block ?? null });
    });
  }

  /**
   * @param {Segment} segment
   * @returns {number} Its length in pixels.
   */
  lengthOf(segment) {
    return Math.max(SHORTEST_VISIBLE, segment.size / this.bytesPerPixel);
  }

  /**
   * @param {Segment} segment
   * @param {number} start
   */
  paintSegment(segment, start) {
    const { device, moment } = state;
    const { bytesPerPixel, colors } = this;
    this.paint(start, this.lengthOf(segment), colors.free);
    let paintedTo = 0;
    for (const block of segment.blocks) {
      const from = start + offsetOf(device, segment, block) / bytesPerPixel;
      const size = device.sizeOf(block) / bytesPerPixel;
      const isNewest = moment > 0 && device.born[block] === moment;
      const isMarked = isNewest || block === state.allocation;
      // A block that ends in a pixel already painted adds nothing to see.
      if (from + size <= paintedTo && !isMarked) {
        continue;
      }
      const length = size > SHORTEST_PARTED ? size - 1 : Math.max(1, size);
      this.paint(from, length, this.colorOf(block));
      const requested = device.requestOf(block) / bytesPerPixel;
      if (size - requested >= 1) {
        this.paint(from + requested, size - requested, colors.ink);
      }
      if (isMarked) {
        this.paint(
          from,
          Math.max(SHORTEST_VISIBLE, length),
          colors.ink,
          UNDERLINE_HEIGHT,
        );
      }
      paintedTo = from + length;
    }
  }

  /**
   * @param {number} block
   * @returns {string}
   */
  colorOf(block) {
    const { device, moment, category } = state;
    if (device.released[block] <= moment) {
      return this.colors.pending;
    }
    return categoryColor(category[device.origin[block]]);
  }

  /**
   * Paints from a position, running on into the next line if need be.
   * @param {number} from
   * @param {number} length
   * @param {string} color
   * @param {number} [height] It is measured up from the segment's lower edge.
   */
  paint(from, length, color, height = SEGMENT_HEIGHT) {
    const { context, width } = this;
    const to = from + length;
    context.fillStyle = color;
    for (let line = Math.floor(from / width); line * width < to; line++) {
      const left = Math.max(0, from - line * width);
      const right = Math.min(width, to - line * width);
      const y = line * LINE_HEIGHT + SEGMENT_HEIGHT - height;
      context.fillRect(left, y, right - left, height);
    }
  }

  /**
   * @param {MouseEvent} event
   * @returns {{segment: Segment, offset: number, block?: number} | undefined}
   */
  pointedAt(event) {
    const { device } = state;
    const line = Math.floor(event.offsetY / LINE_HEIGHT);
    const position = line * this.width + event.offsetX;
    const index = lowerBound(this.starts, position + 0.5) - 1;
    if (index < 0) {
      return undefined;
    }
    const segment = this.segments[index];
    const offset =
      Math.max(0, position - this.starts[index]) * this.bytesPerPixel;
    if (offset >= segment.size) {
      return undefined;
    }
    const block = segment.blocks.findLast((candidate) => {
      const start = offsetOf(device, segment, candidate);
      return start <= offset && offset < start + device.sizeOf(candidate);
    });
    return { segment, offset, block };
  }

  /**
   * @param {MouseEvent} event
   */
  hover(event) {
    const { device } = state;
    const pointed = this.pointedAt(event);
    if (!pointed) {
      hideTip();
      return;
    }
    const { segment, offset, block } = pointed;
    let what;
    if (block === undefined) {
      const gap = gapsOf(device, segment).find(({ end }) => offset < end);
      what = `${formatSize(gap ? gap.end - gap.start : 0)} free`;
    } else {
      what = `${formatSize(device.sizeOf(block))} ${device.nameOf(block)}`;
    }
    const where = `in a segment of ${formatSize(segment.size)} at ${device.hex(segment.address)}`;
    showTip(event, [h("b", {}, what), where]);
  }
}

/**
 * Starts a new line for what does not fit. At a width of 100, the lengths 60,
 * 30 and 20 start at the positions 0, 64 and 100.
 * @param {number[]} lengths
 * @param {number} width
 * @returns {{starts: number[], end: number}}
 */
function wrapIntoLines(lengths, width) {
  const starts = [];
  let position = 0;
  for (const length of lengths) {
    const used = position % width;
    if (used > 0 && used + length > width) {
      position += width - used;
    }
    starts.push(position);
    position = Math.ceil(position + length + SEGMENT_GAP);
  }
  return { starts, end: position };
}
