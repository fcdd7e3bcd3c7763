// The segments at the moment, by pool and stream, beside the events around it.

import { lowerBound } from "./decode.js";
import { allocationDetail } from "./detail.js";
import { choice, h, prepareCanvas, showTip, swatch, table } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { categoryColor, themeColor } from "./palette.js";
import { state, update } from "./state.js";

/** @typedef {{address: number, size: number, owner: number, flags: number, blocks: number[]}} Segment */

const SEGMENT_HEIGHT = 15;
const SEGMENT_GAP = 4;
/** A pool's segments are scaled to fill about this many rows. */
const POOL_ROWS = 9;
const EVENTS_AROUND = 10;

/** With their active blocks by address. Neighbouring mapped ranges are one segment. */
function segmentsNow() {
  const { device, moment } = state;
  const { address, size, owner, flags } = device.segments;
  /** @type {Segment[]} */
  const segments = [];
  for (const index of device.segmentsAt(moment)) {
    const last = segments.at(-1);
    const joins = last && flags[index] & 2 && last.flags === flags[index] && last.owner === owner[index] && last.address + last.size === address[index];
    if (joins) last.size += size[index];
    else segments.push({ address: address[index], size: size[index], owner: owner[index], flags: flags[index], blocks: [] });
  }
  const occupant = new Int32Array(device.addresses.length).fill(-1);
  for (const allocation of device.liveAt(moment, "active").allocations) occupant[device.place[allocation]] = allocation;
  for (const segment of segments) {
    for (let place = lowerBound(device.addresses, segment.address); device.addresses[place] < segment.address + segment.size; place++) {
      if (occupant[place] >= 0) segment.blocks.push(occupant[place]);
    }
  }
  return segments;
}

/** @param {Segment[]} segments Of one pool, stream and size class. */
function poolFigures(segments) {
  const { device, moment } = state;
  const figures = { reserved: 0, free: 0, largestGap: 0, rounding: 0, pending: 0 };
  /** @param {number} gap */
  const addGap = (gap) => {
    figures.free += Math.max(0, gap);
    figures.largestGap = Math.max(figures.largestGap, gap);
  };
  for (const { address, size, blocks } of segments) {
    let freeFrom = address;
    for (const block of blocks) {
      const [start, bytes] = [device.addresses[device.place[block]], device.sizes[device.sizeClass[block]]];
      addGap(start - freeFrom);
      freeFrom = start + bytes;
      if (device.released[block] <= moment) figures.pending += bytes;
      else figures.rounding += bytes - device.requests[device.sizeClass[block]];
    }
    addGap(address + size - freeFrom);
    figures.reserved += size;
  }
  return figures;
}

/** Lays segments out like words in lines; one that is longer than a line runs on. @param {Segment[]} segments @param {number} reserved @param {number} width */
function poolCanvas(segments, reserved, width) {
  const { device, moment } = state;
  const largest = segments.reduce((most, segment) => Math.max(most, segment.size), 0);
  const bytesPerPixel = Math.max(reserved / (POOL_ROWS * width), largest / width);
  let cursor = 0;
  const starts = segments.map(({ size }) => {
    const length = Math.max(2, size / bytesPerPixel);
    if ((cursor % width) + length > width && cursor % width > 0) cursor += width - (cursor % width);
    const start = cursor;
    cursor = Math.ceil(cursor + length + SEGMENT_GAP);
    return start;
  });
  const rowHeight = SEGMENT_HEIGHT + SEGMENT_GAP;
  const canvas = h("canvas", { role: "img", "aria-label": "Blocks and gaps of each segment" });
  const context = prepareCanvas(canvas, width, Math.min(8000, Math.ceil(cursor / width) * rowHeight));
  /** @param {number} from @param {number} length @param {string} color @param {number} [top] Pixels of the row left unpainted. */
  const paint = (from, length, color, top = 0) => {
    context.fillStyle = color;
    for (let row = Math.floor(from / width); row * width < from + length; row++) {
      const left = Math.max(0, from - row * width);
      context.fillRect(left, row * rowHeight + top, Math.min(width, from + length - row * width) - left, SEGMENT_HEIGHT - top);
    }
  };
  const [rule, ink, alert] = ["rule", "ink", "alert"].map(themeColor);
  segments.forEach((segment, index) => {
    paint(starts[index], Math.max(2, segment.size / bytesPerPixel), rule);
    let paintedTo = 0;
    for (const block of segment.blocks) {
      const from = starts[index] + (device.addresses[device.place[block]] - segment.address) / bytesPerPixel;
      const [size, requested] = [device.sizes[device.sizeClass[block]] / bytesPerPixel, device.requests[device.sizeClass[block]] / bytesPerPixel];
      const isMarked = block === state.allocation || device.born[block] === moment && moment > 0;
      // Blocks that end in a pixel already painted add nothing to see.
      if (from + size <= paintedTo && !isMarked) continue;
      const length = size > 4 ? size - 1 : Math.max(1, size);
      paint(from, length, device.released[block] <= moment ? alert : categoryColor(state.category[device.origin[block]]));
      if (size - requested >= 1) paint(from + requested, size - requested, ink);
      if (isMarked) paint(from, Math.max(2, length), ink, SEGMENT_HEIGHT - 3);
      paintedTo = from + length;
    }
  });

  /** @param {MouseEvent} event */
  const under = (event) => {
    const at = Math.floor(event.offsetY / rowHeight) * width + event.offsetX;
    const index = lowerBound(starts, at + 0.5) - 1;
    const address = index < 0 ? Infinity : segments[index].address + (at - starts[index]) * bytesPerPixel;
    if (index < 0 || address >= segments[index].address + segments[index].size) return {};
    const segment = segments[index];
    const next = segment.blocks.findIndex((block) => device.addresses[device.place[block]] > address);
    const before = segment.blocks[(next < 0 ? segment.blocks.length : next) - 1];
    const freeFrom = before === undefined ? segment.address : device.addresses[device.place[before]] + device.sizes[device.sizeClass[before]];
    const freeTo = next < 0 ? segment.address + segment.size : device.addresses[device.place[segment.blocks[next]]];
    return address < freeFrom ? { segment, block: before } : { segment, gap: freeTo - freeFrom };
  };
  canvas.addEventListener("pointermove", (event) => {
    const { segment, block, gap } = under(event);
    const what = block === undefined ? `${formatSize(gap ?? 0)} free` : `${formatSize(device.sizes[device.sizeClass[block]])} ${device.nameOf(block)}`;
    showTip(event, segment ? [h("b", {}, what), `in a segment of ${formatSize(segment.size)} at ${device.hex(segment.address)}`] : []);
  });
  canvas.addEventListener("pointerleave", (event) => showTip(event, []));
  canvas.addEventListener("click", (event) => update({ allocation: under(event).block ?? null }));
  return canvas;
}

