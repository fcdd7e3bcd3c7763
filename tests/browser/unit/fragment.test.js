import assert from "node:assert/strict";
import { test } from "node:test";
import {
  fieldsThatDiffer,
  parseFragment,
  parseNumber,
  parseNumbers,
  spellFragment,
  spellNumbers,
} from "../../../src/render/page/script/fragment.js";

test("any text survives the fragment, and empty fields are left out", () => {
  const bookmark = { at: "41", search: "a › b&c=#%+ d" };
  const fragment = spellFragment({ ...bookmark, root: "", node: undefined });
  assert.deepEqual(parseFragment(fragment), bookmark);
});

test("a field that only one fragment has differs too", () => {
  assert.deepEqual(fieldsThatDiffer("#a=1&b=2&c=3", "#a=1&b=5&d=4"), [
    "b",
    "c",
    "d",
  ]);
});

test("only whole numbers below the limit are read", () => {
  assert.equal(parseNumber("12,700", 20000), 12700);
  for (const text of ["-1", "1.5", "1,2", "", "10", undefined]) {
    assert.equal(parseNumber(text, 10), null, text);
  }
  assert.deepEqual(parseNumbers(spellNumbers([0, 9, 3]), 10), [0, 9, 3]);
  assert.equal(parseNumbers("0.10", 10), null);
});
