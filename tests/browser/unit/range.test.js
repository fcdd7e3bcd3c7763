import assert from "node:assert/strict";
import { test } from "node:test";
import {
  centredRange,
  fittedRange,
  zoomedRange,
} from "../../../src/render/page/script/range.js";

test("a zoom keeps the moment's place on the screen", () => {
  const zoomed = zoomedRange({ first: 0, last: 100 }, 0.5, 20, 100);
  assert.deepEqual(zoomed, { first: 10, last: 60 });
});

test("a range stays within the trace", () => {
  const centred = centredRange({ first: 0, last: 20 }, 99, 100);
  assert.deepEqual(centred, { first: 80, last: 100 });
  assert.deepEqual(fittedRange(2, 1, 3), { first: 0, last: 3 });
});

test("a file with one state has nothing to zoom", () => {
  const only = { first: 0, last: 0 };
  assert.deepEqual(zoomedRange(only, 0.5, 0, 0), only);
});
