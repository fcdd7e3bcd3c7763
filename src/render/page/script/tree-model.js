// Gives the Tree and Flamegraph views their search, their folding and their
// rows, each as it follows from the state.

import { outlineRows } from "./outline.js";
import { Query } from "./query.js";
import { currentTree, state } from "./state.js";
import { TreeSearch } from "./tree-search.js";

/**
 * @import { Folding, OutlineRow } from "./outline.js"
 * @import { CallTree } from "./tree.js"
 */

/**
 * Makes a function that calls `make` again only when an input has changed.
 * @template Value
 * @param {() => unknown[]} inputsOf
 * @param {() => Value} make
 * @returns {() => Value}
 */
function keptWhileSame(inputsOf, make) {
  /** @type {{inputs: unknown[], value: Value} | undefined} */
  let kept;
  return () => {
    const inputs = inputsOf();
    if (!kept || kept.inputs.some((input, at) => input !== inputs[at])) {
      kept = { inputs, value: make() };
    }
    return kept.value;
  };
}

/**
 * @returns {unknown[]} Steps keep their meaning for as long as these stay.
 */
function treeShape() {
  return [state.device, state.by, state.inverted, state.expandsAll];
}

/**
 * @returns {Folding}
 */
function freshFolding() {
  return {
    opensAll: state.expandsAll,
    opened: new Map(),
    listed: new Map(),
    revealed: [],
  };
}

/** A search reads every path, which is too slow to repeat at each click. */
export const currentTreeSearch = keptWhileSame(
  () => [...treeShape(), state.live, state.category, state.search],
  () => {
    const query = new Query(state.search);
    return query.isEmpty ? null : new TreeSearch(currentTree(), query);
  },
);

const plainFolding = keptWhileSame(treeShape, freshFolding);
const searchFolding = keptWhileSame(
  () => [...treeShape(), state.search],
  freshFolding,
);

/**
 * Each search starts afresh, so that a row that was closed hides no hit. The
 * earlier folding comes back when the search ends.
 * @returns {Folding}
 */
export function currentFolding() {
  return currentTreeSearch() ? searchFolding() : plainFolding();
}

/**
 * @param {OutlineRow} row
 * @returns {boolean} Whether the chosen node is a step of the row.
 */
export function isRowChosen({ chain }) {
  const { node } = state;
  const link = chain.find(({ steps }) => steps.length === node?.length);
  return link !== undefined && link.steps.join() === node?.join();
}

/**
 * A choice is revealed once, so that the user can close a row above it. One
 * that was made during a search is revealed again when the search ends.
 * @type {{node: number[] | null, inSearch: boolean}}
 */
let lastChoice = { node: null, inSearch: false };

/**
 * Lists the rows. If a node was chosen elsewhere, as on the timeline or by a
 * link, and has no row yet, the way to it is opened.
 * @param {CallTree} tree
 * @returns {OutlineRow[]}
 */
export function currentRows(tree) {
  const { root, node } = state;
  const folding = currentFolding();
  const search = currentTreeSearch();
  const rows = outlineRows(tree, root, folding, search);
  const isNewChoice =
    node !== lastChoice.node || (lastChoice.inSearch && !search);
  if (isNewChoice) {
    lastChoice = { node, inSearch: search !== null };
  }
  if (!node || !isNewChoice || rows.some(isRowChosen)) {
    return rows;
  }
  folding.revealed.push(node);
  for (let length = 1; length < node.length; length++) {
    folding.opened.delete(node.slice(0, length).join());
  }
  return outlineRows(tree, root, folding, search);
}
