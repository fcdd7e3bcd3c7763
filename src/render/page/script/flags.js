// Spells the command-line flags that give what the page shows.

import { splitCategoryRow } from "./moves.js";

/**
 * @import { Device } from "./device.js"
 * @import { Moves } from "./moves.js"
 * @import { Metric } from "./schema.js"
 */

/**
 * Gives flags for a POSIX shell. The first move that applies wins, so the
 * page's moves stand before any that the report was made with.
 * @param {{device: Device, moved: Moves, metric: Metric, moment: number}} shown
 * @returns {string}
 */
export function pageFlags({ device, moved, metric, moment }) {
  return [
    ...moveFlags(device, moved),
    ...device.header.flags.given,
    ...momentFlags(device, metric, moment),
  ].join(" ");
}

/**
 * Each reads like `--category 'input=from:unknown:site:^load a\.py:3$'`.
 * @param {Device} device
 * @param {Moves} moved
 * @returns {string[]}
 */
function moveFlags({ origins, header }, moved) {
  return Array.from(moved, ([row, to]) => {
    const { site, from } = splitCategoryRow(origins, row);
    const pattern = `site:^${escapeRegex(origins.labels[site].text)}$`;
    const rule = `${header.categories[to]}=from:${header.categories[from]}:${pattern}`;
    // A value that starts with a dash would be taken for an option.
    const joint = rule.startsWith("-") ? "=" : " ";
    return `--category${joint}${shellQuote(rule)}`;
  });
}

/**
 * The allocated peak needs no flag, so those for it also suit later runs.
 * @param {Device} device
 * @param {Metric} metric
 * @param {number} moment
 * @returns {string[]}
 */
function momentFlags({ header, end }, metric, moment) {
  const flags = [];
  // A saved state opens on the metric that it was written for.
  if (metric !== "allocated" || header.metric !== "allocated") {
    flags.push(`--metric ${metric}`);
  }
  if (end > 0 && moment !== header.peaks[metric]?.moment) {
    flags.push(`--at ${moment === 0 ? "start" : moment - 1}`);
  }
  return flags;
}

/**
 * @param {string} text
 * @returns {string}
 */
function escapeRegex(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Nothing can be escaped inside single quotes, so a quote in the text closes
 * them, is escaped, and opens them again: `it's` becomes `'it'\''s'`.
 * @param {string} text
 * @returns {string}
 */
export function shellQuote(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
