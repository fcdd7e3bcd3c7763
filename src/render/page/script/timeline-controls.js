// Builds the menus and buttons above the timeline.

import { button, menu } from "./controls.js";
import { h } from "./dom.js";
import { formatCount } from "./format.js";
import { centredRange, isShortest, zoomedRange } from "./range.js";
import { state, update } from "./state.js";

/**
 * @import { StackMode } from "./bands.js"
 * @import { Child } from "./dom.js"
 */

/**
 * @type {{value: StackMode, text: string}[]}
 */
export const STACK_MODES = [
  { value: "category", text: "category" },
  { value: "site", text: "call site" },
  { value: "allocation", text: "allocation" },
  { value: "segment", text: "segment" },
];
const AXIS_KINDS = [
  { value: "event", text: "event" },
  { value: "time", text: "time" },
];
/** The slider is in powers of ten, from 10 bands to 10,000. */
const DETAIL_SLIDER = { min: 1, max: 4, step: 0.25 };
export const MOST_DETAIL = 10 ** DETAIL_SLIDER.max;
/** A button zooms far, so that ten clicks get through a million events. */
const BUTTON_ZOOM = 4;

/**
 * @param {number} factor It scales the length of the range.
 * @param {number} moment It keeps its place on the screen.
 */
export function zoomTimeline(factor, moment) {
  update({ range: zoomedRange(state.range, factor, moment, state.device.end) });
}

/**
 * @param {number} moment
 */
export function centreTimeline(moment) {
  update({ range: centredRange(state.range, moment, state.device.end) });
}

export function showWholeTrace() {
  update({ range: { first: 0, last: state.device.end } });
}

/**
 * @returns {StackMode} The chosen mode, if the open device has it.
 */
export function stackMode() {
  const { stackBy, device } = state;
  return stackBy === "segment" && !device.header.hasSegments
    ? "category"
    : stackBy;
}

/**
 * @returns {Child[]}
 */
export function timelineMenus() {
  const { device, byTime } = state;
  const modes = STACK_MODES.filter(
    ({ value }) => value !== "segment" || device.header.hasSegments,
  );
  return [
    menu("Stack by", modes, stackMode(), (stackBy) => update({ stackBy })),
    device.time &&
      menu("Axis", AXIS_KINDS, byTime ? "time" : "event", (chosen) =>
        update({ byTime: chosen === "time" }),
      ),
    detailSlider(),
  ];
}

/**
 * @returns {Child[]}
 */
export function zoomButtons() {
  const { device, range } = state;
  const isWhole = range.first === 0 && range.last === device.end;
  return [
    button("Zoom in", () => zoomTimeline(1 / BUTTON_ZOOM, state.moment), {
      disabled: isShortest(range),
    }),
    button("Zoom out", () => zoomTimeline(BUTTON_ZOOM, state.moment), {
      disabled: isWhole,
    }),
    button("Whole trace", showWholeTrace, { disabled: isWhole }),
  ];
}

/**
 * It keeps its room in the modes that have no use for it, so that a change of
 * mode never wraps the bar and moves the plot.
 * @returns {HTMLElement}
 */
function detailSlider() {
  const { detail } = state;
  const slider = h("input", {
    type: "range",
    ...DETAIL_SLIDER,
    "data-key": "detail",
    value: Math.log10(detail),
  });
  slider.addEventListener("change", () => {
    update({ detail: Math.round(10 ** slider.valueAsNumber) });
  });
  const isUsed = ["allocation", "segment"].includes(stackMode());
  const title = `The largest ${formatCount(detail)} in the range have their own band, and so has any other of at least 1/${formatCount(detail)} of the highest total.`;
  return h("label", { class: !isUsed && "unused", title }, "Detail", slider);
}
