// Draws the timeline: stacked bands, the reserved line, axes, markers and annotation spans.

import { bandBytes } from "./bands.js";
import { prepareCanvas } from "./dom.js";
import { formatCount, formatDuration, formatSize } from "./format.js";
import { themeColor } from "./palette.js";
import { state } from "./state.js";

/** @typedef {import("./sampling.js").Axis} Axis */
/** @typedef {import("./bands.js").Band} Band */

/** Room for the size labels. */
export const PLOT_LEFT = 64;
const PLOT_TOP = 18;
const PLOT_HEIGHT = 170;
const TICK_ROOM = 18;
const LANE_HEIGHT = 14;
const LANES = 3;

/** @param {CanvasRenderingContext2D} context @param {number} from @param {number} to @param {(x: number) => number} y */
function traceSteps(context, from, to, y) {
  const direction = Math.sign(to - from);
  const column = direction > 0 ? 0 : -1;
  let level = y(from + column);
  context.lineTo(from, level);
  for (let x = from + direction; x !== to; x += direction) {
    if (y(x + column) === level) continue;
    context.lineTo(x, level);
    context.lineTo(x, (level = y(x + column)));
  }
  context.lineTo(to, level);
}

/**
 * @param {HTMLCanvasElement} canvas @param {Axis} axis @param {Band[]} bands
 * @param {ArrayLike<number>} ceiling Reserved bytes by column, or else the total.
 * @param {ArrayLike<number> | null} chosen The chosen node's bytes by column.
 * @returns {(y: number) => number} The bytes at a height on the canvas.
 */
export function drawPlot(canvas, axis, bands, ceiling, chosen) {
  const spans = laidOutAnnotations(axis);
  const lanes = spans.reduce((most, span) => Math.max(most, span.lane + 1), 0);
  const context = prepareCanvas(canvas, PLOT_LEFT + axis.width, PLOT_TOP + PLOT_HEIGHT + TICK_ROOM + lanes * LANE_HEIGHT);
  context.translate(PLOT_LEFT, PLOT_TOP);
  const top = Math.max(1, ...Array.from(ceiling)) * 1.02;
  /** @param {number} bytes */
  const y = (bytes) => PLOT_HEIGHT * (1 - bytes / top);
  drawAxes(context, axis, top, y);

  const base = new Float64Array(axis.width);
  context.globalAlpha = chosen ? 0.3 : 1;
  for (const band of bands) {
    context.beginPath();
    traceSteps(context, band.to, band.from, (x) => y(base[x]));
    for (let x = band.from; x < band.to; x++) base[x] += bandBytes(band, x);
    traceSteps(context, band.from, band.to, (x) => y(base[x]));
    context.fillStyle = band.color;
    context.fill();
  }
  context.globalAlpha = 1;
  if (chosen) fillLevels(context, axis.width, PLOT_HEIGHT, (x) => y(chosen[x]), themeColor("accent"));
  context.beginPath();
  traceSteps(context, 0, axis.width, (x) => y(ceiling[x]));
  context.strokeStyle = themeColor("muted");
  context.stroke();

  drawMarkers(context, axis);
  drawAnnotations(context, spans);
  return (at) => top * (1 - (at - PLOT_TOP) / PLOT_HEIGHT);
}

/** @param {CanvasRenderingContext2D} context @param {number} width @param {number} floor @param {(x: number) => number} y @param {string} color */
function fillLevels(context, width, floor, y, color) {
  context.beginPath();
  context.moveTo(0, floor);
  traceSteps(context, 0, width, y);
  context.lineTo(width, floor);
  context.fillStyle = color;
  context.fill();
}

/** @param {HTMLCanvasElement} canvas @param {ArrayLike<number>} levels By column, over the whole trace. */
export function drawMinimap(canvas, levels) {
  const height = 22;
  const context = prepareCanvas(canvas, PLOT_LEFT + levels.length, height);
  context.translate(PLOT_LEFT, 0);
  const top = Math.max(1, ...Array.from(levels));
  fillLevels(context, levels.length, height, (x) => height * (1 - levels[x] / top), themeColor("rule"));
}

