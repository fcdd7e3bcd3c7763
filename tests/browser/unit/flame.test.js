import assert from "node:assert/strict";
import { test } from "node:test";
import { flameBoxes } from "../../../src/render/page/script/flame.js";
import { stepsOf, treeOf } from "./example.js";

function boxesOf(tree, root) {
  return flameBoxes(tree, root).map(
    ({ node, rest, level, left, width }) =>
      `${level} ${rest ?? tree.nameOf(node)} ${left}+${width}`,
  );
}

test("siblings lie side by side, and narrow ones share a box", () => {
  const tree = treeOf({ a: 500, b: 498, c: 1, d: 1 });
  assert.deepEqual(boxesOf(tree, []), [
    "0 all 0+1",
    "1 a 0+0.5",
    "1 b 0.5+0.498",
    "1 2 more 0.998+0.002",
  ]);
});

test("a zoomed node and its callers take the whole width", () => {
  const tree = treeOf({ a: 9, b: 1, "b c": 1 });
  assert.deepEqual(boxesOf(tree, stepsOf(tree, "b")), [
    "0 all 0+1",
    "1 b 0+1",
    "2 c 0+0.5",
  ]);
});
