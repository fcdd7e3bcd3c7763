import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import {
  NEVER,
  accumulate,
  endsAfter,
  splitLists,
  unpack,
} from "../../../src/render/page/script/decode.js";

test("columns follow the header, and wide ones pass 32 bits", async () => {
  const given = {
    notes: ["é\n"],
    columns: [
      ["born", 3],
      ["origin", 0],
      ["segmentUnit", 1],
    ],
  };
  const born = [0, 127, 172, 2];
  const unit = [129, 128, 128, 128, 128, 32];
  const bytes = Buffer.concat([
    Buffer.from(`${JSON.stringify(given)}\n`),
    Buffer.from([...born, ...unit]),
  ]);
  const { header, columns } = await unpack(gzipSync(bytes).toString("base64"));
  assert.deepEqual(header, given);
  assert.deepEqual([...columns.born], [0, 127, 300]);
  assert.deepEqual([...columns.origin], []);
  assert.deepEqual([...columns.segmentUnit], [2 ** 40 + 1]);
});

test("changes accumulate to levels", () => {
  assert.deepEqual(accumulate([2, 0, 3]), [2, 2, 5]);
});

test("a distance of zero means never", () => {
  assert.deepEqual(endsAfter([1, 4, 0], [5, 5, 5]), [5, 8, NEVER]);
});

test("lists may be empty", () => {
  const lists = splitLists(Uint32Array.of(2, 7, 8, 0, 1, 9));
  assert.deepEqual(
    lists.map((list) => [...list]),
    [[7, 8], [], [9]],
  );
});
