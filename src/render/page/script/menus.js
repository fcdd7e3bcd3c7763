// Builds the title, and the menus of files, devices and metrics.

import { menu } from "./controls.js";
import { h } from "./dom.js";
import { formatSize, plural } from "./format.js";
import { pageParts, switchPart } from "./parts.js";
import { state, update } from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Metric } from "./schema.js"
 */

/**
 * @returns {Child[]}
 */
export function partMenus() {
  return [...partTitle(), fileMenu(), deviceMenu(), metricMenu()];
}

/**
 * @returns {Child[]}
 */
function partTitle() {
  const { file, device } = pageParts[state.part];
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
 * @param {string} name
 * @param {boolean} hasOom
 * @returns {string}
 */
function withFailure(name, hasOom) {
  return hasOom ? `${name} (out of memory)` : name;
}

/**
 * @returns {Child}
 */
function fileMenu() {
  const leaders = pageParts.filter(({ leadsFile }) => leadsFile);
  if (leaders.length < 2) {
    return null;
  }
  const failed = new Set(
    pageParts.filter(({ hasOom }) => hasOom).map(({ file }) => file),
  );
  const options = leaders.map(({ file }) => ({
    value: file,
    text: withFailure(file, failed.has(file)),
  }));
  return menu("File", options, pageParts[state.part].file, (chosen) => {
    switchPart(
      pageParts.findIndex(
        ({ file, leadsFile }) => leadsFile && file === chosen,
      ),
    );
  });
}

/**
 * @returns {Child}
 */
function deviceMenu() {
  const options = [];
  for (const [index, { file, device, hasOom }] of pageParts.entries()) {
    if (file === pageParts[state.part].file) {
      options.push({ value: String(index), text: withFailure(device, hasOom) });
    }
  }
  if (options.length < 2) {
    return null;
  }
  return menu("Device", options, String(state.part), (chosen) => {
    switchPart(Number(chosen));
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
  return menu("Metric", options, state.metric, (metric) => {
    update(changeOfMetric(metric));
  });
}

/**
 * From one metric's peak the page goes to the other's. Any other moment stays.
 * @param {Metric} metric
 * @returns {{metric: Metric, moment: number}}
 */
export function changeOfMetric(metric) {
  const { peaks } = state.device.header;
  if (state.moment === peaks[state.metric]?.moment) {
    return { metric, moment: peaks[metric]?.moment ?? 0 };
  }
  return { metric, moment: state.moment };
}
