// The Summary and Settings views.

import { categoryTag } from "./detail.js";
import { choice, factList, h, table } from "./dom.js";
import { formatCount, formatShare, formatSize } from "./format.js";
import { categoryColor } from "./palette.js";
import { categoryBytes, state, update } from "./state.js";

/** @param {{key: number, bytes: number}[]} parts By category. @param {number} whole @param {string} [extraClass] */
export function categoryBar(parts, whole, extraClass = "") {
  const pieces = parts.map(({ key, bytes }) => h("div", { style: `width:${(100 * bytes) / whole}%;background:${categoryColor(key)}` }));
  return h("div", { class: `stacked ${extraClass}` }, pieces);
}

export function summaryView() {
  const { device, live } = state;
  const { facts, notes, ooms, tables, events, hasSegments, isPeakKnown } = device.header;
  const parts = categoryBytes().map((bytes, key) => ({ key, bytes })).filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
  const split = parts.map(({ key, bytes }) => ({ cells: [formatSize(bytes), formatShare(bytes, live.total), categoryTag(key)] }));
  const cached = live.cached > 0 ? [{ cells: [formatSize(live.cached), formatShare(live.cached, live.total), "cached"] }] : [];
  const peakRows = device.metrics.map(({ metric, bytes, moment }) => ({
    cells: [formatSize(bytes), formatCount(bytes), device.end > 0 ? `${metric} at ${device.describeMoment(moment)}` : metric],
    attributes: choice(metric, false, () => update({ metric, moment })),
  }));
  const oomRows = ooms.slice(-50).map((oom) => ({
    cells: [formatCount(oom.event), formatSize(oom.size), h("div", { class: "prose" }, oom.verdict, h("div", { class: "muted" }, oom.stack.join(" › ")))],
    attributes: choice(`oom ${oom.event}`, state.moment === oom.event + 1, () => update({ moment: oom.event + 1 })),
  }));
  const left = [
    h("h2", {}, isPeakKnown ? "Peaks" : "At the dump"),
    table(["size", "bytes", "counter"], 2, peakRows),
    h("h2", {}, "Where the report opens"),
    factList(facts.map(({ label, figure, detail }) => [label, [h("b", {}, figure), ` ${detail}`]])),
    notes.length > 0 && [h("h2", {}, "What the file cannot tell"), h("ul", { class: "notes" }, notes.map((note) => h("li", {}, note)))],
  ];
  const right = [
    h("h2", {}, "Categories at this moment"),
    categoryBar(parts, live.total, "split"),
    table(["size", "share", "category"], 2, [...split, ...cached]),
    h("h2", {}, "Counts"),
    factList([
      ["Events", formatCount(events)],
      ["Tensors", `${formatCount(device.born.length)} in all, ${formatCount(live.allocations.length)} live now, ${formatCount(device.tensors.size)} in the index`],
      ["Segments", hasSegments && `${formatCount(device.segments.born.length)} in all, ${formatCount(device.segmentsAt(state.moment).length)} now`],
    ]),
  ];
  return [
    h("div", { class: "halves" }, h("div", {}, ...left), h("div", {}, right)),
    ...(ooms.length > 0 ? [h("h2", {}, ooms.length > 50 ? "Out of memory: the last 50" : "Out of memory"), table(["event", "request", "verdict"], 2, oomRows)] : []),
    ...tables.flatMap(({ caption, headings, figures, rows, footer }) => [
      h("h2", {}, caption),
      table(headings, figures, rows.map((cells) => ({ cells }))),
      h("p", { class: "muted" }, footer),
    ]),
  ];
}

export function settingsView() {
  const { settings } = state.device.header;
  if (settings.length === 0) return [h("p", { class: "muted" }, "This file stores no allocator settings.")];
  return [h("h2", {}, "Allocator settings at the dump"), factList(settings.map(([name, value]) => [name, value || h("span", { class: "muted" }, "not set")]))];
}
