// A bar per category with its call sites. Moving a site changes every view, and gives the flags that keep it so.

import { categoryTag } from "./detail.js";
import { button, copyButton, h } from "./dom.js";
import { formatShare, formatSize, plural } from "./format.js";
import { categoryColor } from "./palette.js";
import { state, sumBy, update } from "./state.js";

const SITES_LISTED = 8;
const DRAG_TYPE = "application/x-call-site";
/** Categories whose sites the user asked to see more of. */
const lengthened = /** @type {Map<number, number>} */ (new Map());

/** @param {number} site @param {number} category */
function moveSite(site, category) {
  update({ moved: new Map(state.moved).set(site, category) });
}

/** For a POSIX shell. */
function categoryFlags() {
  const { labels, categories } = state.device.header;
  const flags = [...state.moved].map(([site, category]) => {
    const rule = `${categories[category]}=site:^${labels[site][0].replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
    return `--category '${rule.replaceAll("'", "'\\''")}'`;
  });
  return flags.join(" ");
}

/** @param {number} site @param {number} bytes @param {number} category */
function siteRow(site, bytes, category) {
  const { labels, categories } = state.device.header;
  const [name] = labels[site];
  const options = categories.map((text, value) => h("option", { value, selected: value === category }, text));
  const select = h("select", { "aria-label": `Category of ${name}`, "data-key": `site ${site}`, onchange: () => moveSite(site, Number(select.value)) }, options);
  /** @param {DragEvent} event */
  const ondragstart = (event) => event.dataTransfer?.setData(DRAG_TYPE, String(site));
  return h("div", { class: "site", draggable: "true", ondragstart }, h("span", { class: "figure" }, formatSize(bytes)), h("span", { title: name }, name), select);
}

/** @param {number} category @param {number} bytes @param {number[]} origins */
function categoryCard(category, bytes, origins) {
  const { device, live, moved } = state;
  const sites = sumBy((origin) => device.siteOf(origin), origins);
  const limit = lengthened.get(category) ?? SITES_LISTED;
  const shown = sites.filter(({ key }, place) => place < limit || moved.has(key));
  const lengthen = () => {
    lengthened.set(category, limit + 40);
    update({});
  };
  const card = h(
    "section",
    { class: "card", "data-category": device.header.categories[category], "data-bytes": bytes },
    h("div", { class: "bar" }, h("b", {}, categoryTag(category)), h("span", { class: "push figure" }, `${formatSize(bytes)} · ${formatShare(bytes, live.total)}`)),
    h("div", { class: "meter", style: `width:${formatShare(bytes, live.total)};background:${categoryColor(category)}` }),
    shown.map((site) => siteRow(site.key, site.bytes, category)),
    sites.length > shown.length && h("div", { class: "bar" }, button(plural(sites.length - shown.length, "more site"), lengthen)),
  );
  card.addEventListener("dragover", (event) => {
    event.preventDefault();
    card.classList.add("over");
  });
  card.addEventListener("dragleave", () => card.classList.remove("over"));
  card.addEventListener("drop", (event) => {
    event.preventDefault();
    const site = event.dataTransfer?.getData(DRAG_TYPE);
    if (site) moveSite(Number(site), category);
  });
  return card;
}

export function categoriesView() {
  const held = sumBy((origin) => state.category[origin]);
  const empty = [...state.device.header.categories.keys()].filter((category) => !held.some(({ key }) => key === category));
  const cards = [...held.map(({ key, bytes, origins }) => categoryCard(key, bytes, origins)), ...empty.map((category) => categoryCard(category, 0, []))];
  const flags = [copyButton("Copy flags", categoryFlags), button("Undo all", () => update({ moved: new Map() })), h("code", { id: "flags" }, categoryFlags())];
  const hint = h("span", { class: "muted" }, "Drag a call site to another category, or pick one from its menu.");
  return [h("div", { class: "bar" }, state.moved.size > 0 ? flags : hint), h("div", { class: "cards" }, cards)];
}
