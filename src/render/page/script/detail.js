// The side panel: all that is known of one allocation, or the call path of one node.

import { NEVER } from "./device.js";
import { button, checkbox, factList, h, swatch } from "./dom.js";
import { formatCount, formatDuration, formatSize, plural } from "./format.js";
import { categoryColor } from "./palette.js";
import { state, update } from "./state.js";
import { lowerBound } from "./decode.js";

/** @typedef {import("./device.js").Label} Label */

const LONGEST_REPEAT = 8;
let showsNative = false;

/** A function from an allocation that is live now to the pool and stream of its segment. */
export function ownerLookup() {
  const { device, moment } = state;
  const present = device.segmentsAt(moment);
  const starts = present.map((segment) => device.segments.address[segment]);
  return (/** @type {number} */ allocation) => {
    const segment = present[lowerBound(starts, device.addresses[device.place[allocation]] + 1) - 1];
    return device.header.hasSegments && segment !== undefined ? device.header.owners[device.segments.owner[segment]] : undefined;
  };
}

/** @param {number} allocation */
export function describeLifetime(allocation) {
  const { born, released, end } = state.device;
  const from = born[allocation] === 0 ? "before" : formatCount(born[allocation] - 1);
  return end === 0 ? "" : `${from} – ${released[allocation] === NEVER ? "never" : released[allocation] === 0 ? "before" : formatCount(released[allocation] - 1)}`;
}

/** @param {number} category */
export function categoryTag(category) {
  return h("span", {}, swatch(categoryColor(category)), state.device.header.categories[category]);
}

/** @param {number} allocation */
export function allocationDetail(allocation) {
  const { device } = state;
  const origin = device.origin[allocation];
  const [size, requested] = [device.sizes, device.requests].map((column) => column[device.sizeClass[allocation]]);
  const [born, released, completed] = [device.born, device.released, device.completed].map((column) => column[allocation]);
  const tensor = device.tensors.get(allocation);
  const owner = born <= state.moment && state.moment < completed ? ownerLookup()(allocation) : undefined;
  const [shapes, compileContext, metadata] = device.header.remarks[device.remark[origin]];
  /** @param {number} moment @param {string} otherwise */
  const link = (moment, otherwise) => (moment === 0 || moment === NEVER ? otherwise : button(device.describeMoment(moment), () => update({ moment })));
  const isBounded = born > 0 && released !== NEVER;
  const duration = device.time ? `, ${formatDuration(device.timeAt(released) - device.timeAt(born))}` : "";
  const frames = Array.from(device.stacks[origin], (frame) => device.header.frames[frame]);
  const isAllNative = frames.every(([, role]) => role === "native");
  const hasNative = !isAllNative && frames.some(([, role]) => role === "native");
  const shown = frames.filter(([text, role]) => role !== "native" || ((showsNative || isAllNative) && text !== "??"));
  /** @param {boolean} checked */
  const toggle = (checked) => {
    showsNative = checked;
    update({ allocation });
  };
  return h(
    "aside",
    { class: "detail", id: "detail" },
    h("h2", {}, device.nameOf(allocation)),
    factList([
      ["Size", `${formatSize(size)} (${formatCount(size)} bytes)`],
      ["Requested", requested !== size && `${formatCount(requested)} bytes`],
      ["Shape", tensor && `[${tensor.shape.join(", ")}] ${tensor.dtype}`],
      ["Inputs", shapes],
      ["Category", categoryTag(state.category[origin])],
      ["Address", device.hex(device.addresses[device.place[allocation]])],
      ["Pool", owner && `${owner.pool}, stream ${owner.stream}`],
      ["Allocated", device.end > 0 && link(born, "before recording")],
      ["Freed", device.end > 0 && link(released, released === 0 ? "before recording" : "not in the trace")],
      ["Free completed", completed > released + 1 && link(completed, "not in the trace")],
      ["Lifetime", isBounded && `${plural(released - born, "event")}${duration}`],
      ["Compiled in", compileContext],
      ["Metadata", metadata],
    ]),
    h("h2", {}, "Call path, innermost first"),
    stackList(Array.from(device.paths[origin], (label) => device.header.labels[label])),
    frames.length > 1 && [h("h2", {}, "Whole stack"), hasNative && checkbox("Native frames", showsNative, toggle), stackList(shown, false)],
  );
}

/** Lists frames innermost first, with each run that repeats shown once. @param {Label[]} outermostFirst */
export function stackList(outermostFirst, withSource = true) {
  const labels = outermostFirst.toReversed();
  const items = [];
  for (let at = 0; at < labels.length; ) {
    const [length, times] = repeatAt(labels, at);
    for (const [text, role, line, source] of labels.slice(at, at + length)) {
      const lines = withSource && source?.lines.map((code, offset) => h("div", { class: source.first + offset === line && "here" }, `${String(source.first + offset).padStart(5)}  ${code}`));
      items.push(h("li", { class: role }, text, lines && h("pre", { class: "source" }, lines)));
    }
    if (times > 1) items.push(h("li", { class: "muted" }, `↻ the last ${length > 1 ? `${length} frames` : "frame"} ${times} times in all`));
    at += length * times;
  }
  return h("ol", { class: "stack" }, items);
}

/** The length of the shortest run that repeats from `at`, and how often. @param {Label[]} labels @param {number} at */
function repeatAt(labels, at) {
  for (let length = 1; length <= LONGEST_REPEAT; length++) {
    let end = at + length;
    while (end < labels.length && labels[end] === labels[end - length]) end++;
    const times = Math.floor((end - at) / length);
    if (times > 2) return [length, times];
  }
  return [1, 1];
}
