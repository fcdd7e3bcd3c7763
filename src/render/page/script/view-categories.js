// Draws the Categories view: a card for each category, with its call sites.
// Moving a row changes every view, and gives the flags that keep it so.

import { ReservedCache } from "./cache.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { formatShare, formatSize, plural } from "./format.js";
import { sumBy, totalOf } from "./live.js";
import { movesBar } from "./moves-bar.js";
import { categoryRowOf, splitCategoryRow, withMove } from "./moves.js";
import { categoryColor } from "./palette.js";
import { refreshView, state, sumByCategory, update } from "./state.js";
import { inferredRemarks, swatch } from "./swatches.js";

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
 * The cards add up to the page's total, so the cache has one too.
 * @returns {Child[]}
 */
export function categoriesView() {
  const { device, live } = state;
  const groups = sumByCategory(live.holdings);
  // An empty category has a card too, so that a site can be dropped on it.
  for (const category of device.header.categories.keys()) {
    if (!groups.some(({ key }) => key === category)) {
      groups.push({ key: category, bytes: 0, blocks: 0, holdings: [] });
    }
  }
  const cards = groups.map(categoryCard);
  if (live.cached > 0) {
    const larger = groups.filter(({ bytes }) => bytes >= live.cached);
    cards.splice(larger.length, 0, cachedCard());
  }
  return [movesBar(), h("div", { class: "cards" }, cards)];
}

/**
 * @param {number} origin Any origin of the row.
 * @param {number} category
 */
function moveRow(origin, category) {
  const { device, moved } = state;
  update({ moved: withMove(device.origins, moved, origin, category) });
}

/**
 * @param {{name: string, color: string, bytes: number}} heading
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
function cardWith({ name, color, bytes }, ...children) {
  const share = formatShare(bytes, state.live.total);
  return h(
    "section",
    { class: "card", "data-category": name, "data-bytes": bytes },
    h(
      "div",
      { class: "bar" },
      h("b", {}, swatch(color), name),
      h("span", { class: "push figure" }, `${formatSize(bytes)} · ${share}`),
    ),
    h("div", { class: "meter", style: `width:${share};background:${color}` }),
    ...children,
  );
}

/**
 * @returns {HTMLElement}
 */
function cachedCard() {
  const { device, moment, live } = state;
  const parts = new ReservedCache(device, moment, live.cached).rows();
  const rows = parts.map(({ label, bytes }) =>
    h(
      "div",
      { class: "cache-part" },
      h("span", { class: "figure" }, formatSize(bytes)),
      h("span", {}, device.origins.labels[label].text),
    ),
  );
  return cardWith(
    { name: "cached", color: "var(--rule)", bytes: live.cached },
    h(
      "div",
      { class: "muted" },
      "PyTorch has reserved this memory and no block holds it, so it has no site to move.",
    ),
    rows,
  );
}

/**
 * @param {Group<number>} group
 * @returns {HTMLElement}
 */
function categoryCard(group) {
  const { key: category, bytes } = group;
  const name = state.device.header.categories[category];
  const card = cardWith(
    { name, color: categoryColor(category), bytes },
    inferredRemarks(group.holdings),
    siteRows(group),
  );
  acceptRows(card, category);
  return card;
}

/**
 * Lists the largest rows, and any that the user has moved.
 * @param {Group<number>} group
 * @returns {Child[]}
 */
function siteRows({ key: category, holdings }) {
  const { device, moved } = state;
  const all = sumBy(holdings, ({ origin }) =>
    categoryRowOf(device.origins, origin),
  );
  const limit = siteLimits.get(category) ?? FIRST_SITES;
  const rows = all
    .filter(({ key }, rank) => rank < limit || moved.has(key))
    .map((row) => siteRow(row, category));
  const rest = all.slice(limit).filter(({ key }) => !moved.has(key));
  if (rest.length > 0) {
    const size = formatSize(totalOf(rest).bytes);
    const more = button(`${plural(rest.length, "more site")}, ${size}`, () => {
      siteLimits.set(category, limit + MORE_SITES);
      refreshView();
    });
    rows.push(h("div", { class: "bar" }, more));
  }
  return rows;
}

/**
 * @param {Group<number>} group
 * @param {number} category
 * @returns {HTMLElement}
 */
function siteRow({ key, bytes, holdings }, category) {
  const { origins, header } = state.device;
  const { site, from } = splitCategoryRow(origins, key);
  const { origin } = holdings[0];
  const name = origins.labels[site].text;
  const select = h(
    "select",
    { "aria-label": `Category of ${name}`, "data-key": `site ${key}` },
    header.categories.map((text, value) =>
      h("option", { value, selected: value === category }, text),
    ),
  );
  select.addEventListener("change", () =>
    moveRow(origin, Number(select.value)),
  );
  // An arrow key takes the row to another card, and the eye must follow it.
  select.addEventListener("keyup", () =>
    select.scrollIntoView({ block: "nearest" }),
  );
  const row = h(
    "div",
    { class: "site", draggable: "true", "data-bytes": bytes },
    h("span", { class: "figure" }, formatSize(bytes)),
    h("span", { title: name }, name),
    h(
      "i",
      { class: "muted" },
      from !== category && `from ${header.categories[from]}`,
    ),
    select,
  );
  row.addEventListener("dragstart", (event) => {
    event.dataTransfer?.setData(DRAG_TYPE, String(origin));
  });
  return row;
}

/**
 * @param {HTMLElement} card
 * @param {number} category
 */
function acceptRows(card, category) {
  card.addEventListener("dragover", (event) => {
    event.preventDefault();
    card.classList.add("over");
  });
  card.addEventListener("dragleave", () => card.classList.remove("over"));
  card.addEventListener("drop", (event) => {
    event.preventDefault();
    card.classList.remove("over");
    const origin = event.dataTransfer?.getData(DRAG_TYPE);
    if (origin) {
      moveRow(Number(origin), category);
    }
  });
}
