// Draws the Allocations view: the live allocations beside the top offenders.

import { allocationColumns } from "./allocation-columns.js";
import { filterHeading, filteredAllocations } from "./allocation-filter.js";
import { button, choice } from "./controls.js";
import { allocationDetail } from "./detail-allocation.js";
import { h } from "./dom.js";
import { formatCount, formatShare, formatSize, plural } from "./format.js";
import { totalOf } from "./live.js";
import { rankOffenders } from "./offenders.js";
import { firstInOrder } from "./order.js";
import { refreshView, state, update } from "./state.js";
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
const MORE_OFFENDERS = 40;

const listing = {
  column: "size",
  descending: true,
  count: FIRST_ALLOCATIONS,
  offenders: TOP_OFFENDERS,
};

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
  const allocations = filteredAllocations();
  const allColumns = allocationColumns();
  const sortedBy =
    allColumns.find(({ name }) => name === listing.column) ?? allColumns[0];
  const columns = allColumns.filter(({ isEmpty }) => !isEmpty);
  const rows = firstInOrder(allocations, sortedBy.keyOf, listing).map(
    (allocation) => allocationRow(allocation, columns),
  );
  const list = h(
    "div",
    { class: "scroll" },
    table({ headings: columns.map(sortButton), figures: 1, rows }),
    allocations.length > rows.length &&
      button("Show more", listMoreAllocations),
  );
  return h("section", { id: "allocations" }, filterHeading(allocations), list);
}

function listMoreAllocations() {
  listing.count += MORE_ALLOCATIONS;
  refreshView();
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
    .slice(0, listing.offenders)
    .map(({ label, name, bytes, blocks }) => {
      const isChosen = state.offender === label;
      return {
        cells: [
          formatSize(bytes),
          formatShare(bytes, live.total),
          formatCount(blocks),
          name,
        ],
        attributes: choice(`offender ${label}`, isChosen, () => {
          chooseOffender(isChosen ? null : label);
        }),
      };
    });
  const rest = offenders.slice(listing.offenders);
  const more = `${plural(rest.length, "more offender")}, ${formatSize(totalOf(rest).bytes)}`;
  const headings = ["size", "share", "blocks", "site or tensor"];
  return h(
    "section",
    { id: "offenders" },
    h("h2", {}, "Top offenders"),
    table({ headings, figures: 3, rows }),
    rest.length > 0 &&
      h("div", { class: "bar" }, button(more, listMoreOffenders)),
  );
}

function listMoreOffenders() {
  listing.offenders += MORE_OFFENDERS;
  refreshView();
}

/**
 * A search is dropped, so that the list has just the blocks that the row counts.
 * @param {number | null} offender
 */
function chooseOffender(offender) {
  update({ offender, search: "" });
  document.querySelector("#allocations .scroll")?.scrollTo(0, 0);
  document
    .getElementById("allocations-heading")
    ?.scrollIntoView({ block: "nearest" });
}
