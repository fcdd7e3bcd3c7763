import assert from "node:assert/strict";
import { test } from "node:test";
import { largestPins } from "../../../src/render/page/script/pins.js";
import {
  blockNear,
  layoutAt,
} from "../../../src/render/page/script/segments.js";
import { exampleDevice } from "./example.js";

function pinsOf(example, count = 10) {
  const device = exampleDevice(example);
  return largestPins(device, layoutAt(device, 0), count);
}

test("the blocks of a segment share its free bytes, smallest block first", () => {
  const example = {
    segments: [0, 10, 20].map((address) => ({ address, size: 10 })),
    allocations: [
      { address: 0, size: 4 },
      { address: 6, size: 1 },
      { address: 10, size: 1 },
    ],
  };
  assert.deepEqual(pinsOf(example), [
    { block: 2, bytes: 9, others: 0 },
    { block: 1, bytes: 2.5, others: 1 },
    { block: 0, bytes: 2.5, others: 1 },
  ]);
  assert.deepEqual(pinsOf(example, 1), [{ block: 2, bytes: 9, others: 0 }]);
});

test("in an expandable segment a block pins only the pages that it touches", () => {
  const pins = pinsOf({
    segments: [{ address: 0, size: 100, unit: 10 }],
    allocations: [
      { address: 15, size: 22 },
      { address: 60, size: 10 },
    ],
  });
  assert.deepEqual(pins, [{ block: 0, bytes: 8, others: 0 }]);
});

test("a short block is found from nearby, even from within a long one", () => {
  const device = exampleDevice({
    segments: [{ address: 0, size: 100 }],
    allocations: [
      { address: 0, size: 50 },
      { address: 50, size: 1 },
    ],
  });
  const [segment] = layoutAt(device, 0);
  const found = [40, 48, 53, 60].map((offset) =>
    blockNear(device, segment, offset, 3),
  );
  assert.deepEqual(found, [0, 1, 1, undefined]);
});
