// Puts the page together and opens it.

import { spellFragment } from "./fragment.js";
import { createHeader } from "./header.js";
import { handleKey } from "./keys.js";
import { followFragment, openPart, pageParts } from "./parts.js";
import { onUpdate, state, update } from "./state.js";
import { Tabs } from "./tabs.js";
import { Timeline } from "./timeline.js";

/**
 * Browsers refuse rapid changes of history. This is longer than a held key
 * takes to repeat, so such a key writes the fragment once.
 */
const FRAGMENT_DELAY_MILLISECONDS = 60;

function keepFragmentCurrent() {
  // In a notebook the page is a frame's `srcdoc`, whose URL cannot be changed.
  if (location.protocol === "about:") {
    return;
  }
  let timer = 0;
  onUpdate(() => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      history.replaceState(null, "", spellFragment(state));
    }, FRAGMENT_DELAY_MILLISECONDS);
  });
}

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
  const header = createHeader(pageParts, openPart);
  const timeline = new Timeline();
  const tabs = new Tabs();
  document
    .getElementById("app")
    ?.append(header, timeline.element, ...tabs.elements);
  keepFragmentCurrent();
  await followFragment();

  addEventListener("keydown", (event) => handleKey(event, tabs.searchBox));
  addEventListener("hashchange", followFragment);
  addEventListener("resize", redrawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener(
    "change",
    redrawAll,
  );
}

await startPage();
