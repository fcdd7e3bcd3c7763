// Puts the page together and opens it.

import { createHeader } from "./header.js";
import { handleKey } from "./keys.js";
import { Links } from "./links.js";
import { state, update } from "./state.js";
import { Tabs } from "./tabs.js";
import { Timeline } from "./timeline.js";

/**
 * Canvases follow neither the window's size nor the theme by themselves.
 */
function redrawAll() {
  update({ range: state.range, view: state.view });
}

/**
 * @returns {Promise<void>}
 */
async function startPage() {
  const header = createHeader();
  const timeline = new Timeline();
  const tabs = new Tabs();
  document
    .getElementById("app")
    ?.append(header, timeline.element, ...tabs.elements);
  await new Links().start();

  addEventListener("keydown", (event) => handleKey(event, tabs.searchBox));
  addEventListener("resize", redrawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener(
    "change",
    redrawAll,
  );
}

await startPage();
