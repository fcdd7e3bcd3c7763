import assert from "node:assert/strict";
import { test } from "node:test";
import { outlineRows } from "../../../src/render/page/script/outline.js";
import { stepsOf, treeOf } from "./example.js";

function outlineOf(tree, folding = {}, search = null) {
  const whole = {
    opensAll: false,
    opened: new Map(),
    listed: new Map(),
    ...folding,
  };
  return outlineRows(tree, [], whole, search).map(
    ({ chain, node, depth, rest }) => {
      const name = rest ?? chain.map((link) => tree.nameOf(link)).join("/");
      return `${" ".repeat(depth)}${name}: ${node.bytes}`;
    },
  );
}

const lopsided = treeOf({ big: 1000, "a x": 2, "a y": 1, b: 2, c: 1 });

test("a chain ends where a node branches or has bytes of its own", () => {
  const tree = treeOf({ "main step": 1, "main step mm": 9 });
  assert.deepEqual(outlineOf(tree), ["main/step: 10", " mm: 9", " [own]: 1"]);
});

test("small children share a row until more are asked for", () => {
  assert.deepEqual(outlineOf(lopsided), ["big: 1000", "3 more: 6"]);
  assert.deepEqual(outlineOf(lopsided, { listed: new Map([["", 1]]) }), [
    "big: 1000",
    "a: 3",
    "2 more: 3",
  ]);
});

test("a row that the user closed stays closed", () => {
  const opened = new Map([[stepsOf(lopsided, "a").join(), false]]);
  assert.deepEqual(outlineOf(lopsided, { opensAll: true, opened }), [
    "big: 1000",
    "a: 3",
    "b: 2",
    "c: 1",
  ]);
});

test("a search opens the way to its match, and sums the rest", () => {
  const search = { text: "y", matches: (origin) => origin === 2 };
  assert.deepEqual(outlineOf(lopsided, {}, search), [
    "a: 3",
    " y: 1",
    " 1 more: 2",
    "3 more: 1003",
  ]);
});
