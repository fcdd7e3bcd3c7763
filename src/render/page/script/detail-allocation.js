// Shows all that is known of one allocation in the side panel.

import { button } from "./controls.js";
import { NEVER } from "./decode.js";
import { h } from "./dom.js";
import {
  formatCount,
  formatDuration,
  formatShape,
  formatSize,
  plural,
} from "./format.js";
import { ownerLookup } from "./segments.js";
import { detailPanel } from "./side-panel.js";
import { NO_SYMBOL, stackList, wholeStack } from "./stack-list.js";
import { state, update } from "./state.js";
import { categoryTag } from "./swatches.js";
import { factList } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 */

let showsStackOfFree = false;

/**
 * @param {number} allocation
 * @returns {HTMLElement}
 */
export function allocationDetail(allocation) {
  const { device } = state;
  const { origins } = device;
  const origin = device.origin[allocation];
  const { compileContext, metadata } = origins.remarksOf(origin);
  const path = Array.from(
    origins.pathOf(origin),
    (step) => origins.labels[step],
  );
  return detailPanel(
    device.nameOf(allocation),
    () => update({ allocation: null }),
    factList([
      ...blockFacts(allocation),
      ...lifetimeFacts(allocation),
      { label: "Compiled in", value: compileContext },
      { label: "Metadata", value: metadata },
    ]),
    h("h2", {}, "Call path, innermost first"),
    stackList(path, { withSource: true }),
    wholeStack(origins.stackOf(origin)),
    freeSection(allocation),
  );
}

/**
 * The free's whole stack is folded, since it is mostly native frames.
 * @param {number} allocation
 * @returns {Child}
 */
function freeSection(allocation) {
  const free = state.device.frees.of(allocation);
  if (!free) {
    return null;
  }
  const frames = free.stack.filter(({ text }) => text !== NO_SYMBOL);
  const whole = h(
    "details",
    { open: showsStackOfFree },
    h("summary", { "data-key": "free" }, "Every frame of the free"),
    stackList(frames, { withSource: false }),
  );
  whole.addEventListener("toggle", () => {
    showsStackOfFree = whole.open;
  });
  return h(
    "section",
    { id: "free" },
    h("h2", {}, "Call path of the free, innermost first"),
    stackList(free.path, { withSource: true }),
    whole,
  );
}

/**
 * @param {number} allocation
 * @returns {{label: string, value: Child}[]}
 */
function blockFacts(allocation) {
  const { device, moment } = state;
  const origin = device.origin[allocation];
  const size = device.sizeOf(allocation);
  const requested = device.requestOf(allocation);
  const tensor = device.tensors.get(allocation);
  const isActive =
    device.born[allocation] <= moment && moment < device.completed[allocation];
  const owner = isActive && ownerLookup(device, moment)(allocation);
  return [
    {
      label: "Size",
      value: `${formatSize(size)} (${formatCount(size)} bytes)`,
    },
    {
      label: "Requested",
      value: requested !== size && `${formatCount(requested)} bytes`,
    },
    {
      label: "Shape",
      value: tensor && `${formatShape(tensor.shape)} ${tensor.dtype}`,
    },
    { label: "Inputs", value: device.origins.remarksOf(origin).shapes },
    { label: "Category", value: categoryTag(state.category[origin]) },
    { label: "Address", value: device.hex(device.addressOf(allocation)) },
    { label: "Pool", value: owner && `${owner.pool}, stream ${owner.stream}` },
  ];
}

/**
 * @param {number} allocation
 * @returns {{label: string, value: Child}[]}
 */
function lifetimeFacts(allocation) {
  const { device } = state;
  const born = device.born[allocation];
  const released = device.released[allocation];
  const completed = device.completed[allocation];
  const facts = [];
  if (device.end > 0) {
    facts.push({ label: "Allocated", value: momentLink(born) });
    facts.push({ label: "Freed", value: momentLink(released) });
  }
  if (released !== NEVER) {
    const free = device.frees.of(allocation);
    const value = free?.site.text ?? device.header.gaps.noFreeStack;
    facts.push({ label: "Freed by", value });
  }
  // A free that completes in the very next event was never really pending.
  if (completed > released + 1) {
    facts.push({ label: "Free completed", value: momentLink(completed) });
  }
  if (born > 0 && released !== NEVER) {
    let value = plural(released - born, "event");
    if (device.time) {
      value += `, ${formatDuration(device.timeAt(released) - device.timeAt(born))}`;
    }
    facts.push({ label: "Lifetime", value });
  }
  return facts;
}

/**
 * @param {number} moment
 * @returns {Child}
 */
function momentLink(moment) {
  if (moment === 0) {
    return "before recording";
  }
  if (moment === NEVER) {
    return "not in the trace";
  }
  return button(state.device.describeMoment(moment), () => update({ moment }));
}
