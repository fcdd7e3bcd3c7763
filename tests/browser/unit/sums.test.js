import assert from "node:assert/strict";
import { test } from "node:test";
import { liveAt } from "../../../src/render/page/script/live.js";
import {
  moduleSums,
  spreadOf,
} from "../../../src/render/page/script/module-sums.js";
import { rankOffenders } from "../../../src/render/page/script/offenders.js";
import { exampleDevice } from "./example.js";

test("a lifetime includes its birth but not its end", () => {
  const allocations = [
    { size: 4, requested: 3, born: 1, released: 2, completed: 3 },
  ];
  const device = exampleDevice({ allocations });
  const expected = {
    allocated: [0, 4, 0, 0],
    active: [0, 4, 4, 0],
    requested: [0, 3, 3, 0],
  };
  for (const [metric, levels] of Object.entries(expected)) {
    const totals = levels.map(
      (_, moment) => liveAt(device, moment, metric).total,
    );
    assert.deepEqual(totals, levels, metric);
    assert.deepEqual([...device.levels(metric).slice(0, 4)], levels, metric);
  }
});

test("offenders are summed across origins, and ties go by name", () => {
  const device = exampleDevice({
    origins: ["a z", "b z", { path: "a z", offender: "weight" }],
    allocations: [
      { origin: 0, size: 1 },
      { origin: 1, size: 2 },
      { origin: 2, size: 3 },
    ],
  });
  const { holdings } = liveAt(device, 0, "allocated");
  assert.deepEqual(rankOffenders(device.origins, holdings), [
    { label: 1, name: "weight", bytes: 3, blocks: 1 },
    { label: 0, name: "z", bytes: 3, blocks: 2 },
  ]);
});

test("a layer outranks the container that holds it", () => {
  const device = exampleDevice({
    origins: [
      { path: "a", modules: [0], instances: [0] },
      { path: "b", modules: [0, 1], instances: [0, 2] },
    ],
    allocations: [
      { origin: 0, size: 1 },
      { origin: 1, size: 8 },
    ],
    header: {
      modules: [
        { name: "Model", instances: 1 },
        { name: "Linear", instances: 2 },
      ],
      instanceModules: [0, 1, 1],
    },
  });
  const sums = moduleSums(device, liveAt(device, 0, "allocated").holdings);
  assert.deepEqual(
    sums.map(({ name, own, total, byInstance }) => ({
      name,
      own,
      total,
      held: [...byInstance.values()],
    })),
    [
      { name: "Linear", own: 8, total: 8, held: [8] },
      { name: "Model", own: 1, total: 9, held: [9] },
    ],
  );
});

test("instances that hold nothing count in the spread", () => {
  assert.deepEqual(spreadOf([8, 4], 3), { min: 0, mean: 4, max: 8 });
  assert.deepEqual(spreadOf([8, 5], 2), { min: 5, mean: 6, max: 8 });
});
