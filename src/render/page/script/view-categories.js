// Draws the Categories view: a card for each category, with its call sites.
// Moving a site changes every view, and gives the flags that keep it so.

import { button, copyButton } from "./controls.js";
import { h } from "./dom.js";
import { categoryFlags } from "./flags.js";
import { formatShare, formatSize, plural } from "./format.js";
import { sumBy } from "./live.js";
import { categoryColor } from "./palette.js";
import { refreshView, state, sumByCategory, update } from "./state.js";
import { categoryTag, inferredRemarks } from "./swatches.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Group } from "./live.js"
 */

/** With this many sites to a card, several cards fit on a screen. */
const FIRST_SITES = 8;
const MORE_SITES = 40;
const DRAG_TYPE = "application/x-call-site";

/**
 * This is how many sites a category lists, if the user has asked for more.
 * @type {Map<number, number>}
 */
const siteLimits = new Map();

/**
 * @returns {Child[]}
 */
export function categoriesView() {
  const groups = sumByCategory(state.live.holdings);
  // An empty category has a card too, so that a site can be dropped on it.
  for (const category of state.device.header.categories.keys()) {
    if (!groups.some(({ key }) => key === category)) {
      groups.push({ key: category, bytes: 0, blocks: 0, holdings: [] });
    }
  }
  return [
    h("div", { class: "bar" }, movesBar()),
    h("div", { class: "cards" }, groups.map(categoryCard)),
  ];
}

/**
 * @returns {Child[]}
 */
function movesBar() {
  const { device, moved } = state;
  if (moved.size === 0) {
    return [
      h(
        "span",
        { class: "muted" },
        "Drag a call site to another category, or pick one from its menu.",
      ),
    ];
  }
  const moves = [...moved].map(([site, category]) => ({
    site: device.origins.labels[site].text,
    category: device.header.categories[category],
  }));
  const flags = categoryFlags(moves);
  return [
    copyButton("Copy flags", () => flags),
    button("Undo all", () => update({ moved: new Map() })),
    h("code", { id: "flags" }, flags),
  ];
}

/**
 * @param {number} site
 * @param {number} category
 */
function moveSite(site, category) {
  const moved = new Map(state.moved);
  moved.set(site, category);
  update({ moved });
}

/**
 * @param {Group<number>} group
 * @returns {HTMLElement}
 */
function categoryCard(group) {
  const { key: category, bytes } = group;
  const name = state.device.header.categories[category];
  const share = formatShare(bytes, state.live.total);
  const card = h(
    "section",
    { class: "card", "data-category": name, "data-bytes": bytes },
    h(
      "div",
      { class: "bar" },
      h("b", {}, categoryTag(category)),
      h("span", { class: "push figure" }, `${formatSize(bytes)} · ${share}`),
    ),
    h("div", {
      class: "meter",
      style: `width:${share};background:${categoryColor(category)}`,
    }),
    inferredRemarks(group.holdings),
    siteRows(group),
  );
  acceptSites(card, category);
  return card;
}

/**
 * Lists the largest sites, and any that the user has moved.
 * @param {Group<number>} group
 * @returns {Child[]}
 */
function siteRows({ key: category, holdings }) {
  const { device, moved } = state;
  const sites = sumBy(holdings, ({ origin }) => device.origins.siteOf(origin));
  const limit = siteLimits.get(category) ?? FIRST_SITES;
  const shown = sites.filter(({ key }, rank) => rank < limit || moved.has(key));
  const rows = shown.map((site) => siteRow(site, category));
  if (shown.length < sites.length) {
    const more = button(
      plural(sites.length - shown.length, "more site"),
      () => {
        siteLimits.set(category, limit + MORE_SITES);
        refreshView();
      },
    );
    rows.push(h("div", { class: "bar" }, more));
  }
  return rows;
}

/**
 * @param {Group<number>} group
 * @param {number} category
 * @returns {HTMLElement}
 */
function siteRow({ key: site, bytes }, category) {
  const { origins, header } = state.device;
  const name = origins.labels[site].text;
  const select = h(
    "select",
    { "aria-label": `Category of ${name}`, "data-key": `site ${site}` },
    header.categories.map((text, value) =>
      h("option", { value, selected: value === category }, text),
    ),
  );
  select.addEventListener("change", () => moveSite(site, Number(select.value)));
  const row = h(
    "div",
    { class: "site", draggable: "true" },
    h("span", { class: "figure" }, formatSize(bytes)),
    h("span", { title: name }, name),
    select,
  );
  row.addEventListener("dragstart", (event) => {
    event.dataTransfer?.setData(DRAG_TYPE, String(site));
  });
  return row;
}

/**
 * @param {HTMLElement} card
 * @param {number} category
 */
function acceptSites(card, category) {
  card.addEventListener("dragover", (event) => {
    event.preventDefault();
    card.classList.add("over");
  });
  card.addEventListener("dragleave", () => card.classList.remove("over"));
  card.addEventListener("drop", (event) => {
    event.preventDefault();
    const site = event.dataTransfer?.getData(DRAG_TYPE);
    if (site) {
      moveSite(Number(site), category);
    }
  });
}
