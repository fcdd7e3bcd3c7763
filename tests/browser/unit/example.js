// Builds small devices for the unit tests, in the form that the tool exports.

import { Device } from "../../../src/render/page/script/device.js";
import { Grouping } from "../../../src/render/page/script/grouping.js";
import { ReservedCache } from "../../../src/render/page/script/cache.js";
import { liveAt } from "../../../src/render/page/script/live.js";
import { CallTree } from "../../../src/render/page/script/tree.js";

const LAST_MOMENT = 20;
const CATEGORIES = ["parameter", "gradient"];
const GROUPINGS = ["stack", "site", "category", "module", "tensor"];

function distance(start, end) {
  return end === undefined ? 0 : end - start + 1;
}

function differences(values) {
  return values.map((value, index) => value - (values[index - 1] ?? 0));
}

function lists(all) {
  return all.flatMap((list) => [list.length, ...list]);
}

/**
 * Each origin is a path such as `"main forward"`, or an object with a `path`
 * and any of `rows`, `category`, `offender`, `modules` and `instances`. Allocations come in
 * order of birth. What is not given lives from the start, and is never freed.
 */
export function exampleDevice({
  origins: givenOrigins = ["main"],
  allocations: givenAllocations = [],
  segments = [],
  header = {},
}) {
  const labels = [];
  const id = (text) => {
    if (!labels.includes(text)) {
      labels.push(text);
    }
    return labels.indexOf(text);
  };
  const origins = givenOrigins.map((given) => {
    const origin = typeof given === "string" ? { path: given } : given;
    const path = origin.path.split(" ");
    return {
      rows: {},
      category: 0,
      modules: [],
      instances: [],
      offender: path.at(-1),
      ...origin,
      path,
    };
  });
  const allocations = givenAllocations.map((given, index) => ({
    origin: 0,
    born: 0,
    address: index,
    completed: given.released,
    ...given,
  }));
  const addresses = [...new Set(allocations.map(({ address }) => address))];
  addresses.sort((a, b) => a - b);

  const values = {
    origin: allocations.map(({ origin }) => origin),
    born: differences(allocations.map(({ born }) => born)),
    released: allocations.map(({ born, released }) => distance(born, released)),
    completed: allocations.map(({ released, completed }) =>
      distance(released, completed),
    ),
    sizeClass: [...allocations.keys()],
    sizes: allocations.map(({ size }) => size),
    requests: allocations.map(({ size, requested }) => requested ?? size),
    place: allocations.map(({ address }) => addresses.indexOf(address)),
    addresses: differences(addresses),

    call: [...origins.keys()],
    category: origins.map(({ category }) => category),
    unmovedCategory: origins.map(({ category }) => category),
    evidence: origins.map(() => 0),
    offender: origins.map(({ offender }) => id(offender)),
    pendingHeading: origins.map(() => id("[pending]") + 1),
    paths: lists(origins.map(({ path }) => path.map(id))),
    site: origins.map(({ path }) => id(path.at(-1))),
    lastStep: origins.map(({ path }) => id(path.at(-1))),
    ownModule: origins.map(({ modules }) => (modules.at(-1) ?? -1) + 1),
    enclosingModules: lists(origins.map(({ modules }) => modules)),
    enclosingInstances: lists(origins.map(({ instances }) => instances)),

    segmentAddress: segments.map(({ address }) => address),
    segmentSize: segments.map(({ size }) => size),
    segmentUnit: segments.map(({ size, unit }) => unit ?? size),
    segmentNumber: [...segments.keys()],
    segmentRestRow: segments.map(() => 1),
  };
  for (const name of ["Born", "Freed", "Owner", "Flags", "WholeRow"]) {
    values[`segment${name}`] = segments.map(() => 0);
  }
  for (const name of [
    "stacks",
    "freePaths",
    "freeStacks",
    "annotationFirst",
    "annotationLength",
    "otherMoment",
  ]) {
    values[name] = [];
  }
  for (const by of GROUPINGS) {
    values[`rows.${by}`] = origins.flatMap(({ path, rows }) => {
      const {
        heading,
        first = 0,
        end = path.length,
        inverted,
      } = rows[by] ?? {};
      return [heading ? id(heading) + 1 : 0, first, end, inverted ? 1 : 0];
    });
  }
  const columns = Object.fromEntries(
    Object.entries(values).map(([name, list]) => [
      name,
      Uint32Array.from(list),
    ]),
  );

  const modules = header.modules?.map(({ name, instances }) => ({
    label: id(name),
    instances,
    wall: 0,
  }));
  const wholeHeader = {
    end: LAST_MOMENT,
    ooms: [],
    hasSegments: segments.length > 0,
    peaks: {},
    frames: [],
    categories: CATEGORIES,
    categoryLabels: CATEGORIES.map(id),
    cachedLabel: id("[cached]"),
    cacheLabels: [id("whole"), id("rest")],
    ...header,
    modules,
    labels: labels.map((text) => [text, text.endsWith("B") ? "size" : "user"]),
  };
  return new Device(wholeHeader, columns);
}

export function exampleTree(
  device,
  { moment = 0, metric = "allocated", ...choices } = {},
) {
  const { origins } = device;
  const live = liveAt(device, moment, metric);
  return new CallTree({
    holdings: live.holdings,
    grouping: new Grouping(origins, {
      by: "stack",
      inverted: false,
      category: origins.category,
      ...choices,
    }),
    labels: origins.labels,
    cache: new ReservedCache(device, moment, live.cached),
  });
}

/** Gives a tree with one allocation for each path: `{ "main a": 4 }`. */
export function treeOf(sizesByPath) {
  const allocations = Object.values(sizesByPath).map((size, origin) => ({
    origin,
    size,
  }));
  return exampleTree(
    exampleDevice({ origins: Object.keys(sizesByPath), allocations }),
  );
}

export function stepsOf(tree, path) {
  return path
    .split(" ")
    .map((name) => tree.labels.findIndex(({ text }) => text === name));
}
