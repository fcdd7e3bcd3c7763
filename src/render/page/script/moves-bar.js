// Draws the bar above the categories, with the flags that keep the moves.

import { button, copyButton } from "./controls.js";
import { h } from "./dom.js";
import { pageFlags } from "./flags.js";
import { plural } from "./format.js";
import { state, update } from "./state.js";

/**
 * @returns {HTMLElement}
 */
export function movesBar() {
  const { device, moved } = state;
  if (moved.size === 0) {
    return h(
      "div",
      { class: "bar muted" },
      "Drag a row to another category, or pick one from its menu. Only that row's memory moves.",
    );
  }
  const flags = pageFlags(state);
  return h(
    "div",
    { class: "moves" },
    h(
      "div",
      { class: "bar" },
      copyButton("Copy flags", () => flags),
      button("Undo all", () => update({ moved: new Map() })),
      h(
        "span",
        { class: "muted" },
        `You moved ${plural(moved.size, "row")}. To get this page again, run stormlog-peak on the same file with these flags in place of the ones that you used.`,
      ),
    ),
    h("code", { id: "flags", tabindex: 0 }, flags),
    device.header.flags.notes.map((note) => h("div", { class: "muted" }, note)),
  );
}
