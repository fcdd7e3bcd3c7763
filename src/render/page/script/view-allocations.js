// Draws the Allocations view: the live allocations beside the top offenders.

import { allocationColumns } from "./allocation-columns.js";
import { button, choice } from "./controls.js";
import { allocationDetail } from "./detail-allocation.js";
import { h } from "./dom.js";
import {
  formatCount,
  formatShape,
  formatShare,
  formatSize,
  plural,
} from "./format.js";
import { rankOffenders } from "./offenders.js";
import { firstInOrder } from "./order.js";
import { currentSearch, refreshView, state, update } from "./state.js";
import { table } from "./tables.js";

/**
 * @import { AllocationColumn } from "./allocation-columns.js"
 * @import { Child } from "./dom.js"
 * @import { TableRow } from "./tables.js"
 */

/** This many rows are few enough to build again at every move. */
const FIRST_ALLOCATIONS = 100;
const MORE_ALLOCATIONS = 400;
/** The Markdown report lists as many. */
const TOP_OFFENDERS = 10;

const listing = { column: "size", descending: true, count: FIRST_ALLOCATIONS };

/**
 * @returns {Child[]}
 */
export function allocationsView() {
  const { allocation } = state;
  const side =
    allocation === null ? offendersSection() : allocationDetail(allocation);
  return [
    h("div", { class: "columns" }, allocationsSection(), h("div", {}, side)),
  ];
}

/**
 * @returns {HTMLElement}
 */
function allocationsSection() {
  const allocations = matchingAllocations();
  const allColumns = allocationColumns();
  const sortedBy =
    allColumns.find(({ name }) => name === listing.column) ?? allColumns[0];
  const columns = allColumns.filter(({ isEmpty }) => !isEmpty);
  const rows = firstInOrder(allocations, sortedBy.keyOf, listing).map(
    (allocation) => allocationRow(allocation, columns),
  );
  let title = plural(allocations.length, "live allocation");
  if (state.search) {
    title += " that match";
  }
  const list = h(
    "div",
    { class: "scroll" },
    table({ headings: columns.map(sortButton), figures: 1, rows }),
    allocations.length > rows.length &&
      button("Show more", listMoreAllocations),
  );
  return h("section", { id: "allocations" }, h("h2", {}, title), list);
}

function listMoreAllocations() {
  listing.count += MORE_ALLOCATIONS;
  refreshView();
}

/**
 * A search finds paths, sites, categories, tensors and addresses.
 * @returns {Uint32Array}
 */
function matchingAllocations() {
  const { device, live } = state;
  const search = currentSearch();
  if (!search) {
    return live.allocations;
  }
  const matchingOrigins = new Set();
  for (const { origin } of live.holdings) {
    const category = device.header.categories[state.category[origin]];
    // A filter may have dropped the site from the path, but the table shows it.
    const site = device.origins.labels[device.origins.siteOf(origin)].text;
    if (
      search.matches(origin) ||
      site.toLowerCase().includes(search.text) ||
      category.includes(search.text)
    ) {
      matchingOrigins.add(origin);
    }
  }
  return live.allocations.filter(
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
 * @param {AllocationColumn} column
 * @returns {HTMLElement}
 */
function sortButton({ name, startsDescending = false }) {
  const isSortedBy = listing.column === name;
  let text = name;
  if (isSortedBy) {
    text += listing.descending ? " ↓" : " ↑";
  }
  const onclick = () => {
    listing.column = name;
    listing.descending = isSortedBy ? !listing.descending : startsDescending;
    refreshView();
  };
  return h("button", { onclick, "data-key": name }, text);
}

/**
 * @param {number} allocation
 * @param {AllocationColumn[]} columns
 * @returns {TableRow}
 */
function allocationRow(allocation, columns) {
  const isChosen = state.allocation === allocation;
  return {
    cells: columns.map(({ cellOf, keyOf }) =>
      cellOf ? cellOf(allocation) : String(keyOf(allocation)),
    ),
    attributes: choice(`allocation ${allocation}`, isChosen, () => {
      update({ allocation: isChosen ? null : allocation });
    }),
  };
}

/**
 * @returns {HTMLElement}
 */
function offendersSection() {
  const { device, live } = state;
  const offenders = rankOffenders(device.origins, live.holdings);
  const rows = offenders
    .slice(0, TOP_OFFENDERS)
    .map(({ name, bytes, blocks }) => {
      const isChosen = state.search === name;
      return {
        cells: [
          formatSize(bytes),
          formatShare(bytes, live.total),
          formatCount(blocks),
          name,
        ],
        attributes: choice(`offender ${name}`, isChosen, () => {
          update({ search: isChosen ? "" : name });
        }),
      };
    });
  const headings = ["size", "share", "blocks", "site or tensor"];
  return h(
    "section",
    { id: "offenders" },
    h("h2", {}, "Top offenders"),
    table({ headings, figures: 3, rows }),
  );
}
