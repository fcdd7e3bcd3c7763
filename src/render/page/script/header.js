// Above the timeline: the menus, the verdict, and the total at the moment with the ways to move it.

import { button, fill, h, menu } from "./dom.js";
import { formatCount, formatSize, plural } from "./format.js";
import { onUpdate, state, update } from "./state.js";

/** @typedef {import("./device.js").Metric} Metric */
/** @typedef {{file: string, device: string}} PartName */

/** @param {PartName[]} parts @param {(part: number) => void} openPart */
export function createHeader(parts, openPart) {
  const [menus, alerts, readout] = [h("div", { class: "bar" }), h("div", { id: "alerts" }), h("div", { class: "bar" })];
  onUpdate((changed) => {
    if (changed.has("metric")) fill(menus, partMenus(parts, openPart));
    if (changed.has("device")) fill(alerts, state.device.header.alerts.map((lines) => h("div", { class: "alert" }, lines.map((line) => h("p", {}, line)))));
    if (changed.has("metric") || changed.has("moment")) fill(readout, momentReadout(), state.device.end > 0 && momentControls());
  });
  return h("header", {}, menus, alerts, readout);
}

/** @param {PartName[]} parts @param {(part: number) => void} openPart */
function partMenus(parts, openPart) {
  const { file, device } = parts[state.part];
  const { peaks, events, isPeakKnown } = state.device.header;
  const files = [...new Set(parts.map((part) => part.file))];
  /** @type {[string, string][]} */
  const devices = parts.flatMap((part, index) => (part.file === file ? [[String(index), part.device]] : []));
  /** @type {[string, string][]} */
  const metrics = state.device.metrics.map(({ metric, bytes }) => [metric, `${metric} (${isPeakKnown ? "peak " : ""}${formatSize(bytes)})`]);
  /** @param {Metric} metric */
  const chooseMetric = (metric) => update({ metric, moment: state.moment === peaks[state.metric]?.moment ? (peaks[metric]?.moment ?? 0) : state.moment });
  return [
    h("h1", {}, file),
    h("span", { class: "muted" }, `device ${device} · ${isPeakKnown ? plural(events, "event") : "no history"}`),
    h("span", { class: "push" }),
    files.length > 1 && menu("File", files.map((name) => [name, name]), file, (name) => openPart(parts.findIndex((part) => part.file === name))),
    devices.length > 1 && menu("Device", devices, String(state.part), (index) => openPart(Number(index))),
    menu("Metric", metrics, state.metric, (metric) => chooseMetric(/** @type {Metric} */ (metric))),
  ];
}

function momentReadout() {
  const { device, live, metric, moment } = state;
  const { peaks, isPeakKnown } = device.header;
  const isPeak = device.end > 0 ? peaks[metric]?.moment === moment : peaks[metric]?.bytes === live.total;
  const kind = !isPeakKnown ? " (not a peak)" : device.oomMoments.includes(moment) ? ", out of memory" : isPeak ? ", the peak" : "";
  const open = device.annotationsAt(moment).join(" › ");
  return [
    h("span", { id: "total", "data-bytes": live.total }, formatSize(live.total)),
    h("span", { "aria-live": "polite" }, `${metric} at ${device.describeMoment(moment)}${kind}`),
    h("span", { class: "muted" }, `${formatCount(live.total)} bytes in ${plural(live.allocations.length, "block")}${open && ` · ${open}`}`),
  ];
}

function momentControls() {
  const { device, metric, moment } = state;
  /** @param {string} label @param {number | undefined} target */
  const jump = (label, target) => target !== undefined && button(label, () => update({ moment: target }));
  const input = h("input", { id: "event", type: "number", min: 0, max: device.end - 1, value: moment ? moment - 1 : "", "data-key": "event" });
  // Deferred, since the update replaces this element and it may be losing the focus.
  input.addEventListener("change", () => input.value && queueMicrotask(() => update({ moment: Math.floor(input.valueAsNumber) + 1 })));
  const nextOom = device.oomMoments.find((oom) => oom > moment) ?? device.oomMoments.at(0);
  return [
    h("label", { class: "push" }, "Event", input),
    jump("Start", 0),
    jump("Peak", device.header.peaks[metric]?.moment),
    jump("Out of memory", nextOom),
    jump("End", device.end),
  ];
}
