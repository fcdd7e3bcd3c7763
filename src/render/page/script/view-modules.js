// Memory per module type, ranked by own bytes so that containers do not outrank their layers.

import { choice, h, table } from "./dom.js";
import { formatCount, formatDuration, formatSize } from "./format.js";
import { state, update } from "./state.js";

const MODULE_ROWS = 200;

function moduleSums() {
  const { device, live } = state;
  /** @type {Map<number, {own: number, total: number, instances: Map<number, number>}>} */
  const kinds = new Map();
  for (const origin of live.origins) {
    const [path, instances, bytes] = [device.modules[origin], device.instances[origin], live.bytes[origin]];
    path.forEach((kind, depth) => {
      const sums = kinds.get(kind) ?? { own: 0, total: 0, instances: new Map() };
      kinds.set(kind, sums);
      // A type or an instance that encloses itself counts once.
      if (depth === path.length - 1) sums.own += bytes;
      if (path.indexOf(kind) === depth) sums.total += bytes;
      if (instances.indexOf(instances[depth]) === depth) sums.instances.set(instances[depth], (sums.instances.get(instances[depth]) ?? 0) + bytes);
    });
  }
  return [...kinds].sort(([, a], [, b]) => b.own - a.own || b.total - a.total);
}

export function modulesView() {
  const { labels, moduleCalls } = state.device.header;
  const kinds = moduleSums();
  if (kinds.length === 0) return [h("p", { class: "muted" }, "No live allocation was made inside a module.")];
  const hasInstances = Object.keys(moduleCalls).length > 0;
  const rows = kinds.slice(0, MODULE_ROWS).map(([kind, { own, total, instances }]) => {
    const [count, wall] = moduleCalls[labels[kind][0]] ?? [1, 0];
    const held = [...instances.values()].sort((a, b) => a - b);
    const spread = [held.length < count ? 0 : held[0], Math.floor(held.reduce((sum, bytes) => sum + bytes, 0) / count), held.at(-1) ?? 0];
    const perInstance = hasInstances ? [formatCount(count), ...spread.map(formatSize), formatDuration(wall)] : [];
    const meter = h("div", { class: "stacked" }, h("div", { class: "meter", style: `width:${(100 * own) / Math.max(1, kinds[0][1].own)}%` }));
    const isChosen = state.by === "module" && state.node?.join() === String(kind);
    const choose = () => update({ by: "module", root: [], node: isChosen ? null : [kind] });
    return { cells: [formatSize(own), formatSize(total), ...perInstance, meter, labels[kind][0]], attributes: choice(`module ${kind}`, isChosen, choose) };
  });
  const headings = ["own", "total", ...(hasInstances ? ["instances", "min", "mean", "max", "wall"] : []), "", "module"];
  const outside = state.live.total - kinds.reduce((sum, [, { own }]) => sum + own, 0);
  const naming = hasInstances ? "" : " A snapshot does not name your classes, so each is shown as its forward's file and first line.";
  return [h("p", { class: "muted" }, `${formatSize(outside)} was made outside any module.${naming}`), table(headings, headings.length - 2, rows)];
}