/** @param {CanvasRenderingContext2D} context @param {Axis} axis @param {number} top @param {(bytes: number) => number} y */
function drawAxes(context, axis, top, y) {
  const [rule, muted] = [themeColor("rule"), themeColor("muted")];
  context.textAlign = "right";
  for (let bytes = 0, step = 2 ** Math.max(0, Math.ceil(Math.log2(top / 6))); bytes <= top; bytes += step) {
    context.fillStyle = rule;
    context.fillRect(0, Math.round(y(bytes)), axis.width, 1);
    context.fillStyle = muted;
    context.fillText(formatSize(bytes).replace(/\.0+ /, " "), -6, y(bytes) + 4);
  }
  const rough = Math.max(1, (axis.span * 110) / axis.width);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= rough) ?? 10);
  // Event n is moment n + 1.
  const from = axis.byTime ? axis.from : axis.from - 1.5;
  context.textAlign = "left";
  for (let value = Math.max(0, Math.ceil(from / step) * step); value < from + axis.span; value += step) {
    const x = ((value - from) / axis.span) * axis.width;
    context.fillRect(x, PLOT_HEIGHT, 1, 5);
    if (x < axis.width - 55) context.fillText(axis.byTime ? formatDuration(value) : formatCount(value), x + 3, PLOT_HEIGHT + 13);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Axis} axis */
function drawMarkers(context, axis) {
  const { device, metric } = state;
  /** @param {number} moment */
  const isVisible = (moment) => axis.first <= moment && moment <= axis.last;
  const ooms = [...new Set(Array.from(device.oomMoments.filter(isVisible), (moment) => Math.round(axis.middleOf(moment))))];
  context.fillStyle = themeColor("alert");
  for (const x of ooms) context.fillRect(x - 1, -4, 2, PLOT_HEIGHT + 4);
  /** Writes beside `x`, moved left if it would pass `limit`; returns where it starts. @param {string} text @param {number} x @param {number} limit */
  const write = (text, x, limit) => {
    const { width } = context.measureText(text);
    const left = Math.max(-PLOT_LEFT, Math.min(x - width / 2, limit - width));
    context.fillText(text, left, -7);
    return left;
  };
  const lastOom = ooms.at(-1);
  const taken = lastOom === undefined ? Infinity : write("out of memory", lastOom, axis.width);
  const peak = device.header.peaks[metric];
  if (!peak || !isVisible(peak.moment)) return;
  const x = axis.middleOf(peak.moment);
  context.fillStyle = themeColor("ink");
  for (let y = -4; y < PLOT_HEIGHT; y += 6) context.fillRect(x - 0.5, y, 1, 3);
  write(`peak ${formatSize(peak.bytes)}`, x, x < taken + 125 ? Math.min(axis.width, taken - 10) : axis.width);
}

/** Those wide enough to see, each in the first lane that is free. @param {Axis} axis */
function laidOutAnnotations(axis) {
  const { name, first, last } = state.device.annotations;
  const freeFrom = Array(LANES).fill(-Infinity);
  const spans = [];
  for (let index = 0; index < first.length && first[index] < axis.last; index++) {
    if (last[index] < axis.first) continue;
    const [left, right] = [Math.max(0, axis.xOf(first[index] + 1)), Math.min(axis.width, axis.xOf(last[index] + 1))];
    const lane = freeFrom.findIndex((free) => free <= left + 0.5);
    if (right - left < 1.5 || lane < 0) continue;
    freeFrom[lane] = right;
    spans.push({ left, width: right - left, lane, name: state.device.header.annotationNames[name[index]] });
  }
  return spans;
}

/** @param {CanvasRenderingContext2D} context @param {ReturnType<typeof laidOutAnnotations>} spans */
function drawAnnotations(context, spans) {
  const [paper, ink] = [themeColor("chosen"), themeColor("ink")];
  for (const { left, width, lane, name } of spans) {
    const y = PLOT_HEIGHT + TICK_ROOM + lane * LANE_HEIGHT;
    context.fillStyle = paper;
    context.fillRect(left, y, Math.max(1, width - 1), LANE_HEIGHT - 1);
    const room = Math.floor((width - 6) / 6.2);
    context.fillStyle = ink;
    if (room >= 5) context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, left + 3, y + 10);
  }
}
