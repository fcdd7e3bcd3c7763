import assert from "node:assert/strict";
import { test } from "node:test";
import { outlineRows } from "../../../src/render/page/script/outline.js";
import { Query } from "../../../src/render/page/script/query.js";
import { TreeSearch } from "../../../src/render/page/script/tree-search.js";
import { stepsOf, treeOf } from "./example.js";

function outlineOf(tree, folding = {}, search = null) {
  const whole = {
    opensAll: false,
    opened: new Map(),
    listed: new Map(),
    revealed: [],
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
  assert.deepEqual(outlineOf(tree), [
    "main/step: 10",
    " mm: 9",
    " [this line]: 1",
  ]);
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

function searched(tree, text) {
  return outlineOf(tree, {}, new TreeSearch(tree, new Query(text)));
}

test("a closing row says that it holds its parent's own memory too", () => {
  const tree = treeOf({ "m big": 1000, "m a": 1, "m b": 1, m: 3 });
  assert.equal(outlineOf(tree).at(-1), " [this line] and 2 more: 5");
});

test("the largest line has a row, however small it is", () => {
  const tree = treeOf({ "1B": 5000, "2B": 9, "m a": 1, "m b": 3, "3B": 8 });
  assert.deepEqual(outlineOf(tree), [
    "1 × 1B: 5000",
    "m: 4",
    " b: 3",
    " a: 1",
    "2 more: 17",
  ]);
});

test("a revealed node is listed, and the rows above it are open", () => {
  const revealed = [stepsOf(lopsided, "a y")];
  assert.deepEqual(outlineOf(lopsided, { revealed }), [
    "big: 1000",
    "a: 3",
    " x: 2",
    " y: 1",
    "2 more: 3",
  ]);
});

test("a search opens the way to its match, and sums the rest", () => {
  assert.deepEqual(searched(lopsided, "y"), [
    "a: 3",
    " y: 1",
    " 1 without a match: 2",
    "3 without a match: 1003",
  ]);
});

test("a hit below another hit is opened too", () => {
  const tree = treeOf({ big: 1000, "f x": 2, "f y": 2, "f z": 2, "f f2": 1 });
  assert.deepEqual(searched(tree, "f"), [
    "f: 7",
    " x: 2",
    " f2: 1",
    " 2 more: 4",
    "1 without a match: 1000",
  ]);
});

test("a search finds the count in the name of a size", () => {
  assert.deepEqual(searched(treeOf({ "old 4B": 4 }), "old › 1 × 4b"), [
    "old/1 × 4B: 4",
  ]);
});

test("a search that finds nothing has no rows", () => {
  assert.deepEqual(searched(lopsided, "absent"), []);
});
