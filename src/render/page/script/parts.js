// Opens the page's parts. A part is one device of one file.

import { habitsOf, stateOf } from "./bookmark.js";
import { unpack } from "./decode.js";
import { Device } from "./device.js";
import { parseNumber } from "./fragment.js";
import { state, update } from "./state.js";

/**
 * @import { Bookmark } from "./fragment.js"
 */

const partElements = /** @type {NodeListOf<HTMLElement>} */ (
  document.querySelectorAll("script[data-file]")
);

export const pageParts = Array.from(partElements, (element) => ({
  file: element.dataset.file ?? "",
  device: element.dataset.device ?? "",
  opensFirst: element.dataset.opens === "true",
  leadsFile: element.dataset.leadsFile === "true",
  hasOom: element.dataset.hasOom === "true",
  element,
}));

/** It counts the requests to open a part, so that a slow one can give way. */
let openRequests = 0;

/**
 * Opens what the bookmark names, or else what the command line chose.
 * @param {Bookmark} bookmark
 * @returns {Promise<void>}
 */
export async function openPart(bookmark) {
  const request = ++openRequests;
  const first = pageParts.findIndex(({ opensFirst }) => opensFirst);
  const part =
    parseNumber(bookmark.part, pageParts.length) ?? Math.max(0, first);
  if (part === state.part) {
    update(stateOf(state.device, bookmark));
    return;
  }
  const { header, columns } = await unpack(
    pageParts[part].element.textContent ?? "",
  );
  if (request === openRequests) {
    const device = new Device(header, columns);
    update({ ...stateOf(device, bookmark), part, device });
  }
}

/**
 * Opens another part in the same view, metric and grouping.
 * @param {number} part
 * @returns {Promise<void>}
 */
export function switchPart(part) {
  return openPart({ ...habitsOf(state), part: String(part) });
}
