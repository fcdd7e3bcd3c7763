import assert from "node:assert/strict";
import { test } from "node:test";
import {
  splitLargest,
  splitVisible,
} from "../../../src/render/page/script/band-strips.js";
import {
  bandAt,
  bandsFor,
  nodeSeries,
} from "../../../src/render/page/script/bands.js";
import { exampleDevice, exampleTree, stepsOf } from "./example.js";

const device = exampleDevice({
  origins: ["a", "b"],
  allocations: [
    { size: 8 },
    { origin: 1, size: 5, born: 1, released: 2, completed: 3 },
  ],
});

function sceneOf(metric) {
  const samples = Uint32Array.of(0, 1, 2, 3);
  return { device, metric, samples, category: device.origins.category };
}

test("sites are stacked largest first, and a height finds its band", () => {
  const bands = bandsFor(sceneOf("allocated"), "site", 0);
  assert.equal(bandAt(bands, 1, 7).name(), "a");
  assert.equal(bandAt(bands, 1, 8).name(), "b");
  assert.equal(bandAt(bands, 2, 8), undefined);
});

test("a block leaves its node when its free is pending, under reserved only", () => {
  const tree = exampleTree(device);
  const seriesOf = (metric, path) => {
    const steps = stepsOf(tree, path);
    return [...nodeSeries(sceneOf(metric), tree.grouping, steps)].slice(0, 4);
  };
  assert.deepEqual(seriesOf("allocated", "b"), [0, 5, 0, 0]);
  assert.deepEqual(seriesOf("active", "b"), [0, 5, 5, 0]);
  assert.deepEqual(seriesOf("reserved", "b"), [0, 5, 0, 0]);
  assert.deepEqual(seriesOf("reserved", "[pending] b"), [0, 0, 5, 0]);
});

test("of equal strips the oldest is kept, and the rest are summed", () => {
  const strips = [4, 9, 4, 1].map((bytes, index) => ({
    index,
    bytes,
    from: 0,
    to: 1,
  }));
  const { largest, rest } = splitLargest(strips, 2, 1);
  assert.deepEqual(largest, strips.slice(0, 2));
  assert.equal(rest[0], 5);
});

test("a thick strip keeps its band however many others there are", () => {
  const thick = Array.from({ length: 30 }, (_, index) => ({
    index,
    bytes: 100,
    from: index,
    to: index + 1,
  }));
  const thin = { index: 30, bytes: 1, from: 0, to: 30 };
  const { largest, rest } = splitVisible([...thick, thin], 10, 30);
  assert.deepEqual(largest, thick);
  assert.equal(rest[29], 1);
});

test("a band finds its blocks at any moment", () => {
  const [, band] = bandsFor(sceneOf("allocated"), "site", 0);
  assert.deepEqual([...band.blocksAt(1)], [1]);
  assert.deepEqual([...band.blocksAt(2)], []);
});
