import assert from "node:assert/strict";
import { test } from "node:test";
import {
  centredRange,
  fittedRange,
  steppedMoment,
  zoomedRange,
} from "../../../src/render/page/script/range.js";

test("a zoom keeps the moment's place on the screen", () => {
  const zoomed = zoomedRange({ first: 0, last: 100 }, 0.5, 20, 100);
  assert.deepEqual(zoomed, { first: 10, last: 60 });
});

test("a zoom keeps the middle if the moment is out of sight", () => {
  const zoomed = zoomedRange({ first: 60, last: 100 }, 0.5, 5, 200);
  assert.deepEqual(zoomed, { first: 70, last: 90 });
});

test("the shortest range does not drift when it is zoomed again", () => {
  const shortest = { first: 50, last: 58 };
  assert.deepEqual(zoomedRange(shortest, 0.25, 57, 100), shortest);
});

test("a moment out of sight steps to the edge of the range", () => {
  const range = { first: 60, last: 100 };
  assert.equal(steppedMoment(range, 5, -1), 60);
  assert.equal(steppedMoment(range, 60, -1), 59);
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
