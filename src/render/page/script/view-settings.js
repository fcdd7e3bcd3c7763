// Draws the Settings view.

import { h } from "./dom.js";
import { state } from "./state.js";
import { factList } from "./tables.js";

/**
 * @import { Child } from "./dom.js"
 */

/**
 * @returns {Child[]}
 */
export function settingsView() {
  const { settings } = state.device.header;
  if (settings.length === 0) {
    return [
      h("p", { class: "muted" }, "This file stores no allocator settings."),
    ];
  }
  const facts = settings.map(([label, value]) => ({
    label,
    value: value || h("span", { class: "muted" }, "not set"),
  }));
  return [h("h2", {}, "Allocator settings at the dump"), factList(facts)];
}
