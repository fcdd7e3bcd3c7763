// Draws the blocks and gaps of one pool's segments.
//
// Segments are laid out like words in lines. A position counts pixels along
// those lines: at a width of 100, position 230 is 30 pixels into the third.

import { prepareCanvas, themeColor } from "./canvas.js";
import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { clamp, lowerBound } from "./order.js";
import { categoryColor } from "./palette.js";
import { blockBeside } from "./pools.js";
import { blockNear, gapsOf, offsetOf } from "./segments.js";
import { state } from "./state.js";
import { hideTip, showTip } from "./tip.js";

/**
 * @import { Failure } from "./failure.js"
 * @import { Pool } from "./pools.js"
 * @import { Extent, Segment } from "./segments.js"
 */

/**
 * @typedef {object} MapOptions
 * @property {number} width
 * @property {Set<number>} pinning The blocks that are listed as pinning most.
 * @property {Failure["gap"]} gap The gap to mark, if it is in this pool.
 * @property {(block: number | null) => void} onChoice
 */

const SEGMENT_HEIGHT = 15;
const SEGMENT_GAP = 5;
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
/** The pointer finds a block too short to aim at from this many pixels away. */
const POINTER_REACH = 3;

export class PoolMap {
  canvas = h("canvas", {
    role: "img",
    "aria-label":
      "Blocks and gaps of each segment. The up and down arrows choose a block.",
    tabindex: 0,
  });
  element = h("div", { class: "pool-map" }, this.canvas);
  colors = {
    free: themeColor("ink"),
    rounding: themeColor("rule"),
    pending: themeColor("alert"),
    newest: themeColor("muted"),
    pinning: themeColor("accent"),
  };

