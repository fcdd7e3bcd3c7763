// Builds the elements that show a colour or a category.

import { h } from "./dom.js";
import { categoryColor } from "./palette.js";
import { state } from "./state.js";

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
