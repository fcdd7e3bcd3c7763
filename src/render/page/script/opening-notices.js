// Shows the verdict and the warnings.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { pageParts, switchPart } from "./parts.js";
import { spanned } from "./prose.js";
import { state } from "./state.js";

/**
 * @import { Child } from "./dom.js"
 * @import { Notice } from "./schema.js"
 */

/**
 * These hold for every file of the page.
 * @type {Notice[]}
 */
const jobNotices = JSON.parse(
  document.getElementById("job")?.dataset.notices ?? "[]",
);

/**
 * @returns {Child[]}
 */
export function noticeBoxes() {
  return [
    ...state.device.header.opening.notices.map(noticeBox),
    otherFailures(),
    ...jobNotices.map(noticeBox),
  ];
}

/**
 * @param {Notice} notice
 * @returns {HTMLElement}
 */
function noticeBox({ tone, paragraphs }) {
  const lines = paragraphs.map((spans) => h("p", {}, spanned(spans)));
  return h("div", { class: `notice ${tone}` }, lines);
}

/**
 * @returns {Child} A way to each other device of the file that ran out.
 */
function otherFailures() {
  const ways = [];
  for (const [part, { file, device, hasOom }] of pageParts.entries()) {
    if (hasOom && part !== state.part && file === pageParts[state.part].file) {
      ways.push(
        " ",
        button(`Show device ${device}`, () => switchPart(part)),
      );
    }
  }
  if (ways.length === 0) {
    return null;
  }
  const sentence = "Another device of this file ran out of memory.";
  return h("div", { class: "notice alert" }, h("p", {}, sentence, ways));
}