  /**
   * @param {Pool} pool
   * @param {MapOptions} options
   */
  constructor(pool, { width, pinning, gap, onChoice }) {
    const { segments, reserved } = pool;
    this.pinning = pinning;
    this.gap = gap;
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

    if (gap) {
      this.markGap(gap);
    }

    const { canvas } = this;
    canvas.dataset.key = `pool ${segments[0].owner} ${segments[0].isSmall}`;
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", hideTip);
    canvas.addEventListener("click", (event) => {
      hideTip();
      onChoice(this.pointedAt(event)?.block ?? null);
    });
    canvas.addEventListener("keydown", (event) => {
      if (event.key === "ArrowDown" || event.key === "ArrowUp") {
        event.preventDefault();
        const step = event.key === "ArrowDown" ? 1 : -1;
        onChoice(blockBeside(pool, state.allocation, step) ?? state.allocation);
      }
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
   * Moves a widened mark back so that it ends within its segment.
   * @param {Segment} segment
   * @param {number} offset It is in pixels from the segment's start.
   * @param {number} length
   * @returns {number}
   */
  fittedOffset(segment, offset, length) {
    return clamp(offset, 0, this.lengthOf(segment) - length);
  }

  /**
   * @param {Segment} segment
   * @param {number} start
   */
  paintSegment(segment, start) {
    const { device, moment } = state;
    const { colors } = this;
    const scale = this.lengthOf(segment) / segment.size;
    for (const gap of gapsOf(device, segment)) {
      this.paint(
        start + gap.start * scale,
        (gap.end - gap.start) * scale,
        colors.free,
      );
    }
    const marked = [];
    let paintedTo = 0;
    for (const block of segment.blocks) {
      const from = start + offsetOf(device, segment, block) * scale;
      const size = device.sizeOf(block) * scale;
      const isNewest = moment > 0 && device.born[block] === moment;
      if (isNewest || block === state.allocation || this.pinning.has(block)) {
        const length = Math.max(SHORTEST_PARTED, size - 1);
        const fitted = start + this.fittedOffset(segment, from - start, length);
        marked.push({ block, from: fitted, length, isNewest });
      }
      // A block that ends in a pixel already painted adds nothing to see.
      if (from + size <= paintedTo) {
        continue;
      }
      const length = size > SHORTEST_PARTED ? size - 1 : Math.max(1, size);
      this.paint(from, length, this.colorOf(block));
      const requested = device.requestOf(block) * scale;
      if (size - requested >= 1) {
        this.paint(from + requested, size - requested, colors.rounding);
      }
      paintedTo = from + length;
    }
    for (const mark of marked) {
      this.markBlock(mark);
    }
  }

  /**
   * A marked block is painted last and wide enough to see, however small.
   * @param {{block: number, from: number, length: number, isNewest: boolean}} mark
   */
  markBlock({ block, from, length, isNewest }) {
    const { colors, context } = this;
    const { left, top } = this.cornerOf(from);
    if (length === SHORTEST_PARTED) {
      this.paint(from, length, this.colorOf(block));
    }
    if (isNewest || this.pinning.has(block)) {
      context.fillStyle = isNewest ? colors.newest : colors.pinning;
      context.fillRect(
        left,
        top + SEGMENT_HEIGHT + 1,
        length,
        UNDERLINE_HEIGHT,
      );
    }
    if (block === state.allocation) {
      this.element.append(this.frame("chosen-block", from, length));
    }
  }

  /**
   * Frames the gap, and leads a line up from it to a label above the map.
   * @param {Extent & {segment: Segment}} gap
   */
  markGap({ segment, start, end }) {
    const scale = this.lengthOf(segment) / segment.size;
    const length = Math.max(SHORTEST_VISIBLE, (end - start) * scale);
    const from =
      this.starts[this.segments.indexOf(segment)] +
      this.fittedOffset(segment, start * scale, length);
    const { left, top } = this.cornerOf(from);
    this.paint(from, length, this.colors.free);
    const middle = left + length / 2;
    const label = h(
      "div",
      {
        class: middle > this.width / 2 ? "gap-label leftwards" : "gap-label",
        style: `left:${middle}px;height:${top}px`,
      },
      h("b", {}, `largest gap, ${formatSize(end - start)}`),
    );
    this.element.append(label, this.frame("largest-gap", from, length));
  }

  /**
   * @param {string} id
   * @param {number} from
   * @param {number} length
   * @returns {HTMLElement} It lies over that part of the map.
   */
  frame(id, from, length) {
    const { left, top } = this.cornerOf(from);
    const style = `left:${left}px;top:${top}px;width:${length}px;height:${SEGMENT_HEIGHT}px`;
    return h("div", { id, style });
  }

  /**
   * @param {number} position
   * @returns {{left: number, top: number}}
   */
  cornerOf(position) {
    const line = Math.floor(position / this.width);
    return { left: position - line * this.width, top: line * LINE_HEIGHT };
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
   * No segment is longer than a line, so nothing runs on into the next.
   * @param {number} from
   * @param {number} length
   * @param {string} color
   */
  paint(from, length, color) {
    const { left, top } = this.cornerOf(from);
    this.context.fillStyle = color;
    this.context.fillRect(left, top, length, SEGMENT_HEIGHT);
  }

  /**
   * @param {MouseEvent} event
   * @returns {{segment: Segment, offset: number, block?: number} | undefined}
   */
  pointedAt(event) {
    const line = Math.floor(event.offsetY / LINE_HEIGHT);
    const position = line * this.width + event.offsetX;
    const index = lowerBound(this.starts, position + 0.5) - 1;
    if (index < 0) {
      return undefined;
    }
    const segment = this.segments[index];
    const bytesPerPixel = segment.size / this.lengthOf(segment);
    const offset = Math.max(0, position - this.starts[index]) * bytesPerPixel;
    const block = blockNear(
      state.device,
      segment,
      offset,
      POINTER_REACH * bytesPerPixel,
    );
    if (block === undefined && offset >= segment.size) {
      return undefined;
    }
    return { segment, offset, block };
  }

  /**
   * The marked gap may be drawn wider than it is, over its neighbours.
   * @param {MouseEvent} event
   * @returns {{segment: Segment, offset: number, block?: number} | undefined}
   */
  markedGapAt({ clientX, clientY }) {
    const box = this.element
      .querySelector("#largest-gap")
      ?.getBoundingClientRect();
    if (!box || !this.gap) {
      return undefined;
    }
    const isAcross = Math.floor(box.left) <= clientX && clientX < box.right;
    if (isAcross && box.top <= clientY && clientY < box.bottom) {
      return { segment: this.gap.segment, offset: this.gap.start };
    }
    return undefined;
  }

  /**
   * @param {MouseEvent} event
   */
  hover(event) {
    const { device } = state;
    const pointed = this.markedGapAt(event) ?? this.pointedAt(event);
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
