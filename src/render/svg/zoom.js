// Zooms and searches the flamegraph where it is opened as a document. It words
// no label: `graph.rs` gives every spelling with the width that it needs.

/**
 * @typedef {object} Box
 * @property {SVGGElement} element
 * @property {Box | undefined} parent
 * @property {number} left As a share of the whole graph's width.
 * @property {number} width As a share of the whole graph's width.
 * @property {number} row
 * @property {number} weight Its bytes, or in a diff the sum of its changes.
 * @property {string} name
 */

/** The height of the line of controls. */
const CONTROLS_HEIGHT = 18;

/**
 * @param {SVGGElement} graph
 * @returns {Box[]} Each after its parent.
 */
function readBoxes(graph) {
  /** @type {Box[]} */
  const boxes = [];
  for (const found of graph.querySelectorAll(".box")) {
    const element = /** @type {SVGGElement} */ (found);
    const { parent, left, width, row, weight, name } = element.dataset;
    boxes.push({
      element,
      parent: parent ? boxes[Number(parent)] : undefined,
      left: Number(left),
      width: Number(width),
      row: Number(row),
      weight: Number(weight),
      name: name ?? "",
    });
  }
  return boxes;
}

/**
 * Whether `inner` is `outer`, or lies below it.
 * @param {Box | undefined} inner
 * @param {Box} outer
 * @returns {boolean}
 */
function isWithin(inner, outer) {
  return (
    inner !== undefined && (inner === outer || isWithin(inner.parent, outer))
  );
}

/**
 * @param {Element | null} element
 * @param {boolean} isShown
 */
function show(element, isShown) {
  element?.setAttribute("display", isShown ? "inline" : "none");
}

/**
 * Gives a box the longest label that fits.
 * @param {Box} box
 * @param {number} width In pixels.
 */
function relabel({ element }, width) {
  for (const text of element.querySelectorAll("[data-spellings]")) {
    /** @type {[number, string][]} */
    const spellings = JSON.parse(text.getAttribute("data-spellings") ?? "[]");
    text.textContent = spellings.find(([needs]) => needs <= width)?.[1] ?? "";
  }
  const marks = element.querySelector("[data-needs]");
  show(marks, Number(marks?.getAttribute("data-needs")) <= width);
}

class Flamegraph {
  /** @param {SVGGElement} graph */
  constructor(graph) {
    this.svg = /** @type {SVGSVGElement} */ (graph.ownerSVGElement);
    this.graph = graph;
    this.boxes = readBoxes(graph);
    this.width = Number(graph.dataset.width);
    this.rowHeight = Number(graph.dataset.rowHeight);
    this.gap = Number(graph.dataset.gap);
    const imageHeight = Number(this.svg.getAttribute("height"));
    this.heightWithoutRows =
      imageHeight - Number(graph.dataset.rows) * this.rowHeight;
    this.pattern = "";

    this.controls = document.createElementNS(this.svg.namespaceURI, "g");
    this.controls.id = "controls";
    graph.before(this.controls);
    this.controls.setAttribute(
      "transform",
      graph.getAttribute("transform") ?? "",
    );
    graph.setAttribute(
      "transform",
      `${graph.getAttribute("transform")} translate(0 ${CONTROLS_HEIGHT})`,
    );
    this.resetButton = this.addButton("Reset zoom", "start", () =>
      this.zoom(this.boxes[0]),
    );
    this.searchButton = this.addButton("Search", "end", () => this.ask());
  }

  /**
   * @param {string} label
   * @param {"start" | "end"} side
   * @param {() => void} action
   */
  addButton(label, side, action) {
    const button = document.createElementNS(this.svg.namespaceURI, "text");
    button.textContent = label;
    button.setAttribute("class", "ink");
    button.setAttribute("font-size", "11");
    button.setAttribute("text-anchor", side);
    button.setAttribute("x", String(side === "end" ? this.width : 0));
    button.setAttribute("y", String(CONTROLS_HEIGHT / 2 + 2));
    button.addEventListener("click", action);
    this.controls.append(button);
    return button;
  }

  /**
   * Gives the whole width to `target` and its callers.
   * @param {Box} target
   */
  zoom(target) {
    const scale = this.width / target.width;
    let rows = 0;
    for (const box of this.boxes) {
      const isCaller = isWithin(target.parent, box);
      const isShown = isCaller || isWithin(box, target);
      show(box.element, isShown);
      box.element.classList.toggle("caller", isCaller);
      if (isCaller) {
        this.place(box, 0, this.width);
      } else if (isShown) {
        this.place(box, (box.left - target.left) * scale, box.width * scale);
        rows = Math.max(rows, box.row + 1);
      }
    }
    const isZoomed = target.parent !== undefined;
    show(this.resetButton, isZoomed);
    show(this.graph.querySelector("#pointers"), !isZoomed);

    const height =
      this.heightWithoutRows + CONTROLS_HEIGHT + rows * this.rowHeight;
    const width = this.svg.getAttribute("width");
    this.svg.setAttribute("height", String(height));
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  }

  /**
   * @param {Box} box
   * @param {number} x In pixels.
   * @param {number} width In pixels.
   */
  place(box, x, width) {
    const y = box.row * this.rowHeight;
    box.element.setAttribute("transform", `translate(${x} ${y})`);
    // A sliver keeps half of its width, or the gap would swallow it.
    const drawn = Math.max(width - this.gap, width / 2);
    box.element.querySelector("rect")?.setAttribute("width", String(drawn));
    relabel(box, width);
  }

  ask() {
    const question = "Search the names, with a regular expression:";
    this.search(prompt(question, this.pattern) ?? this.pattern);
  }

  /**
   * Highlights the boxes that match, and says how much they hold together.
   * @param {string} pattern Empty to end the search.
   */
  search(pattern) {
    this.pattern = pattern;
    const matches = matcher(pattern);
    /** @type {Set<Box | undefined>} */
    const counted = new Set();
    let weight = 0;
    for (const box of this.boxes) {
      const isFound = pattern !== "" && matches(box.name);
      box.element.classList.toggle("found", isFound);
      if (counted.has(box.parent)) {
        counted.add(box);
      } else if (isFound) {
        counted.add(box);
        weight += box.weight;
      }
    }
    const percent = ((100 * weight) / this.boxes[0].weight).toFixed(1);
    this.searchButton.textContent =
      pattern === "" ? "Search" : `Search: ${percent}% matched`;
  }
}

/**
 * What is no regular expression, such as `[before`, is looked for as it stands.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
function matcher(pattern) {
  try {
    const expression = new RegExp(pattern, "i");
    return (name) => expression.test(name);
  } catch {
    return (name) => name.toLowerCase().includes(pattern.toLowerCase());
  }
}

/** @param {SVGGElement} graph */
function start(graph) {
  const flamegraph = new Flamegraph(graph);
  const [root] = flamegraph.boxes;
  for (const box of flamegraph.boxes) {
    box.element.addEventListener("click", () => flamegraph.zoom(box));
  }
  addEventListener("keydown", (event) => {
    const isFind = (event.ctrlKey || event.metaKey) && event.key === "f";
    if (isFind || event.key === "F3") {
      event.preventDefault();
      flamegraph.ask();
    } else if (event.key === "Escape") {
      flamegraph.search("");
      flamegraph.zoom(root);
    }
  });
  flamegraph.zoom(root);
}

const drawnGraph = document.querySelector("#graph");
if (drawnGraph instanceof SVGGElement) {
  start(drawnGraph);
}
