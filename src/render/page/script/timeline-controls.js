// Builds the menus and buttons above the timeline.

import { button, menu } from "./controls.js";
import { h } from "./dom.js";
import { centredRange, zoomedRange } from "./range.js";
import { state, update } from "./state.js";

/**
 * @import { StackMode } from "./bands.js"
 * @import { Child } from "./dom.js"
 */

/**
 * @typedef {object} TimelineOptions
 * @property {StackMode} mode
 * @property {boolean} byTime
 * @property {number} detail How many allocations or segments get their own band.
 */

/**
 * @type {{value: StackMode, text: string}[]}
 */
const STACK_MODES = [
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
 * @param {TimelineOptions} options
 * @param {(change: Partial<TimelineOptions>) => void} onChange
 * @returns {Child[]}
 */
export function timelineControls({ mode, byTime, detail }, onChange) {
  const { device, range } = state;
  const modes = STACK_MODES.filter(
    ({ value }) => value !== "segment" || device.header.hasSegments,
  );
  const axisKind = byTime ? "time" : "event";
  const hasDetail = mode === "allocation" || mode === "segment";
  const isWhole = range.first === 0 && range.last === device.end;
  return [
    menu("Stack by", modes, mode, (chosen) => onChange({ mode: chosen })),
    device.time &&
      menu("Axis", AXIS_KINDS, axisKind, (chosen) =>
        onChange({ byTime: chosen === "time" }),
      ),
    hasDetail && detailSlider(detail, (chosen) => onChange({ detail: chosen })),
    h("span", { class: "muted push" }, "Click or ← → to move, drag to zoom"),
    button("Zoom in", () => zoomTimeline(1 / BUTTON_ZOOM, state.moment)),
    button("Zoom out", () => zoomTimeline(BUTTON_ZOOM, state.moment), {
      disabled: isWhole,
    }),
    button("Whole trace", showWholeTrace, { disabled: isWhole }),
  ];
}

/**
 * @param {number} detail
 * @param {(detail: number) => void} onChange
 * @returns {HTMLElement}
 */
function detailSlider(detail, onChange) {
  const slider = h("input", {
    type: "range",
    ...DETAIL_SLIDER,
    "data-key": "detail",
    value: Math.log10(detail),
  });
  slider.addEventListener("change", () => {
    onChange(Math.round(10 ** slider.valueAsNumber));
  });
  return h("label", {}, "Detail", slider, `largest ${detail}`);
}
