import assert from "node:assert/strict";
import { test } from "node:test";
import { Axis, eachSampled } from "../../../src/render/page/script/sampling.js";

function clockOf(time) {
  return { time, timeAt: (moment) => time[Math.max(0, moment - 1)] };
}

test("a column stands for its first highest moment", () => {
  const axis = new Axis({}, { first: 0, last: 5 }, false, 2);
  assert.deepEqual([...axis.sample([1, 5, 5, 2, 1, 4])], [1, 5]);
});

test("the peak survives any width, on either axis", () => {
  const clock = clockOf(Array.from({ length: 99 }, (_, event) => event ** 2));
  for (const peak of [1, 37, 99]) {
    const levels = Array(100).fill(1).with(peak, 2);
    for (const byTime of [false, true]) {
      for (const width of [1, 7, 100, 333]) {
        const axis = new Axis(clock, { first: 0, last: 99 }, byTime, width);
        assert.ok(axis.sample(levels).includes(peak), `${peak} in ${width}`);
      }
    }
  }
});

test("a range in which no time passes is laid out by event", () => {
  const axis = new Axis(clockOf([4, 4, 4]), { first: 0, last: 3 }, true, 4);
  assert.equal(axis.byTime, false);
  assert.equal(axis.momentAt(2), 2);
});

test("a lifetime between samples is not visited", () => {
  const visits = [];
  const born = [1, 6, 9, 10];
  const ends = [6, 9, 20, 20];
  eachSampled(born, ends, Uint32Array.of(2, 5, 9), (index, from, to) => {
    visits.push({ index, from, to });
  });
  assert.deepEqual(visits, [
    { index: 0, from: 0, to: 2 },
    { index: 2, from: 2, to: 3 },
  ]);
});
