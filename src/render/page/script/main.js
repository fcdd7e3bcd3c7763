// Puts the page together, opens a file's device, and redraws the current view on every change.

import { unpack } from "./decode.js";
import { Device } from "./device.js";
import { fill, h } from "./dom.js";
import { readFragment, writeFragment } from "./fragment.js";
import { createHeader } from "./header.js";
import { onUpdate, state, update } from "./state.js";
import { Timeline } from "./timeline.js";
import { allocationsView } from "./view-allocations.js";
import { categoriesView } from "./view-categories.js";
import { flameView } from "./view-flame.js";
import { modulesView } from "./view-modules.js";
import { segmentsView } from "./view-segments.js";
import { settingsView, summaryView } from "./view-summary.js";
import { treeControls, treeView } from "./view-tree.js";

/** @type {Map<string, {title: string, draw: (width: number) => Node[], controls?: () => import("./dom.js").Child[]}>} */
const VIEWS = new Map([
  ["tree", { title: "Tree", draw: treeView, controls: treeControls }],
  ["flame", { title: "Flamegraph", draw: flameView, controls: treeControls }],
  ["allocations", { title: "Allocations", draw: allocationsView, controls: () => [] }],
  ["segments", { title: "Segments", draw: segmentsView }],
  ["categories", { title: "Categories", draw: categoriesView }],
  ["modules", { title: "Modules", draw: modulesView }],
  ["summary", { title: "Summary", draw: summaryView }],
  ["settings", { title: "Settings", draw: settingsView }],
]);

const packedParts = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("script[data-file]"))];

/** @param {number} part @param {Partial<ReturnType<typeof readFragment>>} [wanted] */
async function openPart(part, wanted = {}) {
  const unpacked = part === state.part ? null : await unpack(packedParts[part].textContent ?? "");
  const device = unpacked ? new Device(unpacked.header, unpacked.columns) : state.device;
  const { header } = device;
  const other = device.metrics.find(({ metric }) => metric === wanted.metric && metric !== header.metric);
  const metric = other?.metric ?? header.metric;
  const moment = wanted.moment ?? other?.moment ?? header.moment;
  const view = wanted.view && VIEWS.has(wanted.view) ? wanted.view : state.view;
  if (!unpacked) return update({ metric, moment, view });
  const by = ["category", "module"].includes(header.by) ? header.by : "stack";
  update({
    part, device, metric, moment, view, by, inverted: header.by === "site",
    root: [], node: null, allocation: null, range: [0, device.end], moved: new Map(),
  });
}

function followFragment() {
  const wanted = readFragment();
  const opening = packedParts.findIndex((part) => part.dataset.opens === "true");
  return openPart(wanted.part !== undefined && wanted.part < packedParts.length ? wanted.part : Math.max(0, opening), wanted);
}

const searchBox = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: () => update({ search: searchBox.value }) });
const viewControls = h("div", { class: "bar" });
const toolbar = h("div", { class: "bar" }, searchBox, viewControls);
const tabs = h("div", { role: "tablist" });
const panel = h("div", { role: "tabpanel", id: "view" });

function drawView() {
  const view = VIEWS.get(state.view);
  fill(tabs, [...VIEWS].map(([name, { title }]) => {
    return h("button", { role: "tab", "aria-selected": String(name === state.view), "data-key": name, onclick: () => update({ view: name }) }, title);
  }));
  toolbar.hidden = !view?.controls;
  if (searchBox.value !== state.search) searchBox.value = state.search;
  fill(viewControls, view?.controls?.());
  const scrolled = panel.querySelector(".scroll")?.scrollTop ?? 0;
  fill(panel, view?.draw(panel.clientWidth));
  if (scrolled) panel.querySelector(".scroll")?.scrollTo(0, scrolled);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || (event.target instanceof Element && event.target.matches("input, select"))) return;
  const stride = event.shiftKey ? Math.ceil((state.range[1] - state.range[0]) / 100) : 1;
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowLeft: () => update({ moment: state.moment - stride }),
    ArrowRight: () => update({ moment: state.moment + stride }),
    p: () => update({ moment: state.device.header.peaks[state.metric]?.moment ?? 0 }),
    "+": () => timeline.zoom(0.5, state.moment),
    "-": () => timeline.zoom(2, state.moment),
    "/": () => searchBox.focus(),
    Escape: () => update({ root: [], node: null, allocation: null }),
  };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}

const partNames = packedParts.map(({ dataset }) => ({ file: dataset.file ?? "", device: dataset.device ?? "" }));
const pageHeader = createHeader(partNames, openPart);
const timeline = new Timeline();
document.getElementById("app")?.append(pageHeader, timeline.element, tabs, toolbar, panel);
onUpdate((changed) => {
  if (changed.size !== 1 || !changed.has("range")) drawView();
  writeFragment();
});
await followFragment();

const redraw = () => update({ range: state.range, view: state.view });
addEventListener("keydown", onKey);
addEventListener("hashchange", followFragment);
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
