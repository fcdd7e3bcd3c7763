import assert from "node:assert/strict";
import { test } from "node:test";
import { Query } from "../../../src/render/page/script/query.js";

const PATH = ["<module> a.py:1", "f (x)", "Linear", "aten::linear"];

function marked(text) {
  return new Query(text)
    .marksIn(PATH)
    .flatMap((marks, at) =>
      marks.map(({ start, end }) => PATH[at].slice(start, end)),
    );
}

test("every hit is marked, in any case", () => {
  assert.deepEqual(marked("LINEAR"), ["Linear", "linear"]);
});

test("a hit runs across steps, however the arrow is typed", () => {
  for (const text of [
    "ear › aten",
    "ear›aten",
    " ear  > aten ",
    "ear ‹ aten",
  ]) {
    assert.deepEqual(marked(text), ["ear", "aten"], text);
  }
});

test("only an ellipsis passes over steps", () => {
  assert.deepEqual(marked("a.py:1 › Linear"), []);
  assert.deepEqual(marked(":1 › … › Lin"), [":1", "f (x)", "Lin"]);
});

test("brackets and dots are plain text", () => {
  assert.deepEqual(marked("<module> a.py"), ["<module> a.py"]);
  assert.deepEqual(marked("f (x"), ["f (x"]);
  assert.deepEqual(marked("L.near"), []);
});

test("an arrow with nothing after it is ignored while the user types", () => {
  assert.deepEqual(marked("(x) >"), ["(x)"]);
  assert.ok(new Query(" › ").isEmpty);
});

test("the reach ends at the last hit", () => {
  assert.equal(new Query("f (").reachIn(PATH), 2);
  assert.equal(new Query("linear").reachIn(PATH), 4);
  assert.equal(new Query("absent").reachIn(PATH), 0);
});
