// Builds the elements that show a colour or a category.

import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { sumBy } from "./live.js";
import { categoryColor } from "./palette.js";
import { state } from "./state.js";

/**
 * @import { Holding } from "./live.js"
 */

/**
 * @param {string} color
 * @returns {HTMLElement}
 */
export function swatch(color) {
  return h("span", { class: "swatch", style: `background:${color}` });
}

/**
 * @param {number} category
 * @returns {HTMLElement}
 */
export function categoryTag(category) {
  const name = state.device.header.categories[category];
  return h("span", {}, swatch(categoryColor(category)), name);
}

/**
 * @param {{key: number, bytes: number}[]} parts Each key is a category.
 * @param {number} whole The bytes that would fill the bar.
 * @returns {HTMLElement}
 */
export function categoryBar(parts, whole) {
  const pieces = parts.map(({ key, bytes }) => {
    const percent = (100 * bytes) / whole;
    return h("div", {
      style: `width:${percent}%;background:${categoryColor(key)}`,
    });
  });
  return h("div", { class: "stacked" }, pieces);
}

/**
 * Says how much of a category is inferred and why, a sentence for each reason.
 * What the user has moved to another category is not inferred.
 * @param {Holding[]} holdings They are all of one category.
 * @returns {HTMLElement[]}
 */
export function inferredRemarks(holdings) {
  const { origins, header } = state.device;
  const unmoved = holdings.filter(
    ({ origin }) => state.category[origin] === origins.category[origin],
  );
  const parts = sumBy(unmoved, ({ origin }) => origins.reasonOf(origin) ?? -1);
  return parts
    .filter(({ key }) => key >= 0)
    .map(({ key, bytes }) =>
      h(
        "div",
        { class: "muted", "data-inferred": bytes },
        `${formatSize(bytes)} is inferred, since ${header.reasons[key]}.`,
      ),
    );
}
