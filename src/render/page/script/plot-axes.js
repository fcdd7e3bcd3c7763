// Gives the timeline's measures, and draws its two axes. All lengths are in
// pixels, from the top left corner of the plotted area.

import { themeColor } from "./canvas.js";
import { formatCount, formatDuration, formatSize } from "./format.js";

/**
 * @import { Axis } from "./sampling.js"
 */

/** The size labels need this much room on the left. */
export const PLOT_LEFT = 64;
/** The markers' labels need this much room above. */
export const PLOT_TOP = 18;
export const PLOT_HEIGHT = 170;
/** The ticks and their labels need this much room below. */
export const TICK_ROOM = 18;

/** More lines than this would crowd the size labels. */
const MOST_GRID_STEPS = 6;
const SIZE_LABEL_OFFSET = { x: -6, y: 4 };
/** Ticks are at least this far apart, so that their labels never touch. */
const TICK_SPACING = 110;
const TICK_LENGTH = 5;
const TICK_LABEL_OFFSET = { x: 3, y: 13 };
/** A tick nearer than this to the right edge has no room for a label. */
const TICK_LABEL_WIDTH = 55;
/** Event n is moment n + 1, and its tick is in the middle of that moment. */
const EVENT_TICK_SHIFT = 1.5;

/**
 * @param {number} bytes
 * @param {number} topBytes The bytes at the top of the plot.
 * @returns {number}
 */
export function yOfBytes(bytes, topBytes) {
  return PLOT_HEIGHT * (1 - bytes / topBytes);
}

/**
 * Draws a line and a label at each multiple of a power of two.
 * @param {CanvasRenderingContext2D} context
 * @param {number} width
 * @param {number} topBytes
 */
export function drawSizeAxis(context, width, topBytes) {
  const lineColor = themeColor("rule");
  const labelColor = themeColor("muted");
  const exponent = Math.ceil(Math.log2(topBytes / MOST_GRID_STEPS));
  const step = 2 ** Math.max(0, exponent);
  context.textAlign = "right";
  for (let bytes = 0; bytes <= topBytes; bytes += step) {
    const y = yOfBytes(bytes, topBytes);
    context.fillStyle = lineColor;
    context.fillRect(0, Math.round(y), width, 1);
    const label = formatSize(bytes).replace(/\.0+ /, " ");
    context.fillStyle = labelColor;
    context.fillText(label, SIZE_LABEL_OFFSET.x, y + SIZE_LABEL_OFFSET.y);
  }
  context.textAlign = "left";
}

/**
 * Draws ticks at round event numbers or times.
 * @param {CanvasRenderingContext2D} context
 * @param {Axis} axis
 */
export function drawMomentAxis(context, axis) {
  const step = roundStep((axis.span * TICK_SPACING) / axis.width);
  const from = axis.byTime ? axis.from : axis.from - EVENT_TICK_SHIFT;
  const format = axis.byTime ? formatDuration : formatCount;
  const firstTick = Math.max(0, Math.ceil(from / step) * step);
  context.fillStyle = themeColor("muted");
  for (let value = firstTick; value < from + axis.span; value += step) {
    const x = ((value - from) / axis.span) * axis.width;
    context.fillRect(x, PLOT_HEIGHT, 1, TICK_LENGTH);
    if (x < axis.width - TICK_LABEL_WIDTH) {
      context.fillText(
        format(value),
        x + TICK_LABEL_OFFSET.x,
        PLOT_HEIGHT + TICK_LABEL_OFFSET.y,
      );
    }
  }
}

/**
 * Rounds up to one of 1, 2, 5, 10, 20, 50 and so on.
 * @param {number} rough
 * @returns {number}
 */
function roundStep(rough) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(1, rough)));
  const factor = [1, 2, 5].find((each) => decade * each >= rough) ?? 10;
  return decade * factor;
}
