import assert from "node:assert/strict";
import { test } from "node:test";
import { foldRepeats } from "../../../src/render/page/script/repeats.js";

function folded(letters) {
  const runs = foldRepeats([...letters]);
  return runs.map(({ frames, times }) => frames.join("") + times).join(" ");
}

test("a run that comes three times is folded, and one that comes twice is not", () => {
  assert.equal(folded("abcbcbcd"), "a1 bc3 d1");
  assert.equal(folded("abab"), "a1 b1 a1 b1");
  assert.equal(folded(""), "");
});

test("the shortest run wins, and a partial repeat follows it", () => {
  assert.equal(folded("aaaaaa"), "a6");
  assert.equal(folded("abababa"), "ab3 a1");
});
