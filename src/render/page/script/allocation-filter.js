// Narrows the live allocations to one top offender, a search, or both.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { formatShape, formatShare, formatSize, plural } from "./format.js";
import { currentSearch, state, update } from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Search } from "./state.js"
 */

/**
 * An offender is known by its label, never by its text: `model.py:39` is a
 * part of `model.py:399`, and also a caller of many other sites.
 * @returns {Uint32Array}
 */
export function filteredAllocations() {
  const { device, live, offender } = state;
  let { allocations } = live;
  if (offender !== null) {
    allocations = allocations.filter(
      (allocation) =>
        device.origins.offender[device.origin[allocation]] === offender,
    );
  }
  const search = currentSearch();
  return search ? matchingAllocations(allocations, search) : allocations;
}

/**
 * A search finds paths, sites, categories, tensors and addresses.
 * @param {Uint32Array} allocations
 * @param {Search} search
 * @returns {Uint32Array}
 */
function matchingAllocations(allocations, search) {
  const { device, live } = state;
  /** @type {(text: string) => boolean} */
  const isHit = (text) => text.toLowerCase().includes(search.text);
  const matchingOrigins = new Set();
  for (const { origin } of live.holdings) {
    if (
      search.matches(origin) ||
      isHit(device.header.categories[state.category[origin]])
    ) {
      matchingOrigins.add(origin);
    }
  }
  return allocations.filter(
    (allocation) =>
      matchingOrigins.has(device.origin[allocation]) ||
      blockMatches(allocation, search.text),
  );
}

/**
 * @param {number} allocation
 * @param {string} text It is in lower case.
 * @returns {boolean}
 */
function blockMatches(allocation, text) {
  const { device } = state;
  if (text.startsWith("0x")) {
    return device.hex(device.addressOf(allocation)).startsWith(text);
  }
  const tensor = device.tensors.get(allocation);
  if (!tensor) {
    return false;
  }
  const description = `${tensor.name ?? ""} ${formatShape(tensor.shape)} ${tensor.dtype}`;
  return description.toLowerCase().includes(text);
}

/**
 * Gives the list's title with its total, and below it each filter that is on.
 * @param {Uint32Array} allocations Those that the filters leave.
 * @returns {HTMLElement}
 */
export function filterHeading(allocations) {
  const { device, live, metric, offender } = state;
  const sizes = device.sizesOf(metric);
  let bytes = 0;
  for (let index = 0; index < allocations.length; index++) {
    bytes += sizes[device.sizeClass[allocations[index]]];
  }
  const isFiltered = offender !== null || currentSearch() !== null;
  let title = plural(allocations.length, "live allocation");
  if (isFiltered) {
    title += allocations.length === 1 ? " that matches" : " that match";
  }
  title += ` · ${formatSize(bytes)}`;
  if (isFiltered || live.cached > 0) {
    title += `, ${formatShare(bytes, live.total)} of ${formatSize(live.total)} ${metric}`;
  }
  return h(
    "div",
    { id: "allocations-heading" },
    h("h2", { "data-bytes": bytes }, title),
    isFiltered && filterBar(),
  );
}

/**
 * @returns {HTMLElement}
 */
function filterBar() {
  const { device, offender, search } = state;
  /** @type {Child[]} */
  const filters = [];
  if (offender !== null) {
    const { text } = device.origins.labels[offender];
    filters.push(h("span", { class: "filter" }, `Only the blocks of ${text}`));
  }
  if (currentSearch()) {
    filters.push(h("span", { class: "filter" }, `Search: ${search}`));
  }
  return h(
    "div",
    { class: "bar", id: "filter" },
    filters,
    button("Clear filter", () => update({ offender: null, search: "" })),
  );
}
