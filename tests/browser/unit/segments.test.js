import assert from "node:assert/strict";
import { test } from "node:test";
import {
  bytesOfWholeUnits,
  cappedRows,
} from "../../../src/render/page/script/cache.js";
import { poolsAt } from "../../../src/render/page/script/pools.js";
import { gapsOf, layoutAt } from "../../../src/render/page/script/segments.js";
import { exampleDevice } from "./example.js";

const segments = [{ address: 100, size: 10 }];

function gapsAround(...allocations) {
  const device = exampleDevice({ allocations, segments });
  const [segment] = layoutAt(device, 0);
  return gapsOf(device, segment).map(({ start, end }) => `${start}–${end}`);
}

test("gaps are what the blocks leave, counted from the segment's start", () => {
  assert.deepEqual(gapsAround(), ["0–10"]);
  assert.deepEqual(gapsAround({ address: 100, size: 10 }), []);
  assert.deepEqual(
    gapsAround({ address: 105, size: 1 }, { address: 102, size: 3 }),
    ["0–2", "6–10"],
  );
});

test("blocks that overlap or overrun make no false gap", () => {
  assert.deepEqual(
    gapsAround({ address: 100, size: 8 }, { address: 102, size: 1 }),
    ["8–10"],
  );
  assert.deepEqual(gapsAround({ address: 104, size: 50 }), ["0–4"]);
});

test("a unit is whole only if it lies on the segment's grid", () => {
  assert.equal(bytesOfWholeUnits({ start: 5, end: 37 }, 10), 20);
  assert.equal(bytesOfWholeUnits({ start: 5, end: 17 }, 10), 0);
  assert.equal(bytesOfWholeUnits({ start: 2, end: 7 }, 10), 0);
  assert.equal(bytesOfWholeUnits({ start: 0, end: 2 ** 34 }, 2 ** 34), 2 ** 34);
});

test("the cache's rows never pass its total", () => {
  assert.deepEqual(cappedRows([10, 11, 12, 13], [5, 0, 4, 3], 7), [
    { label: 10, bytes: 5 },
    { label: 12, bytes: 2 },
  ]);
});

test("a pool tells rounding from pending frees", () => {
  const allocations = [
    { address: 100, size: 4, requested: 3 },
    { address: 105, size: 2, requested: 1, released: 1, completed: 5 },
  ];
  const [pool] = poolsAt(exampleDevice({ allocations, segments }), 1);
  const { reserved, free, largestGap, rounding, pending } = pool;
  assert.deepEqual(
    { reserved, free, largestGap, rounding, pending },
    { reserved: 10, free: 4, largestGap: 3, rounding: 1, pending: 2 },
  );
});
