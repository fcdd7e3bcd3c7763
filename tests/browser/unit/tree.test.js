import assert from "node:assert/strict";
import { test } from "node:test";
import { exampleDevice, exampleTree, stepsOf, treeOf } from "./example.js";

/** Lists every node as its path and its bytes, parents first. */
function listed(tree, node = tree.nodeAt([]), prefix = "") {
  return tree.childrenOf(node).flatMap((child) => {
    const path = prefix + tree.nameOf(child);
    assert.equal(tree.nodeAt(child.steps).bytes, child.bytes, path);
    return [`${path}: ${child.bytes}`, ...listed(tree, child, `${path}/`)];
  });
}

function deepestPath(origin, choices) {
  const allocations = [{ size: 1 }];
  const device = exampleDevice({ origins: [origin], allocations });
  return listed(exampleTree(device, choices)).at(-1);
}

test("children go by size, then by name, and leave a node its own bytes", () => {
  const tree = treeOf({ "main z": 2, "main y": 2, main: 1, "main big": 4 });
  assert.deepEqual(listed(tree), [
    "main: 9",
    "main/big: 4",
    "main/y: 2",
    "main/z: 2",
  ]);
});

test("a node with nothing live is empty", () => {
  const tree = treeOf({ "main a": 2 });
  assert.equal(tree.nodeAt(stepsOf(tree, "a")).bytes, 0);
});

test("a size is named with its count", () => {
  const allocations = [{ size: 4 }, { size: 4 }];
  const tree = exampleTree(exampleDevice({ origins: ["4B"], allocations }));
  assert.deepEqual(listed(tree), ["2 × 4B: 8"]);
});

test("a heading goes above its slice, which does not repeat it", () => {
  const origin = {
    path: "main Linear call Linear mm",
    rows: { module: { heading: "Linear", first: 1 } },
  };
  assert.equal(deepestPath(origin, { by: "module" }), "Linear/call/mm: 1");
});

test("inverting keeps the heading and takes the site's slice", () => {
  const origin = {
    path: "main step mm",
    rows: { site: { end: 2, inverted: true }, tensor: { heading: "weight" } },
  };
  assert.equal(deepestPath(origin, { inverted: true }), "step/main: 1");
  assert.equal(
    deepestPath(origin, { by: "tensor", inverted: true }),
    "weight/step/main: 1",
  );
});

test("a moved site changes its category's heading, if it has one", () => {
  const choices = { by: "category", category: [1] };
  const origin = { path: "main", rows: { category: { heading: "parameter" } } };
  assert.equal(deepestPath(origin, choices), "gradient/main: 1");
  assert.equal(deepestPath("[unfocused]", choices), "[unfocused]: 1");
});

test("only the reserved metric has rows for pending frees and the cache", () => {
  const device = exampleDevice({
    allocations: [
      { address: 0, size: 3 },
      { address: 3, size: 2, released: 1, completed: 5 },
    ],
    segments: [{ address: 0, size: 30, unit: 10 }],
  });
  const at = (metric) => listed(exampleTree(device, { metric, moment: 1 }));
  assert.deepEqual(at("allocated"), ["main: 3"]);
  assert.deepEqual(at("active"), ["main: 5"]);
  assert.deepEqual(at("reserved"), [
    "[cached]: 25",
    "[cached]/whole: 20",
    "[cached]/rest: 5",
    "main: 3",
    "[pending]: 2",
    "[pending]/main: 2",
  ]);
});
