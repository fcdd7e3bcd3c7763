// What the user has chosen. Views read it and call `update`; they keep nothing that another view needs.

/** @typedef {import("./device.js").Device} Device */
/** @typedef {import("./device.js").Metric} Metric */
/**
 * @typedef {object} State
 * @property {number} part Which of the page's files and devices.
 * @property {Device} device
 * @property {Metric} metric
 * @property {number} moment
 * @property {import("./device.js").Live} live Follows from the three above.
 * @property {string} view
 * @property {string} by What the top of the tree groups by.
 * @property {boolean} inverted
 * @property {string} search
 * @property {number[]} root The steps down to the node that the tree is zoomed to.
 * @property {number[] | null} node The steps down to the chosen node.
 * @property {number | null} allocation The chosen one.
 * @property {[number, number]} range The first and last moments on the timeline.
 * @property {Map<number, number>} moved The category that the user gave each site.
 * @property {import("./decode.js").Column} category By origin; follows from `moved`.
 */

export const state = /** @type {State} */ ({ view: "tree", inverted: false, search: "" });

/** @type {((changed: Set<string>) => void)[]} */
const listeners = [];

/** @param {(changed: Set<string>) => void} listener Gets the names of the fields that were set. */
export function onUpdate(listener) {
  listeners.push(listener);
}

/** @param {Partial<State>} change */
export function update(change) {
  Object.assign(state, change);
  const { device } = state;
  const changed = new Set(Object.keys(change));
  if (changed.has("device") || changed.has("metric") || changed.has("moment")) {
    state.moment = Math.max(0, Math.min(device.end, state.moment));
    state.live = device.liveAt(state.moment, state.metric);
  }
  if (changed.has("moved")) {
    state.category = device.givenCategory.map((given, origin) => state.moved.get(device.siteOf(origin)) ?? given);
  }
  for (const listener of listeners) listener(changed);
}

/** Live bytes per category. */
export function categoryBytes() {
  const bytes = state.device.header.categories.map(() => 0);
  for (const origin of state.live.origins) bytes[state.category[origin]] += state.live.bytes[origin];
  return bytes;
}

/**
 * Sums the live origins by a key, largest first.
 * @template Key
 * @param {(origin: number) => Key} keyOf @param {number[]} [origins]
 */
export function sumBy(keyOf, origins = state.live.origins) {
  /** @type {Map<Key, {key: Key, bytes: number, blocks: number, origins: number[]}>} */
  const groups = new Map();
  for (const origin of origins) {
    const key = keyOf(origin);
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { key, bytes: 0, blocks: 0, origins: [] }));
    group.bytes += state.live.bytes[origin];
    group.blocks += state.live.blocks[origin];
    group.origins.push(origin);
  }
  return [...groups.values()].sort((a, b) => b.bytes - a.bytes);
}
