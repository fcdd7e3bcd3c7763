import assert from "node:assert/strict";
import { test } from "node:test";
import {
  firstInOrder,
  lowerBound,
} from "../../../src/render/page/script/order.js";

test("a lower bound is the first of equal values, or else the length", () => {
  assert.equal(lowerBound([1, 3, 3, 5], 3), 1);
  assert.equal(lowerBound([1, 3, 3, 5], 6), 4);
  assert.equal(lowerBound([], 0), 0);
});

test("the first items are those of a stable sort", () => {
  const items = [...Array(200).keys()];
  const keyOf = (item) => (item * 37) % 23;
  const rising = items.toSorted((a, b) => keyOf(a) - keyOf(b));
  const falling = items.toSorted((a, b) => keyOf(b) - keyOf(a));
  for (const count of [1, 12, 300]) {
    assert.deepEqual(
      firstInOrder(items, keyOf, { count, descending: false }),
      rising.slice(0, count),
    );
    assert.deepEqual(
      firstInOrder(items, keyOf, { count, descending: true }),
      falling.slice(0, count),
    );
  }
});
