// Shows what is above the timeline: the menus, the alerts, and the total at
// the moment with the ways to move it.

import { button, menu } from "./controls.js";
import { fill, h } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { onUpdate, state, update } from "./state.js";
import { table } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Metric, Span, WordedTable } from "./schema.js"
 */

/**
 * @typedef {object} PartName
 * @property {string} file
 * @property {string} device
 */

/**
 * @param {PartName[]} parts
 * @param {(part: number) => void} onChoice
 * @returns {HTMLElement}
 */
export function createHeader(parts, onChoice) {
  const menus = h("div", { class: "bar" });
  const alerts = h("div", { id: "alerts" });
  const findings = h("div", { id: "findings" });
  const readout = h("div", { class: "bar" });
  onUpdate((changed) => {
    if (changed.has("metric")) {
      fill(
        menus,
        partTitle(parts[state.part]),
        fileMenu(parts, onChoice),
        deviceMenu(parts, onChoice),
        metricMenu(),
      );
    }
    if (changed.has("device")) {
      fill(alerts, state.device.header.alerts.map(alertBox));
      fill(findings, findingsBox(state.device.header.findings));
    }
    if (changed.has("metric") || changed.has("moment")) {
      fill(readout, momentReadout(), state.device.end > 0 && momentControls());
    }
  });
  return h("header", {}, menus, alerts, findings, readout);
}

/**
 * @param {PartName} part
 * @returns {Child[]}
 */
function partTitle({ file, device }) {
  const { events, isPeakKnown, predictedFor } = state.device.header;
  const length = isPeakKnown ? plural(events, "event") : "no history";
  return [
    h(
      "h1",
      {},
      predictedFor ? `${file} · predicted for ${predictedFor}` : file,
    ),
    h("span", { class: "muted" }, `device ${device} · ${length}`),
    h("span", { class: "push" }),
  ];
}

/**
 * @param {PartName[]} parts
 * @param {(part: number) => void} onChoice
 * @returns {Child}
 */
function fileMenu(parts, onChoice) {
  const files = new Set(parts.map(({ file }) => file));
  if (files.size < 2) {
    return null;
  }
  const options = [...files].map((file) => ({ value: file, text: file }));
  return menu("File", options, parts[state.part].file, (chosen) => {
    onChoice(parts.findIndex(({ file }) => file === chosen));
  });
}

/**
 * @param {PartName[]} parts
 * @param {(part: number) => void} onChoice
 * @returns {Child}
 */
function deviceMenu(parts, onChoice) {
  const options = [];
  for (const [index, { file, device }] of parts.entries()) {
    if (file === parts[state.part].file) {
      options.push({ value: String(index), text: device });
    }
  }
  if (options.length < 2) {
    return null;
  }
  return menu("Device", options, String(state.part), (chosen) => {
    onChoice(Number(chosen));
  });
}

/**
 * @returns {HTMLElement}
 */
function metricMenu() {
  const { metrics, header } = state.device;
  const prefix = header.isPeakKnown ? "peak " : "";
  const options = metrics.map(({ metric, bytes }) => ({
    value: metric,
    text: `${metric} (${prefix}${formatSize(bytes)})`,
  }));
  return menu("Metric", options, state.metric, chooseMetric);
}

/**
 * From one metric's peak the page goes to the other's. Any other moment stays.
 * @param {Metric} metric
 */
function chooseMetric(metric) {
  const { peaks } = state.device.header;
  let { moment } = state;
  if (moment === peaks[state.metric]?.moment) {
    moment = peaks[metric]?.moment ?? 0;
  }
  update({ metric, moment });
}

/**
 * @param {Span[]} spans
 * @returns {HTMLElement}
 */
function spannedParagraph(spans) {
  const parts = spans.map(({ text, isCode }) =>
    isCode ? h("code", {}, text) : text,
  );
  return h("p", {}, parts);
}

/**
 * @param {Span[][]} lines
 * @returns {HTMLElement}
 */
function alertBox(lines) {
  return h("div", { class: "alert" }, lines.map(spannedParagraph));
}

/**
 * @param {WordedTable | null} findings
 * @returns {Child}
 */
function findingsBox(findings) {
  if (!findings) {
    return null;
  }
  const { caption, headings, figures } = findings;
  const footer = state.device.header.findingsFooter;
  const rows = findings.rows.map(([saves, peak, change]) => ({
    cells: [saves, peak, h("div", { class: "prose" }, change)],
  }));
  return h(
    "details",
    { open: "" },
    h("summary", {}, caption),
    table({ headings, figures, rows }),
    footer.length > 0 && spannedParagraph(footer),
  );
}

/**
 * @returns {Child[]}
 */
function momentReadout() {
  const { device, live, metric, moment } = state;
  const where = `${metric} at ${device.describeMoment(moment)}${momentRemark()}`;
  let counts = `${formatCount(live.total)} bytes in ${plural(live.allocations.length, "block")}`;
  const annotations = device.annotationsAt(moment).join(" › ");
  if (annotations) {
    counts += ` · ${annotations}`;
  }
  return [
    h(
      "span",
      { id: "total", "data-bytes": live.total },
      formatSize(live.total),
    ),
    h("span", { "aria-live": "polite" }, where),
    h("span", { class: "muted" }, counts),
  ];
}

/**
 * @returns {string} What is special about the moment, if anything.
 */
function momentRemark() {
  const { device, live, metric, moment } = state;
  if (!device.header.isPeakKnown) {
    return " (not a peak)";
  }
  if (device.oomMoments.includes(moment)) {
    return ", out of memory";
  }
  // A saved state has one moment, which may or may not have been the peak.
  const peak = device.header.peaks[metric];
  const isPeak =
    device.end > 0 ? peak?.moment === moment : peak?.bytes === live.total;
  return isPeak ? ", the peak" : "";
}

/**
 * @returns {Child[]}
 */
function momentControls() {
  const { device, metric, moment } = state;
  const { oomMoments } = device;
  const nextOom = oomMoments.find((oom) => oom > moment) ?? oomMoments.at(0);
  return [
    h("label", { class: "push" }, "Event", eventInput()),
    jumpButton("Start", 0),
    jumpButton("Peak", device.header.peaks[metric]?.moment),
    jumpButton("Out of memory", nextOom),
    jumpButton("End", device.end),
  ];
}

/**
 * @returns {HTMLElement}
 */
function eventInput() {
  const input = h("input", {
    id: "event",
    type: "number",
    min: 0,
    max: state.device.end - 1,
    value: state.moment > 0 ? state.moment - 1 : "",
    "data-key": "event",
  });
  input.addEventListener("change", () => {
    if (input.value) {
      const moment = Math.floor(input.valueAsNumber) + 1;
      // The update replaces this element, which may still be losing the focus.
      queueMicrotask(() => update({ moment }));
    }
  });
  return input;
}

/**
 * @param {string} label
 * @param {number | undefined} moment
 * @returns {Child}
 */
function jumpButton(label, moment) {
  if (moment === undefined) {
    return null;
  }
  return button(label, () => update({ moment }));
}