function eventsAround() {
  const { device, moment } = state;
  const first = Math.max(1, Math.min(moment - EVENTS_AROUND, device.end - 2 * EVENTS_AROUND));
  const last = Math.min(device.end, first + 2 * EVENTS_AROUND);
  /** @type {Map<number, [action: string, bytes: number, what: string]>} */
  const events = new Map();
  for (const [action, moments] of /** @type {const} */ ([["free_completed", device.completed], ["free_requested", device.released], ["alloc", device.born]])) {
    for (let index = 0; index < moments.length && device.born[index] <= last; index++) {
      if (moments[index] >= first && moments[index] <= last) events.set(moments[index], [action, device.sizes[device.sizeClass[index]], device.nameOf(index)]);
    }
  }
  const { others } = device;
  for (let index = lowerBound(others.moment, first); others.moment[index] <= last; index++) {
    const action = device.header.actions[others.action[index]];
    events.set(others.moment[index], [action, others.size[index], action.startsWith("segment") ? device.hex(others.address[index]) : ""]);
  }
  const rows = [...events].sort(([a], [b]) => a - b).map(([at, [action, bytes, what]]) => ({
    cells: [formatCount(at - 1), formatSize(bytes), action, what],
    attributes: choice(`event ${at}`, at === moment, () => update({ moment: at })),
  }));
  return h("section", { id: "events" }, h("h2", {}, "Events around this moment"), table(["event", "size", "action", "what"], 2, rows));
}

/** @param {number} width Of the view, in pixels. */
export function segmentsView(width) {
  const { device } = state;
  if (!device.header.hasSegments) return [h("p", { class: "muted" }, "This file does not show its segments. Record a memory snapshot with all its events to see them.")];
  /** @type {Map<number, Segment[]>} */
  const pools = new Map();
  for (const segment of segmentsNow()) {
    const key = segment.owner * 2 + (segment.flags & 1);
    if (!pools.get(key)?.push(segment)) pools.set(key, [segment]);
  }
  const canvasWidth = Math.floor(width > 860 ? width - Math.max(300, width * 0.34) - 24 : width);
  const described = [...pools.values()].map((segments) => ({ segments, ...poolFigures(segments) })).sort((a, b) => b.reserved - a.reserved);
  const sections = described.map(({ segments, reserved, free, largestGap, rounding, pending }) => {
    const { pool, stream } = device.header.owners[segments[0].owner];
    const figures = [
      `${formatSize(reserved)} in ${plural(segments.length, segments[0].flags & 2 ? "expandable segment" : "segment")}`,
      `${formatSize(free)} free, largest gap ${formatSize(largestGap)}`,
      `${formatSize(rounding)} rounding`,
      ...(pending > 0 ? [`${formatSize(pending)} pending free`] : []),
    ];
    const title = `Pool ${pool}, stream ${stream}, ${segments[0].flags & 1 ? "small" : "large"} blocks `;
    return h("section", { class: "pool", "data-bytes": reserved }, h("h2", {}, title), h("div", { class: "muted" }, figures.join(" · ")), poolCanvas(segments, reserved, canvasWidth));
  });
  const key = [["rule", "free"], ["ink", "rounding; a line under the newest or chosen block"], ["alert", "pending free"]];
  const legend = h("div", { class: "bar muted" }, "Blocks have their category's colour.", key.map(([color, name]) => h("span", {}, swatch(themeColor(color)), name)));
  const side = h("div", {}, device.end > 0 && eventsAround(), state.allocation !== null && allocationDetail(state.allocation));
  return [h("div", { class: "columns" }, h("div", {}, legend, sections), side)];
}
