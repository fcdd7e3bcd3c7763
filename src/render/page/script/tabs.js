// Shows the tabs, the search box and the current view.

import { fill, h } from "./dom.js";
import { keepPanelClear, keepingPanelScroll } from "./side-panel.js";
import { onUpdate, state, update } from "./state.js";
import { treeControls } from "./tree-controls.js";
import { allocationsView } from "./view-allocations.js";
import { categoriesView } from "./view-categories.js";
import { flameView } from "./view-flame.js";
import { modulesView } from "./view-modules.js";
import { segmentsView } from "./view-segments.js";
import { settingsView } from "./view-settings.js";
import { summaryView } from "./view-summary.js";
import { treeView } from "./view-tree.js";

/**
 * @import { Child } from "./dom.js"
 */

/**
 * @typedef {object} View
 * @property {string} name The fragment and the state call it this.
 * @property {string} title
 * @property {(width: number) => Child[]} draw
 * @property {boolean} [hasSearch]
 * @property {() => Child[]} [controls] They go beside the search box.
 */

/**
 * @type {View[]}
 */
export const VIEWS = [
  {
    name: "tree",
    title: "Tree",
    draw: treeView,
    hasSearch: true,
    controls: treeControls,
  },
  {
    name: "flame",
    title: "Flamegraph",
    draw: flameView,
    hasSearch: true,
    controls: treeControls,
  },
  {
    name: "allocations",
    title: "Allocations",
    draw: allocationsView,
    hasSearch: true,
  },
  { name: "segments", title: "Segments", draw: segmentsView },
  { name: "categories", title: "Categories", draw: categoriesView },
  { name: "modules", title: "Modules", draw: modulesView },
  { name: "summary", title: "Summary", draw: summaryView },
  { name: "settings", title: "Settings", draw: settingsView },
];

export class Tabs {
  list = h("div", { role: "tablist" });
  searchBox = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
  });
  controls = h("div", { class: "bar" });
  toolbar = h("div", { class: "bar" }, this.searchBox, this.controls);
  panel = h("div", { role: "tabpanel", id: "view" });
  elements = [this.list, this.toolbar, this.panel];

  constructor() {
    keepPanelClear(this.panel);
    this.searchBox.addEventListener("input", () => {
      update({ search: this.searchBox.value });
    });
    onUpdate((changed) => {
      const isOnlyRange = changed.size === 1 && changed.has("range");
      if (!isOnlyRange) {
        this.draw();
      }
    });
  }

  draw() {
    const { panel, searchBox } = this;
    const view = VIEWS.find(({ name }) => name === state.view) ?? VIEWS[0];
    fill(this.list, VIEWS.map(tabButton));
    this.toolbar.hidden = !view.hasSearch;
    if (searchBox.value !== state.search) {
      searchBox.value = state.search;
    }
    fill(this.controls, view.controls?.());

    const scrolled = panel.querySelector(".scroll")?.scrollTop ?? 0;
    keepingPanelScroll(panel, () => fill(panel, view.draw(panel.clientWidth)));
    if (scrolled > 0) {
      panel.querySelector(".scroll")?.scrollTo(0, scrolled);
    }
  }
}

/**
 * @param {View} view
 * @returns {HTMLElement}
 */
function tabButton({ name, title }) {
  const attributes = {
    role: "tab",
    "aria-selected": String(name === state.view),
    "data-key": name,
    onclick: () => update({ view: name }),
  };
  return h("button", attributes, title);
}
