// Opens the page's parts. A part is one device of one file.

import { unpack } from "./decode.js";
import { Device } from "./device.js";
import { parseFragment } from "./fragment.js";
import { state, update } from "./state.js";
import { VIEWS } from "./tabs.js";

/**
 * @import { Bookmark } from "./fragment.js"
 * @import { Metric } from "./schema.js"
 */

const partElements = /** @type {NodeListOf<HTMLElement>} */ (
  document.querySelectorAll("script[data-file]")
);

export const pageParts = Array.from(partElements, (element) => ({
  file: element.dataset.file ?? "",
  device: element.dataset.device ?? "",
  opensFirst: element.dataset.opens === "true",
  element,
}));

/**
 * Opens what the URL's fragment names, or else what the command line chose.
 * @returns {Promise<void>}
 */
export function followFragment() {
  const bookmark = parseFragment(location.hash);
  let { part } = bookmark;
  if (part === undefined || part >= pageParts.length) {
    part = Math.max(
      0,
      pageParts.findIndex(({ opensFirst }) => opensFirst),
    );
  }
  return openPart(part, bookmark);
}

/**
 * @param {number} part
 * @param {Bookmark} [bookmark]
 * @returns {Promise<void>}
 */
export async function openPart(part, bookmark = {}) {
  if (part === state.part) {
    update(resolveBookmark(state.device, bookmark));
    return;
  }
  const { header, columns } = await unpack(
    pageParts[part].element.textContent ?? "",
  );
  const device = new Device(header, columns);
  update({
    ...resolveBookmark(device, bookmark),
    part,
    device,
    by: header.by === "site" ? "stack" : header.by,
    inverted: header.by === "site",
    root: [],
    node: null,
    allocation: null,
    range: { first: 0, last: device.end },
    offender: null,
    moved: new Map(),
  });
}

/**
 * Fills in what a bookmark lacks. A metric other than the one that the command
 * line chose opens on its own peak.
 * @param {Device} device
 * @param {Bookmark} bookmark
 * @returns {{metric: Metric, moment: number, view: string}}
 */
function resolveBookmark(device, bookmark) {
  let { metric, moment } = device.header;
  const wanted = device.metrics.find((peak) => peak.metric === bookmark.metric);
  if (wanted && wanted.metric !== metric) {
    metric = wanted.metric;
    moment = wanted.moment;
  }
  const view = VIEWS.find(({ name }) => name === bookmark.view);
  return {
    metric,
    moment: bookmark.moment ?? moment,
    view: view?.name ?? state.view,
  };
}
