// Top offenders, and the table of live allocations.

import { allocationDetail, categoryTag, describeLifetime, ownerLookup } from "./detail.js";
import { button, choice, h, table } from "./dom.js";
import { formatCount, formatShare, formatSize, plural } from "./format.js";
import { state, sumBy, update } from "./state.js";
import { originSearch } from "./tree.js";

const PAGE_ROWS = 100;
const OFFENDERS = 10;
const order = { column: "size", descending: true, rows: PAGE_ROWS };

/** By column: its value for an allocation, as it sorts. @param {ReturnType<typeof ownerLookup>} owner */
function sortKeys(owner) {
  const { device, metric } = state;
  const sizes = device.sizesOf(metric);
  /** @type {string[]} */
  const names = [];
  /** @type {Record<string, (allocation: number) => number | string>} */
  const keys = {
    size: (index) => sizes[device.sizeClass[index]],
    shape: (index) => device.tensors.get(index)?.shape.reduce((product, length) => product * length, 1) ?? -1,
    dtype: (index) => device.tensors.get(index)?.dtype ?? "",
    category: (index) => device.header.categories[state.category[device.origin[index]]],
    pool: (index) => owner(index)?.pool ?? "",
    stream: (index) => owner(index)?.stream ?? "",
    address: (index) => device.place[index],
    lifetime: (index) => Math.min(device.end + 1, device.released[index]) - device.born[index],
    name: (index) => device.tensors.get(index)?.name ?? (names[device.origin[index]] ??= device.describe(device.origin[index])),
  };
  return keys;
}

/** The first rows of the sorted table, found without sorting it all. @param {Uint32Array} allocations @param {(allocation: number) => number | string} keyOf */
function firstRows(allocations, keyOf) {
  /** @param {number | string} a @param {number | string} b */
  const compare = (a, b) => (a === b ? 0 : a < b === order.descending ? 1 : -1);
  /** @type {{allocation: number, key: number | string}[]} */
  let best = [];
  const trim = () => (best = best.sort((a, b) => compare(a.key, b.key)).slice(0, order.rows));
  let cutoff;
  for (const allocation of allocations) {
    const key = keyOf(allocation);
    if (cutoff !== undefined && compare(key, cutoff) >= 0) continue;
    if (best.push({ allocation, key }) === order.rows * 4) cutoff = trim()[order.rows - 1].key;
  }
  return trim().map((row) => row.allocation);
}

function matchingAllocations() {
  const { device, live } = state;
  const hit = originSearch();
  if (!hit) return live.allocations;
  const wanted = state.search.toLowerCase();
  const origins = new Set(live.origins.filter((origin) => hit(origin) || device.header.categories[state.category[origin]].includes(wanted)));
  return live.allocations.filter((index) => {
    const tensor = device.tensors.get(index);
    if (origins.has(device.origin[index])) return true;
    if (wanted.startsWith("0x")) return device.hex(device.addresses[device.place[index]]).startsWith(wanted);
    return tensor !== undefined && `${tensor.name ?? ""} [${tensor.shape.join(", ")}] ${tensor.dtype}`.toLowerCase().includes(wanted);
  });
}

/** Named tensors count on their own, and everything else by site. */
function offenders() {
  const { device, live, metric, moment } = state;
  const bySite = new Map(sumBy((origin) => device.header.labels[device.siteOf(origin)][0]).map((group) => [group.key, group]));
  const groups = [...bySite.values()];
  for (const [index, { name }] of device.tensors) {
    const site = bySite.get(device.header.labels[device.siteOf(device.origin[index])][0]);
    if (!name || !site || device.born[index] > moment) continue;
    const bytes = device.sizesOf(metric)[device.sizeClass[index]];
    site.bytes -= bytes;
    site.blocks -= 1;
    groups.push({ key: name, bytes, blocks: 1, origins: [] });
  }
  const rows = groups.filter((group) => group.blocks > 0).sort((a, b) => b.bytes - a.bytes).slice(0, OFFENDERS).map(({ key, bytes, blocks }) => ({
    cells: [formatSize(bytes), formatShare(bytes, live.total), formatCount(blocks), key],
    attributes: choice(`offender ${key}`, state.search === key, () => update({ search: state.search === key ? "" : key })),
  }));
  return h("section", { id: "offenders" }, h("h2", {}, "Top offenders"), table(["size", "share", "blocks", "site or tensor"], 3, rows));
}

export function allocationsView() {
  const { device, metric } = state;
  const owner = ownerLookup();
  const keys = sortKeys(owner);
  const allocations = matchingAllocations();
  /** @param {string} column */
  const hasData = (column) => (["shape", "dtype"].includes(column) ? device.tensors.size > 0 : ["pool", "stream"].includes(column) ? device.header.hasSegments : true);
  const columns = Object.keys(keys).filter(hasData);
  /** @param {string} column */
  const heading = (column) => {
    const sort = () => {
      Object.assign(order, { column, descending: order.column === column ? !order.descending : ["size", "lifetime", "shape"].includes(column) });
      update({});
    };
    return h("button", { onclick: sort, "data-key": column }, column + (order.column === column ? (order.descending ? " ↓" : " ↑") : ""));
  };
  const rows = firstRows(allocations, keys[order.column]).map((allocation) => {
    const tensor = device.tensors.get(allocation);
    /** @type {Record<string, import("./dom.js").Child>} */
    const shown = {
      size: formatSize(device.sizesOf(metric)[device.sizeClass[allocation]]),
      shape: tensor ? `[${tensor.shape.join(", ")}]` : "",
      category: categoryTag(state.category[device.origin[allocation]]),
      address: device.hex(device.addresses[device.place[allocation]]),
      lifetime: describeLifetime(allocation),
    };
    const isChosen = state.allocation === allocation;
    const attributes = choice(`allocation ${allocation}`, isChosen, () => update({ allocation: isChosen ? null : allocation }));
    return { cells: columns.map((column) => shown[column] ?? String(keys[column](allocation))), attributes };
  });
  const showMore = () => {
    order.rows += PAGE_ROWS * 4;
    update({});
  };
  const list = h(
    "section",
    { id: "allocations" },
    h("h2", {}, `${plural(allocations.length, "live allocation")}${state.search ? " that match" : ""}`),
    h("div", { class: "scroll" }, table(columns.map(heading), 1, rows), allocations.length > rows.length && button("Show more", showMore)),
  );
  return [h("div", { class: "columns" }, list, h("div", {}, state.allocation === null ? offenders() : allocationDetail(state.allocation)))];
}
