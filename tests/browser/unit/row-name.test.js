import assert from "node:assert/strict";
import { test } from "node:test";
import {
  innermostOf,
  shortenChain,
  spellChain,
} from "../../../src/render/page/script/row-name.js";
import { exampleDevice, exampleTree } from "./example.js";

/** Gives the tree of one block, and the chain of all its nodes. */
function chainOf(choices) {
  const rows = { site: { inverted: true }, category: { heading: "gradient" } };
  const device = exampleDevice({
    origins: [{ path: "a b c d e f", rows }],
    allocations: [{ size: 1 }],
  });
  const tree = exampleTree(device, choices);
  return { tree, chain: tree.nodesTo(tree.grouping.stepsOf(tree.holdings[0])) };
}

function shortened(choices, staying) {
  const { tree, chain } = chainOf(choices);
  return shortenChain(tree, chain, (link) => tree.nameOf(link) === staying)
    .map(({ link, isLeftOut }) => (isLeftOut ? "…" : tree.nameOf(link)))
    .join(" ");
}

test("a row stands for its innermost step in either direction", () => {
  for (const inverted of [false, true]) {
    const { tree, chain } = chainOf({ by: "category", inverted });
    assert.equal(tree.nameOf(innermostOf(tree, chain)), "f");
  }
});

test("arrows point from the caller to what it calls", () => {
  const { tree, chain } = chainOf({ by: "category", inverted: true });
  assert.equal(spellChain(tree, chain), "gradient › f ‹ e ‹ d ‹ c ‹ b ‹ a");
});

test("a long chain keeps its ends, its inner steps and those asked for", () => {
  assert.equal(shortened({}), "a … e f");
  assert.equal(shortened({ inverted: true }), "f e … a");
  assert.equal(shortened({}, "b"), "a b … e f");
});
